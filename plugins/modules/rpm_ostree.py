#!/usr/bin/python
# SPDX-License-Identifier: Apache-2.0

from __future__ import annotations

DOCUMENTATION = r"""
module: rpm_ostree
short_description: Manage layered packages and kernel arguments on an rpm-ostree system
version_added: 0.1.0
author: gpuready.k8s maintainers (@gpuready)
description:
  - Stages one deployment with the wanted packages and kernel arguments. It does not reboot.
  - Compares with the next boot, so a change that is staged but not yet booted is not made again, and still sets
    RV(reboot_required).
  - Waits for another rpm-ostree transaction to end, and stops Zincati while it works.
  - If it fails, it drops the deployment that it began.
extends_documentation_fragment: [gpuready.k8s._attributes]
attributes:
  check_mode:
    support: full
  diff_mode:
    support: full
  idempotent:
    support: full
options:
  packages:
    description:
      - Package names, capabilities or NEVRAs, or paths of C(.rpm) files on the node.
    type: list
    elements: str
    default: []
  kernel_arguments:
    description:
      - Whole words of the kernel command line. Another value for the same key is left alone.
      - A value with spaces goes in double quotes, like C(dyndbg="module nvidia +p").
    type: list
    elements: str
    default: []
  state:
    description: Whether the packages and the arguments are to be there.
    type: str
    choices: [present, absent]
    default: present
  replaces:
    description:
      - Layered packages to remove in the same transaction, named as they were requested. Only with O(state=present).
    type: list
    elements: str
    default: []
  pending:
    description: What to do if a deployment that this module did not stage is pending, such as an OS update.
    type: str
    choices:
      fail: Change nothing, and say what the deployment holds.
      keep: Build on it, so that it goes live with this change.
      discard: Drop it.
    default: fail
  lock_finalization:
    description:
      - Stage a deployment that an ordinary reboot discards. C(rpm-ostree finalize-deployment) reboots into it.
    type: bool
    default: false
  require_module:
    description: Fail unless the next boot's tree has this kernel module, since an akmod can fail to build silently.
    type: str
  cache_only:
    description: Read no repository. The packages must then be local RPMs, whose requirements the system already meets.
    type: bool
    default: false
  unstage:
    description: With no packages and no arguments, drop the pending deployment if this module staged it.
    type: bool
    default: false
  resume_zincati:
    description:
      - Start Zincati again if this module stopped it, now or earlier in this boot. After a failure it always does.
      - Set this to V(false) when a reboot follows, so that Zincati cannot stage an update or reboot first.
    type: bool
    default: true
  timeout:
    description: Seconds that the work may take, waiting included. A transaction of its own is then cancelled.
    type: int
    default: 3600
"""

EXAMPLES = r"""
- name: Layer the driver and keep nouveau away
  gpuready.k8s.rpm_ostree:
    packages: [akmod-nvidia, xorg-x11-drv-nvidia-cuda]
    kernel_arguments: [modprobe.blacklist=nouveau]
    require_module: nvidia
  register: layer

- name: Boot the new deployment
  ansible.builtin.reboot:
  when: layer.reboot_required
"""

RETURN = r"""
reboot_required:
  description: Whether a deployment waits for a reboot, be it from this task or an earlier one.
  returned: success
  type: bool
module:
  description: The C(path), C(kernel), C(version) and C(flavor) of the module that O(require_module) names.
  returned: when O(require_module) is set, except in check mode
  type: dict
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._module import execute
from ..module_utils._ostree.layer import Layer, Request


def main() -> None:
    module = AnsibleModule(
        argument_spec={
            "packages": {"type": "list", "elements": "str", "default": []},
            "kernel_arguments": {"type": "list", "elements": "str", "default": []},
            "state": {"type": "str", "choices": ["present", "absent"], "default": "present"},
            "replaces": {"type": "list", "elements": "str", "default": []},
            "pending": {"type": "str", "choices": ["fail", "keep", "discard"], "default": "fail"},
            "lock_finalization": {"type": "bool", "default": False},
            "require_module": {"type": "str"},
            "cache_only": {"type": "bool", "default": False},
            "unstage": {"type": "bool", "default": False},
            "resume_zincati": {"type": "bool", "default": True},
            "timeout": {"type": "int", "default": 3600},
        },
        supports_check_mode=True,
    )
    execute(module, lambda: Layer(Request(**module.params), module.check_mode).ensure())


if __name__ == "__main__":
    main()
