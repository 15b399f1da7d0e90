"""The order in which nodes change."""

from __future__ import annotations

from .._errors import Blocker, CollectionError
from .._model.plan import NodePlan
from .outage import ends_pods

# Up to this many idle nodes change together, without a canary.
_FEW = 3


def _size(count: int, max_unavailable: str) -> int:
    if not max_unavailable.endswith("%"):
        return int(max_unavailable)
    return max(1, count * int(max_unavailable[:-1]) // 100)


def limit_of(plans: dict[str, NodePlan], max_unavailable: str) -> int:
    return _size(sum(plan.takes_part for plan in plans.values()), max_unavailable)


def needs_room(plan: NodePlan) -> bool:
    """Whether its change counts against gpu_max_unavailable."""
    return not (plan.blockers or plan.snapshot.is_idle or plan.snapshot.cordoned_by_us) and _disrupts(plan)


def _cut(hosts: list[str], size: int, plans: dict[str, NodePlan]) -> list[list[str]]:
    """No batch takes more of a machine config pool's nodes away than that pool allows."""
    pools = {host: plans[host].snapshot.pool if plans[host].goes_out else None for host in hosts}
    found: list[list[str]] = [[]]
    for host in hosts:
        pool = pools[host]
        if len(found[-1]) == size or (pool and sum(pools[other] == pool for other in found[-1]) >= pool.limit):
            found.append([])
        found[-1].append(host)
    return found


def _canaries(hosts: list[str], plans: dict[str, NodePlan]) -> tuple[list[str], list[str]]:
    """The first host of each platform, and the others."""
    first = set({plans[host].snapshot.platform: host for host in reversed(hosts)}.values())
    return [host for host in hosts if host in first], [host for host in hosts if host not in first]


def batches(plans: dict[str, NodePlan], size: int) -> list[list[str]]:
    """Those that nobody would miss, a canary of each platform, the other workers, the control plane, and mere proofs.

    What an earlier run has left cordoned or unproved is in the first batch, so that it is well before another goes out.
    """
    snapshot = {host: plan.snapshot for host, plan in plans.items() if plan.has("activate", "prove")}
    changing = {host for host in snapshot if plans[host].has("activate") or plans[host].renews_plugin}
    owed = {
        host for host, place in snapshot.items() if place.cordoned_by_us or (place.is_unproved and host not in changing)
    }
    rest = [host for host in snapshot if host in changing and host not in owed]
    workers = [host for host in rest if not snapshot[host].is_control_plane]
    idle = [host for host in workers if snapshot[host].is_idle]
    early, late = _canaries(idle, plans) if len(idle) > _FEW else (idle, [])
    canaries, others = _canaries([host for host in workers if not snapshot[host].is_idle], plans)
    first = owed.union(early)
    found = [
        [host for host in snapshot if host in first],
        late,
        *_cut(canaries, size, plans),
        *_cut(others, size, plans),
        *([host] for host in rest if snapshot[host].is_control_plane),
        [host for host in snapshot if host not in owed and host not in changing],
    ]
    return [batch for batch in found if batch]


def _disrupts(plan: NodePlan) -> bool:
    restarts = any(step.disruption != "none" for step in plan.steps)
    return restarts or plan.goes_out or plan.renews_plugin or ends_pods(plan)


def too_wide(plans: dict[str, NodePlan], max_unavailable: str, play_size: int) -> list[CollectionError]:
    """The blocker of a role whose batch, which the play's `serial` has set, is wider than `batches` would make it."""
    changing = [host for host, plan in plans.items() if _disrupts(plan)]
    # What an earlier run has left cordoned is away already, and may be finished but not joined.
    away = [host for host, plan in plans.items() if plan.snapshot.cordoned_by_us]
    concerned = list(dict.fromkeys([*away, *changing])) if set(changing) - set(away) else []
    control_plane = [host for host in concerned if plans[host].snapshot.is_control_plane]
    missed = [host for host in concerned if host in away or not plans[host].snapshot.is_idle]
    size = _size(play_size - sum(plan.result == "no-gpu" for plan in plans.values()), max_unavailable)
    if len(control_plane) > 1:
        hosts, limit, fix = control_plane, "the control plane goes one node at a time", "Set `serial: 1` in the play."
    elif len(missed) > size:
        hosts, limit, fix = missed, f"gpu_max_unavailable allows {size}", f"Set `serial: {size}` in the play."
    elif len(_cut(missed, size, plans)) > 1:
        hosts, limit, fix = missed, "their machine config pool allows fewer", "Lower the play's `serial`."
    else:
        return []
    return [Blocker(f"This batch would disrupt {', '.join(hosts)} at once, and {limit}.", fix)]
