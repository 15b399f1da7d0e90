"""The stand-in for rpm-ostree answers as the real program did."""

import json
import os

import pytest
import rpm_ostree_session as session
from chroot_node import Node, prepared

pytestmark = [pytest.mark.lab, pytest.mark.skipif(os.geteuid() != 0, reason="mounts need root")]


def test_the_recorded_session(tmp_path):
    node = Node(tmp_path, "fcos39", *prepared())
    settings = node.root / "usr/libexec/lab/distro/platform.json"
    settings.write_text(json.dumps(json.loads(settings.read_text()) | {"rpm_ostree": session.VERSION}))
    node.run(session.package_script())
    # The stand-in's way to the lock file, which systemd-tmpfiles makes at each boot.
    start = "ln -s /ostree/run /run/ostree; "

    def reboot(command):
        node.run(start + command)
        node.reboot()

    answers = session.essence(session.play(lambda command: node.execute(start + command), reboot))
    for answer, expected in zip(answers, session.essence(session.recorded()), strict=True):
        assert answer == expected
