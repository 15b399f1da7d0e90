import pytest

from ansible_collections.gpuready.k8s.plugins.module_utils import _build_log
from ansible_collections.gpuready.k8s.plugins.module_utils._journal import store
from ansible_collections.gpuready.k8s.plugins.module_utils._packages import apt, apt_sources, dpkg, managers
from ansible_collections.gpuready.k8s.plugins.module_utils._packages.base import Request
from ansible_collections.gpuready.k8s.plugins.module_utils._packages.ensure import ensure

ALL = "main contrib non-free non-free-firmware"


@pytest.mark.parametrize(
    ("line", "components"),
    [
        ("deb http://mirror.example/debian bookworm main", ALL),
        ("deb [signed-by=/k.gpg arch=amd64] http://mirror.example bookworm-security main contrib # ours", ALL),
        ("deb http://mirror.example/debian stable main\r", ALL),
        ("deb https://other.example bookworm-pgdg main", "main"),
        ("deb https://other.example bookworm stable", "stable"),
        ("# deb http://mirror.example/debian bookworm main", "main"),
    ],
)
def test_only_the_distributions_own_lines_get_the_components(line, components):
    assert apt_sources.widen_lines(line, "debian", "bookworm").partition("# ours")[0].strip().endswith(f" {components}")


def test_a_flat_repository_stays_as_it_is():
    line = "deb [signed-by=/k.gpg] https://other.example/deb/ /\n"
    assert apt_sources.widen_lines(line, "debian", "bookworm") == line


def test_each_stanza_is_widened_by_its_own_suites():
    stanza = "Types: deb\nURIs: http://mirror.example\nSuites: {}\nComponents: main\nSigned-By:\n key\n .\n more\n"
    text = apt_sources.widen_stanzas(
        stanza.format("noble noble-updates") + "\n" + stanza.format("all"), "ubuntu", "noble"
    )
    assert text == stanza.format("noble noble-updates").replace(
        "main", "main restricted universe multiverse"
    ) + "\n" + stanza.format("all")


def test_forwarding_and_only_installed_packages_are_no_offer():
    record = "Package: nvidia-dkms-{}-server\nVersion: 1:580.1-0ubuntu0.24.04.1\nArchitecture: amd64\nDepends: {}\n{}"
    records = [
        record.format(580, "dkms, nvidia-kernel-source-580-server", "Filename: a.deb\n"),
        record.format(570, "nvidia-dkms-580-server", "Filename: b.deb\n"),
        record.format(535, "dkms, nvidia-kernel-source-535-server", ""),
    ]
    (found,) = apt.parse_records("\n".join(records))
    assert list(found.values()) == ["nvidia-dkms-580-server", "1", "580.1", "0ubuntu0.24.04.1", "amd64"]


def test_a_build_log_is_cut_down_to_its_errors():
    error = "nv.h:20:10: fatal error: stdarg.h: No such file or directory"
    log = [
        "  CC [M] nv-error.o",
        "nv.c:1:5: warning: 'error' is unused",
        error,
        *["  CC [M] a.o", error] * 300,
        "make: *** Error 2",
    ]
    assert _build_log.errors("\n".join(log)) == error
    assert _build_log.errors("\n".join(f"a.c:{n}:1: error: no" for n in range(50))).endswith("\nand 45 more errors")


def test_after_a_power_cut_dpkg_is_repaired_before_apt_downloads_what_is_half_installed(tmp_path, monkeypatch):
    """The states are those of a guest that lost its power as libcuda1 was unpacked."""
    rows = [["install", "half-installed", "libcuda1", "2-1", "amd64"], ["install", "unpacked", "other", "2-1", "amd64"]]
    calls, manager, lists = [], apt.Apt("debian", "trixie"), tmp_path / "lists"
    lists.mkdir()
    (lists / "mirror_main_Packages").touch()
    monkeypatch.setattr(dpkg, "_rows", lambda: rows)
    monkeypatch.setattr(apt, "APT_DIR", str(tmp_path))
    monkeypatch.setattr(dpkg, "change", lambda argv, _: calls.append(argv[argv.index("install") + 1 :]))
    monkeypatch.setattr(apt_sources, "prepare", lambda *_: "apt.conf")
    monkeypatch.setattr(manager, "_update", lambda *_: calls.append(f"update of {list(lists.iterdir())}"))
    monkeypatch.setattr(manager, "repair", lambda _: calls.append("repair"))
    monkeypatch.setattr(manager, "install_times", list)
    monkeypatch.setattr(managers, "current", lambda: manager)
    monkeypatch.setattr(store, "JOURNAL", str(tmp_path / "journal.json"))
    monkeypatch.setattr(store, "sync_system", lambda: None)
    with store.editing() as journal:
        journal["transaction"] = {"before": [], "names": ["libcuda1"], "boot_id": "earlier", "pid": 1, "started": 0}
    ensure(Request(["libcuda1=2", "other=2"], download_only=True), check_mode=False)
    assert calls == ["repair", "update of []", ["libcuda1=2-*"]]


@pytest.mark.parametrize(("content", "updates"), [("", 1), ("Package: libcuda1\n", 0)])
def test_a_list_that_a_power_cut_has_emptied_is_fetched_again_without_a_download_step(
    tmp_path, monkeypatch, content, updates
):
    (tmp_path / "lists").mkdir()
    (tmp_path / "lists/mirror_main_Packages").write_text(content)
    calls, manager = [], apt.Apt("debian", "trixie")
    monkeypatch.setattr(dpkg, "_rows", list)
    monkeypatch.setattr(apt, "APT_DIR", str(tmp_path))
    monkeypatch.setattr(dpkg, "change", lambda *_: "")
    monkeypatch.setattr(apt_sources, "prepare", lambda *_: "apt.conf")
    monkeypatch.setattr(manager, "_update", lambda *_: calls.append("update"))
    manager.transact(Request(["libcuda1=2"]), ["libcuda1=2"])
    assert len(calls) == updates
