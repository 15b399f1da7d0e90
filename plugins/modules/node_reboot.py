#!/usr/bin/python
# SPDX-License-Identifier: Apache-2.0

from __future__ import annotations

DOCUMENTATION = r"""
module: node_reboot
short_description: Start a reboot (internal)
version_added: 0.1.0
author: gpuready.k8s maintainers (@gpuready)
description:
  - Refuses if the reboot would activate someone else's rpm-ostree deployment. It does not wait for the node.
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
  into_deployment:
    description: Unlock and boot the deployment that M(gpuready.k8s.rpm_ostree) staged, and refuse if it has gone.
    type: bool
    default: false
  into:
    description: The earlier deployment to boot, or on other systems the kernel.
    type: str
"""

EXAMPLES = r"""
- name: Boot the staged deployment
  gpuready.k8s.node_reboot:
    into_deployment: true
"""

RETURN = r"""
refused:
  description: Why no reboot was started.
  returned: when none was
  type: str
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._module import execute
from ..module_utils._reboot import start


def main() -> None:
    module = AnsibleModule(
        argument_spec={
            "into_deployment": {"type": "bool", "default": False},
            "into": {"type": "str"},
        },
        supports_check_mode=False,
    )
    execute(module, lambda: start(**module.params))


if __name__ == "__main__":
    main()
