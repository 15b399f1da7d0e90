"""What only a new image can change on a node whose driver is a part of its OS."""

from __future__ import annotations

from ..._data import pins
from ..._errors import Blocker
from ..._model.observation import Observation
from ..._model.requirements import Requirements
from ..life_cycle import NEW_IMAGE


def require_toolkit(host: Observation, required: Requirements) -> None:
    if required.toolkit:
        present = host.facts["packages"].get(pins.TOOLKIT_PACKAGES[0])
        has = f"toolkit {present}" if present else "no NVIDIA Container Toolkit"
        raise Blocker(f"It needs toolkit {required.toolkit}, and its image has {has}.", NEW_IMAGE)
