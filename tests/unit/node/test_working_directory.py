"""Programs do not start in the login user's home. Under SELinux, Debian's mkinitramfs fails there."""

from ansible_collections.gpuready.k8s.plugins.module_utils import _system
from ansible_collections.gpuready.k8s.plugins.module_utils._evidence.programs import streams_of
from ansible_collections.gpuready.k8s.plugins.module_utils._ostree import layer


def test_programs_start_in_the_root_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert _system.run(["pwd"]).out == "/\n"
    with streams_of(["pwd"]) as (_, out, _):
        assert out.read() == b"/\n"


def test_a_relative_rpm_is_still_found_from_the_home(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(layer, "run", lambda argv: _system.Result(0, "own-1-1.noarch", ""))
    wanted = layer.Layer(layer.Request(["own.rpm", "tmux"]), check_mode=True).wanted
    assert wanted == {"own-1-1.noarch": str(tmp_path / "own.rpm"), "tmux": "tmux"}
