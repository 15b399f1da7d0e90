import shutil
import subprocess

import pytest

from ansible_collections.gpuready.k8s.plugins.module_utils import _rpm_writer


@pytest.mark.skipif(not shutil.which("rpm"), reason="rpm is not installed")
def test_real_rpm_checks_installs_and_verifies_it(tmp_path):
    package, root = str(tmp_path / "a.rpm"), tmp_path / "root"
    parts = {"name": "gpuready-test", "summary": "A test", "path": "/usr/lib/rpm/macros.d/macros.test"}
    parts.update(content="%test 1\n", check="exit 1\n")
    assert _rpm_writer.ensure(package, **parts)["changed"]
    assert not _rpm_writer.ensure(package, **parts)["changed"]

    def rpm(*words):
        argv = ["rpm", "--root", str(root), "--dbpath", "/db", *words]
        return subprocess.run(argv, capture_output=True, text=True, check=True).stdout

    assert "Payload SHA256 digest: OK" in rpm("--checksig", "--verbose", package)
    assert rpm("--query", "--package", package) == "gpuready-test-1.0-1.noarch\n"
    assert rpm("--query", "--package", "--queryformat=%{POSTTRANSPROG} %{POSTTRANS}", package) == "/bin/sh exit 1\n"
    rpm("--install", "--noscripts", package)
    assert (root / "usr/lib/rpm/macros.d/macros.test").read_text() == "%test 1\n"
    assert rpm("--verify", "gpuready-test") == ""
