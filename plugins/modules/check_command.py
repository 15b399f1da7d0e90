#!/usr/bin/python
# SPDX-License-Identifier: Apache-2.0
# Documentation only: the work is done by the action plugin of the same name.

from __future__ import annotations

DOCUMENTATION = r"""
module: check_command
short_description: Stop a command that would pass without having done anything (internal)
version_added: 0.1.0
author: gpuready.k8s maintainers (@gpuready)
description:
  - Fails if the group C(gpu_nodes) is empty, or if C(--tags) or C(--limit) leaves nothing of the playbook.
  - The collection's playbooks call this action. It is not a public interface, and can change in any release.
options:
  needs_nodes:
    description: The playbook is to work on the group C(gpu_nodes).
    type: bool
    default: true
  advice:
    description: How to use the playbook without nodes.
    type: str
    default: ""
"""

EXAMPLES = r"""
- name: Require something to work on
  gpuready.k8s.check_command:
  run_once: true
"""

RETURN = r"""
#
"""
