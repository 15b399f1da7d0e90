#!/usr/bin/python
# SPDX-License-Identifier: Apache-2.0

from __future__ import annotations

DOCUMENTATION = r"""
module: yum_packages
short_description: Manage packages with yum on RHEL 7 and CentOS 7
version_added: 0.1.0
author: gpuready.k8s maintainers (@gpuready)
description:
  - Runs the C(yum) program, so it works with Python 3 and with every ansible-core release.
  - A package at another version than the one named is upgraded or downgraded. One named without a version is left at
    whichever is installed.
  - Asks RPM afterwards, because yum reports success when it knows only some of the names.
extends_documentation_fragment: [gpuready.k8s._attributes]
attributes:
  check_mode:
    support: full
  diff_mode:
    support: full
  idempotent:
    support: full
options:
  packages:
    description: Names, each alone or as C(name-version) or C(name-version-release.arch). No patterns or capabilities.
    type: list
    elements: str
    required: true
  state:
    description: Whether the packages are to be installed. yum also removes whatever needs a removed package.
    type: str
    choices: [present, absent]
    default: present
  hold:
    description:
      - Names to hold at the version that is installed afterwards. The holds work once C(yum-plugin-versionlock) is
        installed.
    type: list
    elements: str
    default: []
  enablerepo:
    description:
      - Repositories to enable for this task.
    type: list
    elements: str
    default: []
  disablerepo:
    description:
      - Repositories to disable for this task, before O(enablerepo) applies.
    type: list
    elements: str
    default: []
  exclude:
    description:
      - Packages that yum must not install or upgrade.
    type: list
    elements: str
    default: []
  download_only:
    description: Only fill yum's cache. This counts as a change for as long as the packages are not installed.
    type: bool
    default: false
  timeout:
    description: Seconds that one yum command may take.
    type: int
    default: 3600
"""

EXAMPLES = r"""
- name: Install the running kernel's headers, and never a new kernel
  gpuready.k8s.yum_packages:
    packages: ["kernel-devel-{{ ansible_facts.gpu_node.kernel }}"]
    exclude: [kernel]
"""

RETURN = r"""
#
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._module import execute
from ..module_utils._packages.base import Request
from ..module_utils._packages.ensure import ensure


def main() -> None:
    module = AnsibleModule(
        argument_spec={
            "packages": {"type": "list", "elements": "str", "required": True},
            "state": {"type": "str", "choices": ["present", "absent"], "default": "present"},
            "hold": {"type": "list", "elements": "str", "default": []},
            "enablerepo": {"type": "list", "elements": "str", "default": []},
            "disablerepo": {"type": "list", "elements": "str", "default": []},
            "exclude": {"type": "list", "elements": "str", "default": []},
            "download_only": {"type": "bool", "default": False},
            "timeout": {"type": "int", "default": 3600},
        },
        supports_check_mode=True,
    )
    execute(module, lambda: ensure(Request(**module.params), module.check_mode))


if __name__ == "__main__":
    main()
