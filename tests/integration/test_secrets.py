"""What a node's configs hold reaches no output, and outlives our edits."""

import gzip

import pytest
from playbook import sh

from ansible_collections.gpuready.k8s.plugins.module_utils._paths import TOOLKIT_CONFIG

pytestmark = [pytest.mark.lab, pytest.mark.slow]
LAB_NODES = ("rhel7",)
CONTAINERD = "/etc/containerd/config.toml"
SECRET = "correct-horse-battery"
PROCESSOR = f"""
# bob:{SECRET}@proxy:3128
[stream_processors.ours]
  accepts = ["application/x-ours"]
  returns = "application/vnd.oci.image.layer.v1.tar"
  path = "ours"
  args = ["--key", "{SECRET}"]
  env = ["AWS_SECRET_ACCESS_KEY={SECRET}"]
"""


def test_through_an_install_an_upgrade_and_the_doctor(lab, site, tmp_path):
    loud = ("-vvvv", "--diff")
    sh(lab, "rhel7", f"echo '{PROCESSOR}' >>{CONTAINERD}")
    output = site.run(*loud).expect(rhel7="proved").output
    assert "default_runtime_name" in output

    # The package's script rewrites this file between the plan and our edit.
    sh(lab, "rhel7", f"sed -i -e '1i # {SECRET}' -e 's/\"jit-cdi\"/\"auto\"/' {TOOLKIT_CONFIG}")
    before = sh(lab, "rhel7", f"cat {TOOLKIT_CONFIG}")
    output += site.run(*loud, gpu_toolkit_version="1.20.1", gpu_drain=True).expect(rhel7="proved").output
    assert sh(lab, "rhel7", f"cat {TOOLKIT_CONFIG}") == before.replace('mode = "auto"', 'mode = "jit-cdi"')
    assert PROCESSOR in sh(lab, "rhel7", f"cat {CONTAINERD}") + "\n"

    output += site.doctor("-vvvv", gpu_doctor_bundle=True).expect(rhel7="healthy").output
    output += gzip.decompress((tmp_path / "gpu-report/support-bundle.jsonl.gz").read_bytes()).decode()
    assert SECRET not in output
