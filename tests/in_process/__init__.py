"""The real playbooks, actions, planner and executor in one process, on fake hosts and a fake API server.

The fakes follow our modules' documented contracts and the API's. They check the controller's decisions; what the
modules and the real programs do is the lab's to check.
"""

import pickle


def copied(value):
    """Several times as fast as copy.deepcopy."""
    return pickle.loads(pickle.dumps(value))
