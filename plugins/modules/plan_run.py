#!/usr/bin/python
# SPDX-License-Identifier: Apache-2.0
# Documentation only: the work is done by the action plugin of the same name.

from __future__ import annotations

DOCUMENTATION = r"""
module: plan_run
short_description: Plan the run for all hosts (internal)
version_added: 0.1.0
author: gpuready.k8s maintainers (@gpuready)
description:
  - Reads the cluster once, turns every host's facts into steps or blockers, and prints the plan.
  - If no host has anything ahead, it also writes the report.
  - The collection's roles call this action. It is not a public interface, and can change in any release.
options:
  again:
    description: Plan once more for the same hosts, after an OS update has been fetched.
    type: bool
    default: false
"""

EXAMPLES = r"""
- name: Plan the run for all hosts
  gpuready.k8s.plan_run:
  run_once: true
"""

RETURN = r"""
#
"""
