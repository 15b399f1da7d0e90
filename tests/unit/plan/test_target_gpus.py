"""gpu_target_gpus, as people type it."""

import pytest

from ansible_collections.gpuready.k8s.plugins.plugin_utils._data import gpus
from ansible_collections.gpuready.k8s.plugins.plugin_utils._settings.load import load


def read(value):
    variables = {"gpu_target_gpus": value}
    settings, problems = load(variables, variables.get)
    return str(problems[0]) if problems else [gpus.short_name({"device_id": one}) for one in settings.target_gpus]


@pytest.mark.parametrize(
    ("typed", "models"),
    [
        *(
            (one, ["T4"])
            for one in ("T4", " t4 ", "Tesla T4", "1eb8", "10DE:1EB8", "0x1eb8", "[10de:1eb8]", ["T4", "1eb8"])
        ),
        *((one, ["A100"]) for one in ("NVIDIA A100-SXM4-80GB", "NVIDIA A100 80GB PCIe")),
        ("NVIDIA H100 80GB HBM3", ["H100"]),
        ("B200", ["B200"]),
        ("T4,L40S", ["T4", "L40S"]),
        (["V100", "10de:20b7"], ["V100", "10de:20b7"]),
    ],
)
def test_spellings(typed, models):
    assert read(typed) == models


@pytest.mark.parametrize(
    ("typed", "words"),
    [
        ("RTX 4090", "has 'RTX', which is neither the PCI id of a known GPU"),
        ("10de", "neither the PCI id"),
        ("10de:ffff", "neither the PCI id"),
        ("1002:74a1", "whose vendor is not NVIDIA's"),
        (2330, "has the number 2330"),
        ("NVSwitch", "names no GPU"),
        ("NVIDIA", "names no GPU"),
        ({"T4": 1}, "must be text"),
    ],
)
def test_what_is_no_gpu(typed, words):
    assert words in read(typed)
