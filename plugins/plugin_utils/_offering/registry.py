"""Which offering a run has."""

from __future__ import annotations

from .._settings.schema import Settings
from .device_plugin.offering import DevicePlugin
from .external.offering import External
from .interface import Offering
from .operator.offering import Operator

OFFERINGS: tuple[Offering, ...] = (DevicePlugin(), Operator())


def offering_of(settings: Settings) -> Offering:
    """A host-only run prepares the host as for a device plugin, which is then the user's."""
    if settings.is_external:
        return External()
    return Operator() if settings.uses_operator else DevicePlugin()
