"""Enters nodes in Magnum's database as magnum-cluster-api does, and marks their Nodes as Cluster API does."""

from lab.magnum.cloud import CLUSTER, NAME, group

GROUP = "default-worker"


def register(cloud, layout, nodes, api_port):
    """The driver reports no addresses, and its auto-healing is on. Returns the inventory's variables."""
    groups = [group("default-master", role="master", node_count=1), group(GROUP, node_count=len(nodes))]
    cloud.store(CLUSTER, groups, "debian", layout.pki, api_address=f"https://127.0.0.1:{api_port}")
    environment = {"OS_CLIENT_CONFIG_FILE": str(cloud.clouds_yaml), "OS_CLOUD": NAME}
    return {"gpu_magnum_cluster": CLUSTER, "magnum_environment": environment}


def mark(lab, node):
    """Its Machine is in a cluster that a tenant cannot reach."""
    machine = (f"cluster.x-k8s.io/machine={node.hostname}", "cluster.x-k8s.io/cluster-namespace=magnum-system")
    lab.kubectl("annotate", "node", node.hostname, *machine)
    lab.kubectl("label", "node", node.hostname, f"node.cluster.x-k8s.io/nodegroup={GROUP}")
