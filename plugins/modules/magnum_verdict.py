#!/usr/bin/python
# SPDX-License-Identifier: Apache-2.0
# Documentation only: the work is done by the action plugin of the same name.

from __future__ import annotations

DOCUMENTATION = r"""
module: magnum_verdict
short_description: Check the outcome for a Magnum cluster (internal)
version_added: 0.1.0
author: gpuready.k8s maintainers (@gpuready)
description:
  - Fails if none of the main job's hosts had an NVIDIA GPU, or if a node group has grown meanwhile.
  - The collection's playbooks call this action. It is not a public interface, and can change in any release.
options:
  uuid:
    description: The cluster's UUID.
    type: str
    required: true
  sizes:
    description: The size of each node group when the run began.
    type: dict
    required: true
"""

EXAMPLES = r"""
- name: Check the outcome for a Magnum cluster
  gpuready.k8s.magnum_verdict:
    uuid: "{{ found.uuid }}"
    sizes: "{{ found.sizes }}"
"""

RETURN = r"""
#
"""
