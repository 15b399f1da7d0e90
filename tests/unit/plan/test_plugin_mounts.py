"""What the device plugin must see of the host to write a whole CDI spec."""

import pytest

from ansible_collections.gpuready.k8s.plugins.plugin_utils._cluster import daemon_sets
from ansible_collections.gpuready.k8s.plugins.plugin_utils._cluster.profiles import Variant
from ansible_collections.gpuready.k8s.plugins.plugin_utils._settings.load import load

# Where Debian's nvidia-alternative points /usr/bin/nvidia-smi.
ALTERNATIVE = "/etc/alternatives/nvidia--nvidia-smi"


def host_paths(profile, driver_home):
    """By the path in the plugin's container."""
    settings, _ = load({}, {}.get)
    plugin, _ = daemon_sets.of_variant(settings, Variant.of(profile, settings, driver_home))
    pod = plugin["spec"]["template"]["spec"]
    volumes = {volume["name"]: volume["hostPath"] for volume in pod["volumes"]}
    return {mount["mountPath"]: volumes[mount["name"]] for mount in pod["containers"][0]["volumeMounts"]}


@pytest.mark.parametrize("profile", ["cdi", "cdi-compat"])
@pytest.mark.parametrize("driver_home", ["x86-64", "aarch64"])
def test_debians_link_to_nvidia_smi_leads_to_the_program(profile, driver_home):
    assert host_paths(profile, driver_home)[ALTERNATIVE] == {"path": "/usr/bin/nvidia-smi", "type": "File"}


@pytest.mark.parametrize(("profile", "driver_home"), [("cdi", ""), ("cdi", "container-x86-64"), ("handler", "x86-64")])
def test_no_other_plugin_depends_on_the_hosts_nvidia_smi(profile, driver_home):
    assert ALTERNATIVE not in host_paths(profile, driver_home)
