import pytest
import tomllib

from ansible_collections.gpuready.k8s.plugins.plugin_utils._errors import CollectionError
from ansible_collections.gpuready.k8s.plugins.plugin_utils._runtime import providers

CRI = "io.containerd.grpc.v1.cri"
P = f'plugins."{CRI}"'
P3 = 'plugins."io.containerd.cri.v1.runtime"'
V2 = "version = 2\n"
RUNC = f"""[{P}.containerd.runtimes.runc]
runtime_type = "io.containerd.runc.v2"
[{P}.containerd.runtimes.runc.options]
SystemdCgroup = true
"""
INLINE_RUNC = '{ runtime_type = "io.containerd.runc.v2", options = { SystemdCgroup = true } }'
LAYOUTS = {
    "sections": V2 + RUNC,
    "no final newline": V2 + RUNC.rstrip(),
    "parents last": f'{V2}{RUNC}[grpc]\nuid = 0\n[{P}.containerd]\ndefault_runtime_name = "runc" # mine\n[{P}]\n',
    "dotted": f"{V2}[{P}]\ncontainerd.runtimes.runc.runtime_type = 'io.containerd.runc.v2'\n"
    "containerd.runtimes.runc.options.SystemdCgroup = true\n[grpc]\nuid = 0\n",
    "dotted from the top": f"{V2}{P}.containerd.runtimes.runc = {INLINE_RUNC}\n",
    "inline runtime": f"{V2}[{P}.containerd.runtimes]\nrunc = {INLINE_RUNC}\n",
    "inline runtimes": f"{V2}[{P}.containerd]\nruntimes = {{ runc = {INLINE_RUNC} }} # mine\n",
    "all inline": f'{V2}[plugins]\n"{CRI}" = {{ containerd = {{ runtimes = {{ runc = {INLINE_RUNC} }} }}, '
    "registry = { configs = { a = { auth = { password = 'hunter\\2' } } }, headers = { X-Key = ['hunter3'] } } }\n",
    "header in a string": f'{V2}temp = """\n[{P}]\nenable_cdi = false\n"""\n{RUNC}',
    "spaced header": f"{V2}[ plugins . '{CRI}' ]\t# mine\n\tenable_cdi=false\n{RUNC}",
}


def load(text):
    return tomllib.loads(text.removeprefix("\ufeff"))


def cri(tree, path=None):
    plugins = load(tree.read(path or tree.MAIN))["plugins"]
    return plugins.get(CRI) or plugins["cri"]


def runtimes(tree):
    return cri(tree)["containerd"]["runtimes"]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_handler_then_cdi_then_nothing(tree, layout, spell):
    original = spell(LAYOUTS[layout])
    tree.write(original)

    edit = tree.apply("1.6.20")
    assert (edit.mode, edit.restart_needed) == ("handler", True)
    assert "hunter" not in str(edit)
    expected = load(original)
    containerd = expected["plugins"][CRI]["containerd"]
    containerd["default_runtime_name"] = "nvidia"
    containerd["runtimes"]["nvidia"] = {
        "runtime_type": "io.containerd.runc.v2",
        "options": {"SystemdCgroup": True, "BinaryName": tree.LAUNCHER},
    }
    assert load(tree.read()) == expected
    assert tree.read().count("# mine") == original.count("# mine")
    assert tree.read().count("\r\n") == (tree.read().count("\n") if "\r" in original else 0)
    assert "hunter" not in str(tree.plan("1.7.24"))

    assert tree.apply("1.7.24").mode == "cdi"
    handler, expected = containerd["runtimes"]["nvidia"], load(original)
    expected["plugins"][CRI]["enable_cdi"] = True
    expected["plugins"][CRI]["containerd"]["runtimes"]["nvidia"] = handler
    assert load(tree.read()) == expected
    assert tree.read(tree.LAUNCHER)

    tree.apply("1.7.24", "absent")
    assert (tree.read(), tree.read(tree.LAUNCHER)) == (original, None)


@pytest.mark.parametrize("release", ["1.6.20", "1.7.24", "2.3.4"])
def test_real_configs(tree, shared_data, release, spell):
    for sample in sorted(shared_data.glob("runtime-configs/containerd-*.toml")):
        original = spell(sample.read_text())
        tree.write(original)
        too_new = load(original).get("version", 1) > 2 and release < "2"
        if too_new or "docker-stock" in sample.name:
            with pytest.raises(CollectionError, match="cannot read" if too_new else "CRI is disabled"):
                tree.plan(release)
            continue
        edit = tree.apply(release)
        assert edit.low_level_runtime == ("/usr/local/bin/runc" if "kubespray" in sample.name else "runc")
        if release == "2.3.4":
            assert tree.read() == original.removeprefix("\ufeff")
            continue
        if release == "1.7.24":
            assert cri(tree)["enable_cdi"] is True
        else:
            assert cri(tree)["containerd"]["default_runtime_name"] == "nvidia"
            assert tree.LAUNCHER in str(runtimes(tree)["nvidia"])
        tree.apply(release, "absent")
        assert tree.read() == original, sample.name


@pytest.mark.parametrize("release", ["1.4.4", "1.7.24"])
@pytest.mark.parametrize("original", [None, "", "\n", "# nothing yet", "\ufeff"])
def test_missing_or_empty_file_becomes_version_2(tree, original, release):
    if original is not None:
        tree.write(original)
    tree.apply(release)
    assert load(tree.read())["version"] == 2
    assert cri(tree)
    tree.apply(release, "absent")
    assert tree.read() == original


def test_file_named_on_the_command_line_is_emptied_and_not_removed(tree):
    tree.apply("1.7.24")
    assert tree.plan("1.7.24", "absent", config_required=True).files == {tree.MAIN: ""}


def test_file_without_a_version_is_version_1(tree):
    tree.write("oom_score = 1\n")
    tree.apply("1.7.24")
    assert load(tree.read()) == {"oom_score": 1, "plugins": {"cri": {"enable_cdi": True}}}


def test_bytes_that_are_not_utf8_survive(tree):
    original = b"# Andr\xe9\n" + V2.encode()
    tree.write(original)
    tree.apply("1.7.24")
    assert tree.file().read_bytes().startswith(original)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("", {"runtime_engine": "LAUNCHER"}),
        ("[plugins.cri.containerd.default_runtime.options]\n", {"options": {"Runtime": "LAUNCHER"}}),
    ],
)
def test_deprecated_default_runtime_with_the_v1_shim(tree, options, expected):
    tree.write(
        '[plugins.linux]\nruntime = "/opt/runc"\n[plugins.cri]\nsystemd_cgroup = true\n'
        '[plugins.cri.containerd.default_runtime]\nruntime_type = "io.containerd.runtime.v1.linux"\n' + options
    )
    assert tree.apply("1.4.4").low_level_runtime == "/opt/runc"
    assert cri(tree)["containerd"]["default_runtime"]["runtime_type"] == ""
    handler = runtimes(tree)["nvidia"]
    assert handler.pop("runtime_type") == "io.containerd.runtime.v1.linux"
    assert str(handler).replace(tree.LAUNCHER, "LAUNCHER") == str(expected)


def test_handler_copies_the_default_runtime_whatever_its_name(tree):
    tree.write(
        f'{V2}[{P}.containerd]\ndefault_runtime_name = "crun"\n[{P}.containerd.runtimes.crun]\n'
        'runtime_type = "io.containerd.runc.v2"\nbase_runtime_spec = "/b.json"\noptions.BinaryName = "/bin/crun"\n'
    )
    assert tree.apply("1.6.20").low_level_runtime == "/bin/crun"
    assert set(runtimes(tree)) == {"crun", "nvidia"}
    assert runtimes(tree)["nvidia"]["base_runtime_spec"] == "/b.json"


def test_adopted_handler_runs_ordinary_pods_as_the_default_did(tree):
    original = (
        f'{V2}{RUNC}[{P}.containerd.runtimes.nvidia]\nruntime_type = "io.containerd.runc.v1"\npod_annotations = ["a"]\n'
        f'[{P}.containerd.runtimes.nvidia.options]\nBinaryName = "/usr/bin/nvidia-container-runtime"\n'
    )
    tree.write(original)
    tree.apply("1.6.20")
    assert runtimes(tree)["nvidia"] == {
        "runtime_type": "io.containerd.runc.v2",
        "pod_annotations": ["a"],
        "options": {"BinaryName": tree.LAUNCHER, "SystemdCgroup": True},
    }
    tree.apply("1.6.20", "absent")
    assert tree.read() == original


def test_low_level_runtime_is_never_nvidias(tree):
    tree.write(f'{V2}{RUNC}BinaryName = "/usr/bin/nvidia-container-runtime"\n')
    assert tree.apply("1.6.20").low_level_runtime == "runc"


def test_last_import_with_a_cri_table_is_edited(tree):
    main = f'{V2}imports = ["/etc/containerd/conf.d/*.toml"]\n[{P}]\nsandbox_image = "a"\n'
    tree.write(main)
    tree.apply("1.6.20")
    tree.write(RUNC, "/etc/containerd/conf.d/10.toml")
    tree.write("oom_score = 1\n", "/etc/containerd/conf.d/20.toml")
    tree.apply("1.6.20")
    assert tree.read() == main
    assert cri(tree, "/etc/containerd/conf.d/10.toml")["containerd"]["runtimes"]["nvidia"]["options"]["SystemdCgroup"]


@pytest.mark.parametrize(("first", "last", "edited"), [("false", "true", []), ("true", "false", ["/etc/x.toml"])])
def test_from_2_0_only_the_deciding_switch_is_turned_on(tree, first, last, edited):
    tree.write(f'version = 3\nimports = ["../x.toml"]\n[{P3}]\nenable_cdi = {first}\n')
    tree.write(f"version = 3\n[{P3}]\nenable_cdi = {last}\n", "/etc/x.toml")
    assert list(tree.apply("2.1.0").files) == edited


def test_cdi_switched_off_in_a_version_2_file_on_containerd_2(tree):
    tree.write(f"{V2}[{P}]\nenable_cdi = false\n")
    tree.apply("2.0.0")
    assert cri(tree) == {"enable_cdi": True}


def test_device_plugins_spec_folder_is_added(tree):
    original = f'{V2}[{P}]\ncdi_spec_dirs = [\n  "/etc/cdi", # mine\n]\n'
    tree.write(original)
    tree.apply("1.7.24")
    assert cri(tree)["cdi_spec_dirs"] == ["/etc/cdi", "/var/run/cdi"]
    tree.apply("1.7.24", "absent")
    assert tree.read() == original


def test_later_change_to_runc_reaches_the_handler_and_outlives_it(tree):
    tree.apply("1.6.20")
    tree.write(tree.read().replace("SystemdCgroup = false", "SystemdCgroup = true", 1))
    tree.apply("1.6.20")
    assert runtimes(tree)["nvidia"]["options"]["SystemdCgroup"] is True
    tree.apply("1.6.20", "absent")
    assert load(tree.read())["version"] == 2
    assert list(runtimes(tree)) == ["runc"]
    assert runtimes(tree)["runc"]["options"]["SystemdCgroup"] is True
    assert "gpuready" not in tree.read()


def test_runc_stays_when_someone_has_added_a_runtime(tree):
    tree.write(V2)
    tree.apply("1.6.20")
    tree.write(f'{tree.read()}[{P}.containerd.runtimes.kata]\nruntime_type = "io.containerd.kata.v2"\n')
    assert not tree.plan("1.6.20").changed
    tree.apply("1.6.20", "absent")
    assert set(runtimes(tree)) == {"runc", "kata"}


def test_others_keys_under_our_header_stay_in_their_table(tree):
    tree.write(V2)
    tree.apply("1.7.24")
    tree.write(tree.read() + 'sandbox_image = "a"\n')
    tree.apply("1.7.24", "absent")
    assert tree.read() == f'{V2}[{P}]\nsandbox_image = "a"\n'


def test_rewritten_file_without_marks(tree):
    tree.write(f'{V2}{RUNC}BinaryName = "/opt/runc"\n')
    tree.apply("1.6.20")
    tree.write(tree.read().replace("  # added by gpuready", ""))
    assert not tree.plan("1.6.20").changed
    tree.apply("1.6.20", "absent")
    assert runtimes(tree)["nvidia"]["options"]["BinaryName"] == "/opt/runc"


def test_launcher_alone_is_repaired_without_a_restart(tree):
    tree.apply("1.6.20")
    tree.file(tree.LAUNCHER).chmod(0o644)
    edit = tree.plan("1.6.20")
    assert (list(edit.files), edit.restart_needed) == ([tree.LAUNCHER], False)


def test_launcher_stays_while_pods_call_it(tree):
    tree.apply("1.6.20")
    tree.write(tree.LAUNCHER, "/run/containerd/io.containerd.runtime.v2.task/k8s.io/abc/runtime")
    assert list(tree.apply("1.6.20", "absent").files) == [tree.MAIN]


def test_owed_restart(tree):
    edit = tree.plan("2.0.0", restart_owed=True)
    assert (edit.files, edit.restart_needed) == ({}, True)


@pytest.mark.parametrize(
    ("text", "release", "facts", "cause"),
    [
        (f'{V2}disabled_plugins = ["{CRI}"]', "1.7.24", {}, "CRI is disabled"),
        ("version = \n", "1.7.24", {}, "not valid TOML.*line 1"),
        (V2 + RUNC + RUNC, "1.7.24", {}, "not valid TOML"),
        (V2.encode("utf-16"), "1.7.24", {}, "UTF-16"),
        ("version = 4", "2.2.0", {}, "Upgrade containerd to 2.3"),
        ("version = 5", "2.3.0", {}, "not a known config version"),
        ('version = "2"', "1.7.24", {}, "without quotes"),
        ("", "1.2.13", {}, "too old"),
        ("", None, {}, "version is not known"),
        ('imports = ["gone.toml"]', "1.7.24", {}, "gone.toml, which does not exist"),
        (f"{V2}plugins = 1", "1.7.24", {}, "not a table"),
        (f'{V2}[{P}.containerd]\ndefault_runtime_name = "x"', "1.6.20", {}, "does not define it"),
        (V2 + RUNC.replace("runc.v2", "kata.v2"), "1.6.20", {}, "of type io.containerd.kata.v2"),
        ("", "1.7.24", {"unreadable": ["/etc/containerd/config.toml"]}, "cannot be read"),
        ("", "1.7.24", {"config_path": "/var/lib/rancher/rke2/agent/etc/containerd/config.toml"}, "RKE2 generates"),
        ("", "1.7.24", {"config_path": "/var/run/docker/containerd/containerd.toml"}, "Docker generates"),
    ],
)
def test_refusals(tree, text, release, facts, cause):
    tree.write(text)
    with pytest.raises(CollectionError, match=cause) as refusal:
        tree.plan(release, **facts)
    assert refusal.value.fix


def test_options_as_people_type_them():
    assert providers.runtime_name(" ContainerD ") == "containerd"
    for typed in ("v1.7.24", "containerd://1.7.24", "1.7.24~ds1", "1.7.24-k3s1"):
        assert providers.runtime_version(typed) == "1.7.24"
    for typed, cause in (("podman", "not a known"), ("rkt", "not a known")):
        with pytest.raises(CollectionError, match=cause):
            providers.runtime_name(typed)
    for typed, cause in ((1.7, "ambiguous"), ("latest", "not a version")):
        with pytest.raises(CollectionError, match=cause):
            providers.runtime_version(typed)
