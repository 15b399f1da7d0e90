"""The lab itself, without the collection: a driver installed by hand reaches pods, and the traps are there.

The tests share one lab and run in order.
"""

import base64
import contextlib
import json
import subprocess
import urllib.request
import uuid
from pathlib import Path

import pytest
import yaml

from lab.api import Lab
from lab.layout import STANDINS
from lab.nodes import NODES
from lab.shell import LabError
from lab.standins.labnode import elf

pytestmark = [pytest.mark.slow, pytest.mark.lab]

VERSION = "550.163.01"
PLUGIN = "nvcr.io/nvidia/k8s-device-plugin:v0.20.0"
SAMPLE = "nvcr.io/nvidia/k8s/cuda-sample:vectoradd-cuda12.5.0"
TOOLKIT_CONFIG = "/etc/nvidia-container-runtime/config.toml"
CRI = 'plugins."io.containerd.grpc.v1.cri"'
NVIDIA_BY_DEFAULT = f"""
[{CRI}.containerd]
default_runtime_name = "nvidia"
[{CRI}.containerd.runtimes.nvidia]
runtime_type = "io.containerd.runc.v2"
options.BinaryName = "/usr/bin/nvidia-container-runtime"
"""
MAKE_NODES = "nvidia-smi -L && nvidia-modprobe -u -c 0"
BOOTED_TREE = "from distro.standins.sysroot import Sysroot; s = Sysroot(); print(s.tree(s.booted))"


def host_state():
    links = subprocess.check_output(["ip", "-brief", "link"], text=True)
    return Path("/proc/self/mounts").read_text(), links


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    before = host_state()
    lab = Lab(tmp_path_factory.mktemp("lab") / ("a long, odd: name" * 6))
    lab.up("rhel7", "fcos44")
    cgroups = json.loads(lab.layout.record.read_text())["cgroups"]
    yield lab
    lab.down()
    assert host_state() == before
    assert not any(Path(path).exists() for path in cgroups)


def sh(lab, node, script, **options):
    return lab.exec(node, "sh", "-ec", script, **options)


def output(lab, node, script):
    result = sh(lab, node, script, check=False)
    return result.stdout + result.stderr


def install_driver(lab, node, *, kernel=None, license="NVIDIA"):
    """On Fedora CoreOS the files show after a reboot."""
    booted = sh(lab, node, "uname -r").stdout.strip()
    module = f"version={VERSION}\nlicense={license}\nvermagic={kernel or booted} SMP mod_unload\n"
    modules = ("extra/nvidia.ko", "extra/nvidia-uvm.ko")
    files = {f"bin/{path.name}": path.read_text() for path in (STANDINS / "nvidia").iterdir()}
    files |= {f"lib/modules/{booted}/{name}": module for name in modules}
    files[f"lib/modules/{booted}/modules.dep"] = "".join(f"{name}:\n" for name in modules)
    files["share/nvidia-container-toolkit/version"] = "1.20.0\n"
    tree = lab.exec(node, "/usr/libexec/lab/python3", "-c", BOOTED_TREE).stdout.strip() if NODES[node].ostree else "/"
    script = [f"cd {tree}/usr"]
    for path, text in files.items():
        script.append(f"install -D /dev/stdin {path} <<'END'\n{text}END")
    for name in ("libcuda", "libnvidia-ml"):
        content = base64.b64encode(elf.library(f"{name}.so.1", VERSION)).decode()
        script.append(f"echo {content} | base64 -d | install -D /dev/stdin lib64/{name}.so.{VERSION}")
        script.append(f"ln -sf {name}.so.{VERSION} lib64/{name}.so.1")
    lab.exec(node, "sh", "-e", input="\n".join(script))


def start_pod(lab, node, image, *, host_paths=None, env=None, restart="Never", **container):
    name = f"test-{uuid.uuid4().hex[:8]}"
    mounts = list(enumerate((host_paths or {}).items()))
    container |= {
        "name": "main",
        "image": image,
        "env": [{"name": key, "value": value} for key, value in (env or {}).items()],
        "volumeMounts": [{"name": f"v{number}", "mountPath": inside} for number, (_, inside) in mounts],
    }
    spec = {
        "nodeSelector": {"kubernetes.io/hostname": NODES[node].hostname},
        "restartPolicy": restart,
        "containers": [container],
        "volumes": [{"name": f"v{number}", "hostPath": {"path": path}} for number, (path, _) in mounts],
    }
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec}
    lab.kubectl("create", "--filename=-", input=json.dumps(pod))
    return name


def finish(lab, name):
    phase = ("get", "pod", name, "--output=jsonpath={.status.phase}")
    try:
        lab.wait(lambda: lab.kubectl(*phase) in ("Succeeded", "Failed"), f"pod {name}", 60)
    except LabError:
        pytest.fail(lab.kubectl("describe", "pod", name))
    return lab.kubectl("logs", name)


def run_sample(lab, node, gpus=1, **container):
    confined = {"runAsUser": 1234, "readOnlyRootFilesystem": True, "capabilities": {"drop": ["ALL"]}}
    resources = {"limits": {"nvidia.com/gpu": gpus}} if gpus else {}
    return finish(lab, start_pod(lab, node, SAMPLE, securityContext=confined, resources=resources, **container))


def start_plugin(lab, node, strategy, security, *host_paths, restart="Always"):
    paths = {path: "/driver-root" if path == "/" else path for path in ("/var/lib/kubelet/device-plugins", *host_paths)}
    env = {"DEVICE_LIST_STRATEGY": strategy}
    return start_pod(lab, node, PLUGIN, host_paths=paths, env=env, securityContext=security, restart=restart)


def node_info(lab, node):
    return json.loads(lab.kubectl("get", "node", NODES[node].hostname, "--output=json"))["status"]


def uvm_major(lab, node):
    return sh(lab, node, "grep nvidia-uvm /proc/devices").stdout


def test_nodes_pass_for_their_platforms(lab):
    assert output(lab, "rhel7", "uname -r; getconf GNU_LIBC_VERSION").split("\n")[:2] == [
        "3.10.0-1160.el7.x86_64",
        "glibc 2.17",
    ]
    assert output(lab, "rhel7", "python -V; command -v python3").startswith("Python 2.7")
    assert output(lab, "fcos44", "command -v python3 python || echo none") == "none\n"
    assert "Read-only file system" in output(lab, "fcos44", "touch /usr/local/bin/fine /usr/bin/not")
    assert node_info(lab, "fcos44")["nodeInfo"]["containerRuntimeVersion"].startswith("containerd://1.7")
    for node in lab.nodes:
        info = node_info(lab, node.name)["nodeInfo"]
        identity = "sudo cat /sys/class/dmi/id/product_uuid /proc/sys/kernel/random/boot_id /etc/machine-id"
        seen = sh(lab, node.name, identity, user=node.user).stdout.split()
        assert seen == [info["systemUUID"], info["bootID"], info["machineID"]]


def test_portable_python_reaches_the_repositories_and_the_emulated_kernel(lab):
    url = yaml.safe_load(lab.layout.inventory.read_text())["gpu_nodes"]["vars"]["gpu_python_url"]
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as response:
        archive = response.read()
    subprocess.run(lab.ssh_command("fcos44", "tar", "-xzC", "/var/tmp"), input=archive, check=True)
    program = """if True:
        import ctypes, lzma, os, sqlite3, ssl, urllib.request
        context = ssl.create_default_context(cafile="/etc/pki/tls/certs/ca-bundle.crt")
        print(urllib.request.urlopen("https://nvidia.github.io/libnvidia-container/gpgkey", context=context).status)
        print(os.path.exists("/proc/modules"), open("/proc/modules").read().split()[0])
    """
    assert lab.exec("fcos44", "/var/tmp/python/bin/python3", "-c", program).stdout == "200\nTrue nouveau\n"
    assert "GET https://nvidia.github.io/libnvidia-container/gpgkey 200" in lab.layout.access_log.read_text()


def test_nouveau_keeps_the_driver_out_until_it_is_blocked_and_the_node_rebooted(lab):
    assert "Module nvidia not found" in output(lab, "rhel7", "modprobe nvidia")
    install_driver(lab, "rhel7")
    assert "No such device" in output(lab, "rhel7", "modprobe nvidia")
    assert lab.exec("rhel7", "nvidia-smi", check=False).returncode == 9
    sh(lab, "rhel7", "echo blacklist nouveau >/etc/modprobe.d/nouveau.conf")
    lab.reboot("rhel7")
    assert "nouveau" in output(lab, "rhel7", "lsmod"), "the initramfs still loads it"
    sh(lab, "rhel7", "grubby --update-kernel=ALL --args=rd.driver.blacklist=nouveau")
    lab.reboot("rhel7")
    assert "nouveau" not in output(lab, "rhel7", "lsmod")


def test_module_for_another_kernel_does_not_load(lab):
    install_driver(lab, "rhel7", kernel="3.10.0-1160.119.1.el7.x86_64")
    assert "Exec format error" in output(lab, "rhel7", "modprobe nvidia")
    install_driver(lab, "rhel7")


def test_modprobe_obeys_an_install_rule(lab):
    rule = "/etc/modprobe.d/off.conf"
    said = output(lab, "rhel7", f"echo install nvidia /bin/false >{rule}; modprobe nvidia-uvm || lsmod; rm {rule}")
    assert "Error running install command '/bin/false' for module nvidia: retcode 1" in said
    assert "\nnvidia " not in said


def test_only_nvidia_modprobe_creates_the_uvm_nodes(lab):
    assert "No such file" in output(lab, "rhel7", "modprobe nvidia-uvm; nvidia-modprobe -u; ls /dev/nvidia*")
    assert output(lab, "rhel7", "nvidia-persistenced; ls /dev/nvidia*").split() == ["/dev/nvidia0", "/dev/nvidiactl"]
    assert "in use" in output(lab, "rhel7", "rmmod nvidia_uvm nvidia")


def test_nvidia_runtime_with_volume_mounts(lab):
    settings = (
        "accept-nvidia-visible-devices-envvar-when-unprivileged=false",
        "accept-nvidia-visible-devices-as-volume-mounts",
        "nvidia-container-runtime.mode=jit-cdi",
    )
    lab.exec("rhel7", "nvidia-ctk", "config", "--in-place", *(f"--set={setting}" for setting in settings))
    sh(lab, "rhel7", "cat >>/etc/containerd/config.toml; systemctl restart containerd", input=NVIDIA_BY_DEFAULT)
    stock = start_plugin(lab, "rhel7", "volume-mounts", {}, restart="Never")
    assert "nvml init failed: ERROR_LIBRARY_NOT_FOUND" in finish(lab, stock)
    plugin = start_plugin(lab, "rhel7", "volume-mounts", {"capabilities": {"drop": ["ALL"], "add": ["SYS_ADMIN"]}})
    assert "(error code unknown error)" in run_sample(lab, "rhel7"), "there is no UVM node yet"

    sh(lab, "rhel7", MAKE_NODES + "; systemctl restart kubelet")

    def registered_again():
        with contextlib.suppress(LabError):
            return lab.kubectl("logs", plugin).count("Registered device plugin") == 2

    lab.wait(registered_again, "the plugin to register again")
    assert "Test PASSED" in run_sample(lab, "rhel7")
    assert "driver version is insufficient" in run_sample(lab, "rhel7", gpus=0)


def test_feature_discovery_writes_labels(lab):
    options = {"env": {"USE_NODE_FEATURE_API": "false"}, "securityContext": {"privileged": True}}
    options["host_paths"] = {"/var/tmp": "/etc/kubernetes/node-feature-discovery/features.d"}
    finish(lab, start_pod(lab, "rhel7", PLUGIN, command=["gpu-feature-discovery", "--oneshot"], **options))
    assert "nvidia.com/gpu.product=Tesla-T4\n" in output(lab, "rhel7", "cat /var/tmp/gfd")


def test_broken_toolkit_config_fails_and_a_missing_one_fails_open(lab):
    create = "nvidia-container-runtime create --bundle /nowhere name"
    assert 'invalid mode "jitcdi"' in output(lab, "rhel7", f"sed -i s/jit-cdi/jitcdi/ {TOOLKIT_CONFIG}; {create}")
    sh(lab, "rhel7", "nvidia-container-runtime --version")
    broken = sh(lab, "rhel7", f"echo [ >{TOOLKIT_CONFIG}; nvidia-container-runtime --version", check=False)
    assert broken.returncode == 1
    sh(lab, "rhel7", f"rm {TOOLKIT_CONFIG}")
    assert "Test PASSED" in run_sample(lab, "rhel7", gpus=0)


def test_only_an_old_toolkit_takes_ldconfig_real_at_its_word(lab):
    bundle = json.dumps({"mounts": [], "linux": {}, "process": {"env": ["NVIDIA_VISIBLE_DEVICES=all"]}})
    create = "cd /tmp; cat >config.json; nvidia-container-runtime create --bundle /tmp name"
    settings = ("nvidia-container-cli.ldconfig=@/sbin/ldconfig.real", "nvidia-container-runtime.runtimes=true")
    lab.exec("rhel7", "nvidia-ctk", "config", "--in-place", *(f"--set={setting}" for setting in settings))
    sh(lab, "rhel7", create, input=bundle)
    sh(lab, "rhel7", "echo 1.11.0 >/usr/share/nvidia-container-toolkit/version")
    with pytest.raises(LabError, match=r"ldcache error: open failed: /sbin/ldconfig\.real"):
        sh(lab, "rhel7", create, input=bundle)


def test_built_in_cdi(lab):
    install_driver(lab, "fcos44")
    sh(lab, "fcos44", "sed -i '/sandbox_image/a enable_cdi = true' /etc/containerd/config.toml")
    sh(lab, "fcos44", "rpm-ostree kargs --append=modprobe.blacklist=nouveau")
    lab.reboot("fcos44")
    plugin = ("fcos44", "cdi-cri,cdi-annotations", {"privileged": True}, "/var/run/cdi", "/")
    sh(lab, "fcos44", "modprobe nvidia; mkdir -p /var/run/cdi")
    assert "nvml init failed: Driver Not Loaded" in finish(lab, start_plugin(lab, *plugin, restart="Never"))
    sh(lab, "fcos44", MAKE_NODES + "; nvidia-ctk cdi generate --output=/var/run/cdi/nvidia.yaml")
    assert "nvidia.com/gpu=all\n" in output(lab, "fcos44", "nvidia-ctk cdi list")
    start_plugin(lab, *plugin)
    listing = run_sample(lab, "fcos44", command=["sh", "-c", "/cuda-samples/vectorAdd; nvidia-smi -L"])
    assert "Test PASSED" in listing
    assert listing.count("Tesla V100") == 1
    assert node_info(lab, "fcos44")["allocatable"]["nvidia.com/gpu"] == "2"
    assert "driver version is insufficient" in run_sample(lab, "fcos44", gpus=0)


def test_reboot_removes_device_nodes_and_changes_majors(lab):
    before = uvm_major(lab, "fcos44")
    lab.reboot("fcos44")
    assert "No such file" in output(lab, "fcos44", "modprobe nvidia-uvm; ls /dev/nvidia*")
    assert uvm_major(lab, "fcos44") != before
