import pytest
import rpm_ostree_session as session

from lab import real_programs
from lab.ostree.api import OstreeLab
from lab.ostree.machine import NODE


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    """A fresh guest with the session's packages. A module's tests share it, and run in order."""
    if not real_programs.tree("rpm-ostree"):
        pytest.skip(f"{real_programs.VARIABLE} has no rpm-ostree")
    lab = OstreeLab(tmp_path_factory.mktemp("lab"))
    lab.up()
    try:
        lab.exec(NODE.name, "sh", input=session.package_script())
        yield lab
    finally:
        lab.down()
