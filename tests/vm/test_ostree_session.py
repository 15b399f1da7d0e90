"""The real rpm-ostree still answers as recorded."""

# ruff: noqa: F811
import json
from functools import partial

import pytest
import rpm_ostree_session as session
from ostree_fixtures import lab  # noqa: F401

pytestmark = pytest.mark.lab
NODE = "fcos39"


def test_the_recording_is_what_the_real_program_answers(lab, tmp_path):
    if f"Version: '{session.VERSION}'" not in lab.exec(NODE, "rpm-ostree", "--version").stdout:
        pytest.skip(f"the recording is of rpm-ostree {session.VERSION}")
    answers = list(session.play(partial(lab.exec, NODE, "sh", "-c", check=False), partial(lab.reboot, NODE)))
    fresh = tmp_path / session.RECORDING.name
    fresh.write_text(json.dumps(answers, indent=1) + "\n")
    assert session.essence(answers) == session.essence(session.recorded()), f"the new recording is {fresh}"
