import pytest
from playbook import Site

from lab.api import Lab


@pytest.fixture(scope="module")
def lab(request, tmp_path_factory):
    """Fresh nodes, named by the module's LAB_NODES. A module's tests share them, and run in order."""
    lab = Lab(tmp_path_factory.mktemp("lab"))
    lab.up(*request.module.LAB_NODES)
    yield lab
    lab.down()


@pytest.fixture
def site(lab, tmp_path):
    return Site(lab, tmp_path)
