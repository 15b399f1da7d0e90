#!/usr/bin/python
# SPDX-License-Identifier: Apache-2.0
# Documentation only: the work is done by the action plugin of the same name.

from __future__ import annotations

DOCUMENTATION = r"""
module: judge_nodes
short_description: Judge the doctor's evidence and report (internal)
version_added: 0.1.0
author: gpuready.k8s maintainers (@gpuready)
description:
  - Reads the cluster, prints the causes, and writes report.json, report.html and perhaps a support bundle.
  - The collection's roles call this action. It is not a public interface, and can change in any release.
options:
  offline:
    description: Judge what is in C(gpu_doctor_logs), and not the play's hosts.
    type: bool
    default: false
"""

EXAMPLES = r"""
- name: Judge the doctor's evidence and report
  gpuready.k8s.judge_nodes:
"""

RETURN = r"""
#
"""
