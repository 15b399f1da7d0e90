"""Whatever is planted in a config stays on the node, and an edit made without it gives the same bytes."""

import json
import random
import stat

import pytest

from ansible_collections.gpuready.k8s.plugins.module_utils import _host_files
from ansible_collections.gpuready.k8s.plugins.module_utils._errors import NodeError
from ansible_collections.gpuready.k8s.plugins.module_utils._evidence import gather as evidence
from ansible_collections.gpuready.k8s.plugins.module_utils._evidence import logs
from ansible_collections.gpuready.k8s.plugins.module_utils._facts import gather
from ansible_collections.gpuready.k8s.plugins.module_utils._facts.tree import Tree
from ansible_collections.gpuready.k8s.plugins.module_utils._journal import files as journal
from ansible_collections.gpuready.k8s.plugins.module_utils._journal import store
from ansible_collections.gpuready.k8s.plugins.module_utils._paths import TOOLKIT_CONFIG, VGPU_CONFIG
from ansible_collections.gpuready.k8s.plugins.module_utils._runtime import apply
from ansible_collections.gpuready.k8s.plugins.module_utils._runtime.mask import Masked
from ansible_collections.gpuready.k8s.plugins.module_utils._runtime.runtimes import RUNTIMES
from ansible_collections.gpuready.k8s.plugins.plugin_utils._errors import CollectionError
from ansible_collections.gpuready.k8s.plugins.plugin_utils._model import files
from ansible_collections.gpuready.k8s.plugins.plugin_utils._runtime import json_document
from ansible_collections.gpuready.k8s.plugins.plugin_utils._runtime.document import Document, parse
from ansible_collections.gpuready.k8s.plugins.plugin_utils._runtime.providers import PROVIDERS

MARK = "7351"
CRI = 'plugins."io.containerd.grpc.v1.cri"'
HOOK = "/usr/share/containers/oci/hooks.d/nvidia.json"
VERSIONS = {
    "containerd": ["1.6.20", "1.7.24", "2.1.4"],
    "crio": ["1.16.6", "1.22.5", "1.34.3"],
    "docker": ["27.1.0"],
}


def shown(text, path="config.toml"):
    return Masked({path: text.encode("utf-8", "surrogateescape")}).texts[path]


def secret(chance):
    word = f"{chance.choice(['', 'é', 'x/', '# ', '<masked:1>', '%', '] '])}{MARK}{chance.randrange(3)}"
    return chance.choice(["{}", "AWS_SECRET_ACCESS_KEY={}", "bob:{}@host:3128", "https://bob:{}@h", "-p {}"]).format(
        word
    )


def toml_value(chance):
    def string():
        text = secret(chance)
        return chance.choice([f'"{text}"', f"'{text}'", json.dumps(text + '"\\'), f'"""\n{text}\n{text}"""'])

    forms = [string(), f"{MARK}", f"[{string()}, {string()}]", f"[\n  {string()}, # {secret(chance)}\n]"]
    return chance.choice(forms)


def toml_tables(chance, tables):
    lines = []
    for table, known in tables.items():
        lines += [f"# {secret(chance)}", "", f"[{table}]", *known]
        for key in chance.sample(["env", "args", "Proxy", "x-y", f'"u:{MARK}@h"'], 3):
            lines.append(f"{key} = {toml_value(chance)}{chance.choice(['', f' #{secret(chance)}'])}")
    return "\n".join([*lines, ""])


def plant(chance, tree):
    if tree.runtime == "containerd":
        runc = f"{CRI}.containerd.runtimes.runc"
        tables = {CRI: [], runc: ['runtime_type = "io.containerd.runc.v2"'], f"{runc}.options": [], "other": []}
        tree.write("version = 2\n" + toml_tables(chance, tables))
    elif tree.runtime == "crio":
        tables = {"crio.runtime": ['default_runtime = "runc"'], "crio.runtime.runtimes.runc": ['runtime_path = "/r"']}
        tree.write(toml_tables(chance, tables))
        command = f"A='{secret(chance)}' /usr/bin/nvidia-container-toolkit prestart"
        hook = {"path": "/bin/sh", "args": ["sh", "-c", command], "env": [secret(chance)]}
        tree.write(json.dumps({"version": "1.0.0", "hook": hook, "when": {"always": True}}), HOOK)
    else:
        runtimes = {name: {"path": f"/{name}", "runtimeArgs": [secret(chance)]} for name in ("nvidia", "crun")}
        config = {"default-runtime": "crun", "runtimes": runtimes, "log-opts": {f"u:{MARK}@h": secret(chance)}}
        config["pin"] = int(MARK)
        tree.write(json.dumps(config, indent=chance.choice([None, 2]), ensure_ascii=chance.random() < 0.5))


def meaning(path, text):
    if path.endswith((".toml", ".conf")):
        return parse(text, path)
    return json.loads(text) if ".json" in path else text


@pytest.mark.parametrize("runtime", VERSIONS)
@pytest.mark.parametrize("seed", range(12))
def test_planted_secrets_never_leave_and_all_come_back(tree_of, runtime, seed):
    chance, tree = random.Random(seed), tree_of(runtime)
    plant(chance, tree)
    before, version = tree.snapshot(), chance.choice(VERSIONS[runtime])
    for state in ("present", "absent"):
        observed, unmasked = tree.observe(version), tree.plan(version, state, mask=False, always=True)
        edit = tree.apply(version, state, always=True)
        assert edit.files
        assert MARK not in str((observed["files"], edit)).replace(str(tree.root), "")
        for path, text in unmasked.files.items():
            assert (text and meaning(path, text)) == (text and meaning(path, tree.read(path)))
    assert tree.snapshot() == before


@pytest.mark.parametrize("seed", range(300))
def test_a_damaged_file_gives_nothing_away_and_comes_back(seed):
    chance = random.Random(seed)
    value = {"a": [secret(chance), {"b": secret(chance)}], "c": secret(chance)}
    path, text = chance.choice([("a.toml", toml_tables(chance, {"a": []})), ("a.json", json.dumps(value, indent=1))])
    at = chance.choice([at for at, character in enumerate(text) if character in "\"'=[]{},:\n"])
    data = text[:at].encode() + chance.choice([b"", b'"', b"\xff", b"\0", b"\\", b"\r\n"]) + text[at + 1 :].encode()
    masked = Masked({path: data})
    assert MARK.encode() not in masked.texts[path].encode()
    assert masked.restore(masked.texts[path]) == data


def test_real_configs_come_back_and_keep_their_shape(shared_data):
    paths = [path for path in shared_data.glob("runtime-configs/*") if path.suffix != ".json"]
    assert paths
    for path in paths:
        masked = Masked({path.name: path.read_bytes()})
        assert masked.restore(masked.texts[path.name]) == path.read_bytes()
        assert parse(masked.texts[path.name], "").keys() == parse(path.read_text(), "").keys()


def test_what_planning_needs_is_shown_in_any_case():
    text = f"# k0s_managed=true\nVersion = 2\n[{CRI}.containerd.runtimes.a.options]\nbinaryName = '/a'\nB = true\n"
    assert shown(text) == text
    assert shown("[a]\nBinaryName = '/a' # why\n") == "[a]\nBinaryName = '<masked:1>' # <hidden:2>\n"


def test_a_handler_that_was_copied_in_another_spelling_is_still_the_same(tree_of):
    tree = tree_of("crio")
    tree.write("[crio.runtime.runtimes.runc]\nmonitor_env = ['A=b']\nx = 1_0\n")
    for path, text in tree.plan("1.22.5", mask=False).files.items():
        tree.write(text, path)
        tree.file(path).chmod(0o755)
    assert not tree.plan("1.22.5").changed


def test_a_value_of_several_lines_stays_in_the_comment_that_keeps_it():
    original = b'a = { b = """one\ntwo""" }\n'
    masked = Masked({"f": original})
    document = Document(masked.texts["f"], "f")
    document.set(("a", "c"), True, marked=True)
    edited = masked.restore(document.text())
    assert parse(edited.decode(), "f") == {"a": {"b": "one\ntwo", "c": True}}
    masked = Masked({"f": edited})
    document = Document(masked.texts["f"], "f")
    document.revert()
    assert "two" not in masked.texts["f"]
    assert masked.restore(document.text()) == original


@pytest.mark.parametrize("line", ["password = hunter2", 'password = "hunter2', r'a = "\hunter2"', "a = 1hunter2"])
def test_a_malformed_file_is_still_refused_with_its_line(line):
    with pytest.raises(CollectionError, match=r"not valid TOML: .* line 2 ") as refusal:
        parse(shown(f"version = 2\n{line}\n"), "f")
    assert "hunter" not in str(refusal.value)
    with pytest.raises(CollectionError, match=r"not valid JSON: Expecting ',' delimiter: line 2"):
        json_document.parse(shown('{"a": "b"\n"c": "d"}'), "f")


def test_a_script_in_the_launchers_place_is_withheld():
    assert "hunter" not in shown("#!/bin/sh\nexport A=hunter2\n", "/usr/local/sbin/nvidia-container-runtime")


def test_a_placeholder_that_stands_for_nothing_is_never_written():
    with pytest.raises(NodeError, match="stands for nothing"):
        Masked({"f": b'a = "b"\n'}).restore('a = "<masked:2>"\n')


def test_a_copy_is_as_closed_as_its_source(tmp_path):
    config = tmp_path / "daemon.json"
    config.write_text('{"runtimes": {"nvidia": {"path": "/x", "runtimeArgs": ["hunter2"]}}}')
    config.chmod(0o600)
    node = RUNTIMES["docker"].observe(path=str(config), version="27.1.0")
    change = apply._Change(RUNTIMES["docker"], node, PROVIDERS["docker"](node).files)
    for path, data in change.new.items():
        change.write(path, data)
    undo = tmp_path / "gpuready-undo.json"
    assert ("hunter2" in undo.read_text(), stat.S_IMODE(undo.stat().st_mode)) == (True, 0o600)


def test_a_daemons_complaint_loses_what_it_quotes_and_keeps_its_sense(tree):
    tree.write(
        'level = "error"\nkind = "nvidia.com/gpu"\nargs = ["-k", "a\\"swordfish", "K=hunter2 x"] # the old one\n'
    )
    text = r'level=error msg="bad a\"swordfish near hunter2 # the old one" nvidia.com/gpu'
    found = [{"source": logs.RUNTIME_JOURNAL, "text": text}]
    evidence._scrub(found, Tree(str(tree.root)), {"runtime": tree.observe("1.7.24")}, {"toolkits": {}})
    assert found[0]["text"] == 'level=error msg="bad <masked> near <masked> # <masked>" nvidia.com/gpu'


TOOLKIT = '# hunter2\n[nvidia-container-cli]\nenvironment = ["A=hunter3"]\n[nvidia-container-runtime]\nmode = "auto"\n'


def test_facts_withhold_the_toolkits_and_the_licence_config(tree):
    tree.write(TOOLKIT, TOOLKIT_CONFIG)
    tree.write("ProxyUserName=hunter4\n", VGPU_CONFIG)
    found = gather._managed_files(Tree(str(tree.root)))
    assert found.keys() == {TOOLKIT_CONFIG, VGPU_CONFIG}
    assert "hunter" not in str(found)


@pytest.mark.parametrize("meanwhile", ["nothing", "our upgrade", "somebody"])
def test_the_toolkits_config_is_filled_from_the_text_that_was_planned_on(tmp_path, monkeypatch, meanwhile):
    config, state = tmp_path / "config.toml", {"original": store.new_point(), "pending": store.new_point()}
    monkeypatch.setattr(store, "read", lambda: state)
    monkeypatch.setattr(store, "exists", lambda: False)
    config.write_text(TOOLKIT)
    wanted = files.text_file(str(config), shown(TOOLKIT).replace("auto", "jit-cdi"))
    (step,) = files.write(
        "toolkit.config", "activate", "", [wanted], {"files": {str(config): {"content": shown(TOOLKIT)}}}
    )
    if meanwhile == "our upgrade":
        journal.note(state, {str(config): None})
    if meanwhile != "nothing":
        config.write_text('a = "b"\nc = "d"\n')
    if meanwhile == "somebody":
        with pytest.raises(NodeError, match="changed meanwhile"):
            _host_files.ensure(step.operation.files, check_mode=False)
    else:
        _host_files.ensure(step.operation.files, check_mode=False)
        assert config.read_text() == TOOLKIT.replace("auto", "jit-cdi")
