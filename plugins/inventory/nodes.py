# SPDX-License-Identifier: Apache-2.0

from __future__ import annotations

DOCUMENTATION = r"""
name: nodes
short_description: The nodes of a Kubernetes cluster, reached without SSH
version_added: 0.1.0
author: gpuready.k8s maintainers (@gpuready)
description:
  - Lists a cluster's Linux nodes, with P(gpuready.k8s.node_pod#connection) as their connection.
  - The groups are C(k8s_nodes), C(k8s_role_ROLE) and C(gpu_nodes).
  - The variables are C(k8s_node_name), C(k8s_labels), C(k8s_addresses), C(k8s_node_info) and C(k8s_ready).
  - The source's name must end in C(nodes.yml) or C(nodes.yaml).
requirements:
  - kubernetes >= 28.1, != 32.0.0
extends_documentation_fragment:
  - ansible.builtin.constructed
  - ansible.builtin.inventory_cache
options:
  plugin:
    description: Marks the file as a source of this plugin.
    type: str
    required: true
    choices: [gpuready.k8s.nodes]
  kubeconfig:
    description:
      - The kubeconfig, which also becomes the hosts' C(gpu_kubeconfig). A relative path starts at the source.
      - By default E(KUBECONFIG), then C(~/.kube/config).
    type: str
  kube_context:
    description: The kubeconfig's context. By default its current one.
    type: str
  gpu_selector:
    description:
      - A label selector for the group C(gpu_nodes).
      - By default that has all workers, since a fresh node has no label that tells of its GPU.
    type: str
"""

EXAMPLES = r"""
# nodes.yml
plugin: gpuready.k8s.nodes
kubeconfig: ~/clusters/okd/auth/kubeconfig
gpu_selector: node.kubernetes.io/instance-type=g1.large
keyed_groups:
  - key: k8s_labels['topology.kubernetes.io/zone']
    prefix: zone
"""

from ..module_utils._types import Json
from ..plugin_utils._cluster.api import Api, kubeconfig_of
from ..plugin_utils._errors import CollectionError
from ..plugin_utils._inventory import Inventory
from ..plugin_utils._pod import hosts
from ..plugin_utils._settings.options import settings_from


class InventoryModule(Inventory):
    NAME = "gpuready.k8s.nodes"
    SUFFIX = "nodes"

    def hosts(self) -> list[Json]:
        settings = settings_from(
            {"kubeconfig": self.path_option("kubeconfig"), "kube_context": self.option("kube_context")}
        )
        if not kubeconfig_of(settings):
            raise CollectionError(
                "There is no kubeconfig in $KUBECONFIG or ~/.kube/config.", "Set the option kubeconfig."
            )
        api, selector = Api(settings), self.option("gpu_selector")
        k8s_nodes = list(filter(hosts.is_linux, api.items("/api/v1/nodes")))
        chosen = api.items("/api/v1/nodes", labelSelector=selector) if selector else hosts.workers(k8s_nodes)
        uids = {node["metadata"]["uid"] for node in chosen}
        return [hosts.host_of(node, settings, node["metadata"]["uid"] in uids) for node in k8s_nodes]
