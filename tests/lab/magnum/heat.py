"""Makes a Fedora CoreOS node what Magnum's Heat driver leaves, and enters such nodes in Magnum's database."""

import secrets
import shutil

from lab import network
from lab.magnum.cloud import CLUSTER, NAME, group
from lab.shell import write

GROUP = "default-worker"
# Fedora's, with Magnum's bin_dir and the two keys that the lab needs.
_CONTAINERD = """\
version = 2

[plugins]
  [plugins."io.containerd.grpc.v1.cri"]
    sandbox_image = "registry.k8s.io/pause:3.9"
    restrict_oom_score_adj = true
    [plugins."io.containerd.grpc.v1.cri".cni]
      bin_dir = "/opt/cni/bin/"
      conf_dir = "/etc/cni/net.d"
"""
LABELS = f"--node-labels=magnum.openstack.org/role=worker --node-labels=magnum.openstack.org/nodegroup={GROUP}"


def _replace(path, old, new):
    write(path, path.read_text().replace(old, new))


def convert(root, node, parts):
    """The OS keeps its own containerd, which here is a later one, so that asking the wrong one goes wrong."""
    for program in ("containerd", "containerd-shim-runc-v2", "ctr"):
        shutil.copy(parts["base"] / "usr/bin" / program, root / "usr/local/bin")
    shutil.copytree(root / "usr/lib/cni", root / "opt/cni/bin")
    shutil.rmtree(root / "usr/lib/cni")
    write(root / "etc/containerd/config.toml", _CONTAINERD)
    units = root / "etc/systemd/system"
    _replace(units / "containerd.service", "/usr/bin/containerd", "/usr/local/bin/containerd")
    _replace(units / "lab-images.service", "/usr/bin/ctr", "/usr/local/bin/ctr")
    _replace(units / "kubelet.service", "--node-ip", f"--cgroup-driver=cgroupfs {LABELS} --node-ip")
    write(root / "etc/zincati/config.d/90-disable-auto-updates.toml", "[updates]\nenabled = false\n")
    parameters = {"INSTANCE_NAME": node.hostname, "NODEGROUP_NAME": GROUP, "CONTAINER_RUNTIME": "containerd"}
    parameters |= {"CGROUP_DRIVER": "cgroupfs", "TRUSTEE_PASSWORD": secrets.token_urlsafe(18)}
    write(root / "etc/sysconfig/heat-params", "".join(f'{key}="{value}"\n' for key, value in parameters.items()), 0o600)


def register(cloud, layout, nodes, api_port, status="CREATE_COMPLETE"):
    """With private addresses, as without floating ones. The control plane is no machine that could be reached."""
    groups = [group("default-master", [network.GATEWAY], "master"), group(GROUP, map(network.address, nodes))]
    cloud.store(CLUSTER, groups, pki=layout.pki, api_address=f"https://127.0.0.1:{api_port}", status=status)


def access(cloud, layout, jump_host, port):
    """The inventory's variables, with the environment in which a user would run magnum.yml."""
    known_hosts = str(layout.ssh / "known_hosts").replace("%", "%%")
    config = f'IdentityFile "{layout.ssh / "key"}"\nIdentitiesOnly yes\nUserKnownHostsFile "{known_hosts}"\n'
    write(layout.ssh / "config", config)
    environment = {"OS_CLIENT_CONFIG_FILE": str(cloud.clouds_yaml), "OS_CLOUD": NAME}
    environment["ANSIBLE_SSH_ARGS"] = f'-F "{layout.ssh / "config"}" -o ControlMaster=auto -o ControlPersist=60s'
    jump = f"{jump_host.user}@127.0.0.1:{port}"
    return {"gpu_magnum_cluster": CLUSTER, "gpu_magnum_jump_host": jump, "magnum_environment": environment}
