"""The method prebuilt: which driver, and the package that holds it for one kernel."""

from __future__ import annotations

from dataclasses import replace

from ...module_utils._versions import OWN_DRIVER, branch_of
from .._data import gpus, pins, platforms
from .._errors import Blocker
from .._model.driver import Driver
from .._model.observation import Observation
from .._model.requirements import Requirements
from .._model.supply import RECIPE, Build, PackageFile, short_digest
from .._settings.schema import Settings
from .._settings.values import driver_version_in
from . import choice

_FIRST_RECIPE_LACKS = "what pods need for OptiX's denoiser, VDPAU, EGL on GBM or Wayland, and X"


def is_for_guests(settings: Settings) -> bool:
    return "-grid" in (settings.driver_run or "").rpartition("/")[2]


def _offers(version: str, settings: Settings) -> list[Driver]:
    """A guest can use the open modules only where its hypervisor does."""
    offers = [choice.offered(branch_of(version), flavor, version) for flavor in gpus.flavors_of(branch_of(version))]
    return [replace(offer, forced=offer.flavor == gpus.OPEN) for offer in offers] if is_for_guests(settings) else offers


def choose(host: Observation) -> Driver:
    """A driver of ours that only lacks the module for a new kernel stays at its version."""
    facts, settings = host.facts, host.settings
    named = driver_version_in(settings.driver_run or "") or settings.driver_version
    ours, release = (facts.get("packages") or {}).get(OWN_DRIVER), facts.get("prebuilt_release") or ""
    offers = [offer for version in ([named] if named else pins.DRIVER_VERSIONS) for offer in _offers(version, settings)]
    present = [offer for offer in _offers(ours, settings) if release.startswith(offer.flavor)] if ours else []
    return choice.choose_steady(offers, host, present if named in (None, ours) else [])


def can_serve(host: Observation) -> bool:
    """Whether it has a release for the GPUs whose own source builds for the kernel."""
    try:
        return not gpus.needs_patches(choose(host).branch, host.target.kernel)
    except Blocker:
        return False


def package_file(host: Observation, driver: Driver, kernel: str) -> PackageFile:
    """Its release stands for all that it is made from, so the cache cannot hand it to a node with another kernel."""
    facts, settings, version = host.facts, host.settings, str(driver.version)
    platform, machine = platforms.platform_of(facts), facts["architecture"]
    archive = (settings.driver_run or f"NVIDIA-Linux-{machine}-{version}.run").rpartition("/")[2]
    system, checksum = f"{facts['os']['id']}{platforms.release_of(facts)}", settings.checksums.get(archive)
    build = Build(system, kernel, machine, version, driver.flavor, archive, checksum, facts["kernel_compiler"])
    signer = host.inputs.certificate.sha256[:6] if host.inputs.certificate else "unsigned"
    release = (
        f"{driver.flavor}.{short_digest(system, kernel, archive, checksum, platform.is_immutable)}.{RECIPE}.{signer}"
    )
    return PackageFile(
        OWN_DRIVER, version, release, machine, platform.package_kind, build, is_tied_to_kernel=platform.is_immutable
    )


def to_install(host: Observation, driver: Driver, kernel: str) -> PackageFile:
    """The package, or the same driver by the first recipe where that is all that a bundle has."""
    wanted, settings, at_hand = package_file(host, driver, kernel), host.settings, host.inputs.at_hand
    older = replace(wanted, release=wanted.release.replace(f".{RECIPE}.", "."))
    falls_back = settings.bundle and not settings.driver_repackage and wanted.filename not in at_hand
    return older if falls_back and older.filename in at_hand else wanted


def _has_first_recipe(release: str) -> bool:
    return release.count(".") == 2


def is_outdated(host: Observation, driver: Driver) -> bool:
    """Whether the variables ask for another archive, signer or recipe than the installed package's."""
    settings, installed = host.settings, str(host.facts["prebuilt_release"]).split(".")
    wanted = package_file(host, driver, host.target.kernel).release.split(".")
    is_other_archive = driver_version_in(settings.driver_run or "") != driver.version or installed[:2] != wanted[:2]
    return bool(
        (settings.driver_run and is_other_archive)
        or (settings.signing_certificate and installed[-1] != wanted[-1])
        or (settings.driver_repackage and installed[2:-1] != wanted[2:-1])
    )


def notices(host: Observation, required: Requirements) -> list[str]:
    """A package by the first recipe serves CUDA, so it is no reason to drain a node unasked."""
    if required.method != "prebuilt":
        return []
    if required.driver_file and _has_first_recipe(required.driver_file.release):
        return [f"The bundle's driver package lacks {_FIRST_RECIPE_LACKS}. Run bundle.yml again to add a whole one."]
    if required.kept_driver and _has_first_recipe(str(host.facts["prebuilt_release"])):
        return [
            f"Its driver package lacks {_FIRST_RECIPE_LACKS}. The next change of driver brings that, and so does "
            "gpu_driver_repackage: true, with a drain and a reboot."
        ]
    return []
