import json

import pytest
import tomllib

from ansible_collections.gpuready.k8s.plugins.plugin_utils._errors import CollectionError
from ansible_collections.gpuready.k8s.plugins.plugin_utils._plan.runtime import operator_toolkit

RUNTIME = "crio"
DROP_INS = "/etc/crio/crio.conf.d"
MANAGED = f"{DROP_INS}/00-default"
ETC, RUN, SHARE = (f"/{top}/containers/oci/hooks.d" for top in ("etc", "run", "usr/share"))
OWN = "/etc/crio/gpuready-hooks.d"
TOOLKIT = "/usr/local/nvidia/toolkit/nvidia-container-runtime"
ALWAYS = {"always": True, "commands": [".*"]}


def loaded(tree, release):
    """[crio.runtime] as pkg/config of that release loads it: a handler's table replaces an earlier one."""
    minor = int(release.split(".")[1])
    built_in = "crun" if minor >= 31 else "runc"
    config = {"default_runtime": built_in, "hooks_dir": [SHARE]}
    handlers = {built_in: {"runtime_root": f"/run/{built_in}"}}
    drop_ins = sorted(tree.file(DROP_INS).rglob("*")) if minor > 16 else []
    for path in filter(lambda path: path.is_file(), [tree.file(), *drop_ins]):
        table = tomllib.loads(path.read_text("utf-8-sig")).get("crio", {}).get("runtime", {})
        config |= table
        handlers |= table.get("runtimes", {})
        if 18 <= minor <= 25 and table.get("default_runtime", "runc") != "runc":
            handlers.pop("runc", None)
    return {**config, "runtimes": handlers}


def live_hooks(tree, release):
    """The programs of the hooks that can match a container. A later folder hides an earlier one's file."""
    paths = [path for folder in loaded(tree, release)["hooks_dir"] for path in tree.file(folder).glob("*.json")]
    hooks = {path.name: json.loads(path.read_text()) for path in paths}
    return [hook["hook"]["path"] for hook in hooks.values() if hook["when"].get("always") is not False]


def hook(program="/usr/bin/nvidia-container-runtime-hook", when=ALWAYS):
    return json.dumps({"version": "1.0.0", "hook": {"path": program}, "when": when, "stages": ["prestart"]}, indent=1)


def hooks_dir(*folders):
    return f"[crio.runtime]\nhooks_dir = {json.dumps(folders)}\n"


def manage(tree, *paths):
    config = {"spec": {"config": {"storage": {"files": [{"path": path} for path in paths]}}}}
    tree.write(json.dumps(config), "/etc/machine-config-daemon/currentconfig")


@pytest.mark.parametrize("always", [False, True])
@pytest.mark.parametrize("release", ["1.16.6", "1.17.5", "1.23.3", "1.25.5", "1.34.3"])
def test_real_configs(tree, shared_data, release, always, spell):
    samples = sorted(shared_data.glob("runtime-configs/crio-*"))
    assert samples
    for sample in samples:
        path = MANAGED if "00-default" in sample.name and release > "1.17" else tree.MAIN
        tree.write(spell(sample.read_text()), path)
        before, old = tree.snapshot(), loaded(tree, release)
        edit, new = tree.apply(release, always=always), loaded(tree, release)
        if release < "1.17":
            assert live_hooks(tree, release) == [tree.LAUNCHER]
            assert {**new, "hooks_dir": None} == {**old, "hooks_dir": None}
        elif always or release < "1.25":
            default = old["runtimes"][old["default_runtime"]]
            assert (new["default_runtime"], edit.handler) == ("nvidia", "nvidia")
            assert new["runtimes"]["nvidia"].items() >= {**default, "runtime_path": tree.LAUNCHER}.items()
            assert new["runtimes"].keys() >= {*old["runtimes"], "nvidia"}
            assert edit.low_level_runtime == (default.get("runtime_path") or old["default_runtime"])
            assert path not in edit.files
        else:
            assert (edit.mode, edit.changed) == ("cdi", False)
        tree.apply(release, "absent")
        assert tree.snapshot() == before, sample.name
        tree.file(path).unlink()


@pytest.mark.parametrize(
    ("release", "keys"),
    [
        ("1.20.9", set()),
        ("1.21.0", {"allowed_annotations"}),
        ("1.24.6", {"allowed_annotations", "monitor_env"}),
        ("1.31.0", {"allowed_annotations", "monitor_env", "container_min_memory"}),
    ],
)
def test_the_built_in_runtime_is_copied_as_the_release_has_it(tree, release, keys):
    tree.apply(release, always=True)
    handler = loaded(tree, release)["runtimes"]["nvidia"]
    assert handler.keys() == {"runtime_path", "runtime_type", "runtime_root", *keys}
    assert handler["runtime_root"] == ("/run/crun" if release > "1.31" else "/run/runc")


def test_always_then_auto_keeps_the_handler_for_pods_that_name_it(tree):
    tree.apply("1.34.3", always=True)
    handler = loaded(tree, "1.34.3")["runtimes"]["nvidia"]
    assert tree.apply("1.34.3").handler == "nvidia"
    config = loaded(tree, "1.34.3")
    assert (config["default_runtime"], config["runtimes"]["nvidia"]) == ("crun", handler)
    assert tree.read(tree.LAUNCHER)
    tree.apply("1.34.3", "absent")
    assert tree.snapshot() == {}


def test_an_upgrade_replaces_the_hook_by_the_handler(tree):
    tree.write(hooks_dir(SHARE))
    assert tree.apply("1.16.6").handler is None
    assert loaded(tree, "1.16.6")["hooks_dir"] == [SHARE, OWN]
    tree.apply("1.17.5")
    assert (tree.read(), live_hooks(tree, "1.17.5")) == (hooks_dir(SHARE), [])
    assert loaded(tree, "1.17.5")["default_runtime"] == "nvidia"


def test_cdi_reads_the_device_plugins_folder(tree):
    tree.write('[crio.runtime]\ncdi_spec_dirs = ["/etc/cdi"]\n')
    assert tree.apply("1.28.0").handler is None
    assert loaded(tree, "1.28.0")["cdi_spec_dirs"] == ["/etc/cdi", "/var/run/cdi"]


@pytest.mark.parametrize("release", ["1.16.6", "1.22.5", "1.34.3"])
@pytest.mark.parametrize("folder", [ETC, RUN, SHARE])
def test_a_leftover_hook_is_disarmed_and_comes_back(tree, release, folder):
    managed = tree.MAIN if release < "1.17" else MANAGED
    tree.write(hooks_dir(ETC, RUN, SHARE), managed)
    manage(tree, managed)
    tree.write(hook().replace("\n", "\r\n"), f"{folder}/oci-nvidia-hook.json")
    tree.write(hook("/usr/bin/other"), f"{folder}/other.json")
    before = tree.snapshot()
    edit = tree.apply(release)
    assert edit.disarmed == (f"{folder}/oci-nvidia-hook.json",)
    assert managed not in edit.files
    assert set(live_hooks(tree, release)) - {tree.LAUNCHER} == {"/usr/bin/other"}
    tree.apply(release, "absent")
    assert tree.snapshot() == before


@pytest.mark.parametrize("text", ["", "{", "\ufeff" + hook()])
def test_a_malformed_hook_would_stop_crio_at_our_restart(tree, text):
    tree.write(text, f"{SHARE}/any.json")
    with pytest.raises(CollectionError, match=r"any\.json is not valid JSON"):
        tree.plan("1.22.5")
    tree.write(hooks_dir(ETC))
    assert tree.apply("1.22.5").restart_needed


def test_hooks_that_do_no_harm_are_left(tree):
    tree.write(hooks_dir(ETC))
    tree.write(hook(when={"annotations": {"^gpu$": "yes"}}), f"{ETC}/chosen.json")
    tree.write(hook(), f"{SHARE}/unread.json")
    assert not tree.plan("1.34.3").changed


def test_a_hook_that_a_reboot_removed_changes_nothing(tree):
    tree.write(hooks_dir(RUN))
    tree.write(hook(), f"{RUN}/oci-nvidia-hook.json")
    tree.apply("1.23.3")
    tree.file(f"{RUN}/oci-nvidia-hook.json").unlink()
    assert not tree.plan("1.23.3").changed


@pytest.mark.parametrize(("release", "default"), [("1.22.5", "runc"), ("1.28.0", "crun"), ("1.34.3", "runc")])
@pytest.mark.parametrize("is_default", [False, True])
def test_the_operators_drop_in_is_overruled(tree, release, default, is_default):
    def table(name, program):
        return f'[crio.runtime.runtimes.{name}]\nruntime_path = "{program}"\nruntime_root = "/run/{default}"\n'

    tree.write(f'[crio.runtime]\ndefault_runtime = "{default}"\n' + table(default, f"/opt/{default}"), MANAGED)
    text = '[crio.runtime]\ndefault_runtime = "nvidia"\n' if is_default else ""
    tree.write(text + table("nvidia", TOOLKIT) + table("nvidia-cdi", f"{TOOLKIT}.cdi"), f"{DROP_INS}/99-nvidia.conf")
    before = tree.snapshot()
    assert operator_toolkit({"runtime": tree.observe(release)})
    assert tree.apply(release).low_level_runtime == f"/opt/{default}"
    handlers = loaded(tree, release)["runtimes"]
    assert handlers["nvidia"]["runtime_path"] == handlers["nvidia-cdi"]["runtime_path"] == tree.LAUNCHER
    assert not operator_toolkit({"runtime": tree.observe(release)})
    tree.apply(release, "absent")
    assert tree.snapshot() == before


@pytest.mark.parametrize("release", ["1.16.6", "1.23.3", "1.34.3"])
@pytest.mark.parametrize("program", [f"{TOOLKIT}-hook", "/opt/x/toolkit/nvidia-container-toolkit"])
def test_the_operators_hook_is_recognised_until_it_is_disarmed(tree, release, program):
    tree.write(hooks_dir(ETC, RUN))
    tree.write(hook(program), f"{RUN}/oci-nvidia-hook.json")
    assert operator_toolkit({"runtime": tree.observe(release)})
    tree.apply(release)
    assert program not in live_hooks(tree, release)
    assert not operator_toolkit({"runtime": tree.observe(release)})


def test_a_managed_hook_is_hidden_and_never_changed(tree):
    path = f"{ETC}/oci-nvidia-hook.json"
    tree.write(hooks_dir(ETC))
    tree.write(hook(), path)
    manage(tree, tree.MAIN, path)
    with pytest.raises(CollectionError, match="machine-config-operator manages"):
        tree.plan("1.16.6")
    assert not {tree.MAIN, path} & tree.apply("1.22.5").files.keys()
    assert live_hooks(tree, "1.22.5") == []


def test_a_managed_main_file_without_a_lasting_hook_folder(tree):
    tree.write(hooks_dir(RUN))
    tree.file("/var/machine-config-daemon").mkdir(parents=True)
    with pytest.raises(CollectionError, match=f"reads hooks from {RUN}, where none can be kept"):
        tree.plan("1.16.6")


def test_our_drop_in_in_a_machine_config(tree):
    tree.apply("1.22.5")
    manage(tree, f"{DROP_INS}/zz-gpuready-nvidia.conf")
    assert not tree.plan("1.22.5").changed
    with pytest.raises(CollectionError, match="would have to change"):
        tree.plan("1.22.5", "absent")


def test_options_of_the_daemon_decide(tree):
    tree.start(f"/usr/bin/crio --config-dir /opt/d --hooks-dir={ETC}", "crio")
    tree.write(hook(), f"{ETC}/nvidia.json")
    edit = tree.apply("1.22.5")
    assert {"/opt/d/zz-gpuready-nvidia.conf", f"{ETC}/nvidia.json.gpuready-disarmed"} <= edit.files.keys()


@pytest.mark.parametrize(
    ("path", "text", "cause"),
    [
        (None, "[crio.runtime]\ndefault_runtime = 'gone'", "does not define it"),
        (None, "[crio.runtime.runtimes.runc]\nruntime_type = 'vm'", "of type vm"),
        (None, "[crio.runtime]\nhooks_dir = '/a'", "not a list"),
        (f"{DROP_INS}/old/x.bak", "[crio", "x.bak is not valid TOML"),
        (f"{DROP_INS}/zzz", "[crio.runtime]\ndefault_runtime = 'runc'", "would overrule"),
    ],
)
def test_refusals(tree, path, text, cause):
    tree.write(text, path)
    with pytest.raises(CollectionError, match=cause):
        tree.plan("1.22.5")


def test_too_old_or_overruled_by_an_option(tree):
    with pytest.raises(CollectionError, match="too old"):
        tree.plan("1.15.4")
    tree.start("/usr/bin/crio --default-runtime runc", "crio")
    with pytest.raises(CollectionError, match="--default-runtime"):
        tree.plan("1.22.5")


def test_the_handler_drops_what_would_overrule_its_path(tree):
    paths = 'runtime_path = "/usr/bin/crun"\nplatform_runtime_paths = {"linux/amd64" = "/usr/bin/crun"}\n'
    tree.write(f'[crio.runtime]\ndefault_runtime = "crun"\n[crio.runtime.runtimes.crun]\n{paths}')
    assert "platform_runtime_paths" not in "".join(tree.apply("1.34.3", always=True).files.values())


@pytest.mark.parametrize(
    ("hook", "when"),
    [
        ({"path": "/usr/bin/nvidia-container-toolkit"}, {"annotations": {".*": ".*"}}),
        ({"path": "/bin/sh", "args": ["sh", "-c", "nvidia-container-toolkit prestart"]}, {"always": True}),
    ],
)
def test_a_hook_that_hides_how_often_or_what_it_runs_is_disarmed(tree, hook, when):
    tree.write('[crio.runtime]\nhooks_dir = ["/etc/hooks"]\n')
    tree.write(
        json.dumps({"version": "1.0.0", "hook": hook, "when": when, "stages": ["prestart"]}), "/etc/hooks/a.json"
    )
    assert tree.plan("1.22.5").disarmed == ("/etc/hooks/a.json",)
