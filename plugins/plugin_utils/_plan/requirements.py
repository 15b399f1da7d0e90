"""What a node lacks, and what rules it out before any repository is asked."""

from __future__ import annotations

from dataclasses import replace

from ...module_utils._facts.types import Facts
from ...module_utils._types import Json
from ...module_utils._versions import branch_of, version_key
from .._data import gpus, pins, platforms
from .._driver import choice, container, delivery, module_options, prebuilt, secure_boot, services
from .._errors import Blocker, CollectionError
from .._model.driver import Driver
from .._model.facts import damage, half_installed
from .._model.observation import Observation
from .._model.requirements import Requirements
from .._model.supply import PackageFile
from .._platforms.life_cycle import NEW_IMAGE
from .._platforms.registry import life_cycle_of
from .._settings.load import toolkit_cves
from .._settings.schema import Settings
from . import journal, method, parts, takeover, versions

_TOOLKIT_SPACE = {"/var": 256}


def _working_driver(host: Observation) -> Driver | None:
    facts, damaged = host.facts, damage(host.facts)
    module = facts["driver"]["installed"]
    # What an installed package has, a repair brings back. Anything else is a driver that is not whole.
    if not module or None in damaged.values():
        return None
    if module["version"] != facts["driver"]["library_version"] and not any("libnvidia-ml" in path for path in damaged):
        return None
    driver = Driver(branch_of(module["version"]), module["flavor"], module["version"])
    proven = facts["driver"]["loaded"] == {"version": driver.version, "flavor": driver.flavor}
    fits = proven or not choice.misfit(driver, host.target)
    return driver if fits and choice.is_as_pinned(driver, host.settings) else None


def toolkit_version(facts: Facts) -> str | None:
    versions = {facts["packages"].get(name) for name in pins.TOOLKIT_PACKAGES}
    return versions.pop() if len(versions) == 1 else None


def _toolkit_to_install(facts: Facts, settings: Settings) -> str | None:
    is_cut = not half_installed(facts).isdisjoint(pins.TOOLKIT_PACKAGES)
    installed = None if is_cut else toolkit_version(facts)
    if settings.toolkit_version:
        return None if installed == settings.toolkit_version else settings.toolkit_version
    is_safe = installed and version_key(installed) >= version_key(pins.TOOLKIT_OLDEST)
    return None if installed and is_safe and not toolkit_cves(settings, installed) else pins.TOOLKIT_VERSION


def _check_gpus(host: Observation) -> None:
    if not host.target.gpus:
        raise Blocker(
            "Every NVIDIA GPU here is bound to vfio-pci or pci-stub, for virtual machines.",
            "Release one, or take the host out of gpu_nodes.",
        )


def _staying_driver(host: Observation, chosen: str, came_by: str | None) -> Driver | None:
    facts, platform = host.facts, life_cycle_of(host.facts)
    if chosen == "container":
        container.check(host)
        return container.working_driver(host, is_unproved=journal.is_unproved(host))
    driver = _working_driver(host)
    if chosen == "preinstalled":
        return driver
    # After a transaction that was cut off, packages can look whole whose scriptlets have not run.
    is_cut = (facts["journal"] or {}).get("transaction") == "cut"
    if not driver or chosen != came_by or is_cut or platform.outdates(host, driver):
        return None
    return None if chosen == "prebuilt" and prebuilt.is_outdated(host, driver) else driver


def _supplied_driver(host: Observation, chosen: str) -> Driver | None:
    """The driver to install where none stays, or None if a repository decides.

    Raises Blocker if none can be installed.
    """
    if chosen == "preinstalled":
        present = versions.installed_driver(host.facts)
        if present and (reason := choice.misfit(present, host.target)):
            raise Blocker(
                f"Its driver {present} came with its image or from another tool, and is for other GPUs: {reason}.",
                "Boot an image with a driver for these GPUs, as image.yml builds with gpu_target_gpus, or replace the "
                "driver with the tool that installed it.",
            )
        if present and life_cycle_of(host.facts).has_driver_in_image(host.facts):
            raise Blocker(
                f"Its image has driver {present}, which is incomplete or not the one that is wanted.", NEW_IMAGE
            )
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
    return prebuilt.choose(host) if chosen == "prebuilt" else None


def _check_space(facts: Facts, needed: dict[str, int]) -> None:
    if not facts["free_mib"]:
        return  # A base image has no disk.
    for path, size in needed.items():
        if facts["free_mib"][path] < size:
            raise Blocker(
                f"{path} has {facts['free_mib'][path]} MiB free, and the installation needs {size}.",
                "Free some space, for example with `crictl rmi --prune`, or grow the disk.",
            )


def _toolkit_comes_as_files(host: Observation, chosen: str) -> bool:
    has_repository = life_cycle_of(host.facts).has_toolkit_repository(host, chosen)
    return bool(host.settings.bundle) or chosen == "prebuilt" or not has_repository


def with_container(host: Observation, package_file: PackageFile) -> PackageFile:
    """The driver's package, with the container in which to compile it unless the host does that itself."""
    platform = life_cycle_of(host.facts)
    if not package_file.build or (platform.COMPILES_ON_HOST and not host.settings.driver_builder):
        return package_file
    return replace(package_file, build_container=platform.build_container(host, package_file.build.kernel))


def _unloads(host: Observation) -> bool:
    """A reboot also shows that the node comes up with its driver, so nouveau is unloaded only where that is a risk."""
    facts = host.facts
    if facts.get("modules_in_use") != [] or facts["driver"]["in_container"]:
        return False
    return (host.avoids_reboot and _has_nouveau(facts)) or life_cycle_of(facts).builds_own_driver(facts)


def _has_nouveau(facts: Facts) -> bool:
    return not facts["driver"]["loaded"] and bool({"nouveau", "nova_core"} & set(facts["modules"]))


def _must_reboot(host: Observation, driver: Driver | None) -> bool:
    facts, loaded = host.facts, host.facts["driver"]["loaded"]
    stale = loaded is not None and (not driver or loaded != {"version": driver.version, "flavor": driver.flavor})
    is_taken = (stale or _has_nouveau(facts)) and not _unloads(host)
    lost = facts["driver"]["in_container"] and None in damage(facts).values()
    is_taken = is_taken or module_options.need_reboot(host)
    return is_taken or lost or takeover.has_driver_container(facts) or life_cycle_of(facts).awaits_update(host)


def _tends_toolkit(host: Observation) -> bool:
    return host.tends("toolkit") and "toolkit" not in takeover.delegated(host)


def _beside_driver(host: Observation, came_by: str) -> Requirements:
    """For a role that takes the driver as it is."""
    facts, driver = host.facts, parts.require_driver(host.facts)
    if host.part != "toolkit" and "toolkit" not in takeover.delegated(host):
        parts.require_toolkit(facts, _toolkit_to_install(facts, replace(host.settings, toolkit_version=None)))
    toolkit = _toolkit_to_install(facts, host.settings) if _tends_toolkit(host) else None
    if toolkit:
        _check_space(facts, _TOOLKIT_SPACE)
    as_files = _toolkit_comes_as_files(host, came_by)
    return Requirements(driver, toolkit, reboot=False, method=came_by, toolkit_as_files=as_files)


def assess(host: Observation) -> Requirements:
    facts, settings = host.facts, host.settings
    platforms.platform_of(facts)  # Raises Blocker for an OS that has no row.
    platform = life_cycle_of(facts)
    unread = [name for name in ("kernel", "modules", "packages", "blacklist_arguments") if facts[name] is None]
    if unread:
        raise Blocker(
            f"The node's {' and '.join(unread)} could not be read.", "Check that sudo and its package manager work."
        )
    if argument := gpus.blocking_argument(facts["blacklist_arguments"]):
        raise Blocker(
            f"Its kernel has the argument {argument}, and so refuses NVIDIA's modules.",
            "Take them out of that argument, and reboot the node.",
        )
    takeover.incumbents(host)
    _check_gpus(host)
    platform.check(host)
    came_by = method.present(facts)
    if not host.tends("driver"):
        return _beside_driver(host, came_by or "preinstalled")
    chosen = method.choose(host, came_by)
    if settings.update_os and (refusal := platform.update_refusal(host, chosen)):
        raise refusal
    driver = _staying_driver(host, chosen, came_by)
    toolkit = _toolkit_to_install(facts, settings) if _tends_toolkit(host) else None
    required = Requirements(driver, toolkit, _must_reboot(host, driver), chosen, unload=_unloads(host))
    services.check_guest(host, required)
    supplied = None if driver else _supplied_driver(host, chosen)
    if platform.COMPILES:
        secure_boot.check(host, required)
    if toolkit or not driver:
        _check_space(facts, _TOOLKIT_SPACE if driver else platform.SPACE)
    required = replace(required, supplied=supplied, toolkit_as_files=_toolkit_comes_as_files(host, chosen))
    if not supplied or chosen != "prebuilt":
        return required
    driver_file = with_container(host, prebuilt.to_install(host, supplied, platform.kernel_of(host)))
    compiles_here = not driver_file.build_container and delivery.must_compile(host, driver_file)
    return replace(required, driver_file=driver_file, compiles_here=compiles_here)


def question(host: Observation) -> Json | None:
    """The arguments for repository_survey, or None for a node that needs no repository or is blocked anyway."""
    if host.uninstalls or host.settings.host_layer == "absent" or "driver" in takeover.delegated(host):
        return None
    if not host.tends("driver", "toolkit"):
        return None
    try:
        return life_cycle_of(host.facts).question(host, assess(host))
    except CollectionError:
        return None


def known_driver(facts: Facts, settings: Settings) -> Driver:
    """The driver for a fresh node by our tables alone."""
    if not gpus.usable(facts):
        raise Blocker(f"There is no NVIDIA GPU to choose a driver for on this {platforms.describe(facts)} node.")
    try:
        platforms.platform_of(facts)
    except CollectionError as error:
        names = ", ".join(dict.fromkeys(map(gpus.full_name, gpus.usable(facts))))
        raise Blocker(f"No driver can be chosen for {names}: {error.cause}", error.fix) from error
    host = Observation("", settings, facts=facts)
    return (
        prebuilt.choose(host) if method.for_fresh_host(host) == "prebuilt" else life_cycle_of(facts).known_driver(host)
    )
