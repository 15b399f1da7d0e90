"""What a node lacks, and what rules it out before any repository is asked."""

from __future__ import annotations

import re
from dataclasses import replace

from ...module_utils._facts.types import Facts
from ...module_utils._types import Json
from ...module_utils._versions import OWN_DRIVER, branch_of, version_key
from .._data import gpus, pins, platforms
from .._errors import Blocker, CollectionError
from .._model.driver import Driver
from .._model.observation import Observation
from .._settings.load import unaccepted_cves
from .._settings.schema import Settings
from . import (
    choice,
    container,
    debian,
    delivery,
    method,
    mutable,
    os_update,
    ostree,
    prebuilt,
    repair,
    secure_boot,
    services,
    takeover,
)
from .provider import Provider, Requirements

_TOOLKIT_SPACE = {"/var": 256}


def provider_of(facts: Facts) -> Provider:
    return ostree if platforms.platform_of(facts).immutable else mutable


def _working_driver(facts: Facts, settings: Settings) -> Driver | None:
    module = facts["driver"]["installed"]
    damage = repair.damage(facts)
    # What an installed package has, a repair brings back. Anything else is a driver that is not whole.
    if not module or None in damage.values():
        return None
    if module["version"] != facts["driver"]["library_version"] and not any("libnvidia-ml" in path for path in damage):
        return None
    driver = Driver(branch_of(module["version"]), module["flavor"], module["version"])
    proven = facts["driver"]["loaded"] == {"version": driver.version, "flavor": driver.flavor}
    return driver if choice.is_as_pinned(driver, settings) and (proven or not choice.misfit(driver, facts)) else None


def toolkit_version(facts: Facts) -> str | None:
    versions = {facts["packages"].get(name) for name in pins.TOOLKIT_PACKAGES}
    return versions.pop() if len(versions) == 1 else None


def _toolkit_to_install(facts: Facts, settings: Settings) -> str | None:
    is_cut = not repair.half_installed(facts).isdisjoint(pins.TOOLKIT_PACKAGES)
    installed = None if is_cut else toolkit_version(facts)
    if settings.toolkit_version:
        return None if installed == settings.toolkit_version else settings.toolkit_version
    is_safe = installed and version_key(installed) >= version_key(pins.TOOLKIT_OLDEST)
    return None if installed and is_safe and not unaccepted_cves(settings, installed) else pins.TOOLKIT_VERSION


def _check_gpus(facts: Facts) -> None:
    if not gpus.usable(facts):
        raise Blocker(
            "Every NVIDIA GPU here is bound to vfio-pci or pci-stub, for virtual machines.",
            "Release one, or take the host out of gpu_nodes.",
        )


def _is_half_installed(host: Observation, driver: Driver) -> bool:
    """Whether dpkg was cut off in one of the driver's packages.

    One that we would not install again must not count, or each run would reboot.
    """
    for name in repair.half_installed(host.facts):
        family = debian.family(host, driver)
        if name in (OWN_DRIVER, *family.helpers) or re.fullmatch(family.names, name):
            return True
    return False


def _staying_driver(host: Observation, chosen: str, came_by: str | None) -> Driver | None:
    facts = host.facts
    if chosen == "container":
        container.check(host)
        return container.working_driver(host)
    driver = _working_driver(facts, host.settings)
    if chosen == "preinstalled":
        return driver
    # After a transaction that was cut off, packages can look whole whose scriptlets have not run.
    is_cut = (facts["journal"] or {}).get("transaction") == "cut"
    if not driver or chosen != came_by or is_cut or _is_half_installed(host, driver) or os_update.applies(host):
        return None
    return None if chosen == "prebuilt" and prebuilt.is_outdated(host, driver) else driver


def _supplied_driver(host: Observation, chosen: str) -> Driver | None:
    """The driver to install where none stays, or None if a repository decides.

    Raises Blocker if none can be installed.
    """
    if chosen == "preinstalled":
        if found := method.foreign_version(host.facts):
            raise Blocker(
                f"Driver {found} was installed in another way, and is incomplete or not the one that is wanted.",
                "Repair it or remove it with the tool that installed it.",
            )
        raise Blocker(
            "gpu_driver_method is preinstalled, but it has no driver.", "Install one, or unset that variable."
        )
    if chosen == "packages" and host.settings.bundle:
        raise Blocker(
            "Its driver is to come by the method packages, which needs repositories, and a bundle has none.",
            "Use gpu_driver_method: prebuilt. A node that has those packages may need uninstall.yml first.",
        )
    if chosen == "container":
        return container.choose(host)
    return prebuilt.choose(host.facts, host.settings) if chosen == "prebuilt" else None


def _check_os_update(host: Observation, chosen: str) -> None:
    platform = platforms.platform_of(host.facts)
    if not host.settings.update_os:
        return
    if host.settings.bundle:
        raise Blocker("gpu_update_os is set, and a bundle holds no OS update.", "Unset it.")
    if chosen == "preinstalled":
        raise Blocker(
            "gpu_update_os is set, but its driver was installed in another way, so we cannot build it for a kernel.",
            "Unset gpu_update_os for this host.",
        )
    if chosen == "container" or not (platform.immutable or (platform.provider, chosen) == ("yum", "packages")):
        raise Blocker(
            f"gpu_update_os does not serve {platform.name} with the method {chosen}.",
            "Unset it for this host. Update and reboot the node in your usual way, and then run again.",
        )


def _check_space(facts: Facts, needed: dict[str, int]) -> None:
    for path, size in needed.items():
        if facts["free_mib"][path] < size:
            raise Blocker(
                f"{path} has {facts['free_mib'][path]} MiB free, and the installation needs {size}.",
                "Free some space, for example with `crictl rmi --prune`, or grow the disk.",
            )


def _toolkit_comes_as_files(host: Observation, chosen: str) -> bool:
    has_none = platforms.platform_of(host.facts).provider == "apt" or bool(host.settings.bundle)
    return has_none or chosen == "prebuilt" or (chosen != "packages" and method.lacks_repositories(host.facts))


def _must_reboot(host: Observation, driver: Driver | None) -> bool:
    facts, loaded = host.facts, host.facts["driver"]["loaded"]
    stale = loaded is not None and (not driver or loaded != {"version": driver.version, "flavor": driver.flavor})
    rival = not loaded and bool({"nouveau", "nova_core"} & set(facts["modules"]))
    lost = facts["driver"]["in_container"] and None in repair.damage(facts).values()
    return stale or rival or lost or takeover.has_driver_container(facts) or os_update.awaits_fetch(host)


def assess(host: Observation) -> Requirements:
    facts, settings = host.facts, host.settings
    platform, provider = platforms.platform_of(facts), provider_of(facts)
    unread = [name for name in ("kernel", "modules", "packages", "blacklist_arguments") if facts[name] is None]
    if unread:
        raise Blocker(
            f"The node's {' and '.join(unread)} could not be read.", "Check that sudo and its package manager work."
        )
    takeover.incumbents(host)
    _check_gpus(facts)
    came_by = method.present(facts, provider)
    chosen = method.choose(host, came_by)
    _check_os_update(host, chosen)
    driver = _staying_driver(host, chosen, came_by)
    toolkit = None if "toolkit" in takeover.delegated(host) else _toolkit_to_install(facts, settings)
    required = Requirements(
        driver, toolkit, _must_reboot(host, driver), settings.update_os and not platform.immutable, chosen
    )
    services.check_guest(host, required)
    supplied = None if driver else _supplied_driver(host, chosen)
    secure_boot.check(host, required)
    _check_space(facts, platform.space if not driver else _TOOLKIT_SPACE if toolkit else {})
    package_file = (
        prebuilt.package_file(host, supplied, provider.kernel_of(host)) if supplied and chosen == "prebuilt" else None
    )
    compiles_here = bool(
        package_file and not package_file.build_container and delivery.must_compile(host, package_file)
    )
    return replace(
        required, supplied=supplied, toolkit_as_files=_toolkit_comes_as_files(host, chosen), compiles_here=compiles_here
    )


def question(host: Observation) -> Json | None:
    """The arguments for repository_survey, or None for a node that needs no repository or is blocked anyway."""
    if host.uninstalls or host.settings.host_layer == "absent" or "driver" in takeover.delegated(host):
        return None
    try:
        return provider_of(host.facts).question(host, assess(host))
    except CollectionError:
        return None


def known_driver(facts: Facts, settings: Settings) -> Driver:
    """The driver for a fresh node by our tables alone."""
    if not gpus.usable(facts):
        raise Blocker(f"There is no NVIDIA GPU to choose a driver for on this {platforms.describe(facts)} node.")
    try:
        platform = platforms.platform_of(facts)
    except CollectionError as error:
        names = ", ".join(dict.fromkeys(map(gpus.full_name, gpus.usable(facts))))
        raise Blocker(f"No driver can be chosen for {names}: {error.cause}", error.fix) from error
    if method.for_fresh_node(facts, settings) == "prebuilt":
        return prebuilt.choose(facts, settings)
    choose = choice.choose if platform.immutable else choice.choose_steady
    return choose(provider_of(facts).known_offers(facts), facts, settings)
