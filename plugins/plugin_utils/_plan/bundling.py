"""What a bundle must hold for a node, so that site.yml needs no outside address."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from .._data import pins, platforms
from .._errors import Refusal
from .._model.driver import Driver
from .._model.observation import Observation
from .._model.supply import FABRIC_MANAGER, Parcel
from . import container, delivery, needs, prebuilt, proving, takeover
from .catalog import Catalog
from .provider import Needs


@dataclass
class Share:
    parcels: list[Parcel] = field(default_factory=list)
    images: list[str] = field(default_factory=list)
    driver: Driver | None = None
    method: str | None = None


def _cluster_images(node: Observation, proof: str) -> list[str]:
    settings = node.settings
    if settings.cluster_mode == "host-only" or settings.uses_operator:
        return [proof] if settings.uses_operator else []
    exporter = settings.image(f"{pins.EXPORTER_IMAGE}:{settings.dcgm_exporter_tag}")
    return [settings.plugin_image, proof, *([exporter] if settings.dcgm_exporter else [])]


def share_of(node: Observation) -> Share:
    """With the packages that it has already, for a fresh copy of it. The images have their published names."""
    published = replace(node, settings=replace(node.settings, image_registry=pins.REGISTRY))
    if "driver" in takeover.delegated(node):
        return Share(images=_cluster_images(published, proving.proof_image(published, None)))
    lacks = needs.assess(node)
    driver = lacks.settled
    parcels = []
    if driver and lacks.method == "prebuilt":
        parcels.append(prebuilt.parcel(node, driver, needs.provider_of(node.facts).kernel_of(node)))
    if driver and node.facts["nvswitches"] and lacks.method != "container":
        parcels.append(delivery.plain_parcel(node, FABRIC_MANAGER, str(driver.version)))
    if toolkit := lacks.toolkit or needs.toolkit_version(node.facts):
        parcels += [delivery.plain_parcel(node, name, toolkit) for name in pins.TOOLKIT_PACKAGES]
    images = _cluster_images(published, proving.proof_image(published, driver))
    return Share(
        parcels, [*images, *([container.image(node)] if lacks.method == "container" else [])], driver, lacks.method
    )


def check(node: Observation, share: Share, is_at_hand: bool) -> None:
    """`is_at_hand` says that the node itself is connected. Nothing is installed on it for a bundle's sake."""
    lacking = [parcel for parcel in share.parcels if parcel.filename not in node.inputs.at_hand]
    compiled = [parcel for parcel in lacking if delivery.must_compile(node, parcel)]
    if compiled and not node.settings.driver_builder:
        is_mutable = not platforms.platform_of(node.facts).immutable
        tools = Needs(share.driver, None, reboot=False, compiles_here=True)
        if not is_at_hand or (is_mutable and Catalog(node, tools).is_needed):
            raise Refusal(
                f"The {delivery.describe(compiled)} must be compiled, and the node cannot do it"
                f"{' without a compiler and headers' if is_at_hand else ' from here'}.",
                "Name a host with podman and internet access in gpu_driver_builder. localhost will do.",
            )
    delivery.check_makeable(node, lacking)
