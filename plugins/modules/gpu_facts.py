#!/usr/bin/python
# SPDX-License-Identifier: Apache-2.0

from __future__ import annotations

DOCUMENTATION = r"""
module: gpu_facts
short_description: Read what decides whether a node's NVIDIA GPUs work
version_added: 0.1.0
author: gpuready.k8s maintainers (@gpuready)
description:
  - Reads the OS, kernel, GPUs, driver, packages and container runtime in one round trip, and changes nothing.
  - What it cannot read is null. Run it as root to get everything. Registry credentials in the runtime's config are
    masked.
extends_documentation_fragment: [gpuready.k8s._attributes]
attributes:
  check_mode:
    support: full
  diff_mode:
    support: none
  idempotent:
    support: full
options:
  root:
    description:
      - A mounted system or an unpacked sosreport to read instead of the running system. No program is then run.
    type: path
    default: /
  image:
    description:
      - Read the running system as the machine image that it is to become. The kernel is then the one that the image
        boots, and the GPUs, modules and daemons of the machine that builds it are left out.
    type: bool
    default: false
    version_added: 0.2.0
"""

EXAMPLES = r"""
- name: Read the node
  gpuready.k8s.gpu_facts:

- name: Show the driver that suits it
  ansible.builtin.debug:
    msg: "{{ ansible_facts.gpu_node | gpuready.k8s.choose_driver }}"

- name: Read a sosreport
  gpuready.k8s.gpu_facts:
    root: /tmp/sosreport-worker-3
"""

RETURN = r"""
ansible_facts:
  description: The facts.
  returned: success
  type: dict
  contains:
    gpu_node:
      description: The node. Keys that are not listed here serve the planner, and can change in any release.
      type: dict
      contains:
        os:
          description: C(id), C(version), C(variant) and C(name) from os-release, and C(immutable) for ostree systems.
          type: dict
          sample: {id: fedora, version: "39", variant: coreos, name: Fedora CoreOS 39.20231101.3.0, immutable: true}
        kernel:
          description: The release of the running kernel.
          type: str
          sample: 6.5.11-300.fc39.x86_64
        architecture:
          description: The processor architecture.
          type: str
        gpus:
          description: The NVIDIA GPUs on the PCI bus, each with the kernel C(driver) that holds it.
          type: list
          elements: dict
          sample: [{address: "0000:00:05.0", device_id: 1eb8, architecture: turing, vgpu: false, driver: nouveau}]
        driver:
          description:
            - C(loaded) and C(installed) give C(version) and C(flavor) of the module in the kernel and on disk.
            - C(library_version) is that of the user-space libraries.
          type: dict
        secure_boot:
          description: Whether the node booted with Secure Boot.
          type: bool
        boot_id:
          description: The id of this boot.
          type: str
        system_uuid:
          description: The machine's UUID, as kubelet reports it.
          type: str
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._facts import image
from ..module_utils._facts.gather import gather
from ..module_utils._module import execute


def main() -> None:
    module = AnsibleModule(
        argument_spec={
            "root": {"type": "path", "default": "/"},
            "image": {"type": "bool", "default": False},
        },
        supports_check_mode=True,
    )
    if module.params["image"] and module.params["root"] != "/":
        module.fail_json(msg="image reads the running system, and cannot be used with root.")
    read = image.observe if module.params["image"] else lambda: gather(module.params["root"])
    execute(module, lambda: {"changed": False, "ansible_facts": {"gpu_node": read()}})


if __name__ == "__main__":
    main()
