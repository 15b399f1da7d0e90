"""The files that make a root one node of one lab, be it in namespaces or a guest."""

import json

from lab import containers, credentials, network
from lab.shell import write


def write_system(root, layout, node, mirror):
    write(root / "etc/hostname", node.hostname + "\n")
    hosts = [("127.0.0.1", "localhost"), (network.address(node), node.hostname)]
    hosts += [(network.GATEWAY, path.name) for path in sorted(mirror.iterdir())]
    hosts += [(network.GATEWAY, name) for name in containers.REGISTRIES]
    write(root / "etc/hosts", "".join(f"{address} {name}\n" for address, name in hosts))
    write(root / "etc/resolv.conf", "")
    write(root / "etc/default/locale", "LANG=C.UTF-8\n")
    write(root / "etc/ssl/certs/ca-certificates.crt", (layout.pki / "ca.crt").read_text())
    write(root / "etc/pki/tls/certs/ca-bundle.crt", (layout.pki / "ca.crt").read_text())
    write(root / "etc/sudoers.d/lab", f"{node.user} ALL=(ALL) NOPASSWD: ALL\n", 0o440)
    write(root / "etc/ssh/ssh_host_ed25519_key", (layout.ssh / node.name).read_text(), 0o600)
    for home in ("root", f"home/{node.user}"):
        write(root / home / ".ssh/authorized_keys", (layout.ssh / "key.pub").read_text(), 0o600)


def write_kubernetes(root, layout, node):
    kubeconfig = credentials.kubeconfig(layout, f"system:node:{node.hostname}")
    write(root / "etc/kubernetes/kubelet.conf", kubeconfig, 0o600)
    write(root / "etc/sysconfig/kubelet", f"NODE_IP={network.address(node)}\n")
    ipam = {"type": "host-local", "subnet": network.pod_subnet(node), "dataDir": "/run/cni-ipam"}
    ipam["routes"] = [{"dst": f"{address}/32"} for address in (network.GATEWAY, network.API_SERVICE)]
    # CRI-O has the plugin check a new pod's network, and ptp then misses the routes that it gave a gateway.
    cni = {"cniVersion": "0.4.0", "name": "pods", "disableCheck": True, "plugins": [{"type": "ptp", "ipam": ipam}]}
    write(root / "etc/cni/net.d/10-pods.conflist", json.dumps(cni))
