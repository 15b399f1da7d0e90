#!/usr/bin/python
# SPDX-License-Identifier: Apache-2.0

from __future__ import annotations

DOCUMENTATION = r"""
module: gpu_evidence
short_description: Read a node's state and logs for the doctor (internal)
version_added: 0.1.0
author: gpuready.k8s maintainers (@gpuready)
description:
  - Adds device labels, toolkits, CDI specs and excerpts of logs to what M(gpuready.k8s.gpu_facts) reads, and changes
    nothing. Credentials are removed on the node.
  - The collection's roles call this module. It is not a public interface, and can change in any release.
extends_documentation_fragment: [gpuready.k8s._attributes]
attributes:
  check_mode:
    support: full
  diff_mode:
    support: none
  idempotent:
    support: full
options: {}
"""

EXAMPLES = r"""
- name: Read the evidence
  gpuready.k8s.gpu_evidence:
"""

RETURN = r"""
evidence:
  description: C(facts), C(state) and C(logs).
  returned: success
  type: dict
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._evidence.gather import gather
from ..module_utils._module import execute


def main() -> None:
    module = AnsibleModule(argument_spec={}, supports_check_mode=True)
    execute(module, lambda: {"changed": False, "evidence": gather()})


if __name__ == "__main__":
    main()
