import pytest
from runtime_tree import Tree


@pytest.fixture
def tree_of(tmp_path):
    return lambda runtime: Tree(tmp_path, runtime)


@pytest.fixture
def tree(request, tmp_path):
    """For the module's RUNTIME."""
    return Tree(tmp_path, getattr(request.module, "RUNTIME", "containerd"))


@pytest.fixture(params=["plain", "crlf", "bom"])
def spell(request):
    """A text as an editor may save it."""
    return {"plain": str, "crlf": lambda text: text.replace("\n", "\r\n"), "bom": "\ufeff".__add__}[request.param]
