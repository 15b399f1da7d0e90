"""What Fedora's SELinux policy says of the product, and of the lab's stand-ins.

answers.json is the output of ask.py for selinux-policy 41.24, `targeted`, with five releases of container-selinux.
"""

import itertools
import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from cases import CONFIG, healthy

from ansible_collections.gpuready.k8s.plugins.module_utils import _paths
from ansible_collections.gpuready.k8s.plugins.module_utils._evidence import devices as evidence
from ansible_collections.gpuready.k8s.plugins.module_utils._runtime import rancher, toolkit
from ansible_collections.gpuready.k8s.plugins.module_utils._runtime.files import launcher_path
from ansible_collections.gpuready.k8s.plugins.plugin_utils._doctor.rules import devices
from ansible_collections.gpuready.k8s.plugins.plugin_utils._supply import run_archive, user_space
from lab import real_programs
from lab.distro import runfile
from lab.openshift.node import BOOLEANS
from lab.standins.labnode import selinux as standin

HERE = Path(__file__).parent
SHIPPED = HERE.parents[2] / "roles/gpu_driver/files"
RECORDED = json.loads((HERE / "answers.json").read_text())
POLICIES = ("2.119.0", "2.187.0", "2.224.0", "2.233.0", "2.250.0")
# Those that the lab's nodes with CRI-O pass for.
IN_LAB = {"rhel7": "2.119.0", "fcos35": "2.224.0", "scos": "2.250.0", "rhcos": "2.250.0"}
FOR_DEVICES = ("container_use_devices", "container_use_xserver_devices")
NODES = ("nvidia0", "nvidia10", "nvidiactl", "nvidia-uvm", "nvidia-uvm-tools", "nvidia-modeset")
NODE_TYPES = ("xserver_misc_device_t", "device_t", "container_file_t", "container_runtime_tmpfs_t", "var_run_t")
# Ansible's modules run in the first over SSH, and in the second over the pod connection, where systemd starts a shell.
CALLERS = ("unconfined_t", "initrc_t")
V = "550.163.01"


class Policy:
    def __init__(self, name):
        self.name = name

    def ask(self, *words):
        question = " ".join(words)
        assert question in RECORDED, "add the question to answers.json, and have ask.py answer it"
        answer = RECORDED[question]
        return answer[self.name] if isinstance(answer, dict) else answer

    def allows(self, domain, target, kind, permissions, booleans=()):
        answer = self.ask("access", domain, target, kind, permissions)
        return answer == "allowed" or (answer != "denied" and bool(set(answer) & set(booleans)))

    def opens(self, device_type, booleans=()):
        return self.allows("container_t", device_type, "chr_file", "open,read,write,ioctl,map", booleans)

    def runs_as(self, domain, path):
        """The domain that a program gets, or None if it may not be run."""
        label = self.ask("label", "file", path)
        after = self.ask("creates", domain, label, "process")
        permissions = "open,read,execute" if after else "open,read,execute,execute_no_trans"
        return (after or domain) if self.allows(domain, label, "file", permissions) else None

    def runs_unconfined(self, domain, path):
        after = self.runs_as(domain, path)
        return bool(after) and self.ask("unconfined", after)

    def device_booleans(self):
        return [name for name in FOR_DEVICES if self.ask("boolean", name) is not None]

    def settings(self):
        """Each choice of those booleans to turn on."""
        names = self.device_booleans()
        return [on for count in range(len(names) + 1) for on in itertools.combinations(names, count)]


@pytest.fixture(params=POLICIES)
def policy(request):
    return Policy(request.param)


@pytest.fixture(scope="module")
def packaged(tmp_path_factory):
    if not shutil.which("zstd"):
        pytest.skip("zstd is not installed")
    folder = tmp_path_factory.mktemp("archive")
    source = run_archive.unpack(runfile.write_run(folder, folder, V), folder / "unpacked", V)
    return [file for file in user_space.files(source, "/usr/lib64") if not file.link]


def test_systemd_may_run_all_that_our_units_name(policy, packaged):
    units = [path.read_text() for path in SHIPPED.glob("*.service")] + [file.data.decode() for file in packaged]
    programs = set(re.findall(r"^Exec\w+=-?(\S+)", "\n".join(units), re.MULTILINE))
    assert {_paths.BOOT_SCRIPT, _paths.MIG_SCRIPT, "/usr/bin/podman", "/usr/bin/nvidia-persistenced"} <= programs
    assert [path for path in sorted(programs) if not policy.runs_unconfined("init_t", path)] == []
    for path in (_paths.BOOT_UNIT_FILE, _paths.CDI_REFRESH_DROP_IN, _paths.CDI_SPEC_SWITCH):
        assert policy.allows("init_t", policy.ask("label", "file", path), "file", "getattr,open,read")


@pytest.mark.parametrize("path", [_paths.BOOT_SCRIPT, _paths.BOOT_SCRIPT.replace("/usr/local", "/var/usrlocal")])
def test_the_boot_script_may_label_the_nodes_and_set_a_boolean(policy, path):
    domain = policy.runs_as("init_t", path)
    for program in ("modprobe", "nvidia-modprobe", "nvidia-ctk", "restorecon", "setsebool", "chcon"):
        assert policy.runs_as(domain, f"/usr/bin/{program}") == domain
    assert policy.allows(domain, "security_t", "security", "setbool")
    assert policy.allows(domain, "container_file_t", "chr_file", "relabelto")
    assert policy.allows("container_file_t", "device_t", "filesystem", "associate")


def test_the_kernel_takes_a_module_only_from_where_we_install_it(policy):
    def loads(path):
        return policy.allows("kmod_t", policy.ask("label", "file", path), "system", "module_load")

    assert loads("/usr/lib/modules/6.5.6/extra/nvidia/nvidia.ko")
    assert loads("/usr/lib/modules/6.5.6/kernel/drivers/video/nvidia/nvidia.ko")
    assert not loads(f"{_paths.PREBUILT_DIR}/dkms/nvidia.ko")


def test_ansible_may_run_the_portable_python_and_a_unit_may_not(policy):
    python = f"{_paths.PYTHON_DIR}/bin/python3"
    assert policy.runs_as("init_t", "/bin/sh") == CALLERS[1]
    assert [policy.runs_as(caller, python) for caller in CALLERS] == list(CALLERS)
    assert policy.runs_as("init_t", python) is None


@pytest.mark.parametrize("caller", CALLERS)
def test_nvidias_programs_pass_for_an_x_server_which_is_unconfined(policy, caller):
    assert policy.runs_as(caller, "/usr/bin/nvidia-smi") == "xserver_t"
    for program in ("nvidia-smi", "nvidia-ctk", "modinfo", "rpm", "yum", "rpm-ostree", "podman", "crio"):
        assert policy.runs_unconfined(caller, f"/usr/bin/{program}")


@pytest.mark.parametrize(
    ("daemon", "launcher"),
    [
        ("/usr/bin/containerd", launcher_path("/etc/containerd/config.toml")),
        ("/usr/local/bin/containerd", launcher_path("/etc/containerd/config.toml")),
        ("/usr/bin/crio", launcher_path("/etc/crio/crio.conf")),
        ("/usr/bin/dockerd", launcher_path("/etc/docker/daemon.json")),
        ("/usr/local/bin/k3s", rancher.LAUNCHER),
    ],
)
def test_runc_runs_as_a_runtime_behind_the_launcher_and_the_toolkit(policy, daemon, launcher):
    domain = policy.runs_as("init_t", daemon)
    for path in (launcher, toolkit.RUNTIME, toolkit.HOOK, "/usr/bin/nvidia-cdi-hook"):
        assert policy.runs_as(domain, path) == domain
    assert policy.runs_as(domain, "/usr/bin/runc") == "container_runtime_t"


def test_a_confined_pod_may_use_each_file_of_our_driver(policy, packaged):
    for file in (file for file in packaged if not file.path.startswith(user_space.UNIT_DIR)):
        permissions = "open,read" + (",map,execute" if file.mode & 0o100 else "")
        permissions += ",execute_no_trans" if file.path.startswith("/usr/bin/") else ""
        assert policy.allows("container_t", policy.ask("label", "file", file.path), "file", permissions), file.path


def test_the_boot_script_opens_every_node_to_a_confined_pod(policy):
    """A runtime makes its own nodes with the type container_file_t. Only the legacy hook mounts the host's."""
    assert policy.opens("container_file_t")
    for node in (*NODES, "nvidia-caps/nvidia-cap1"):
        label = policy.ask("label", "chr_file", f"/dev/{node}")
        assert not policy.opens(label)
        assert policy.opens(label, FOR_DEVICES[1:]) == (FOR_DEVICES[1] in policy.device_booleans())
    in_container = policy.ask("label", "chr_file", f"{_paths.CONTAINER_ROOT}/dev/nvidia0")
    assert not policy.opens(in_container, FOR_DEVICES), "so restorecon would not do there"


def test_container_use_devices_once_allowed_all_but_the_mmap_that_cuda_needs():
    policy = Policy("2.187.0")
    assert policy.allows("container_t", "device_t", "chr_file", "open,read,write,ioctl", FOR_DEVICES)
    assert not policy.opens("device_t", FOR_DEVICES)


def test_a_confined_pod_reaches_the_mps_daemon_and_its_memory(policy):
    """The daemon is privileged. It mounts a tmpfs for /dev/shm, and gives its pipes the type container_file_t."""
    memory = policy.ask("creates", "spc_t", "tmpfs_t", "file")
    assert policy.allows("container_t", memory, "file", "open,read,write,map")
    for folder in ("tmpfs_t", policy.ask("creates", "spc_t", "tmpfs_t", "dir")):
        assert policy.allows("container_t", folder, "dir", "search,write,add_name,remove_name")
    assert policy.ask("creates", "container_t", "tmpfs_t", "file") == "container_file_t"
    assert policy.allows("container_t", "container_file_t", "file", "create,unlink")
    assert policy.allows("container_t", "container_file_t", "sock_file", "write")
    assert policy.allows("container_t", "container_file_t", "fifo_file", "open,read,write")
    assert policy.allows("container_t", "spc_t", "unix_stream_socket", "connectto")
    assert policy.allows("container_t", "spc_t", "fd", "use")


def test_the_device_plugin_needs_spc_t_to_serve_beside_kubelet(policy):
    folder = policy.ask("label", "dir", "/var/lib/kubelet/device-plugins")
    assert policy.allows("spc_t", folder, "sock_file", "create,write")
    assert not policy.allows("container_t", folder, "sock_file", "create,write")


def test_a_confined_pod_cannot_reach_the_persistence_daemon(policy):
    daemon = policy.runs_as("init_t", "/usr/bin/nvidia-persistenced")
    assert not policy.allows("container_t", daemon, "unix_stream_socket", "connectto")


class Programs:
    """What the doctor asks of an enforcing node."""

    def __init__(self, policy, on):
        states = {name: f"{name} --> {'on' if name in on else 'off'}\n" for name in policy.device_booleans()}
        self._outputs = {"getenforce": "Enforcing\n", "container-selinux": policy.name, **states}

    def output(self, argv):
        return self._outputs.get(argv[-1])


def test_the_doctor_finds_closed_what_the_policy_closes(policy):
    (rule,) = (rule for rule in devices.LINK.rules if rule.id == "selinux-device-denied")
    for label, on in itertools.product(NODE_TYPES, policy.settings()):
        case = healthy()
        case.facts["runtime"]["files"][CONFIG] += '[plugins."io.containerd.grpc.v1.cri"]\nenable_selinux = true\n'
        case.state["driver"]["selinux"] = evidence.selinux(Programs(policy, on))
        for node in case.driver["nodes"].values():
            node["label"] = label
        assert (rule.test(case) is None) == bool(rule.ruled_out(case)) == policy.opens(label, on), (label, on)


@pytest.fixture
def lab_node(tmp_path, monkeypatch):
    monkeypatch.setattr(standin, "LABELS", tmp_path / "labels")
    monkeypatch.setattr(standin, "BOOLEANS", (tmp_path / "booleans",))
    return tmp_path


@pytest.mark.parametrize("platform", IN_LAB)
def test_the_lab_opens_what_the_policy_opens(platform, lab_node):
    policy = Policy(IN_LAB[platform])
    assert BOOLEANS.get(platform, []) == policy.device_booleans()
    for label, on in itertools.product(NODE_TYPES, policy.settings()):
        (lab_node / "labels").write_text(f"/dev/nvidia0 {label}\n")
        (lab_node / "booleans").write_text(json.dumps(dict.fromkeys(on, True)))
        assert standin.may_open("/dev/nvidia0") == policy.opens(label, on), (label, on)


@pytest.mark.parametrize("creator", ["unconfined_service_t", "container_runtime_t"])
def test_a_new_node_in_the_lab_has_the_policys_type(policy, lab_node, creator):
    for node in NODES:
        assert standin.type_of(f"/dev/{node}") == (
            policy.ask("creates", creator, "device_t", "chr_file", node) or "device_t"
        )


def test_restorecon_in_the_lab_gives_the_policys_type(policy, monkeypatch):
    monkeypatch.setattr(Path, "is_char_device", lambda _: True)
    for path in (*(f"/dev/{node}" for node in NODES), f"{_paths.CONTAINER_ROOT}/dev/nvidia0"):
        assert standin.default_type(path) == policy.ask("label", "chr_file", path)


@pytest.mark.parametrize("name", POLICIES)
def test_the_recording_is_what_the_real_policy_says(name, tmp_path):
    folder = (real_programs.tree("selinux") or tmp_path) / name
    if not folder.is_dir():
        pytest.skip(f"GPUREADY_REAL_PROGRAMS has no selinux/{name}")
    (tmp_path / name).symlink_to(folder.resolve())
    argv = ["/usr/bin/python3", HERE / "ask.py", tmp_path]
    answers = subprocess.run(argv, input=json.dumps(RECORDED), stdout=subprocess.PIPE, text=True, check=True).stdout
    assert json.loads(answers) == {question: Policy(name).ask(question) for question in RECORDED}
