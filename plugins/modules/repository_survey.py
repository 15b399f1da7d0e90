#!/usr/bin/python
# SPDX-License-Identifier: Apache-2.0

from __future__ import annotations

DOCUMENTATION = r"""
module: repository_survey
short_description: Ask repositories what they hold (internal)
version_added: 0.1.0
author: gpuready.k8s maintainers (@gpuready)
description:
  - Reads repository metadata and signing keys from the node, without adding a repository to it.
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
  names:
    description: A regular expression for the package names to report.
    type: str
    required: true
  repositories:
    description:
      - Base URLs of repositories.
    type: list
    elements: str
    default: []
  keys:
    description:
      - URLs of signing keys to read.
    type: list
    elements: str
    default: []
  files:
    description:
      - URLs to test for existence.
    type: list
    elements: str
    default: []
  own_variables:
    description: If given, also read the node's enabled repositories, with these values for the variables in their URLs.
    type: dict
  ask_manager:
    description:
      - Patterns of package names to ask yum, dnf or apt about, which can reach entitled repositories.
    type: list
    elements: str
    default: []
  ask_optional:
    description:
      - Names among O(ask_manager) to look for in RHEL 7's disabled C(optional) repository, if yum does not list them.
    type: list
    elements: str
    default: []
  proxy:
    description: The URL of an HTTP proxy.
    type: str
  timeout:
    description: Seconds that the package manager may take.
    type: int
    default: 3600
"""

EXAMPLES = r"""
- name: List the toolkit's versions
  gpuready.k8s.repository_survey:
    names: nvidia-container-toolkit
    repositories: [https://nvidia.github.io/libnvidia-container/stable/rpm/x86_64]
"""

RETURN = r"""
survey:
  description: Under C(repositories), C(own), C(optional), C(keys) and C(files), each answer or its C(error).
  returned: success
  type: dict
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._module import execute
from ..module_utils._survey import survey


def main() -> None:
    module = AnsibleModule(
        argument_spec={
            "names": {"type": "str", "required": True},
            "repositories": {"type": "list", "elements": "str", "default": []},
            "keys": {"type": "list", "elements": "str", "default": [], "no_log": False},
            "files": {"type": "list", "elements": "str", "default": []},
            "own_variables": {"type": "dict"},
            "ask_manager": {"type": "list", "elements": "str", "default": []},
            "ask_optional": {"type": "list", "elements": "str", "default": []},
            "proxy": {"type": "str"},
            "timeout": {"type": "int", "default": 3600},
        },
        supports_check_mode=True,
    )
    execute(module, lambda: survey(module.params))


if __name__ == "__main__":
    main()
