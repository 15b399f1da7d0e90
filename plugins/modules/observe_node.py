#!/usr/bin/python
# SPDX-License-Identifier: Apache-2.0
# Documentation only: the work is done by the action plugin of the same name.

from __future__ import annotations

DOCUMENTATION = r"""
module: observe_node
short_description: Read a node for the planner (internal)
version_added: 0.1.0
author: gpuready.k8s maintainers (@gpuready)
description:
  - Checks the host's C(gpu_*) variables, and finds a Python or brings a temporary one.
  - Runs M(gpuready.k8s.gpu_facts) and, only if the node needs packages, asks the repositories what they hold.
  - The collection's roles call this action. It is not a public interface, and can change in any release.
options:
  again:
    description: Read it once more, after an OS update has been fetched.
    type: bool
    default: false
  uninstall:
    description: The run is to remove what the collection has added.
    type: bool
    default: false
"""

EXAMPLES = r"""
- name: Read a node for the planner
  gpuready.k8s.observe_node:
"""

RETURN = r"""
#
"""
