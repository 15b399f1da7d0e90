"""The variables that the runner takes along into the cluster."""

from __future__ import annotations

from dataclasses import fields

from ...module_utils._types import Json
from .._errors import CollectionError
from .._settings.load import PREFIX
from .._settings.schema import Settings

# They are about this controller and its inventory, or about one run.
_LEFT_BEHIND = (
    "hosts",
    "own_variables",
    "skip_blocked",
    "kubeconfig",
    "kube_context",
    "cache_dir",
    "manifests_dir",
    "report_dir",
    "driver_builder",
    "pod_namespace",
    "prove_again",
    "target_gpus",
    "base_image",
    "image_dir",
)
_OTHER_PLAYBOOKS = ("magnum_", "doctor_", "status_", "bundle_", "operator_")
# The first two may be URLs instead.
_FILES = (
    "python_url", "driver_run", "signing_key", "signing_certificate", "vgpu_token", "bundle", "before_drain_tasks",
    "after_proof_tasks",
)  # fmt: skip
NAMES = [
    PREFIX + field.name
    for field in fields(Settings)
    if field.name not in _LEFT_BEHIND and not field.name.startswith(_OTHER_PLAYBOOKS)
]


def check(settings: Settings) -> None:
    if not settings.runner_image:
        raise CollectionError(
            "The runner needs an image.",
            "Build it from execution-environment.yml, push it, and name it with -e gpu_runner_image=IMAGE.",
        )
    if settings.cluster_mode != "device-plugin":
        raise CollectionError(
            f"gpu_cluster_mode is {settings.cluster_mode}, and the runner has only the rights for device-plugin.",
            "Run site.yml on a schedule instead, with the inventory plugin gpuready.k8s.nodes.",
        )
    changes = {"update_os": settings.update_os, "takeover": settings.takeover}
    for name, is_set in {**changes, "host_layer": settings.host_layer == "absent"}.items():
        if is_set:
            raise CollectionError(f"{PREFIX}{name} changes what a node has, and the runner only adds.", "Unset it.")
    if settings.reboot == "never":
        raise CollectionError(
            "gpu_reboot is never, and the runner would leave new nodes without their GPUs.", "Unset it."
        )
    for name in _FILES:
        if (value := getattr(settings, name)) and "://" not in value:
            fix = "Give a URL." if name in _FILES[:2] else "Prepare the nodes that need it with site.yml."
            raise CollectionError(f"{PREFIX}{name} is a file on this machine, which the runner cannot read.", fix)


def for_the_run(given: Json, kubeconfig: str, folder: str, namespace: str) -> Json:
    """The given variables, with those that an edit of the ConfigMap must not change."""
    fixed = {"kubeconfig": kubeconfig, "cache_dir": f"{folder}/cache", "report_dir": folder, "pod_namespace": namespace}
    return {
        f"{PREFIX}prefer_prebuilt": True,
        **given,
        **{PREFIX + name: value for name, value in {**fixed, "never_upgrade": True}.items()},
    }
