#!/usr/bin/python
# SPDX-License-Identifier: Apache-2.0

from __future__ import annotations

DOCUMENTATION = r"""
module: one_file_rpm
short_description: Write an RPM that holds one text file (internal)
version_added: 0.1.0
author: gpuready.k8s maintainers (@gpuready)
description:
  - A layered package's scriptlets see only files that other packages bring, so this is how a build gets an RPM macro.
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
  dest:
    description: Where to write the package.
    type: path
    required: true
  name:
    description: The package's name.
    type: str
    required: true
  summary:
    description: What it is for.
    type: str
    required: true
  path:
    description: Where it installs its file.
    type: str
    required: true
  content:
    description: The text of that file.
    type: str
    required: true
  check:
    description: A shell script that runs after all others of a transaction. rpm-ostree fails if it does.
    type: str
"""

EXAMPLES = r"""
- name: Package a macro
  gpuready.k8s.one_file_rpm:
    dest: /var/lib/gpuready/downloads/gpuready-akmod-open-1.0-1.noarch.rpm
    name: gpuready-akmod-open
    summary: Makes akmod-nvidia build the open modules
    path: /usr/lib/rpm/macros.d/macros.gpuready
    content: "%_with_kmod_nvidia_open 1"
"""

RETURN = r"""
#
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._module import execute
from ..module_utils._rpm_writer import ensure


def main() -> None:
    module = AnsibleModule(
        argument_spec={
            "dest": {"type": "path", "required": True},
            "name": {"type": "str", "required": True},
            "summary": {"type": "str", "required": True},
            "path": {"type": "str", "required": True},
            "content": {"type": "str", "required": True},
            "check": {"type": "str"},
        },
        supports_check_mode=True,
    )
    execute(module, lambda: ensure(**module.params, check_mode=module.check_mode))


if __name__ == "__main__":
    main()
