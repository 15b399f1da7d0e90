"""The packages that come to a node as files from the controller, and the steps that bring them."""

from __future__ import annotations

from .._data import pins, platforms
from .._errors import Refusal
from .._model.driver import Driver
from .._model.host_operations import DeliverPackages, ObtainPackages
from .._model.module_calls import InstallPackages
from .._model.observation import Observation
from .._model.step import Step
from .._model.supply import FABRIC_MANAGER, Parcel
from .._supply import bundle
from . import prebuilt, services
from .provider import Needs

_TOOLKIT_RELEASE = "1"


def plain_parcel(node: Observation, name: str, version: str) -> Parcel:
    kind = platforms.platform_of(node.facts).package_kind
    return Parcel(name, version, _TOOLKIT_RELEASE, node.facts["architecture"], kind)


def parcels(node: Observation, needs: Needs, driver: Driver, kernel: str) -> list[Parcel]:
    found = [prebuilt.to_install(node, driver, kernel)] if needs.supplied and needs.method == "prebuilt" else []
    if services.lacks_fabric_manager(node, needs, driver):
        found.append(plain_parcel(node, FABRIC_MANAGER, str(driver.version)))
    if needs.toolkit and needs.toolkit_as_files:
        found += [plain_parcel(node, name, needs.toolkit) for name in pins.TOOLKIT_PACKAGES]
    return found


def must_compile(node: Observation, parcel: Parcel) -> bool:
    return bool(
        parcel.build
        and not node.settings.bundle
        and {parcel.filename, parcel.build.filename}.isdisjoint(node.inputs.at_hand)
    )


def _title(parcel: Parcel) -> str:
    if parcel.build:
        return f"driver {parcel.version} {parcel.build.flavor} for {parcel.build.kernel}"
    return f"{'Fabric Manager' if parcel.name == FABRIC_MANAGER else 'toolkit'} {parcel.version}"


def describe(found: list[Parcel]) -> str:
    return " and ".join(dict.fromkeys(map(_title, found)))


def check_makeable(node: Observation, lacking: list[Parcel]) -> None:
    for parcel in lacking:
        part = "driver" if parcel.build else "toolkit" if parcel.name in pins.TOOLKIT_PACKAGES else ""
        if part in node.inputs.obstacles:
            raise node.inputs.obstacles[part]
        if (
            must_compile(node, parcel)
            and parcel.workshop
            and not (node.settings.driver_builder or node.facts["has_podman"])
        ):
            raise Refusal(
                "It has no podman, in which to compile the driver.", "Name a host that has in gpu_driver_builder."
            )


def _obtain(node: Observation, lacking: list[Parcel], tools: InstallPackages | None) -> Step:
    summary = f"Get {describe(lacking)} into the controller's cache"
    for parcel in (parcel for parcel in lacking if must_compile(node, parcel)):
        summary += f", compiling once on {node.settings.driver_builder or 'one node of this kernel'}"
        if parcel.workshop:
            summary += f" in {parcel.workshop.image}"
        elif tools:
            summary += f" after installing {', '.join(tools.packages)}"
    return Step("build.packages", "stage", summary, ObtainPackages(lacking, tools))


def steps(node: Observation, wanted: list[Parcel], tools: InstallPackages | None = None) -> list[Step]:
    """`tools` gives this node a compiler."""
    lacking = [parcel for parcel in wanted if parcel.filename not in node.inputs.at_hand]
    if lacking and node.settings.bundle:
        raise bundle.lacking(node.settings.bundle, [parcel.filename for parcel in lacking])
    check_makeable(node, lacking)
    deliver = Step("driver.deliver", "stage", f"Copy {describe(wanted)} to it", DeliverPackages(wanted))
    return [*([_obtain(node, lacking, tools)] if lacking else []), *([deliver] if wanted else [])]
