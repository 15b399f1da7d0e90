#!/usr/bin/python
# SPDX-License-Identifier: Apache-2.0
# Documentation only: the work is done by the action plugin of the same name.

from __future__ import annotations

DOCUMENTATION = r"""
module: node_python
short_description: Give a node a Python (internal)
version_added: 0.1.0
author: gpuready.k8s maintainers (@gpuready)
description:
  - Checks the host's C(gpu_*) variables, probes it by shell, and copies a portable Python to it if it has none that
    suits.
  - The collection's roles call this action. It is not a public interface, and can change in any release.
options:
  state:
    description: How long a portable Python stays.
    type: str
    choices:
      present: For good, except in check mode.
      returned: Remove a temporary copy.
    default: present
"""

EXAMPLES = r"""
- name: Give a node a Python
  gpuready.k8s.node_python:
"""

RETURN = r"""
#
"""
