"""What only a new image can change on a node whose driver is a part of its OS."""

from __future__ import annotations

from ..._data import pins
from ..._driver import services
from ..._errors import Blocker
from ..._model.observation import Observation
from ..._model.requirements import Requirements
from ..life_cycle import NEW_IMAGE


def require_the_rest(host: Observation, required: Requirements) -> None:
    """Raises Blocker unless the image has all that goes with its driver."""
    if required.kept_driver and services.lacks_fabric_manager(host, required, required.kept_driver):
        raise Blocker(
            "It has NVSwitches, and its image has no Fabric Manager.", f"Add NVSwitch to gpu_target_gpus. {NEW_IMAGE}"
        )
    if required.toolkit:
        present = host.facts["packages"].get(pins.TOOLKIT_PACKAGES[0])
        has = f"toolkit {present}" if present else "no NVIDIA Container Toolkit"
        raise Blocker(f"It needs toolkit {required.toolkit}, and its image has {has}.", NEW_IMAGE)
