"""What the toolkit, the device plugin and feature discovery do, under the handler and under CDI.

The same must hold of their stand-ins and, with GPUREADY_REAL_PROGRAMS, of NVIDIA's programs. The tests run in order.
"""

import json
from functools import partial

import pytest
from playbook import Site, node_object, offered, run_pod, sh

from lab import real_programs

pytestmark = [pytest.mark.slow, pytest.mark.lab]
LAB_NODES = ("fcos39", "debian")
PROVED = dict.fromkeys(LAB_NODES, "proved")
TOGETHER = {"gpu_max_unavailable": 2}
each_node = pytest.mark.parametrize("node", LAB_NODES)
needs_real_programs = pytest.mark.skipif(not real_programs.folder(), reason=f"{real_programs.VARIABLE} is not set")


@pytest.fixture(scope="module")
def site(lab, tmp_path_factory):
    return Site(lab, tmp_path_factory.mktemp("controller"))


def test_both_are_proved_and_the_programs_warnings_are_no_findings(site):
    site.run(**TOGETHER).expect(**PROVED)
    run = site.doctor().expect(**dict.fromkeys(LAB_NODES, "healthy"))
    assert [node["findings"] for node in run.nodes.values()] == [[], []]


@needs_real_programs
@each_node
def test_no_stand_in_runs_in_their_place(lab, node):
    assert "commit: " + "0" * 40 not in sh(lab, node, "nvidia-ctk --version; nvidia-container-runtime --version")
    running = sh(lab, node, "readlink /proc/[0-9]*/exe", check=False).splitlines()
    assert {"/usr/bin/nvidia-device-plugin", "/usr/bin/gpu-feature-discovery"} <= set(running)


@each_node
def test_a_gpu_pod_gets_nvidia_smi_and_a_loader_cache(lab, node):
    script = "/cuda-samples/vectorAdd; nvidia-smi -L; strings /etc/ld.so.cache; env"
    output = run_pod(lab, node, ["sh", "-c", script], gpus=1)
    assert "Test PASSED" in output
    assert "GPU 0: Tesla T4" in output
    assert {"libcuda.so.1", "libnvidia-ml.so.1"} <= {line.rpartition("/")[2] for line in output.splitlines()}
    assert "NVIDIA_CTK_LIBCUDA_DIR=/usr/lib" in output


@each_node
def test_another_pod_gets_nothing(lab, node):
    assert run_pod(lab, node, ["sh", "-c", "find /dev /usr/bin /usr/lib64 -name '*nvidia*' 2>&-; echo END"]) == "END\n"


@each_node
def test_the_labels(lab, node):
    labels = node_object(lab, node)["metadata"]["labels"]
    wanted = {"product": "Tesla-T4", "family": "turing", "memory": "15360", "count": "1", "mode": "compute"}
    assert {name: labels[f"nvidia.com/gpu.{name}"] for name in wanted} == wanted


def unordered(value):
    """All of a spec, but for the order of its lists."""
    if isinstance(value, dict):
        return {key: unordered(item) for key, item in value.items()}
    return sorted(map(unordered, value), key=partial(json.dumps, sort_keys=True)) if isinstance(value, list) else value


@needs_real_programs
@each_node
@pytest.mark.parametrize("flags", ["", "--feature-flag=no-additional-gids-for-device-nodes"])
def test_the_stand_in_writes_the_real_cdi_spec(lab, node, flags):
    sh(lab, node, "modprobe nvidia-drm")
    generate = f"nvidia-ctk cdi generate --format=json {flags}"
    real, ours = (json.loads(sh(lab, node, f"{prefix} {generate}")) for prefix in ("", "LAB_TOOLKIT_VERSION=1.20.0"))
    assert real["cdiVersion"] == ("0.5.0" if flags else "0.7.0")
    assert unordered(ours) == unordered(real)


def test_mps_takes_the_gpu_for_itself_and_gives_it_back(lab, site):
    def modes():
        return [sh(lab, node, "nvidia-smi --query-gpu=compute_mode --format=csv,noheader") for node in LAB_NODES]

    site.run(gpu_mps_slices=2, gpu_drain=True, **TOGETHER).expect(**PROVED)
    assert modes() == ["Exclusive_Process"] * 2
    site.run(gpu_time_slices=3, gpu_drain=True, **TOGETHER).expect(**PROVED)
    assert [offered(lab, node) for node in LAB_NODES] == [{"nvidia.com/gpu": 3}] * 2
    lab.wait(lambda: modes() == ["Default"] * 2, "the MPS daemons to end")
