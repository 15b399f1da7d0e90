"""What the distributions with yum and dnf share."""

from __future__ import annotations

from ....module_utils._facts.types import Facts
from ....module_utils._paths import KERNEL_HOOK
from ....module_utils._versions import RPM_BUILD_TOOLS
from ..._data import platforms
from ..._model import files
from ..._model.observation import Observation
from ..._model.step import Step
from ..._model.supply import BuildContainer
from .. import rpm_container
from .distribution import Distribution


class RpmDistribution(Distribution):
    BUILD_TOOLS = RPM_BUILD_TOOLS
    HAS_TOOLKIT_REPOSITORY = True

    def request(self, name: str, version: str | None) -> str:
        return f"{name}-{version}"

    def headers_name(self, kernel: str) -> str:
        return "kernel-devel"

    def kernel_guard(self, facts: Facts) -> list[Step]:
        hook = files.text_file(KERNEL_HOOK, files.shipped("gpuready-kernel-hook"), "0755")
        summary = "Keep a kernel without the module from booting"
        return files.write("driver.guard", "activate", summary, [hook], facts, keeps_proof=True)

    def container_with(self, manager: tuple[str, ...], host: Observation, kernel: str) -> BuildContainer:
        sources, is_closed = self.os_sources(host), platforms.platform_of(host.facts).vault
        keys = list(dict.fromkeys(source.key.rpartition("/")[2] for source in sources))
        headers: dict[str, list[str]] = {f"{self.headers_name(kernel)}-{kernel}": []}
        return rpm_container.of(host, kernel, manager, sources, keys, headers, replaces_stock=is_closed)
