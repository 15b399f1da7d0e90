#!/usr/bin/python
# SPDX-License-Identifier: Apache-2.0

from __future__ import annotations

DOCUMENTATION = r"""
module: gpu_units
short_description: Bring up the units that make a node's GPUs usable (internal)
version_added: 0.1.0
author: gpuready.k8s maintainers (@gpuready)
description:
  - Waits until the units are active, and then checks the device nodes and that C(nvidia-smi) reaches the GPUs.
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
  units:
    description: The systemd units, in order.
    type: list
    elements: str
    required: true
  start:
    description: Start them. Otherwise they must come up by themselves, as after a boot.
    type: bool
    default: false
  timeout:
    description: Seconds that the work may take.
    type: int
    default: 300
"""

EXAMPLES = r"""
- name: Check that the boot brought the GPUs up
  gpuready.k8s.gpu_units:
    units: [gpuready-devices.service, nvidia-persistenced.service]
"""

RETURN = r"""
gpus:
  description: The lines of C(nvidia-smi -L).
  returned: success
  type: list
  elements: str
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._gpu_units import ensure
from ..module_utils._module import execute


def main() -> None:
    module = AnsibleModule(
        argument_spec={
            "units": {"type": "list", "elements": "str", "required": True},
            "start": {"type": "bool", "default": False},
            "timeout": {"type": "int", "default": 300},
        },
        supports_check_mode=False,
    )
    execute(module, lambda: ensure(**module.params))


if __name__ == "__main__":
    main()
