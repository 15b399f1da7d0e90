"""Systems in image mode. `bootc upgrade` refuses a host with a layer, so the driver and the toolkit are the image's."""

from __future__ import annotations

from ....module_utils._facts.types import Facts
from ....module_utils._types import Json
from ....module_utils._versions import OWN_DRIVER
from ..._data import platforms
from ..._driver import prebuilt
from ..._errors import Blocker
from ..._model.driver import Driver
from ..._model.facts import ostree_of
from ..._model.observation import Observation
from ..._model.requirements import Packages, Requirements
from ..._model.supply import BuildContainer
from ..life_cycle import NEW_IMAGE, Damage
from ..mutable.distribution import Distribution
from ..ostree import from_image, layer
from ..ostree.life_cycle import Ostree

_OPERATOR = (
    "Or leave it to the GPU Operator, with gpu_cluster_mode: operator and gpu_operator_manages: driver-and-toolkit."
)


class Bootc(Ostree):
    """Its deployments are OSTree's, and so are its restore points."""

    HAS_USR_LOCAL = False

    def __init__(self, enterprise_linux: Distribution) -> None:
        self._enterprise_linux = enterprise_linux

    def known_driver(self, host: Observation) -> Driver:
        return prebuilt.choose(host)

    def owns_driver(self, facts: Facts) -> bool:
        return False

    def has_driver_in_image(self, facts: Facts) -> bool:
        return OWN_DRIVER in facts["packages"]

    def kernel_of(self, host: Observation) -> str:
        return host.target.kernel

    def prefers_prebuilt(self, host: Observation) -> bool:
        return True

    def updates_os(self, method: str) -> bool:
        return False

    def question(self, host: Observation, required: Requirements) -> Json | None:
        return None

    def install(self, host: Observation, required: Requirements) -> Packages:
        if not required.kept_driver:
            raise Blocker(
                f"It runs {platforms.describe(host.facts)}, whose /usr is read-only, and its image has no driver.",
                f"{NEW_IMAGE} {_OPERATOR}",
            )
        ostree_of(host.facts)  # Raises Blocker without rpm-ostree, which pins the restore point.
        from_image.require_the_rest(host, required)
        if required.reboot:
            raise Blocker(
                "Its kernel holds nouveau, or another driver than its image has.",
                f"Give the image the kernel arguments {' '.join(layer.KERNEL_ARGUMENTS)}, and boot it.",
            )
        return Packages(required.kept_driver)

    def repair(self, host: Observation, packages: Packages, of_driver: Damage, of_toolkit: Damage) -> Packages:
        raise Blocker(f"Its image lacks a whole {', '.join([*of_driver, *of_toolkit])}.", NEW_IMAGE)

    def build_container(self, host: Observation, kernel: str) -> BuildContainer:
        """Only CentOS Stream's and Fedora's kernels are in Koji."""
        if host.facts["os"]["id"] in ("fedora", "centos"):
            return super().build_container(host, kernel)
        return self._enterprise_linux.build_container(host, kernel)
