#!/usr/bin/python
# SPDX-License-Identifier: Apache-2.0

from __future__ import annotations

DOCUMENTATION = r"""
module: os_packages
short_description: Install packages with yum, dnf or apt, on record in the node's journal (internal)
version_added: 0.1.0
author: gpuready.k8s maintainers (@gpuready)
description:
  - A package at another version than the one named is upgraded or downgraded.
  - The collection's roles call this module. It is not a public interface, and can change in any release.
extends_documentation_fragment: [gpuready.k8s._attributes]
attributes:
  check_mode:
    support: full
  diff_mode:
    support: full
  idempotent:
    support: partial
    details: The packages in O(files) are installed again each time.
options:
  packages:
    description: Names, each alone or as C(name-version). For apt that is C(name=version), without Debian's revision.
    type: list
    elements: str
    default: []
  files:
    description: Package files on the node, which are installed without any repository.
    type: list
    elements: path
    default: []
  hold:
    description: Names to hold at the version that is installed afterwards.
    type: list
    elements: str
    default: []
  stream:
    description: The module stream for dnf to switch to, as C(module:stream).
    type: str
  allow_erasing:
    description: Let dnf or apt remove the packages that these conflict with.
    type: bool
    default: false
  enablerepo:
    description: Repositories for yum or dnf to enable.
    type: list
    elements: str
    default: []
  disablerepo:
    description: Repositories for yum or dnf to disable, before O(enablerepo) applies.
    type: list
    elements: str
    default: []
  exclude:
    description: Packages that yum or dnf must not install or upgrade.
    type: list
    elements: str
    default: []
  download_only:
    description: Only fill the cache.
    type: bool
    default: false
  reinstall:
    description: Install O(packages), which are names alone, again at their present versions.
    type: bool
    default: false
  preparing:
    description: Record the transaction although the node's restore point is not armed yet.
    type: bool
    default: false
  timeout:
    description: Seconds that one command may take.
    type: int
    default: 3600
"""

EXAMPLES = r"""
- name: Install and hold a driver
  gpuready.k8s.os_packages:
    packages: [nvidia-smi=535.261.03]
    hold: [nvidia-smi]
"""

RETURN = r"""
#
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._module import execute
from ..module_utils._packages.base import Request
from ..module_utils._packages.ensure import ensure
from ..module_utils._packages.reinstall import reinstall


def main() -> None:
    lists = ("packages", "hold", "enablerepo", "disablerepo", "exclude")
    module = AnsibleModule(
        argument_spec={
            **{name: {"type": "list", "elements": "str", "default": []} for name in lists},
            **{name: {"type": "bool", "default": False} for name in ("allow_erasing", "download_only", "preparing")},
            "reinstall": {"type": "bool", "default": False},
            "files": {"type": "list", "elements": "path", "default": []},
            "stream": {"type": "str"},
            "timeout": {"type": "int", "default": 3600},
        },
        supports_check_mode=True,
    )
    request = Request(**{name: value for name, value in module.params.items() if name != "reinstall"})
    execute(module, lambda: (reinstall if module.params["reinstall"] else ensure)(request, module.check_mode))


if __name__ == "__main__":
    main()
