"""The doctor on a CRI-O that logs to stderr before it prints its configuration."""

import pytest
from integration.test_lab_nodes import MAKE_NODES
from integration.test_lab_openshift import HOOKS, boot_with_driver, put, put_hook
from playbook import sh

pytestmark = [pytest.mark.slow, pytest.mark.lab]
LAB_NODES = ("scos",)
NVIDIA_BY_DEFAULT = """\
[crio.runtime]
default_runtime = "nvidia"
[crio.runtime.runtimes.nvidia]
runtime_path = "/usr/bin/nvidia-container-runtime"
"""


def test_a_hook_for_every_container_beside_nvidias_runtime(lab, site):
    boot_with_driver(lab, "scos")
    put(lab, "scos", "/etc/nvidia-container-runtime/config.toml", '[nvidia-container-runtime]\nmode = "legacy"\n')
    put(lab, "scos", "/etc/crio/crio.conf.d/99-nvidia.conf", NVIDIA_BY_DEFAULT)
    put_hook(lab, "scos", f"{HOOKS}/oci-nvidia-hook.json", {"always": True})
    sh(lab, "scos", f"{MAKE_NODES}; chcon -t container_file_t /dev/nvidia*; systemctl restart crio")
    assert "Updating config from" in lab.exec("scos", "crio", "status", "config").stderr
    found = [finding["id"] for finding in site.doctor().nodes["scos"]["findings"]]
    assert "hook-and-runtime-both-active" in found
    assert "oci-hook-not-loaded" not in found
