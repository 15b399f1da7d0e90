"""The machines that the lab can start."""

from __future__ import annotations

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Gpu:
    device: str
    name: str
    memory_mib: int
    family: str
    compute: tuple[int, int]
    last_branch: int | None
    has_gsp: bool  # NVIDIA's open modules need it.
    has_mig: bool = False


T4 = Gpu("1eb8", "Tesla T4", 15360, "turing", (7, 5), last_branch=None, has_gsp=True)
V100 = Gpu("1db4", "Tesla V100-PCIE-16GB", 16384, "volta", (7, 0), last_branch=580, has_gsp=False)
K80 = Gpu("102d", "Tesla K80", 11441, "kepler", (3, 7), last_branch=470, has_gsp=False)
A100 = Gpu("20b5", "NVIDIA A100 80GB PCIe", 81920, "ampere", (8, 0), last_branch=None, has_gsp=True, has_mig=True)
A100_SXM = replace(A100, device="20b2", name="NVIDIA A100-SXM4-80GB")
H100 = Gpu("2331", "NVIDIA H100 PCIe", 81559, "hopper", (9, 0), last_branch=None, has_gsp=True, has_mig=True)


@dataclass(frozen=True)
class Node:
    name: str
    platform: str  # One of lab.distro's, which also decides the kernel and its command line.
    glibc: str
    gpus: tuple[Gpu, ...]
    containerd: str = "1.6"  # On a CRI-O node, the engine under the stand-in.
    crio: str | None = None
    release: str | None = None  # Of OKD or OpenShift.
    driver_method: str | None = None  # The inventory's gpu_driver_method.
    nvswitches: int = 0
    vgpu: bool = False
    secure_boot: bool = False
    magnum: bool = False  # As Magnum's Heat driver leaves it.
    cluster_api: bool = False  # Magnum lists it as one of its Cluster API drivers does.
    kubelet: bool = True
    build_vm: bool = False  # It has its GPUs and a kubelet only once it is launched.
    guest: bool = False  # Under QEMU, and not in namespaces of the host's kernel.

    @property
    def crio_minor(self):
        return int(self.crio.split(".")[1])

    @property
    def needs_old_kubernetes(self):
        return bool(self.crio) and self.crio_minor <= 23

    @property
    def ostree(self):
        return self.platform.startswith(("fcos", "scos", "rhcos"))

    @property
    def layers(self):
        """Those of lab.layers that it has."""
        managers = {"el9": ["dnf"], "debian": ["apt"], "ubuntu": ["apt"]}
        return ["make", *(["podman"] if self.ostree else managers.get(self.platform, []))]

    @property
    def user(self):
        return "core" if self.ostree or self.platform == "flatcar" else "cloud-user"

    @property
    def number(self):
        return 11 + list(NODES).index(self.name)

    @property
    def hostname(self):
        """Also the name of the Node object, which on purpose is not the inventory's."""
        return f"worker-{self.number}"


FLEET = [f"fleet{number:02}" for number in range(1, 51)]
NODES = {
    node.name: node
    for node in (
        Node("fcos39", "fcos39", "2.38", (T4,)),
        Node("fcos44", "fcos44", "2.43", (V100, V100), containerd="1.7"),
        Node("rhel7", "rhel7", "2.17", (T4,)),
        Node("centos7", "centos7", "2.17", (K80,)),
        Node("cpu", "rhel7", "2.17", ()),
        Node(
            "okd35",
            "fcos35",
            "2.34",
            (T4,),
            crio="1.23.3",
            release="4.10.0-0.okd-2022-07-09-073606",
            driver_method="packages",
        ),
        Node("ocp-rhel7", "rhel7", "2.17", (T4,), crio="1.22.5", release="4.9.45"),
        Node("ocp43", "rhel7", "2.17", (T4,), crio="1.16.6", release="4.3.40"),
        Node(
            "scos",
            "scos",
            "2.39",
            (T4,),
            containerd="1.7",
            crio="1.34.3",
            release="4.21.0-okd-scos.0",
            driver_method="packages",
        ),
        Node("rhcos", "rhcos", "2.39", (T4,), containerd="1.7", crio="1.34.3", release="4.21.0"),
        Node("a100", "fcos39", "2.38", (A100,), driver_method="packages"),
        Node("h100", "fcos44", "2.43", (H100, H100), containerd="1.7"),
        Node("rhel7-b", "rhel7", "2.17", (T4,)),
        Node("builder", "fcos44", "2.43", (), containerd="1.7"),
        *(Node(f"twin{number}", "fcos39", "2.38", (T4,)) for number in range(1, 7)),
        Node("hgx", "fcos44", "2.43", (A100_SXM, A100_SXM), containerd="1.7", nvswitches=6),
        Node("vgpu", "fcos39", "2.38", (T4,), vgpu=True),
        Node("secure", "fcos39", "2.38", (T4,), secure_boot=True),
        Node("el9", "el9", "2.34", (T4,), containerd="1.7"),
        Node("debian", "debian", "2.36", (T4,), containerd="1.7"),
        *(Node(f"heat{number}", "fcos38", "2.37", (T4,), containerd="1.7", magnum=True) for number in (1, 2)),
        Node("heat-cpu", "fcos38", "2.37", (), containerd="1.7", magnum=True),
        Node("fcos39-akmods", "fcos39", "2.38", (T4,), driver_method="packages"),
        *(Node(name, "debian", "2.36", (T4,), containerd="1.7", kubelet=False) for name in FLEET),
        Node("vm", "debian13", "2.41", (T4,), containerd="1.7", guest=True),
        Node("vm-magnum", "debian13", "2.41", (T4,), containerd="1.7", guest=True, magnum=True),
        Node("vm-cpu", "debian13", "2.41", (), containerd="1.7", guest=True),
        Node("image", "debian", "2.36", (T4,), containerd="1.7", kubelet=False, build_vm=True),
        Node("ubuntu", "ubuntu", "2.39", (T4,), containerd="1.7"),
        Node("flatcar", "flatcar", "2.41", (T4,), containerd="1.7"),
        Node("vm-capi", "debian13", "2.41", (T4,), containerd="1.7", guest=True, cluster_api=True),
    )
}
