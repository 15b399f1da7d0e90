# SPDX-License-Identifier: Apache-2.0

from __future__ import annotations

DOCUMENTATION = r"""
name: magnum
short_description: The nodes of an OpenStack Magnum cluster
version_added: 0.1.0
author: gpuready.k8s maintainers (@gpuready)
description:
  - Lists the machines of a cluster's node groups. The credentials come from C(clouds.yaml) or the C(OS_*) variables.
  - The groups are C(magnum), C(magnum_group_NAME), C(magnum_role_ROLE) and C(gpu_nodes).
  - The variables are C(magnum_cluster), C(magnum_cluster_id), C(magnum_cluster_status), C(magnum_distro),
    C(magnum_node_group), C(magnum_role), C(magnum_flavor), C(magnum_image) and C(magnum_labels), from which those that
    look like secrets are left out. With a kubeconfig, there are also those of P(gpuready.k8s.nodes#inventory).
  - Under Cluster API, the label C(auto_healing_enabled=false) gives C(gpu_ignore_healers).
  - A host has the name of its Node where that is known, and else its address.
  - The source's name must end in C(magnum.yml) or C(magnum.yaml).
requirements:
  - openstacksdk >= 1.0
  - Magnum's API in version 1.9 or later.
extends_documentation_fragment:
  - ansible.builtin.constructed
  - ansible.builtin.inventory_cache
options:
  plugin:
    description: Marks the file as a source of this plugin.
    type: str
    required: true
    choices: [gpuready.k8s.magnum]
  cluster:
    description: The cluster's name or UUID.
    type: str
    required: true
  cloud:
    description: The entry of C(clouds.yaml). By default E(OS_CLOUD), or else the C(OS_*) variables.
    type: str
  gpu_node_groups:
    description: The node groups that make up C(gpu_nodes). By default all but the masters.
    type: list
    elements: str
    default: []
  connection:
    description:
      - How the hosts are reached. V(pod) is P(gpuready.k8s.node_pod#connection).
      - V(auto) is V(pod) for a cluster without a keypair, and under Cluster API without O(jump_host). Otherwise it is
        V(ssh).
    type: str
    choices: [auto, ssh, pod]
    default: auto
  jump_host:
    description: The SSH jump host for private addresses, as C(user@host:port).
    type: str
  kubeconfig:
    description: The cluster's kubeconfig, which also becomes C(gpu_kubeconfig). A relative path starts at the source.
    type: str
  request_kubeconfig:
    description:
      - Without O(kubeconfig), have Magnum sign an administrator's certificate, and keep a kubeconfig in O(cache_dir).
      - That is done in any case if the hosts must come from the Node objects, which is with V(pod) and with the
        Cluster API drivers.
      - In check mode a new one lasts only for the run.
    type: bool
    default: false
  cache_dir:
    description: Where that kubeconfig is kept. By default C(~/.cache/gpuready).
    type: str
"""

EXAMPLES = r"""
# research.magnum.yml
plugin: gpuready.k8s.magnum
cloud: campus
cluster: research
gpu_node_groups: [t4, a100]
jump_host: jump@bastion.example.org
request_kubeconfig: true
compose:
  gpu_time_slices: 4 if magnum_node_group == 't4' else 1
keyed_groups:
  - key: magnum_flavor
    prefix: flavor
"""

from ..module_utils._types import Json
from ..plugin_utils._cluster.api import Api
from ..plugin_utils._inventory import Inventory
from ..plugin_utils._magnum import access, hosts
from ..plugin_utils._magnum.cloud import Cloud
from ..plugin_utils._settings.options import settings_from


class InventoryModule(Inventory):
    NAME = "gpuready.k8s.magnum"
    SUFFIX = "magnum"

    def hosts(self) -> list[Json]:
        names = {f"magnum_{name}": name for name in ("cluster", "cloud", "connection", "jump_host")}
        names["magnum_node_groups"] = "gpu_node_groups"
        given = {setting: self.option(option) for setting, option in names.items()}
        settings = settings_from(given | {name: self.path_option(name) for name in ("kubeconfig", "cache_dir")}, names)
        cloud = Cloud(settings.magnum_cloud)
        cluster, k8s_nodes = cloud.cluster(cloud.uuid_of(str(settings.magnum_cluster))), []
        needs_nodes = hosts.comes_from_nodes(cluster, settings)
        if needs_nodes or settings.kubeconfig or self.option("request_kubeconfig"):
            settings = access.with_kubeconfig(cloud, cluster, settings, self.check_mode)
            k8s_nodes = access.k8s_nodes(Api(settings), cloud, cluster, settings)
        return hosts.of_cluster(cluster, k8s_nodes, settings)
