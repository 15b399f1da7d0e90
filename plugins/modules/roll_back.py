#!/usr/bin/python
# SPDX-License-Identifier: Apache-2.0
# Documentation only: the work is done by the action plugin of the same name.

from __future__ import annotations

DOCUMENTATION = r"""
module: roll_back
short_description: Take a node whose change has failed back to where it was (internal)
version_added: 0.1.0
author: gpuready.k8s maintainers (@gpuready)
description:
  - Returns to the deployment or packages, the files and the labels from before, and proves the node.
  - The collection's roles call this action. It is not a public interface, and can change in any release.
options: {}
"""

EXAMPLES = r"""
- name: Roll back
  gpuready.k8s.roll_back:
"""

RETURN = r"""
#
"""
