#!/usr/bin/python
# SPDX-License-Identifier: Apache-2.0

from __future__ import annotations

DOCUMENTATION = r"""
module: host_journal
short_description: Keep a host's lock and restore points, and return to those (internal)
author: gpuready.k8s maintainers (@gpuready)
description:
  - Works on C(/var/lib/gpuready/journal.json) and C(lock.json) beside it.
  - The collection's roles call this module. It is not a public interface, and can change in any release.
extends_documentation_fragment: [gpuready.k8s._attributes]
attributes:
  check_mode:
    support: none
  diff_mode:
    support: none
  idempotent:
    support: none
options:
  action:
    description: What to do.
    type: str
    required: true
    choices:
      lock: Take or renew the lease that keeps other runs off the host.
      unlock: Release it.
      begin: Open the point for a change.
      arm: Note what is booted, and pin that deployment.
      close: Forget the point, since its change is to stay.
      leave: Take back the preparations for a change that never began.
      roll-back: Restore the packages and files of the open point.
      uninstall: Restore those from before the first run.
  run:
    description: With V(lock) and V(unlock), who asks, with an C(id).
    type: dict
  seconds:
    description: With V(lock), how long the lease lasts.
    type: int
  as_read:
    description:
      - With the first V(lock), the C(boot_id) and the journal's C(runs) on which the plan rests, and the C(dead_run)
        whose lock may be broken.
    type: dict
  requests:
    description: With V(begin), the packages that are about to be layered.
    type: list
    elements: str
    default: []
  kernel_arguments:
    description: With V(begin), the kernel arguments that are about to be added.
    type: list
    elements: str
    default: []
  files:
    description: With V(uninstall), files of ours of which the journal has no record.
    type: list
    elements: path
    default: []
  packages:
    description: With V(uninstall), packages of ours of which the journal has no record.
    type: list
    elements: str
    default: []
  anew:
    description: With V(begin), drop a point that an earlier run has left open.
    type: bool
    default: false
  staged:
    description: With V(leave), keep the preparations, under this description.
    type: str
  failed_deployment:
    description: With V(roll-back), the deployment that was left, which is dropped.
    type: str
  timeout:
    description: Seconds that the work may take.
    type: int
    default: 3600
"""

EXAMPLES = r"""
- name: Record a restore point
  gpuready.k8s.host_journal:
    action: begin
"""

RETURN = r"""
taken:
  description: Whether the run has the lock.
  returned: for the lock
  type: bool
holder:
  description: The run that has it instead, or null if the host has only changed since it was read.
  returned: when it was not taken
  type: dict
restored:
  description: The files that were put back or removed.
  returned: after a restore
  type: list
  elements: str
kept:
  description: The files that others have changed and the packages that others need, which stay.
  returned: after a restore
  type: list
  elements: str
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils import _lock
from ..module_utils._journal import restore_points
from ..module_utils._module import execute


def main() -> None:
    module = AnsibleModule(
        argument_spec={
            "action": {
                "type": "str",
                "required": True,
                "choices": ["lock", "unlock", "begin", "arm", "close", "leave", "roll-back", "uninstall"],
            },
            "run": {"type": "dict"},
            "seconds": {"type": "int"},
            "as_read": {"type": "dict"},
            "requests": {"type": "list", "elements": "str", "default": []},
            "kernel_arguments": {"type": "list", "elements": "str", "default": []},
            "files": {"type": "list", "elements": "path", "default": []},
            "packages": {"type": "list", "elements": "str", "default": []},
            "anew": {"type": "bool", "default": False},
            "staged": {"type": "str"},
            "failed_deployment": {"type": "str"},
            "timeout": {"type": "int", "default": 3600},
        },
        required_if=[("action", "lock", ["run", "seconds"]), ("action", "unlock", ["run"])],
        supports_check_mode=False,
    )
    given = module.params
    actions = {
        "lock": lambda: _lock.take(given["run"], given["seconds"], given["as_read"]),
        "unlock": lambda: _lock.release(given["run"]),
        "begin": lambda: restore_points.begin(given["requests"], given["kernel_arguments"], given["anew"]),
        "arm": restore_points.arm,
        "close": restore_points.close,
        "leave": lambda: restore_points.leave(given["staged"], given["timeout"]),
        "roll-back": lambda: restore_points.restore("pending", given["failed_deployment"], given["timeout"]),
        "uninstall": lambda: restore_points.uninstall(given["files"], given["packages"], given["timeout"]),
    }
    execute(module, actions[given["action"]])


if __name__ == "__main__":
    main()
