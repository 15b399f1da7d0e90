"""Reading a Pod's status and events."""

from __future__ import annotations

from datetime import datetime

from ...module_utils._types import Json


def moment(stamp: str | None) -> float:
    return datetime.fromisoformat(stamp.replace("Z", "+00:00")).timestamp() if stamp else 0.0


def last_seen(event: Json) -> float:
    return moment(
        (event.get("series") or {}).get("lastObservedTime") or event.get("lastTimestamp") or event.get("eventTime")
    )


def statuses(pod: Json) -> list[Json]:
    return [*pod["status"].get("initContainerStatuses", []), *pod["status"].get("containerStatuses", [])]


def ending(status: Json) -> Json:
    return dict(status["state"].get("terminated") or status.get("lastState", {}).get("terminated") or {})


def troubled(pod: Json) -> list[Json]:
    """The containers that have failed, or that the pod is waiting for."""

    def is_troubled(status: Json) -> bool:
        state = status["state"]
        if "terminated" in state:
            return bool(state["terminated"]["exitCode"])
        return not status["ready"] and state.get("waiting", {}).get("reason") != "PodInitializing"

    return list(filter(is_troubled, statuses(pod)))


def reasons(pod: Json) -> list[Json]:
    found = [each for s in troubled(pod) for each in (s["state"].get("waiting"), ending(s)) if each]
    return [*found, *([pod["status"]] if pod["status"].get("reason") else [])]


def _conditions(pod: Json) -> dict[str, bool]:
    return {each["type"]: each["status"] == "True" for each in pod["status"].get("conditions", [])}


def is_ready(pod: Json) -> bool:
    return _conditions(pod).get("Ready", False)


def has_sandbox(pod: Json) -> bool:
    """Whether its sandbox is up. kubelet says so itself from 1.29."""
    has_started = any("running" in status["state"] or ending(status) for status in statuses(pod))
    return _conditions(pod).get("PodReadyToStartContainers", has_started)


def is_well(pod: Json) -> bool:
    return is_ready(pod) or pod["status"].get("phase") == "Succeeded"


def time_of(pod: Json) -> float:
    """When a container last began or ended. These stamps come from the node's own clock, in whole seconds."""
    stamps = [ending(s).get("finishedAt") for s in statuses(pod)]
    stamps += [s["state"].get("running", {}).get("startedAt") for s in statuses(pod)]
    return max(map(moment, [*stamps, pod["status"].get("startTime")])) + 1


def has_ended(pod: Json) -> bool:
    return pod["status"].get("phase") in ("Succeeded", "Failed")


def present_warnings(pod: Json, events: list[Json]) -> list[Json]:
    """Events stay for an hour, so only the last of each kind counts, and none of a stage that the pod has passed."""
    passed = ("FailedScheduling", "FailedCreatePodSandBox") if has_sandbox(pod) else ("FailedScheduling",)
    last = {event.get("reason"): event for event in sorted(events, key=last_seen) if event.get("reason") not in passed}
    return [] if is_well(pod) else list(last.values())
