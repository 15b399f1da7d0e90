#!/usr/bin/python
# SPDX-License-Identifier: Apache-2.0
# Documentation only: the work is done by the action plugin of the same name.

from __future__ import annotations

DOCUMENTATION = r"""
module: run_steps
short_description: Take the planned steps of one phase (internal)
version_added: 0.1.0
author: gpuready.k8s maintainers (@gpuready)
description:
  - Does nothing on a node that has failed, or that had not begun to change when another failed.
  - The collection's roles call this action. It is not a public interface, and can change in any release.
options:
  phase:
    description: The phase of the steps.
    type: str
    choices: [fetch, stage, cluster, activate, prove, finish]
    required: true
  on_builder:
    description: The task is delegated to the builder. A task stops at the first step that needs the other connection.
    type: bool
    default: false
  tidy_up:
    description: Take the phase's last steps, which follow a failure too. Their own failure is left to the report.
    type: bool
    default: false
"""

EXAMPLES = r"""
- name: Take the planned steps of one phase
  gpuready.k8s.run_steps:
    phase: activate
"""

RETURN = r"""
#
"""
