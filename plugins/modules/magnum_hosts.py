#!/usr/bin/python
# SPDX-License-Identifier: Apache-2.0
# Documentation only: the work is done by the action plugin of the same name.

from __future__ import annotations

DOCUMENTATION = r"""
module: magnum_hosts
short_description: Wait for a Magnum cluster and find its workers (internal)
version_added: 0.1.0
author: gpuready.k8s maintainers (@gpuready)
description:
  - Waits until Magnum is done, gets a kubeconfig, and returns the workers as hosts.
  - The collection's playbooks call this action. It is not a public interface, and can change in any release.
"""

EXAMPLES = r"""
- name: Wait for a Magnum cluster and find its workers
  gpuready.k8s.magnum_hosts:
"""

RETURN = r"""
#
"""
