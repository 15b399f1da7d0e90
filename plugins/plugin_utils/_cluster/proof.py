"""Proving that a pod gets a GPU on a node, and that one that asks for none does not."""

from __future__ import annotations

import time
from contextlib import suppress
from dataclasses import dataclass

from ...module_utils._system import tail
from ...module_utils._types import Json
from .._errors import Refusal
from .._waiting import NotYet, Overdue
from . import daemon_sets, manifests, nodes, pods
from .api import ApiError
from .member import Member
from .profiles import advertised

_NOT_PULLABLE = ("ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull")
_SEES_GPUS = 42
_LIST_DEVICES = ["sh", "-c", f'set -- /dev/nvidia*; [ ! -e "$1" ] || {{ echo "$@"; exit {_SEES_GPUS}; }}']
_ADMISSION_TRIES = 3
_PULL_SECONDS = 60
_COPY = "Set gpu_image_registry or gpu_proof_image to a copy that it can reach."


class Inconclusive(Refusal):
    """Nothing speaks against the node, but the proof could not run."""


class Busy(Inconclusive):
    """The plugin offers the GPUs, and other pods have them all."""


def _listed(resources: dict[str, int]) -> str:
    return " and ".join(f"{count} {name}" for name, count in sorted(resources.items())) or "0"


class _Pull:
    """Tells an image that cannot be pulled from a registry's hiccup."""

    def __init__(self, timeout: int) -> None:
        self._patience = min(_PULL_SECONDS, timeout / 2)
        self._since: float | None = None

    def has_failed(self, pod: Json) -> bool:
        if pods.container_state(pod, "waiting").get("reason") not in _NOT_PULLABLE:
            return False
        self._since = self._since or time.monotonic()
        return time.monotonic() - self._since > self._patience


def _warnings(member: Member, pod: Json) -> list[Json]:
    """Its events of that type, if they can be read."""
    selector = f"involvedObject.uid={pod['metadata']['uid']},type=Warning"
    with suppress(ApiError):
        return list(
            member.api.items(f"/api/v1/namespaces/{pod['metadata']['namespace']}/events", fieldSelector=selector)
        )
    return []


def admit_pods(member: Member) -> None:
    """On the only node, our drain may have evicted a webhook without which no pod is admitted. It gets back first."""
    manifest = manifests.proof_pod(member.settings, member.name, "none", None, None)
    try:
        member.api.hasty.call("POST", pods.path(member.settings.namespace), manifest, dryRun="All")
    except ApiError as error:
        if "failed calling webhook" not in error.cause:
            return
        if all(
            node["spec"].get("unschedulable") or not nodes.is_ready(node) for node in member.api.items("/api/v1/nodes")
        ):
            member.progress("uncordoning before the proof, since an admission webhook has no other node to run on")
            member.uncordon()


def fetch_image(member: Member, image: str) -> None:
    """Have kubelet pull it while the node still serves. Raises Refusal if the pull fails or hangs.

    A node on which no sandbox starts may be one that the run has come to repair.
    """
    api, settings, pull = member.api, member.settings, _Pull(member.settings.proof_timeout)

    def probe() -> None:
        pod = api.call("GET", pods.path_of(created))
        if pull.has_failed(pod):
            raise Refusal(
                f"The node cannot pull {image}, so its change could not be proved: {pods.describe(pod)}.", _COPY
            )
        reason = pods.container_state(pod, "waiting").get("reason", "ContainerCreating")
        if pod["status"]["phase"] == "Pending" and reason in ("ContainerCreating", *_NOT_PULLABLE):
            raise NotYet(pods.describe(pod))

    with suppress(ApiError):
        manifest = manifests.proof_pod(settings, member.name, image, ["true"], None)
        created = api.hasty.call("POST", pods.path(settings.namespace), manifest)
        try:
            member.wait_for(f"the pull of {image}", settings.proof_timeout, probe)
        except Overdue as overdue:
            if all(event.get("reason") != "FailedCreatePodSandBox" for event in _warnings(member, created)):
                raise Refusal(overdue.cause, f"{_COPY} If it is only slow, raise gpu_proof_timeout.") from None
        finally:
            with suppress(ApiError):
                api.find(pods.path_of(created), "DELETE")


@dataclass(frozen=True)
class Proof:
    member: Member
    facts: Json
    image: str

    def run(self, restart_plugin: bool, holds: bool) -> str:
        """The GPU pod's output. Raises Inconclusive, or Refusal if the node fails.

        If the node's earlier proof `holds`, only a failure takes that away.
        """
        member = self.member
        try:
            output = self.of_gpus(advertised(self.facts, member.settings), restart_plugin, holds)
        except Refusal as refusal:
            if not isinstance(refusal, Inconclusive | ApiError):
                member.annotate(nodes.PROOF_ANNOTATION, None)
            raise
        key = nodes.proof_key(self.facts, member.settings)
        if not member.settings.uses_operator:
            # Another node's rollback may have taken the DaemonSet back meanwhile.
            key["plugin"] = next((pod["spec"]["containers"][0]["image"] for pod in member.plugin_pods()), None)
        member.annotate(nodes.PROOF_ANNOTATION, {"key": key, "image": self.image})
        return output

    def of_gpus(self, wanted: dict[str, int], restart_plugin: bool, holds: bool = False) -> str:
        member = self.member
        member.await_ready(self.facts["boot_id"])
        if not holds:
            member.annotate(nodes.PROOF_ANNOTATION, None)
        admit_pods(member)
        member.clear_pods(restart_plugin)
        self._clear_stuck_mps()
        self._await_gpus(wanted)
        self.of_ordinary_pods()
        return self._run_cuda(wanted)

    def of_ordinary_pods(self) -> None:
        admit_pods(self.member)
        ordinary, seen = self._complete("the pod that asks for no GPU", _LIST_DEVICES, None)
        if pods.container_state(ordinary, "terminated").get("exitCode") == _SEES_GPUS:
            raise Refusal(
                f"A pod that asks for no GPU gets some:\n{tail(seen)}",
                "Look for a leftover NVIDIA hook or default runtime in the runtime's config or base_runtime_spec.",
            )
        if ordinary["status"]["phase"] != "Succeeded":
            raise Refusal(f"A pod that asks for no GPU fails: {pods.describe(ordinary)}\n{tail(seen)}".strip())

    def _clear_stuck_mps(self) -> None:
        """Its DaemonSet replaces no pod by itself."""
        for pod in self.member.our_pods(daemon_sets.MPS):
            statuses = [*pod["status"].get("initContainerStatuses", []), *pod["status"].get("containerStatuses", [])]
            reasons = {status["state"].get("waiting", {}).get("reason") for status in statuses}
            if reasons & {"CrashLoopBackOff", *_NOT_PULLABLE}:
                self.member.api.find(pods.path_of(pod), "DELETE")

    def _log(self, pod: Json) -> str:
        return self.member.api.hasty.text("GET", f"{pods.path_of(pod)}/log", tailLines=40)

    def _evidence(self, pod: Json) -> str:
        lines = [pods.describe(pod)]
        lines += [event.get("message", "") for event in _warnings(self.member, pod)][-2:]
        with suppress(ApiError):
            lines.append(tail(self._log(pod), 8))
        return "\n".join(filter(None, lines))

    def _await_gpus(self, wanted: dict[str, int]) -> None:
        pull = _Pull(self.member.settings.proof_timeout)

        def probe() -> None:
            plugins = self.member.plugin_pods()
            if len(plugins) != 1 or "deletionTimestamp" in plugins[0]["metadata"]:
                raise NotYet("its device plugin's pod is not there yet.")
            if pull.has_failed(plugins[0]):
                raise Refusal(
                    f"It offers no GPU, since it cannot pull the device plugin: {pods.describe(plugins[0])}.",
                    "Set gpu_image_registry to a copy of NVIDIA's images that it can reach.",
                )
            if not pods.container_state(plugins[0], "running"):
                raise NotYet(f"its device plugin is in {pods.describe(plugins[0])}.")
            offered = nodes.offered_gpus(self.member.read())
            if offered != wanted:
                raise NotYet(f"it advertises {_listed(offered)}.")

        try:
            self.member.wait_for(
                f"{self.member.name} to advertise {_listed(wanted)}", self.member.settings.proof_timeout, probe
            )
        except Overdue as overdue:
            suspects = [*self.member.plugin_pods(), *self.member.our_pods(daemon_sets.MPS)]
            evidence = "\n".join(map(self._evidence, suspects))
            fix = f"See `kubectl -n {self.member.settings.namespace} describe daemonsets,pods`."
            raise Refusal(f"{overdue.cause}\n{evidence}".strip(), fix) from None

    def _run_cuda(self, wanted: dict[str, int]) -> str:
        for _ in range(_ADMISSION_TRIES):
            users = [pod for pod in pods.on_node(self.member.api, self.member.name) if not pods.is_proof(pod)]
            users = [pod for pod in users if pods.requested_gpus(pod)]
            free = [name for name in wanted if sum(pods.requested_gpus(pod, name) for pod in users) < wanted[name]]
            if users and self.member.settings.mps_slices > 1:
                raise Busy(
                    f"MPS serves one user id at a time, and is in use by {pods.names(users)}.",
                    "Run again when it is free.",
                )
            if not free:
                raise Busy(f"All its GPUs are in use, by {pods.names(users)}.", "Run again when one is free.")
            pod, output = self._complete("the CUDA pod", None, free[0])
            if pod["status"]["phase"] == "Succeeded":
                return output
            # kubelet turns a pod away while a restarted plugin registers, or if another took the GPU first.
            if pod["status"].get("reason") not in ("UnexpectedAdmissionError", f"OutOf{free[0]}"):
                break
            self._await_gpus(wanted)
        raise Refusal(
            f"The CUDA pod from {self.image} fails: {pods.describe(pod)}\n{tail(output)}".strip(),
            "See `nvidia-smi`, `ls -l /dev/nvidia*` and `journalctl -b -u gpuready-devices` on the node.",
        )

    def _complete(self, what: str, command: list[str] | None, resource: str | None) -> tuple[Json, str]:
        """Run a pod to its end, and return it with its output."""
        api, settings = self.member.api, self.member.settings
        manifest = manifests.proof_pod(settings, self.member.name, self.image, command, resource)
        pull = _Pull(settings.proof_timeout)
        created = api.call("POST", pods.path(settings.namespace), manifest)

        def probe() -> Json:
            pod = api.call("GET", pods.path_of(created))
            if pull.has_failed(pod):
                raise Inconclusive(
                    f"The node cannot pull {self.image}: {pods.describe(pod)}.",
                    _COPY,
                )
            if pod["status"]["phase"] not in ("Succeeded", "Failed"):
                raise NotYet(pods.describe(pod))
            return pod

        try:
            pod = self.member.wait_for(f"{what} to complete", settings.proof_timeout, probe)
            if str(pod["status"].get("reason")) in ("OutOfpods", "Evicted"):
                raise Inconclusive(f"The node has no room for {what}: {pods.describe(pod)}.", "Run again later.")
            return pod, self._output(pod)
        except Overdue as overdue:
            raise Refusal(f"{overdue.cause}\n{self._evidence(created)}") from None
        finally:
            with suppress(ApiError):
                api.find(pods.path_of(created), "DELETE")

    def _output(self, pod: Json) -> str:
        """Both verdicts rest on exit codes, since some clusters' API servers cannot reach their kubelets for logs."""
        try:
            return self._log(pod)
        except ApiError as error:
            return f"(its log cannot be read: {error.cause})"
