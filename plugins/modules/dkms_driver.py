#!/usr/bin/python
# SPDX-License-Identifier: Apache-2.0

from __future__ import annotations

DOCUMENTATION = r"""
module: dkms_driver
short_description: Build the NVIDIA driver with DKMS (internal)
version_added: 0.1.0
author: gpuready.k8s maintainers (@gpuready)
description:
  - Quotes the build log if the build fails.
  - The collection's roles call this module. It is not a public interface, and can change in any release.
extends_documentation_fragment: [gpuready.k8s._attributes]
attributes:
  check_mode:
    support: none
  diff_mode:
    support: none
  idempotent:
    support: full
options:
  action:
    description: What to do.
    type: str
    default: install
    choices:
      prebuild: Build it from the package in the package manager's cache, apart from DKMS's own tree.
      hand-over: Move that build into DKMS's tree.
      install: Make sure that the installed package's module is there for the kernel.
  version:
    description: The driver's version.
    type: str
    required: true
  kernel:
    description: The kernel release.
    type: str
    required: true
  package:
    description: With V(prebuild), the name of the package that has the source.
    type: str
  signer:
    description: With V(prebuild), the path of the key that must have signed an RPM. A C(.deb) needs none.
    type: path
  timeout:
    description: Seconds that the work may take.
    type: int
    default: 3600
"""

EXAMPLES = r"""
- name: Build the driver
  gpuready.k8s.dkms_driver:
    version: 550.163.01
    kernel: 3.10.0-1160.el7.x86_64
"""

RETURN = r"""
#
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._dkms import hand_over, install, prebuild
from ..module_utils._module import execute


def main() -> None:
    module = AnsibleModule(
        argument_spec={
            "action": {"type": "str", "choices": ["prebuild", "hand-over", "install"], "default": "install"},
            "version": {"type": "str", "required": True},
            "kernel": {"type": "str", "required": True},
            "package": {"type": "str"},
            "signer": {"type": "path"},
            "timeout": {"type": "int", "default": 3600},
        },
        required_if=[("action", "prebuild", ["package"])],
        supports_check_mode=False,
    )
    version, kernel, timeout = (module.params[name] for name in ("version", "kernel", "timeout"))
    actions = {
        "prebuild": lambda: prebuild(module.params["package"], version, kernel, module.params["signer"], timeout),
        "hand-over": lambda: hand_over(version),
        "install": lambda: install(version, kernel, timeout),
    }
    execute(module, actions[module.params["action"]])


if __name__ == "__main__":
    main()
