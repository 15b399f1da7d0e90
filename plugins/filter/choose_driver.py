# SPDX-License-Identifier: Apache-2.0

from __future__ import annotations

DOCUMENTATION = r"""
name: choose_driver
short_description: Choose the NVIDIA driver branch and flavor for a node
version_added: 0.1.0
author: gpuready.k8s maintainers (@gpuready)
description:
  - Gives the driver that a fresh node would get by its default method, and that serves its GPUs and its kernel.
  - Goes by the collection's tables, and takes a Fedora release that is newer than they are for their newest.
    The playbook asks the repositories instead.
  - Fails, naming the GPU and the OS, if nothing fits.
options:
  _input:
    description: The fact C(gpu_node) from M(gpuready.k8s.gpu_facts).
    type: dict
    required: true
  branch:
    description: Accept only this branch.
    type: str
  flavor:
    description: Accept only these kernel modules.
    type: str
    choices: [open, proprietary]
"""

EXAMPLES = r"""
- name: Show the driver for this node
  ansible.builtin.debug:
    msg: "{{ ansible_facts.gpu_node | gpuready.k8s.choose_driver }}"
"""

RETURN = r"""
_value:
  description: C(branch), such as V(580) as a string, and C(flavor), which is V(open) or V(proprietary).
  type: dict
"""

from collections.abc import Callable, Mapping
from typing import Any, cast

from ansible.errors import AnsibleFilterError

from ..module_utils._facts.types import Facts
from ..plugin_utils._errors import CollectionError
from ..plugin_utils._plan.requirements import known_driver
from ..plugin_utils._settings.load import load


def choose_driver(node: Any, branch: Any = None, flavor: Any = None) -> dict[str, str]:
    if not isinstance(node, Mapping) or not isinstance(node.get("os"), Mapping):
        raise AnsibleFilterError("choose_driver takes the fact gpu_node, which gpuready.k8s.gpu_facts sets.")
    pins = {"gpu_driver_branch": branch, "gpu_driver_flavor": flavor}
    settings, problems = load(pins, pins.get)
    try:
        if problems:
            raise problems[0]
        driver = known_driver(cast(Facts, dict(node)), settings)
    except CollectionError as error:
        raise AnsibleFilterError(str(error)) from None
    return {"branch": str(driver.branch), "flavor": driver.flavor}


class FilterModule:
    def filters(self) -> dict[str, Callable[..., Any]]:
        return {"choose_driver": choose_driver}
