#!/usr/bin/python
# SPDX-License-Identifier: Apache-2.0

from __future__ import annotations

DOCUMENTATION = r"""
module: runtime_config
short_description: Let a container runtime give NVIDIA GPUs to pods
version_added: 0.1.0
description:
  - Adds to the config of containerd, CRI-O or Docker what its version needs, or removes that again. Comments and all
    other keys stay.
  - From containerd 1.7 and CRI-O 1.25 that is CDI. On older ones and on Docker it is the default handler C(nvidia),
    and on CRI-O 1.16 an OCI hook. Both run a launcher. While NVIDIA's toolkit is missing, broken or set up unsafely,
    it starts ordinary containers without it, and fails those that were allocated a GPU with the reason.
  - NVIDIA hooks that CRI-O would run for every container are disarmed, and handlers that the GPU Operator's toolkit
    has left behind are pointed at the launcher. Both are reversible.
  - The runtime checks the result, and the toolkit's programs are run once, before anything is put in place. If the
    runtime does not come back, or no longer starts a container, the node restores the old files and restarts it
    again, even if the connection is lost.
  - Credentials in the config stay on the node. Results, diffs and logs hold placeholders.
author:
  - gpuready.k8s maintainers (@gpuready)
requirements:
  - tomlkit, on the controller
extends_documentation_fragment:
  - gpuready.k8s._attributes
attributes:
  check_mode:
    support: full
  diff_mode:
    support: full
  idempotent:
    support: full
options:
  runtime:
    description: V(containerd), V(crio) or V(docker), in any spelling. k3s and RKE2 count as V(containerd).
    type: str
    default: containerd
  state:
    description:
      - V(absent) removes what this task added and gives back the values that it replaced.
      - The launcher stays for as long as a container that was started with it exists.
    type: str
    choices: [present, absent]
    default: present
  handler:
    description:
      - V(auto) makes C(nvidia) the default handler only where the runtime has no CDI.
      - V(defined) also adds the handler beside CDI, for pods that name it in a RuntimeClass, and leaves the default.
      - V(always) makes it the default beside CDI too. NVIDIA's privileged management pods need that, since they ask for
        GPUs by variable, and get them if the toolkit's mode is C(jit-cdi). It makes no difference on Docker and on
        CRI-O 1.16.
      - Once added, the handler stays until O(state=absent), because running pods may name it. With V(auto) and CDI it
        is no longer the default.
    type: str
    choices: [auto, defined, always]
    default: auto
  path:
    description:
      - The main config file. containerd's imports are edited where they decide, and CRI-O gets drop-ins.
      - By default the one that the running daemon reads, or else C(/etc/containerd/config.toml),
        C(/etc/crio/crio.conf) or C(/etc/docker/daemon.json).
    type: str
  runtime_version:
    description:
      - The version to configure for, in quotes, like V("1.7.24"). By default the running daemon is asked.
      - With this and O(restart=false), the runtime need be neither running nor installed.
    type: raw
  restart:
    description:
      - Whether to restart the runtime when its config has changed.
      - Docker without C(live-restore) then stops every container, so drain the node first.
      - A restart that is left out is remembered, and done by the next run that allows it.
    type: bool
    default: true
  timeout:
    description: Seconds that the runtime may take to come back after a restart.
    type: int
    default: 120
  edit:
    description: Not for tasks. It carries the edited text from the controller to the node.
    type: dict
notes:
  - The containerd configs that k3s, RKE2, k0s, MicroK8s and Docker generate are never edited, nor are the files of
    OpenShift's machine-config-operator.
"""

EXAMPLES = r"""
- name: Let containerd give GPUs to pods
  gpuready.k8s.runtime_config:
    runtime: containerd
  become: true

- name: Prepare a config in a machine image
  gpuready.k8s.runtime_config:
    runtime: containerd
    runtime_version: "1.7.24"
    path: /etc/containerd/config.toml
    restart: false

- name: Take the changes out again
  gpuready.k8s.runtime_config:
    runtime: containerd
    state: absent
  become: true
"""

RETURN = r"""
mode:
  description: How pods get GPUs on this version, V(handler), V(cdi) or V(hook).
  returned: success
  type: str
  sample: cdi
handler:
  description: The handler that a RuntimeClass can name to reach the launcher, or null.
  returned: success
  type: str
  sample: nvidia
low_level_runtime:
  description: The program that runs ordinary pods.
  returned: success
  type: str
  sample: runc
path:
  description: The main config file.
  returned: success
  type: str
  sample: /etc/containerd/config.toml
runtime_version:
  description: The version that the config is for.
  returned: success
  type: str
  sample: 1.7.24
files:
  description: The files that were written or removed.
  returned: success
  type: list
  elements: str
disarmed_hooks:
  description: The OCI hooks of others that are kept from running.
  returned: success
  type: list
  elements: str
checked:
  description: Whether the runtime has checked a changed config.
  returned: success
  type: bool
not_checked:
  description: Why the runtime could not check a changed config.
  returned: when it could not
  type: str
  sample: there is no containerd program to ask
restarted:
  description: Whether the runtime was restarted.
  returned: success
  type: bool
restart_required:
  description: Whether the runtime has yet to read the change.
  returned: success
  type: bool
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._module import execute
from ..module_utils._runtime.apply import OPTIONS, configure


def main() -> None:
    module = AnsibleModule(argument_spec={**OPTIONS, "edit": {"type": "dict"}}, supports_check_mode=True)
    execute(module, lambda: configure(module.params, module.check_mode))


if __name__ == "__main__":
    main()
