"""A mutable system's kernels: the one that boots next, updates that we hold back, and the update that we make."""

from __future__ import annotations

import re
from dataclasses import replace

from ....module_utils._facts.types import Facts
from ....module_utils._types import Json
from ..._errors import Blocker
from ..._model.driver import Driver
from ..._model.facts import mutable_of
from ..._model.module_calls import BuildWithDkms, InstallPackages
from ..._model.observation import Observation
from ..._model.step import Step
from .. import repositories
from .distribution import Distribution


def _age(kernel: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", kernel.partition(".el")[0])]


def check_next(facts: Facts, distribution: Distribution, advises_update: bool) -> None:
    default = mutable_of(facts)["default_kernel"]
    if default and default != facts["kernel"]:
        advice = distribution.NEXT_KERNEL_ADVICE.format(kernel=facts["kernel"])
        raise Blocker(
            f"The node runs kernel {facts['kernel']}, but would boot {default}, which would lack the driver.",
            f"{advice} Or set gpu_update_os: true." if advises_update else advice,
        )


def notices(facts: Facts, method: str | None, advises_update: bool) -> list[str]:
    others = mutable_of(facts)["kernels"] or {}
    bare = [kernel for kernel, has_module in others.items() if not has_module and _age(kernel) > _age(facts["kernel"])]
    if not bare:
        return []
    newest = max(bare, key=_age)
    fate = "the next boot takes it" if mutable_of(facts)["default_kernel"] == newest else "is held back"
    if advises_update:
        way = "Move to it with gpu_update_os: true."
    elif method is None:
        way = "Do not boot it while site.yml is blocked."
    elif method == "preinstalled":
        way = "Before you boot it, build one with the tool that installed the driver."
    else:
        way = "Drain the node, boot that kernel, and run again."
    return [f"Kernel {newest} has no NVIDIA module, and {fate}. {way}"]


def newest(facts: Facts, found: list[Json]) -> str | None:
    """One that has headers, if it is newer than the running one."""
    kernels = ("{version}-{release}.{arch}".format(**package) for package in found if package["name"] == "kernel")
    usable = [kernel for kernel in kernels if repositories.has_kernel_package(found, "kernel-devel", kernel)]
    best = max([facts["kernel"], *usable], key=_age)
    return None if best == facts["kernel"] else str(best)


def packages(kernel: str) -> list[str]:
    return [f"kernel-{kernel}", f"kernel-devel-{kernel}"]


def update(host: Observation, kernel: str, driver: Driver, options: InstallPackages) -> list[Step]:
    install = replace(options, packages=packages(kernel))
    build = BuildWithDkms(version=driver.version, kernel=kernel, timeout=host.settings.install_timeout)
    return [
        Step("driver.kernel", "activate", f"Install kernel {kernel}", install),
        Step("driver.kernel-build", "activate", f"Build the driver for {kernel}", build),
    ]
