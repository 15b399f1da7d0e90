"""A mutable system's kernels: the one that boots next, updates that we hold back, and the update that we make."""

from __future__ import annotations

import re
from dataclasses import replace

from ...module_utils._facts.types import Facts
from ...module_utils._paths import KERNEL_HOOK, KERNEL_PIN
from ...module_utils._types import Json
from ...module_utils._versions import OWN_DRIVER
from .._errors import Blocker
from .._model.driver import Driver
from .._model.facts import mutable_of
from .._model.module_calls import BuildWithDkms, InstallPackages
from .._model.observation import Observation
from .._model.step import Step
from . import files, repositories

# Debian has no program that sets the default kernel. Only the metapackages' names go on with a letter.
_PIN = """\
Explanation: Written by gpuready.k8s: a new kernel would boot without the NVIDIA module.
Package: /^linux-image-[a-z]/
Pin: version *
Pin-Priority: -1
"""
HELD_BY_PIN = (
    f"{KERNEL_PIN} holds new kernels back. To take one, install its linux-image and linux-headers packages by their "
    "full names, drain and reboot the node, and run again."
)
_CHOICES = {
    "yum": "Reboot it first, set gpu_update_os: true, or run `grubby --set-default /boot/vmlinuz-{kernel}`.",
    "dnf": "Reboot it first, or run `grubby --set-default /boot/vmlinuz-{kernel}`.",
    "apt": "Reboot it first, or remove the newer kernel.",
}


def _age(kernel: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", kernel.partition(".el")[0])]


def check_next(facts: Facts) -> None:
    default = mutable_of(facts)["default_kernel"]
    if default and default != facts["kernel"]:
        raise Blocker(
            f"The node runs kernel {facts['kernel']}, but would boot {default}, which would lack the driver.",
            _CHOICES[mutable_of(facts)["manager"]].format(kernel=facts["kernel"]),
        )


def guard(facts: Facts) -> list[Step]:
    if mutable_of(facts)["manager"] == "apt":
        pin = files.text_file(KERNEL_PIN, _PIN)
        return files.write(
            "driver.guard", "activate", "Keep updates from bringing a new kernel", [pin], facts, keeps_proof=True
        )
    hook = files.text_file(KERNEL_HOOK, files.shipped("gpuready-kernel-hook"), "0755")
    return files.write(
        "driver.guard", "activate", "Keep a kernel without the module from booting", [hook], facts, keeps_proof=True
    )


def notices(facts: Facts) -> list[str]:
    others = mutable_of(facts)["kernels"] or {}
    bare = [kernel for kernel, has_module in others.items() if not has_module and _age(kernel) > _age(facts["kernel"])]
    if not bare:
        return []
    newest = max(bare, key=_age)
    fate = "the next boot takes it" if mutable_of(facts)["default_kernel"] == newest else "is held back"
    can_update = mutable_of(facts)["manager"] == "yum" and OWN_DRIVER not in facts["packages"]
    way = "Move to it with gpu_update_os: true." if can_update else "Drain the node, boot that kernel, and run again."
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
