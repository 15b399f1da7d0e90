#!/usr/bin/python
# SPDX-License-Identifier: Apache-2.0

from __future__ import annotations

DOCUMENTATION = r"""
module: host_files
short_description: Write several small files and links at once (internal)
version_added: 0.1.0
author: gpuready.k8s maintainers (@gpuready)
description:
  - Replaces each file atomically, and all of them in one round trip.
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
  files:
    description: The files. One with neither content nor link is removed.
    type: list
    elements: dict
    required: true
    suboptions:
      path:
        description: Where it is.
        type: path
        required: true
      content:
        description: The text of a file.
        type: str
      secret:
        description: Like O(files[].content), but kept out of logs.
        type: str
      based_on:
        description: >-
          The text that M(gpuready.k8s.gpu_facts) reported, of which O(files[].content) is an edited copy. The node puts
          back what the placeholders in it stand for.
        type: str
      mode:
        description: Its permissions, in octal digits. By default they stay, or are 0644.
        type: str
      link:
        description: The target of a symbolic link.
        type: str
"""

EXAMPLES = r"""
- name: Mask a unit
  gpuready.k8s.host_files:
    files:
      - path: /etc/systemd/system/nvidia-fallback.service
        link: /dev/null
"""

RETURN = r"""
paths:
  description: The paths that changed.
  returned: success
  type: list
  elements: str
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._host_files import ensure
from ..module_utils._module import execute


def main() -> None:
    module = AnsibleModule(
        argument_spec={
            "files": {
                "type": "list",
                "elements": "dict",
                "required": True,
                "options": {
                    "path": {"type": "path", "required": True},
                    "content": {"type": "str"},
                    "secret": {"type": "str", "no_log": True},
                    "based_on": {"type": "str"},
                    "mode": {"type": "str"},
                    "link": {"type": "str"},
                },
            },
        },
        supports_check_mode=True,
    )
    execute(module, lambda: ensure(module.params["files"], module.check_mode))


if __name__ == "__main__":
    main()
