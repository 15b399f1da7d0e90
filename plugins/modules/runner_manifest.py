#!/usr/bin/python
# SPDX-License-Identifier: Apache-2.0
# Documentation only: the work is done by the action plugin of the same name.

from __future__ import annotations

DOCUMENTATION = r"""
module: runner_manifest
short_description: Write the in-cluster runner's manifest (internal)
version_added: 0.1.0
author: gpuready.k8s maintainers (@gpuready)
description:
  - Writes C(gpuready-runner.yaml) to C(gpu_report_dir), with the C(gpu_*) variables that are set.
  - The collection's playbooks call this action. It is not a public interface, and can change in any release.
"""

EXAMPLES = r"""
- name: Write the in-cluster runner's manifest
  gpuready.k8s.runner_manifest:
"""

RETURN = r"""
#
"""
