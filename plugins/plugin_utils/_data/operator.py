"""What is known of the GPU Operator's releases."""

from __future__ import annotations

from ...module_utils._versions import version_key

CHART = "gpu-operator"
PACKAGE = "gpu-operator-certified"
CATALOG_NAMESPACE = "openshift-marketplace"

# The releases that a new installation may default to, with the first and last Kubernetes that NVIDIA validated.
KUBERNETES = {"23.9.2": ("1.22", "1.29"), "26.7.0": ("1.33", "1.36")}
# In 1.11.0 the validator's CUDA pod is unprivileged, so our nodes give it no GPU, and it tolerates no cordon.
OLDEST = "1.11.1"
# The release that fixes CVE-2026-24260 in its toolkit, and older flaws in its other parts.
SECURE = "26.3.2"
# Every major release. An upgrade stays within one, or goes to the next.
MAJORS = ("1.11", "22.9", "23.3", "23.6", "23.9", "24.3", "24.6", "24.9", "25.3", "25.10", "26.3", "26.7")

_TOOLKITS = {
    "1.11.0": "1.10.0", "22.9.0": "1.11.0", "23.3.0": "1.13.0", "23.9.2": "1.14.6", "24.6.2": "1.16.2",
    "24.9.2": "1.17.4", "25.3.2": "1.17.8", "25.10.1": "1.18.1", "26.3.2": "1.19.1", "26.7.0": "1.20.0",
}  # fmt: skip

# From which release on the validator's CUDA sample needs which driver branch: CUDA 12, then CUDA 13.
_SAMPLE_BRANCHES = {"1.11.0": 450, "25.10.0": 525, "26.7.0": 580}

_FIRST_WITH = {
    "exporter-switch": "22.9",
    "mig-per-node": "22.9.2",
    "cdi-switch": "23.3",
    "precompiled": "23.3",
    "mig-default": "23.3",
    "mps": "24.3",
    # Before this, CDI went through the toolkit's runtime, and the plugin also set NVIDIA_VISIBLE_DEVICES.
    "native-cdi": "25.10",
    "feature-api": "26.3",
    "short-el-tags": "26.7",
}


def has(version: str, feature: str) -> bool:
    return version_key(version) >= version_key(_FIRST_WITH[feature])


def first_with(feature: str) -> str:
    return _FIRST_WITH[feature]


def sample_branch(version: str) -> int:
    return [branch for release, branch in _SAMPLE_BRANCHES.items() if version_key(release) <= version_key(version)][-1]


def toolkit_of(version: str) -> str:
    """The toolkit that a release installs, or an older one if the release is not listed."""
    return [toolkit for release, toolkit in _TOOLKITS.items() if version_key(release) <= version_key(version)][-1]
