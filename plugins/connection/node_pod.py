# SPDX-License-Identifier: Apache-2.0

from __future__ import annotations

DOCUMENTATION = r"""
name: node_pod
short_description: Reach a Kubernetes node through a privileged pod, without SSH
version_added: 0.1.0
author: gpuready.k8s maintainers (@gpuready)
description:
  - Runs commands as root on the node itself, and transfers files, with only a kubeconfig.
  - Each task gets a pod, which is removed when the task ends, fails or is interrupted.
  - A command runs as a transient systemd service, so it carries on while the container runtime, kubelet or the API
    server restarts. After a reboot, a new pod is made.
requirements:
  - kubernetes >= 28.1, != 32.0.0
  - A node with systemd, on which kubelet can start a pod.
options:
  node:
    description: The name of the Node.
    type: str
    vars:
      - name: inventory_hostname
      - name: k8s_node_name
  kubeconfig:
    description: The kubeconfig. By default E(KUBECONFIG), then C(~/.kube/config).
    type: str
    vars:
      - name: gpu_kubeconfig
  kube_context:
    description: The kubeconfig's context. By default its current one.
    type: str
    vars:
      - name: gpu_kube_context
  pod_image:
    description: An image with C(sh), C(sleep), C(rm) and C(nsenter). By default BusyBox.
    type: str
    vars:
      - name: gpu_pod_image
  pod_namespace:
    description: A namespace that admits privileged pods. By default C(kube-system).
    type: str
    vars:
      - name: gpu_pod_namespace
  pod_timeout:
    description: Seconds for the pod to start, or to answer again. By default 180.
    type: raw
    vars:
      - name: gpu_pod_timeout
  image_pull_secrets:
    description: Names of pull secrets in that namespace.
    type: raw
    vars:
      - name: gpu_image_pull_secrets
  pipelining:
    description: Pass a module on stdin, and not in a file.
    type: bool
    default: true
    vars:
      - name: ansible_pipelining
"""

EXAMPLES = r"""
- name: Look at a node that has no sshd
  hosts: worker-0
  connection: gpuready.k8s.node_pod
  gather_facts: false
  tasks:
    - name: List its deployments
      ansible.builtin.raw: rpm-ostree status
      changed_when: false
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ansible.errors import AnsibleConnectionFailure, AnsibleError
from ansible.plugins.connection import ConnectionBase
from ansible.utils.display import Display

from ..plugin_utils._errors import CollectionError
from ..plugin_utils._pod.interruption import on_interruption
from ..plugin_utils._pod.session import Declined, Session
from ..plugin_utils._run.base import plain
from ..plugin_utils._settings.options import settings_from

display = Display()
_SETTINGS = ("kubeconfig", "kube_context", "pod_image", "pod_namespace", "pod_timeout", "image_pull_secrets")


class Connection(ConnectionBase):
    transport = "gpuready.k8s.node_pod"
    has_pipelining = True
    has_tty = False
    default_user = "root"
    _session: Session | None = None

    def _connect(self) -> Connection:
        """The pod is made by the first command, so a task that stays on the controller costs none."""
        self._connected = True
        return self

    @contextmanager
    def _reached(self, what: str, declined: type[Exception] = AnsibleError) -> Iterator[Session]:
        node = plain(self.get_option("node"))
        display.vvv(what, host=node)
        try:
            if not self._session:
                settings = settings_from({name: plain(self.get_option(name)) for name in _SETTINGS})
                self._session = Session(settings, node, lambda message: display.display(f"{node}: {message}"))
                self._disarm = on_interruption(self.close)
            self._connect()
            yield self._session
        except (Declined, OSError) as error:
            raise declined(f"{what} has failed on {node}: {error}") from None
        except CollectionError as failure:
            raise AnsibleConnectionFailure(str(failure)) from None

    def exec_command(self, cmd: str, in_data: bytes | None = None, sudoable: bool = True) -> tuple[int, bytes, bytes]:
        display.vvv(f"EXEC {cmd}", host=self.get_option("node"))
        # A node that declines a command is usually going down.
        with self._reached("A command", AnsibleConnectionFailure) as session:
            return session.run(os.fsencode(cmd), in_data or b"")

    def put_file(self, in_path: str, out_path: str) -> None:
        with self._reached(f"Copying {in_path} to {out_path}") as session:
            session.put(Path(os.fsdecode(in_path)), os.fsdecode(out_path))

    def fetch_file(self, in_path: str, out_path: str) -> None:
        with self._reached(f"Fetching {in_path}") as session:
            session.fetch(os.fsdecode(in_path), Path(os.fsdecode(out_path)))

    def reset(self) -> None:
        """Nothing is kept between commands that a reboot would spoil: a pod that has ended is replaced."""

    def close(self) -> None:
        session, self._session, self._connected = self._session, None, False
        if session:
            try:
                session.close()
            except CollectionError as error:
                display.warning(f"A connection's pod stays until it ends by itself. {error.cause}")
            finally:
                self._disarm()
