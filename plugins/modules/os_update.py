#!/usr/bin/python
# SPDX-License-Identifier: Apache-2.0

from __future__ import annotations

DOCUMENTATION = r"""
module: os_update
short_description: Stage the newest release of an rpm-ostree system (internal)
version_added: 0.1.0
author: gpuready.k8s maintainers (@gpuready)
description:
  - The deployment is locked, and Zincati stays stopped. If there is no newer release, nothing stays staged.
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
  without:
    description: Layered packages to leave out, since they may not resolve for the new kernel.
    type: list
    elements: str
    default: []
  pending:
    description: What to do with someone else's pending deployment, as in M(gpuready.k8s.rpm_ostree).
    type: str
    choices: [fail, keep, discard]
    default: fail
  stream:
    description:
      - The Fedora CoreOS stream that the node follows, as C(name), C(image), C(bridge), C(graph) and C(proxy).
      - With it, a node moves from the OSTree remote to the image, and goes no further than its signing keys reach.
    type: dict
  timeout:
    description: Seconds that the work may take.
    type: int
    default: 3600
"""

EXAMPLES = r"""
- name: Fetch the update
  gpuready.k8s.os_update:
    without: [akmod-nvidia]
"""

RETURN = r"""
#
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._module import execute
from ..module_utils._ostree.layer import Layer, Request
from ..module_utils._ostree.stream import Stream


def main() -> None:
    module = AnsibleModule(
        argument_spec={
            "without": {"type": "list", "elements": "str", "default": []},
            "pending": {"type": "str", "choices": ["fail", "keep", "discard"], "default": "fail"},
            "stream": {"type": "dict"},
            "timeout": {"type": "int", "default": 3600},
        },
        supports_check_mode=False,
    )
    given = module.params
    request = Request(replaces=given["without"], pending=given["pending"], timeout=given["timeout"])
    stream = given["stream"] and Stream(**given["stream"])
    execute(module, lambda: Layer(request, check_mode=False).update_base(stream))


if __name__ == "__main__":
    main()
