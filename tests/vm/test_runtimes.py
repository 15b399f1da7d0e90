"""One guest under one real runtime after another. The first that is at hand gets the driver too."""

import re

import pytest
from playbook import node_object, run_pod, sh
from scenario import CONSENT

from lab import real_programs
from lab.guest.runtimes import RUNTIMES, switch

pytestmark = pytest.mark.lab
LAB_NODES = ["vm"]
LAUNCHERS = {"cri-o://1.23.3": "/etc/crio", "docker://26": "/etc/docker"}
# The sample's image asks for every GPU in its environment.
LOOK = "cat /proc/self/attr/current; ls /dev | grep -x 'nvidia[0-9]'; true"


@pytest.mark.parametrize("name", RUNTIMES)
def test_a_confined_pod_gets_the_gpu_that_it_asks_for_and_no_other_pod_does(lab, site, name):
    runtime = RUNTIMES[name]
    if runtime.brought and not runtime.programs:
        pytest.skip(f"{real_programs.VARIABLE} has no {runtime.brought}")
    switch(lab, "vm", runtime)
    assert node_object(lab, "vm")["status"]["nodeInfo"]["containerRuntimeVersion"].startswith(name)
    site.run(**CONSENT).expect(vm="proved")
    if name in LAUNCHERS:
        assert sh(lab, "vm", f"grep -rl gpuready-nvidia-container-runtime {LAUNCHERS[name]}")
    assert "Test PASSED" in run_pod(lab, "vm", gpus=1)
    for gpus, devices in ((1, "nvidia0\n"), (0, "")):
        output = run_pod(lab, "vm", ["sh", "-c", LOOK], gpus)
        assert re.fullmatch(rf"system_u:system_r:container_t:s0:c\d+,c\d+\0{devices}", output), output
    assert site.run().expect(vm="proved").changed == 0
    doctor = site.doctor()
    assert doctor.status == 0, doctor
