#!/usr/bin/python
# SPDX-License-Identifier: Apache-2.0

from __future__ import annotations

DOCUMENTATION = r"""
module: host_boot
short_description: Prepare a host's boot, start it, and wait for its GPUs (internal)
author: gpuready.k8s maintainers (@gpuready)
description:
  - The collection's roles call this module. It is not a public interface, and can change in any release.
extends_documentation_fragment: [gpuready.k8s._attributes]
attributes:
  check_mode:
    support: none
  diff_mode:
    support: none
  idempotent:
    support: none
options:
  action:
    description: What to do.
    type: str
    required: true
    choices:
      initramfs: Rebuild an initramfs that is too old. The new file replaces the old one only when it is whole.
      note-keys: Note which signing keys a machine image has of its own, so that V(seal) keeps those.
      reboot: Start a reboot, unless it would activate someone else's rpm-ostree deployment. It does not wait.
      seal: Check that a machine image has the module, and remove from it what belongs to one machine or one run.
      unload: Unload nouveau, or an NVIDIA driver that nothing uses, so that ours can load without a reboot.
      units: Wait until the units are active, and check the device nodes and that C(nvidia-smi) reaches the GPUs.
  kernel:
    description: With V(initramfs) and V(seal), the kernel release.
    type: str
  newer_than:
    description: With V(initramfs), the file that the image must be newer than.
    type: path
  generic:
    description: With V(initramfs), build one for any machine.
    type: bool
    default: false
  version:
    description: With V(seal), the driver's version.
    type: str
  into_deployment:
    description: With V(reboot), unlock and boot the deployment that we have staged, and refuse if it has gone.
    type: bool
    default: false
  into:
    description: With V(reboot), the earlier deployment to boot, or on other systems the kernel.
    type: str
  units:
    description: With V(units), the systemd units, in order.
    type: list
    elements: str
  start:
    description: With V(units), start them. Otherwise they must come up by themselves, as after a boot.
    type: bool
    default: false
  timeout:
    description: Seconds that the work may take.
    type: int
    default: 300
"""

EXAMPLES = r"""
- name: Check that the boot brought the GPUs up
  gpuready.k8s.host_boot:
    action: units
    units: [gpuready-devices.service, nvidia-persistenced.service]
"""

RETURN = r"""
refused:
  description: Why no reboot was started.
  returned: when none was
  type: str
gpus:
  description: The lines of C(nvidia-smi -L).
  returned: when the units are active
  type: list
  elements: str
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils import _gpu_units, _image, _initramfs, _reboot, _unloading
from ..module_utils._module import execute


def main() -> None:
    module = AnsibleModule(
        argument_spec={
            "action": {
                "type": "str",
                "required": True,
                "choices": ["initramfs", "note-keys", "reboot", "seal", "unload", "units"],
            },
            "kernel": {"type": "str"},
            "newer_than": {"type": "path"},
            "generic": {"type": "bool", "default": False},
            "version": {"type": "str"},
            "into_deployment": {"type": "bool", "default": False},
            "into": {"type": "str"},
            "units": {"type": "list", "elements": "str"},
            "start": {"type": "bool", "default": False},
            "timeout": {"type": "int", "default": 300},
        },
        required_if=[
            ("action", "initramfs", ["kernel", "newer_than"]),
            ("action", "seal", ["kernel", "version"]),
            ("action", "units", ["units"]),
        ],
        supports_check_mode=False,
    )
    given = module.params
    actions = {
        "initramfs": lambda: _initramfs.ensure(
            given["kernel"], given["newer_than"], given["timeout"], given["generic"]
        ),
        "seal": lambda: _image.seal(given["kernel"], given["version"]),
        "note-keys": _image.note_keys,
        "reboot": lambda: _reboot.start(given["into_deployment"], given["into"]),
        "unload": _unloading.free_gpus,
        "units": lambda: _gpu_units.ensure(given["units"], given["start"], given["timeout"]),
    }
    execute(module, actions[given["action"]])


if __name__ == "__main__":
    main()
