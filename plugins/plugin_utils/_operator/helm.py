"""The program helm, on the controller."""

from __future__ import annotations

import hashlib
import json
import os
import re
import shutil
import subprocess
import tarfile
import tempfile
from collections.abc import Iterator
from pathlib import Path

import yaml

from ...module_utils._system import tail
from ...module_utils._types import Json
from .._cluster.api import kubeconfig_of
from .._data import operator as releases
from .._errors import CollectionError
from .._settings.schema import Settings
from .._supply.bundle import Bundle
from .model import RELEASE, Chart


def _run(settings: Settings, *arguments: str, stdin: str = "") -> str:
    program = shutil.which("helm")
    if not program:
        raise CollectionError(
            "The operator is installed with helm, which is not on the controller's PATH.", "Install Helm 3."
        )
    cluster = {"KUBECONFIG": kubeconfig_of(settings) or "", "HELM_KUBECONTEXT": settings.kube_context or ""}
    try:
        result = subprocess.run(
            [program, *arguments],
            input=stdin,
            capture_output=True,
            text=True,
            env={**os.environ, **cluster},
            timeout=settings.operator_timeout + 60,
            check=False,
        )
    except subprocess.TimeoutExpired:
        raise CollectionError(f"`helm {arguments[0]}` did not end in time.", "Raise gpu_operator_timeout.") from None
    if result.returncode:
        raise CollectionError(f"`helm {arguments[0]}` failed: {tail(result.stderr)}")
    return result.stdout


def documents(chart: str, pattern: str) -> Iterator[Json]:
    with tarfile.open(chart) as archive:
        for entry in archive:
            if re.fullmatch(f"{releases.CHART}/{pattern}", entry.name) and (file := archive.extractfile(entry)):
                yield from filter(None, yaml.safe_load_all(file))


def _pull(settings: Settings, url: str, version: str, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        try:
            _run(settings, "pull", releases.CHART, "--repo", url, "--version", f"v{version}", "--destination", folder)
        except CollectionError as error:
            fix = error.fix or "Check gpu_operator_version, and set $https_proxy or gpu_mirrors.operator_charts."
            raise CollectionError(error.cause, fix) from None
        next(Path(folder).iterdir()).replace(path)


def chart_name(version: str) -> str:
    """The chart's file name in a bundle."""
    return f"{releases.CHART}-v{version}.tgz"


def chart(settings: Settings, version: str) -> Chart:
    """That version's chart, which is downloaded once."""
    url = settings.mirror("operator_charts")
    path = Path(settings.cache_dir) / f"{releases.CHART}-v{version}-{hashlib.sha256(url.encode()).hexdigest()[:8]}.tgz"
    if settings.bundle:
        path = Bundle(settings.bundle).file(chart_name(version))
    try:
        if not path.exists():
            _pull(settings, url, version, path)
        return Chart(str(path), next(documents(str(path), r"values\.yaml")))
    except (OSError, EOFError, StopIteration, tarfile.TarError, yaml.YAMLError) as error:
        raise CollectionError(
            f"The chart {path} cannot be used: {error!r}.", "Delete it, or set gpu_cache_dir."
        ) from error


def definitions(chart_path: str, with_subcharts: bool) -> list[Json]:
    """The chart's CRDs. Helm never updates them, and an old one silently drops the fields that it does not know."""
    subcharts = "(charts/[^/]+/)?" if with_subcharts else ""
    return list(documents(chart_path, rf"{subcharts}crds/.+\.ya?ml"))


def release(settings: Settings) -> Json | None:
    try:
        found = json.loads(_run(settings, "status", RELEASE, "--namespace", settings.namespace, "--output", "json"))
    except CollectionError as error:
        if "release: not found" in error.cause:
            return None
        raise
    return {"status": found["info"]["status"], "values": found.get("config") or {}}


def install(settings: Settings, chart_path: str, values: Json) -> None:
    options = ["--namespace", settings.namespace, "--values", "-", "--timeout", f"{settings.operator_timeout}s"]
    if not _run(settings, "version", "--short").startswith("v3."):
        # Server-side, Helm 4 would refuse every field that somebody has edited since.
        options.append("--server-side=false")
    _run(settings, "upgrade", RELEASE, chart_path, "--install", "--reset-values", *options, stdin=json.dumps(values))


def uninstall(settings: Settings) -> None:
    _run(settings, "uninstall", RELEASE, "--namespace", settings.namespace, f"--timeout={settings.operator_timeout}s")
