"""The lab's network: one bridge in the supervisor's namespace, and no way out."""

from lab.shell import run

GATEWAY = "10.77.0.1"
API_PORT = 6443
# The only Service that pods can reach, and the gateway's ports that serve them what the controller downloads.
API_SERVICE = "10.96.0.1"
POD_PORTS = {"mirror": 8080, "python": 8081}


def address(node):
    return f"10.77.0.{node.number}"


def pod_subnet(node):
    return f"10.78.{node.number}.0/24"


def _ip(*lines, prefix=(), cwd=None):
    run(*prefix, "ip", "-batch", "-", input="\n".join(lines) + "\n", cwd=cwd)


def create_bridge():
    _ip("link set lo up", "link add lab type bridge", f"address add {GATEWAY}/24 dev lab", "link set lab up")
    _ip(f"address add {API_SERVICE}/32 dev lo")


def own_settings(node):
    """For `ip -batch` on the node."""
    card = [f"address add {address(node)}/24 dev eth0", "link set eth0 up"]
    return ["link set lo up", *card, f"route add {API_SERVICE} via {GATEWAY}"]


def add_tap(node):
    """A guest's port, by its name."""
    port = f"node{node.number}"
    _ip(f"tuntap add {port} mode tap", f"link set {port} master lab up")
    _ip(f"route add {pod_subnet(node)} via {address(node)}")
    return port


def connect(node, folder):
    """Make the node's network namespace, which lives as long as the lab, at folder/netns."""
    (folder / "netns").touch()
    run("unshare", f"--net={folder / 'netns'}", "true")
    port = f"node{node.number}"
    _ip(f"link add {port} type veth peer name eth0 netns ./netns", f"link set {port} master lab up", cwd=folder)
    _ip(*own_settings(node), prefix=("nsenter", f"--net={folder / 'netns'}"))
    _ip(f"route add {pod_subnet(node)} via {address(node)}")
