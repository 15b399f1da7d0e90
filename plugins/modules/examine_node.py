#!/usr/bin/python
# SPDX-License-Identifier: Apache-2.0
# Documentation only: the work is done by the action plugin of the same name.

from __future__ import annotations

DOCUMENTATION = r"""
module: examine_node
short_description: Read a node for the doctor (internal)
version_added: 0.1.0
author: gpuready.k8s maintainers (@gpuready)
description:
  - Runs M(gpuready.k8s.gpu_evidence). A node that cannot be read does not fail the task.
  - The collection's roles call this action. It is not a public interface, and can change in any release.
options:
  after_failure:
    description: Judge the node at once, for the report of a run that has failed on it.
    type: bool
    default: false
"""

EXAMPLES = r"""
- name: Read a node for the doctor
  gpuready.k8s.examine_node:
"""

RETURN = r"""
#
"""
