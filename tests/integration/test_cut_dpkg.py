"""The real apt and dpkg, after one of a package's scripts was killed or has failed."""

import os

import pytest
from rpm_systems.chroot import Chroot

from lab import prepare
from lab.distro.rpms import write_files

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="mounts need root")
CONTROL = "Package: victim\nVersion: 1.0-1\nArchitecture: all\nMaintainer: none\nDescription: none\n"
SCRIPT = '#!/bin/sh\nif rm "/cut-${0##*[./]}" 2>/dev/null; then kill -KILL $PPID; fi\n'
PUBLISH = """
mkdir -p /var/lib/gpuready /srv; cd /srv; dpkg-deb --build /victim victim.deb
{ dpkg-deb --field victim.deb; echo "Filename: victim.deb"; echo "Size: $(stat -c%s victim.deb)"; } >Packages
echo "SHA256: $(sha256sum victim.deb | cut -d' ' -f1)" >>Packages
rm -f /etc/apt/sources.list.d/*; echo "deb [trusted=yes] http://127.0.0.1/ ./" >/etc/apt/sources.list
"""
INSTALL, HALF = ["ensure", {"packages": ["victim=1.0"]}], ["manager", "half_installed"]
IS_THERE = ["shell", "cat /usr/share/victim 2>/dev/null || true"]


@pytest.fixture
def take(tmp_path):
    chroot = Chroot(tmp_path, f"{prepare._layers() / 'apt'}:{prepare._base()}", "/usr/libexec/lab/python3")
    files = {"DEBIAN/control": CONTROL, "DEBIAN/preinst": SCRIPT, "DEBIAN/postrm": SCRIPT, "usr/share/victim": "whole"}
    files["DEBIAN/postinst"] = "#!/bin/sh\ntest -e /usr/share/victim\n"
    write_files(chroot.upper, {f"/victim/{name}": text for name, text in files.items()})
    write_files(chroot.upper, {"/etc/os-release": "ID=debian\nVERSION_CODENAME=bookworm\n"})

    def take(*steps):
        records = chroot.take(dict(enumerate([["shell", PUBLISH], *steps]))).values()
        return [record.get("error") or record["result"] for record in records][1:]

    return take


def cut(script, command):
    return ["shell", f"touch /cut-{script}; dpkg {command} >/dev/null 2>&1 || echo cut"]


def test_a_first_install_is_finished(take):
    steps = [cut("preinst", "--install /srv/victim.deb"), ["manager", "repair", []], HALF, INSTALL, HALF, IS_THERE]
    assert take(*steps) == ["cut\n", None, ["victim"], True, [], "whole"]


def test_a_first_install_is_taken_back(take):
    removal = [["manager", "needed_by_others", ["victim"]], ["manager", "remove", ["victim"], 60]]
    steps = [cut("preinst", "--install /srv/victim.deb"), *removal, ["manager", "installed", "victim"]]
    assert take(*steps) == ["cut\n", [], None, []]


def test_a_removal_is_repaired_only_if_the_package_is_ours(take):
    *_, refused, _, changed, file = take(
        INSTALL, cut("postrm", "--purge victim"), INSTALL, ["own", ["victim"]], INSTALL, IS_THERE
    )
    assert "dpkg was interrupted" in refused
    assert (changed, file) == (True, "whole")


def test_a_removal_of_ours_does_not_stand_in_the_way_of_a_reinstall(take):
    steps = [INSTALL, ["own", ["victim"]], cut("postrm", "--purge victim"), ["reinstall", {"packages": ["victim"]}]]
    assert take(*steps, IS_THERE)[-2:] == [True, "whole"]


def test_a_package_whose_script_fails_for_a_lost_file_is_reinstalled(take):
    damage = "dpkg --unpack /srv/victim.deb >&2; rm /usr/share/victim; dpkg --configure victim >&2"
    state = ["shell", "dpkg-query --show --showformat='${db:Status-Status}' victim"]
    steps = [["shell", f"{damage} || true"], state, ["reinstall", {"packages": ["victim"]}], state, IS_THERE]
    assert take(*steps)[1:] == ["half-configured", True, "installed", "whole"]
