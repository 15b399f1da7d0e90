#!/usr/bin/python
# SPDX-License-Identifier: Apache-2.0
# Documentation only: the work is done by the action plugin of the same name.

from __future__ import annotations

DOCUMENTATION = r"""
module: node_result
short_description: Fail a node that failed or was blocked (internal)
version_added: 0.1.0
author: gpuready.k8s maintainers (@gpuready)
description:
  - In check mode, reports a change for a node that has steps.
  - The collection's roles call this action. It is not a public interface, and can change in any release.
options: {}
"""

EXAMPLES = r"""
- name: Fail a node that failed or was blocked
  gpuready.k8s.node_result:
"""

RETURN = r"""
#
"""
