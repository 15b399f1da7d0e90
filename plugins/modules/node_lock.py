#!/usr/bin/python
# SPDX-License-Identifier: Apache-2.0

from __future__ import annotations

DOCUMENTATION = r"""
module: node_lock
short_description: Keep other runs off a node (internal)
version_added: 0.1.0
author: gpuready.k8s maintainers (@gpuready)
description:
  - Takes, renews or releases the lease in C(/var/lib/gpuready/lock.json).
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
  run:
    description: Who asks, with an C(id).
    type: dict
    required: true
  seconds:
    description: How long the lease lasts. V(0) releases it.
    type: int
    required: true
  as_read:
    description:
      - For the first call, the C(boot_id) and the journal's C(runs) on which the plan rests, and the C(dead_run)
        whose lock may be broken.
    type: dict
"""

EXAMPLES = r"""
- name: Release the lock
  gpuready.k8s.node_lock:
    run: {id: 5d0f2c1e}
    seconds: 0
"""

RETURN = r"""
taken:
  description: Whether the run has the lock.
  returned: unless it was released
  type: bool
holder:
  description: The run that has it instead, or null if the node has only changed since it was read.
  returned: when it was not taken
  type: dict
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._lock import release, take
from ..module_utils._module import execute


def main() -> None:
    module = AnsibleModule(
        argument_spec={
            "run": {"type": "dict", "required": True},
            "seconds": {"type": "int", "required": True},
            "as_read": {"type": "dict"},
        },
        supports_check_mode=False,
    )
    execute(module, lambda: take(**module.params) if module.params["seconds"] else release(module.params["run"]))


if __name__ == "__main__":
    main()
