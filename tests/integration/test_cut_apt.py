"""The real apt and dpkg, killed together with our module in each script of a transaction in turn."""

import os
from itertools import count

import pytest
from rpm_systems.chroot import Chroot

from lab import prepare
from lab.distro import debs
from lab.distro.rpms import write_files

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="mounts need root")
FUSE = """
[ -e /fuse ] || exit 0
echo $(($(cat /fuse) - 1)) >/fuse
[ "$(cat /fuse)" = 0 ] || exit 0
rm /fuse
kill -KILL "$(cat /victim.pid)" "$(awk '/^PPid/ {print $2}' /proc/$PPID/status)" $PPID
"""
# The driver, a library of the distribution's that it needs, and a package of the owner's that goes with that library.
DEPENDS = {
    ("libcuda1", "1.0-1"): "shared",
    ("libcuda1", "2.0-1"): "shared (>= 2)",
    ("libcuda1", "3.0-1"): "shared (>= 2)",
    ("libcuda1", "3.0-2"): "shared (>= 2)",
    ("nvidia-smi", "1.0-1"): "libcuda1 (= 1.0-1)",
    ("nvidia-smi", "2.0-1"): "libcuda1 (= 2.0-1), libnvidia-new",
    ("nvidia-smi", "3.0-1"): "libcuda1 (= 3.0-1)",
    ("nvidia-smi", "3.0-2"): "libcuda1 (= 3.0-2)",
    ("libnvidia-new", "2.0-1"): "libcuda1 (= 2.0-1)",
    ("shared", "1-1"): "",
    ("shared", "2-1"): "",
    ("theirs", "1-1"): "shared (= 1-1)",
    ("theirs", "2-1"): "shared (= 2-1)",
}
DRIVER = ["libcuda1", "nvidia-smi"]
INDEX = """
cd /srv
for deb in *.deb; do
    dpkg-deb --field $deb
    printf 'Filename: %s\\nSize: %s\\nSHA256: %s\\n\\n' $deb $(stat -c%s $deb) $(sha256sum $deb | cut -d' ' -f1)
done >Packages
"""
# A database with only these packages keeps apt quick.
SET_UP = """
rm -f /etc/apt/sources.list.d/* /etc/apt/apt.conf.d/*
echo "deb [trusted=yes] http://127.0.0.1/ ./" >/etc/apt/sources.list
: >/var/lib/dpkg/status; echo force-unsafe-io >/etc/dpkg/dpkg.cfg.d/quick
mkdir -p /var/lib/gpuready; cd /srv; dpkg --install shared_1-1_all.deb theirs_1-1_all.deb >&2
"""
# Real packages take their time, and the journal goes by the second in which each was unpacked.
SLOWLY = """
for list in $(ls -tr /var/lib/dpkg/info/*.list); do
    if [ $list -nt /victim.pid ]; then touch -d "+$((seconds += 5)) seconds" $list; fi
done
"""
STATE = ["shell", "apt-get check >&2 && dpkg-query --show --showformat='${Package} ${Version} ${db:Status-Abbrev}\\n'"]


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    root = tmp_path_factory.mktemp("repository")
    for (name, version), depends in DEPENDS.items():
        scripts, files = {"preinst": FUSE, "postinst": FUSE}, {f"/usr/share/{name}": version}
        debs.build(debs.Deb(name, version, depends, files=files, scripts=scripts, arch="all"), root / "srv")
    write_files(root, {"/etc/os-release": "ID=debian\nVERSION_CODENAME=bookworm\n"})
    return root


@pytest.fixture
def take(repository, tmp_path):
    """Each call has a node of its own."""
    lower, numbers = f"{repository}:{prepare._layers() / 'apt'}:{prepare._base()}", count()

    def take(*steps, may_fail=False):
        chroot = Chroot(tmp_path / str(next(numbers)), lower, "/usr/libexec/lab/python3")
        records = chroot.take(dict(enumerate([["shell", INDEX + SET_UP], *steps]))).values()
        errors = [record["error"] for record in records if "error" in record]
        assert may_fail or not errors, "\n".join(map(str, [*steps, *errors]))
        return [record.get("error") or record["result"] for record in records][1:]

    return take


def driver(version):
    return {"packages": [f"{name}={version}" for name in DRIVER], "hold": DRIVER}


def has(version):
    return ["shell", f"cd /srv; dpkg --install libcuda1_{version}_all.deb nvidia-smi_{version}_all.deb >&2"]


def each_cut(take, before, afterwards, preparing=False):
    """The packages that are left in the end, for each script in which a change to 2.0 can be cut off."""
    start = [has(before)] if before else []
    for number in count(1):
        cut = [
            ["open_point", not preparing],
            ["shell", f"echo {number} >/fuse"],
            ["until_killed", driver("2.0") | {"preparing": preparing}],
        ]
        results = take(*start, *cut, ["shell", f"rm -f /fuse; {SLOWLY}"], *afterwards, STATE)
        if not results[len(start) + 2]:
            assert number == 11
            return
        rows = [line.split() for line in results[-1].splitlines()]
        assert {row[2] for row in rows} <= {"ii", "hi"}, (number, rows)
        yield {name: version for name, version, _ in rows}


@pytest.mark.parametrize("before", [None, "1.0-1"], ids=["install", "upgrade"])
def test_the_next_run_finishes_it(take, before):
    again = [["ensure", driver("2.0") | {"download_only": True}], ["ensure", driver("2.0")]]
    for packages in each_cut(take, before, again):
        assert packages == {**dict.fromkeys([*DRIVER, "libnvidia-new"], "2.0-1"), "shared": "2-1", "theirs": "2-1"}


@pytest.mark.parametrize("before", [None, "1.0-1"], ids=["install", "upgrade"])
def test_a_rollback_takes_the_driver_back_and_leaves_the_rest_whole(take, before):
    for packages in each_cut(take, before, [["restore", "pending"]]):
        assert packages.pop("shared") == packages.pop("theirs")
        assert packages == (dict.fromkeys(DRIVER, before) if before else {})


@pytest.mark.parametrize(("withdrawn", "revision"), [("none", "3.0-1"), ("*_3.0-1_all.deb", "3.0-2")])
def test_a_repair_keeps_the_revision_or_takes_the_next_one_for_all(take, withdrawn, revision):
    newer = "cd /srv; dpkg --install shared_2-1_all.deb theirs_2-1_all.deb >&2"
    damage = f"apt-mark hold {' '.join(DRIVER)} >&2; rm -f /usr/share/nvidia-smi /srv/{withdrawn}; {INDEX}"
    steps = [["shell", newer], has("3.0-1"), ["shell", damage], ["reinstall", {"packages": ["nvidia-smi"]}]]
    file, state = take(*steps, ["shell", "cat /usr/share/nvidia-smi"], STATE)[-2:]
    assert (file, state.split()[:6]) == (revision, ["libcuda1", revision, "hi", "nvidia-smi", revision, "hi"])


def test_a_repair_whose_version_has_gone_says_so(take):
    steps = [has("1.0-1"), ["shell", f"rm /srv/*_1.0-1_all.deb; {INDEX}"], ["reinstall", {"packages": ["nvidia-smi"]}]]
    assert "No repository has nvidia-smi=1.0-1" in take(*steps, may_fail=True)[-1]


def test_what_finishes_a_cut_before_the_drain_is_on_record_too(take):
    afterwards = [["ensure", driver("2.0") | {"preparing": True}], ["restore", "original"]]
    for packages in each_cut(take, None, afterwards, preparing=True):
        assert list(packages) == ["shared", "theirs"]


def test_a_rollback_that_leaves_a_package_broken_says_so(take):
    """The distribution's packages are cut off in their upgrade. The downloads are emptied, and the mirror moves on."""
    gone = ["shell", "rm -f /fuse /srv/*_2-1_all.deb; truncate --size=0 /var/lib/gpuready/apt/archives/*_2-1_all.deb"]
    errors = []
    for number in range(1, 6):
        cut = [["shell", f"echo {number} >/fuse"], ["until_killed", driver("2.0")]]
        error, state = take(["open_point"], *cut, gone, ["restore", "pending"], STATE, may_fail=True)[-2:]
        assert error or state in [f"shared {one} ii \ntheirs {one} ii \n" for one in ("1-1", "2-1")]
        errors += [error] if error else []
    assert errors
    assert all("apt-get --fix-broken install" in error and "404" in error for error in errors), errors


def test_an_uninstall_leaves_the_owners_broken_packages_as_they_are(take):
    breaks = ["shell", "dpkg --force-depends --install /srv/theirs_2-1_all.deb >&2"]
    versions = ["shell", "dpkg-query --show --showformat='${Package} ${Version} '"]
    results = take(["open_point"], ["ensure", driver("1.0")], breaks, ["restore", "original"], versions)
    assert results[-1] == "shared 1-1 theirs 2-1 "
