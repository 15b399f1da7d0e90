"""The steps that bring Flatcar's official driver, and NVIDIA's toolkit, as system extensions."""

from __future__ import annotations

import re
from fnmatch import fnmatch

from ....module_utils import _paths
from ....module_utils._facts.types import Facts
from ....module_utils._runtime.toolkit import CTK
from ....module_utils._types import Json
from ....module_utils._versions import branch_of
from ..._data import gpus, pins, platforms
from ..._driver import choice, delivery, services
from ..._errors import Blocker
from ..._model import files
from ..._model.driver import Driver
from ..._model.facts import flatcar_of
from ..._model.module_calls import DownloadExtension, MergeExtensions, UnpackToolkit
from ..._model.observation import Observation
from ..._model.requirements import Packages, Requirements
from ..._model.step import Step
from ..life_cycle import Removal
from ..mutable.distribution import both_flavors
from ..repositories import REACH
from . import enabled

# The toolkit from Flatcar's sysext-bakery.
_COMMUNITY_TOOLKIT = "nvidia-runtime"
_REPLACES_OWN_BUILD = "Flatcar's prebuilt driver replaces the one that its nvidia.service compiles."


def _name(driver: Driver) -> str:
    return f"nvidia-drivers-{driver.branch}{'-open' if driver.flavor == gpus.OPEN else ''}"


def _image(facts: Facts, driver: Driver) -> str:
    return f"{_paths.EXTENSION_IMAGES}/flatcar-{_name(driver)}-{flatcar_of(facts)['version']}.raw"


def _url(host: Observation, driver: Driver) -> str:
    state = flatcar_of(host.facts)
    return f"{host.settings.mirror('flatcar')}/{state['board']}/{state['version']}/flatcar-{_name(driver)}.gz"


def links(facts: Facts) -> list[str]:
    """Those of the drivers that the next merge takes."""
    return [path for path in facts["files"] if fnmatch(path, _paths.DRIVER_EXTENSION_LINKS)]


def _check_not_pinned(host: Observation) -> None:
    """Its owner may have chosen the driver that nvidia.service compiles."""
    settings = host.facts["files"].get(_paths.OWN_BUILD_SETTINGS, {}).get("content", "")
    pinned = re.search(r"(?m)^[^#\n]*NVIDIA_DRIVER_VERSION=\W?([\d.]+)", settings)
    if pinned and not (host.settings.driver_branch or enabled.drivers(host.facts)):
        raise Blocker(
            f"{_paths.OWN_BUILD_SETTINGS} has Flatcar compile driver {pinned[1]}, which a prebuilt one would replace.",
            f"To allow it, set gpu_driver_branch to one of {', '.join(map(str, platforms.FLATCAR_BRANCHES))}.",
        )


def choose(host: Observation) -> Driver:
    """The one that is enabled already, if it will do."""
    if host.settings.driver_version:
        raise Blocker(
            f"gpu_driver_version is {host.settings.driver_version}, and each release of Flatcar has its own version "
            "of each branch.",
            f"Set gpu_driver_branch instead, to one of {', '.join(map(str, platforms.FLATCAR_BRANCHES))}.",
        )
    _check_not_pinned(host)
    offers = both_flavors(platforms.FLATCAR_BRANCHES)
    try:
        return choice.choose_steady(offers, host, [one for one in offers if _name(one) in enabled.drivers(host.facts)])
    except Blocker as error:
        raise Blocker(error.cause, error.fix.removesuffix(choice.OTHER_METHOD).strip()) from None


def _lacks_image(facts: Facts, driver: Driver) -> bool:
    return _image(facts, driver) not in flatcar_of(facts)["images"]


def question(host: Observation, required: Requirements) -> Json | None:
    if required.kept_driver or not _lacks_image(host.facts, choose(host)):
        return None
    return {
        "names": "",
        "repositories": [],
        "keys": [],
        "files": [_url(host, choose(host))],
        "proxy": host.settings.proxy,
    }


def check_no_update_waits(facts: Facts) -> None:
    """An update fetches the extensions that are enabled as it is installed, and a boot that cannot get one fails.

    An update of another extension sets the same flag, and our merge would activate it.
    """
    if flatcar_of(facts)["awaits_reboot"]:
        raise Blocker(
            "An update of Flatcar waits for a reboot (/run/reboot-required), and its extensions go with that.",
            "Drain and reboot it in your usual way, and run again.",
        )


def _download(host: Observation, driver: Driver) -> list[Step]:
    facts, url, settings = host.facts, _url(host, driver), host.settings
    if not _lacks_image(facts, driver):
        return []
    if error := host.survey.get("files", {}).get(url, {}).get("error"):
        raise Blocker(f"The node cannot get Flatcar's extension {_name(driver)}: {error}.", REACH)
    operation = DownloadExtension(
        url=url, dest=_image(facts, driver), proxy=settings.proxy, timeout=settings.install_timeout
    )
    return [Step("driver.download", "stage", f"Download {_name(driver)}, and check its signature", operation)]


def _enable(facts: Facts, driver: Driver) -> list[Step]:
    """In this order, a boot between any two writes merges exactly one driver."""
    name = _name(driver)
    link = f"{_paths.EXTENSION_LINKS}/flatcar-{name}.raw"
    wanted = [files.link(link, _image(facts, driver))]
    if enabled.drivers(facts) != [name]:
        wanted.insert(0, files.text_file(_paths.ENABLED_EXTENSIONS, enabled.with_only(facts, name), mode=None))
    others = tuple(path for path in links(facts) if path != link)
    return [
        *files.delete("driver.disable", "Take the other driver's extension out", others, facts),
        *files.write("driver.enable", "activate", f"Enable the extension {name}", wanted, facts),
    ]


def _check_toolkit_is_ours(facts: Facts, version: str) -> None:
    merged, present = flatcar_of(facts)["merged"], facts["packages"].get(pins.TOOLKIT_PACKAGES[0])
    if _COMMUNITY_TOOLKIT in merged or (present and _paths.TOOLKIT_EXTENSION not in merged):
        raise Blocker(
            f"It needs toolkit {version}, and {CTK} comes from another system extension"
            f"{f', at {present}' if present else ''}.",
            f"Update that one, or remove its link from {_paths.EXTENSION_LINKS} and run `systemd-sysext refresh`.",
        )


def _link_toolkit(facts: Facts, version: str) -> list[Step]:
    link = files.link(_paths.TOOLKIT_EXTENSION_LINK, f"{_paths.TOOLKIT_TREES}/{version}")
    return files.write("toolkit.enable", "activate", f"Enable the extension with toolkit {version}", [link], facts)


def _toolkit(host: Observation, required: Requirements, driver: Driver, was_interrupted: bool) -> list[Step]:
    facts, present = host.facts, host.facts["packages"].get(pins.TOOLKIT_PACKAGES[0])
    if not required.toolkit:
        is_ours = _paths.TOOLKIT_EXTENSION in flatcar_of(facts)["merged"]
        return _link_toolkit(facts, present) if present and is_ours and was_interrupted else []
    _check_toolkit_is_ours(facts, required.toolkit)
    package_files = delivery.package_files(host, required, driver)
    unpack = UnpackToolkit(
        files=[one.node_path for one in package_files], dest=f"{_paths.TOOLKIT_TREES}/{required.toolkit}"
    )
    return [
        *delivery.steps(host, package_files),
        Step("toolkit.unpack", "activate", f"Make a system extension of toolkit {required.toolkit}", unpack),
        *_link_toolkit(facts, required.toolkit),
    ]


def plan(host: Observation, required: Requirements) -> Packages:
    facts, kept = host.facts, required.kept_driver
    if host.target.has_nvswitches and (not kept or services.lacks_fabric_manager(host, required, kept)):
        raise Blocker(
            "It has NVSwitches, and Flatcar's extensions have no Fabric Manager.",
            "Bring it and the driver as extensions of your own, or use another OS.",
        )
    driver, is_official = kept or choose(host), required.method == "packages"
    # A run with other variables may have left links that the next boot would follow.
    was_interrupted = bool((facts["journal"] or {}).get("way_back"))
    steps = _enable(facts, driver) if is_official and (was_interrupted or not kept) else []
    steps = [*(_download(host, driver) if steps or not kept else []), *steps]
    steps += _toolkit(host, required, driver, was_interrupted)

    own_libraries = facts["files"].get(_paths.OWN_BUILD_LIBRARIES, {}).get("content", "")
    is_shadowed = is_official and _paths.OWN_BUILD_DIR in own_libraries
    if required.toolkit or not kept or is_shadowed or flatcar_of(facts)["is_half_merged"]:
        merge = Step(
            "driver.merge", "activate", "Merge the system extensions", MergeExtensions(), disturbs_gpu_pods=True
        )
        steps.append(merge)
    if steps or required.reboot:
        check_no_update_waits(facts)
    replaces = is_shadowed or flatcar_of(facts)["builds_own_driver"]
    return Packages(driver, steps, [_REPLACES_OWN_BUILD] if replaces else [])


def uninstall(host: Observation) -> Removal:
    """The journal would not do: an update of the OS rewrites the link, and deletes the images of other drivers."""
    facts = host.facts
    if enabled.is_ours(facts) or _paths.TOOLKIT_EXTENSION_LINK in facts["files"]:
        check_no_update_waits(facts)
    if not enabled.is_ours(facts):
        return Removal()
    if name := enabled.original(facts):
        earlier = Driver(branch_of(name), gpus.OPEN if name.endswith("-open") else gpus.PROPRIETARY)
        return Removal([*_download(host, earlier), *_enable(facts, earlier)], reboots=True)

    summary = "Disable the driver's extension"
    if rest := enabled.with_only(facts, None):
        others = files.text_file(_paths.ENABLED_EXTENSIONS, rest, mode=None)
        listing = files.write("driver.disable", "activate", summary, [others], facts)
    else:
        listing = files.delete("driver.disable", summary, (_paths.ENABLED_EXTENSIONS,), facts)
    unlink = files.delete("driver.unlink", "Remove its link", tuple(links(facts)), facts)
    return Removal([*listing, *unlink], takes_driver=True)
