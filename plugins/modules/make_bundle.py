#!/usr/bin/python
# SPDX-License-Identifier: Apache-2.0
# Documentation only: the work is done by the action plugin of the same name.

from __future__ import annotations

DOCUMENTATION = r"""
module: make_bundle
short_description: Gather all that site.yml would download into one folder (internal)
version_added: 0.1.0
author: gpuready.k8s maintainers (@gpuready)
description:
  - The collection's playbooks call this action. It is not a public interface, and can change in any release.
options:
  phase:
    description: What to do.
    type: str
    required: true
    choices:
      observe: Read this node.
      plan: Decide what each node needs, from what was read or from saved facts.
      fill: Download, build and copy that. The task's connection leads to the builder.
      report: Write the report, and fail if a node is not served.
"""

EXAMPLES = r"""
- name: Plan the bundle
  gpuready.k8s.make_bundle:
    phase: plan
  run_once: true
"""

RETURN = r"""
#
"""
