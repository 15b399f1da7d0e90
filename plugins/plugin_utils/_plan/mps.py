"""What rules MPS out on a host."""

from __future__ import annotations

from .._data import gpus
from .._errors import Blocker
from .._model.observation import Observation

# The device plugin's control daemon allows more only from compute capability 7.5, so not on Volta.
_OLD_ARCHITECTURES = ("kepler", "maxwell", "pascal", "volta")
_OLD_CLIENTS, _CLIENTS = 16, 48


def check(host: Observation) -> None:
    slices = host.settings.mps_slices
    for gpu in host.target.gpus:
        most = _OLD_CLIENTS if gpu["architecture"] in _OLD_ARCHITECTURES else _CLIENTS
        if slices > most:
            raise Blocker(
                f"gpu_mps_slices is {slices}, and MPS serves at most {most} pods on {gpus.full_name(gpu)}.",
                "Lower it, or use gpu_time_slices.",
            )
