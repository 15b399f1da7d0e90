import pytest
from samples import B200, K80, V100, blocker, flatcar, ids, journal, observe, plan, step, with_driver

from ansible_collections.gpuready.k8s.plugins.plugin_utils._plan import uninstall

LIST, TOOLKIT = "/etc/flatcar/enabled-sysext.conf", "/etc/extensions/gpuready-toolkit"
METADATA = "/etc/flatcar/nvidia-metadata"
OURS = "nvidia-drivers-570-open # Added by gpuready.k8s.\n"
PUBLISHED = {"files": ["update.release.flatcar-linux.net/amd64-usr/4593.2.5/"]}


def planned(facts, **variables):
    return plan(facts, PUBLISHED, **variables)


def link(name):
    image = f"/etc/flatcar/sysext/flatcar-nvidia-drivers-{name}-4593.2.5.raw"
    return f"/etc/extensions/flatcar-nvidia-drivers-{name}.raw", {"link": image}


def serving(listing="nvidia-drivers-550\n", merged="gpuready-toolkit"):
    path, entry = link("550")
    facts = with_driver(flatcar(merged=[merged], images=[entry["link"]]), "550.163.01")
    del facts["packages"]["kmod-nvidia-latest-dkms"]
    facts["files"] = {path: entry, LIST: {"content": listing, "mode": "0644"}}
    return facts


def written(node_plan, step_id):
    return {
        entry["path"]: entry.get("content") or entry.get("link") for entry in step(node_plan, step_id).operation.files
    }


def test_a_fresh_node_needs_no_compiler_no_reboot_and_no_restart():
    found = planned(flatcar())
    assert step(found, "driver.download").operation.url.endswith(
        "/amd64-usr/4593.2.5/flatcar-nvidia-drivers-570-open.gz"
    )
    assert written(found, "driver.enable") == {LIST: OURS, link("570-open")[0]: link("570-open")[1]["link"]}
    assert {one.disruption for one in found.steps} == {"none"}
    order = [name for name in ids(found) if name in ("driver.enable", "toolkit.unpack", "driver.merge", "boot.start")]
    assert order == ["driver.enable", "toolkit.unpack", "driver.merge", "boot.start"]
    assert not [path for path in written(found, "boot.files") if path.startswith("/usr/")]


@pytest.mark.parametrize(("card", "wanted"), [(V100, "570 proprietary"), (B200, "570 open")])
def test_the_flavor_follows_the_gpu(card, wanted):
    assert str(planned(flatcar([card])).driver) == wanted


def test_secure_boot_needs_no_key_and_the_runner_gets_no_compile():
    assert planned({**flatcar(), "secure_boot": True}, gpu_prefer_prebuilt=True).method == "packages"


@pytest.mark.parametrize(
    ("facts", "variables", "words"),
    [
        (flatcar([K80]), {}, "served only up to branch 470"),
        (flatcar(), {"gpu_driver_branch": 580}, "choose from: 570 open"),
        (flatcar(), {"gpu_driver_version": "570.195.03"}, "Set gpu_driver_branch instead"),
        (flatcar(), {"gpu_driver_method": "prebuilt"}, "cannot follow gpu_driver_method"),
        (flatcar(), {"gpu_driver_image": "example.org/driver:570.195.03"}, "cannot follow gpu_driver_image"),
        (flatcar(), {"gpu_update_os": True}, "gpu_update_os does not serve Flatcar"),
        (flatcar(), {"gpu_mirrors": {"flatcar": "https://example.org"}}, "cannot get Flatcar's extension"),
        ({**flatcar(), "files": {METADATA: {"content": 'NVIDIA_DRIVER_VERSION="580.95"\r\n'}}}, {}, "driver 580.95,"),
        (flatcar(awaits_reboot=True), {}, "waits for a reboot"),
        ({**flatcar(), "nvswitches": 6}, {}, "no Fabric Manager"),
        (serving(merged="nvidia-runtime"), {"gpu_toolkit_version": "1.20.1"}, "another system extension, at 1.20.0"),
    ],
)
def test_what_it_cannot_have_is_named(facts, variables, words):
    said = blocker(planned(facts, **variables))
    assert words in said and "prebuilt can install" not in said


@pytest.mark.parametrize(("in_use", "way"), [([], "boot.unload"), (["nvidia"], "boot.reboot")])
def test_the_driver_that_it_has_compiled_itself_is_replaced(in_use, way):
    facts = {**flatcar(builds_own_driver=True), "modules": ["nvidia"], "modules_in_use": in_use}
    facts["driver"]["loaded"] = {"version": "535.274.02", "flavor": "proprietary"}
    found = planned(facts, gpu_never_upgrade=True)
    assert {"boot.unload", "boot.reboot"}.intersection(ids(found)) == {way}
    assert "replaces the one that its nvidia.service compiles" in found.notices[0]


def test_a_driver_and_a_toolkit_from_ignition_stay():
    assert not [name for name in ids(planned(serving(merged="nvidia-runtime"))) if "enable" in name or "merge" in name]


@pytest.mark.parametrize(
    ("before", "kept"),
    [
        ("nvidia-drivers-550\n", ""),
        ("zfs\nnvidia-drivers-550", "zfs\n"),
        ("nvidia-drivers-550 podman # Why\n\n", "podman # Why\n\n"),
        ("# nvidia-drivers-535\r\nnvidia-drivers-550\r\n-nvidia-drivers-570-open\r\n", "# nvidia-drivers-535\r\n"),
        ("\ufeffnvidia-drivers-550\nzfs\n", "zfs\n"),
        ("nvidia-drivers-550 # Added by gpuready.k8s.\nzfs", "zfs\n"),
    ],
)
def test_another_branch_keeps_the_rest_of_the_list(before, kept):
    found = planned(serving(before), gpu_driver_branch=570)
    remark = "" if "Added" in before else ", in place of nvidia-drivers-550"
    assert written(found, "driver.enable")[LIST] == f"{kept}nvidia-drivers-570-open # Added by gpuready.k8s{remark}.\n"
    assert list(written(found, "driver.disable")) == [link("550")[0]]
    assert ids(found).index("driver.disable") < ids(found).index("driver.enable") < ids(found).index("boot.reboot")


def test_the_links_of_an_interrupted_run_with_other_variables_are_taken_back():
    facts = {**serving(OURS), "journal": journal(open=True, way_back="6.12.102-flatcar")}
    del facts["files"][link("550")[0]]
    facts["files"] |= {**dict([link("570-open")]), TOOLKIT: {"link": "/var/lib/gpuready/toolkits/1.20.1"}}
    found = planned(facts, gpu_driver_branch=550)
    assert written(found, "driver.enable")[LIST].startswith("nvidia-drivers-550 #")
    assert written(found, "toolkit.enable") == {TOOLKIT: "/var/lib/gpuready/toolkits/1.20.0"}
    assert not found.reboots


def test_containerd_gets_a_copy_of_its_config_only_where_that_must_change():
    assert not [name for name in ids(planned(flatcar())) if name.startswith("runtime.")]
    found = planned(flatcar(), gpu_nvidia_handler=True)
    assert ids(found).index("runtime.copy") + 2 == ids(found).index("runtime.config")
    assert {diff["after_header"].rpartition("/")[0] for diff in step(found, "runtime.config").diffs} == {
        "/etc/containerd"
    }


def test_a_pin_for_its_own_build_gives_way_to_a_branch():
    facts = {**flatcar(), "files": {METADATA: {"content": "NVIDIA_DRIVER_VERSION=580.95.05\n"}}}
    assert planned(facts, gpu_driver_branch=570).driver.branch == 570


def test_a_merge_that_was_cut_off_is_finished():
    facts = serving()
    facts["flatcar"]["is_half_merged"] = True
    assert "driver.merge" in ids(planned(facts))


def test_the_uninstall_boots_the_driver_that_ours_has_replaced_even_after_an_update():
    facts = serving("zfs\nnvidia-drivers-550 # Added by gpuready.k8s, in place of nvidia-drivers-535-open.\n")
    found = uninstall.plan_host(observe({**facts, "journal": journal()}))
    assert ids(found)[:5] == ["driver.download", "driver.disable", "driver.enable", "journal.restore", "boot.reboot"]
    assert written(found, "driver.enable")[LIST] == "zfs\nnvidia-drivers-535-open\n"
    facts["flatcar"]["awaits_reboot"] = True
    assert "waits for a reboot" in blocker(uninstall.plan_host(observe(facts)))
