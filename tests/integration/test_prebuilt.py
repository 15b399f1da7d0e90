"""The method prebuilt on a fleet with one kernel: one build, and what becomes of a bad one."""

import pytest
from playbook import Site, boots, deployments, loaded_driver, run_pod, sh

pytestmark = [pytest.mark.slow, pytest.mark.lab]
LAB_NODES = tuple(f"twin{number}" for number in range(1, 7))
FIVE, SIXTH = LAB_NODES[:5], LAB_NODES[5]


@pytest.fixture(scope="module")
def site(lab, tmp_path_factory):
    """One controller, with one cache."""
    return Site(lab, tmp_path_factory.mktemp("controller"))


def builds(lab):
    """As the repositories see them: each build fetches the kernel's headers."""
    log = lab.layout.access_log.read_text().splitlines()
    return sum("/kernel-devel-" in line and line.endswith(" 200") for line in log)


def test_a_source_that_does_not_compile_is_tried_once_and_changes_nothing(lab, site):
    run = site.run("--limit=twin1,twin2", gpu_driver_version="545.29.06").expect(twin1="failed", twin2="failed")
    for node in run.nodes.values():
        assert "does not compile for kernel 6.5.11-300.fc39.x86_64:" in node["failure"]["cause"]
        assert ": error: " in node["failure"]["cause"]
        assert len(node["failure"]["cause"].splitlines()) <= 7
    assert builds(lab) == 1
    assert [len(deployments(lab, node)) for node in FIVE[:2]] == [1, 1]
    leftovers = "podman images --quiet; find /var/tmp -name 'gpuready*'"
    assert [sh(lab, node, leftovers) for node in FIVE[:2]] == ["", ""]


def test_five_nodes_cause_one_build(lab, site):
    lab.layout.access_log.write_text("")
    run = site.run(f"--limit={','.join(FIVE)}").expect(**dict.fromkeys(FIVE, "proved"))
    assert (builds(lab), run.output.count("compiling driver")) == (1, 1)
    assert lab.layout.access_log.read_text().count(".run 200") == 1
    controllers = [line for line in lab.layout.access_log.read_text().splitlines() if line.startswith("127.0.0.1 ")]
    assert len(controllers) == len(set(controllers))
    assert {node["driver_method"] for node in run.nodes.values()} == {"prebuilt"}
    for node in FIVE:
        assert boots(lab, node) == 2
        assert deployments(lab, node)[0]["requested-packages"] == []
        assert (
            sh(lab, node, "ls /etc/yum.repos.d /usr/bin /var/lib/gpuready/packages | grep -E '^(gcc|gpuready)' || true")
            == ""
        )


def test_a_sixth_causes_none_and_needs_no_download(lab, site):
    lab.layout.access_log.write_text("")
    with lab.faults.air_gap():
        run = site.run().expect(**dict.fromkeys(LAB_NODES, "proved"))
    assert lab.layout.access_log.read_text() == ""
    assert [node for node in LAB_NODES if run.steps(node)] == [SIXTH]
    assert "Test PASSED" in run_pod(lab, SIXTH, gpus=1)


def test_a_damaged_cache_entry_is_made_again(lab, site):
    (package,) = (site.folder / ".cache/gpuready").glob("gpuready-nvidia-driver-*.rpm")
    whole = package.read_bytes()
    package.write_bytes(whole[:-1])
    site.uninstall("--limit=twin1", gpu_drain=True).expect(twin1="uninstalled")
    assert "compiling driver" not in site.run("--limit=twin1").expect(twin1="proved").output
    assert package.read_bytes() == whole


def test_a_new_kernel_gets_its_own_build(lab, site):
    lab.layout.access_log.write_text("")
    site.run("--limit=twin2", gpu_update_os=True, gpu_drain=True).expect(twin2="proved")
    assert (sh(lab, "twin2", "uname -r"), builds(lab)) == ("6.6.3-200.fc39.x86_64", 1)


def test_the_method_changes_in_place(lab, site):
    for method, version in (("packages", "560.35.03"), ("prebuilt", "580.178.04")):
        site.run("--limit=twin3", gpu_driver_method=method, gpu_drain=True).expect(twin3="proved")
        assert loaded_driver(lab, "twin3") == version
    assert deployments(lab, "twin3")[0]["requested-packages"] == []
