#!/usr/bin/python
# SPDX-License-Identifier: Apache-2.0

from __future__ import annotations

DOCUMENTATION = r"""
module: initramfs
short_description: Rebuild an initramfs that is older than a file it must contain (internal)
version_added: 0.1.0
author: gpuready.k8s maintainers (@gpuready)
description:
  - Runs dracut or mkinitramfs into a new file, which replaces the old image only when it is whole.
  - The collection's roles call this module. It is not a public interface, and can change in any release.
extends_documentation_fragment: [gpuready.k8s._attributes]
attributes:
  check_mode:
    support: full
  diff_mode:
    support: none
  idempotent:
    support: full
options:
  kernel:
    description: The kernel release.
    type: str
    required: true
  newer_than:
    description: The file that the image must be newer than.
    type: path
    required: true
  timeout:
    description: Seconds that the work may take.
    type: int
    default: 3600
"""

EXAMPLES = r"""
- name: Block nouveau in early boot too
  gpuready.k8s.initramfs:
    kernel: 3.10.0-1160.el7.x86_64
    newer_than: /etc/modprobe.d/gpuready-nouveau.conf
"""

RETURN = r"""
#
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._initramfs import ensure
from ..module_utils._module import execute


def main() -> None:
    module = AnsibleModule(
        argument_spec={
            "kernel": {"type": "str", "required": True},
            "newer_than": {"type": "path", "required": True},
            "timeout": {"type": "int", "default": 3600},
        },
        supports_check_mode=True,
    )
    execute(module, lambda: ensure(**module.params, check_mode=module.check_mode))


if __name__ == "__main__":
    main()
