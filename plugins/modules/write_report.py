#!/usr/bin/python
# SPDX-License-Identifier: Apache-2.0
# Documentation only: the work is done by the action plugin of the same name.

from __future__ import annotations

DOCUMENTATION = r"""
module: write_report
short_description: Print the run's table and write report.json (internal)
version_added: 0.1.0
author: gpuready.k8s maintainers (@gpuready)
description:
  - Writing the report does not count as a change.
  - The collection's roles call this action. It is not a public interface, and can change in any release.
options: {}
"""

EXAMPLES = r"""
- name: Print the run's table and write report.json
  gpuready.k8s.write_report:
  run_once: true
"""

RETURN = r"""
#
"""
