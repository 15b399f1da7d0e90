"""The order in which nodes change."""

from __future__ import annotations

from .model import NodePlan


def _size(plans: dict[str, NodePlan], max_unavailable: str) -> int:
    if not max_unavailable.endswith("%"):
        return int(max_unavailable)
    return max(1, sum(plan.takes_part for plan in plans.values()) * int(max_unavailable[:-1]) // 100)


def _cut(hosts: list[str], size: int) -> list[list[str]]:
    return [hosts[start : start + size] for start in range(0, len(hosts), size)]


def batches(plans: dict[str, NodePlan], max_unavailable: str) -> list[list[str]]:
    """Those that nobody would miss, a canary of each platform, the other workers, the control plane, and mere proofs.

    A node that an earlier run left cordoned is in the first batch, so that it is back before another goes out.
    """
    working = {host: plan for host, plan in plans.items() if plan.has("activate", "prove")}
    changing = {host: plan for host, plan in working.items() if plan.has("activate") or plan.renews_plugin}
    standing = {host: plan.standing for host, plan in working.items()}
    first = {
        host: place
        for host, place in standing.items()
        if place.cordoned_by_us or (host in changing and place.is_idle and not place.is_control_plane)
    }
    rest = [host for host in changing if host not in first]
    workers = [host for host in rest if not standing[host].is_control_plane]
    canaries = {standing[host].platform: host for host in reversed(workers)}
    size = _size(plans, max_unavailable)
    found = [
        list(first),
        *_cut([host for host in workers if host in canaries.values()], size),
        *_cut([host for host in workers if host not in canaries.values()], size),
        *_cut([host for host in rest if standing[host].is_control_plane], 1),
        [host for host in working if host not in first and host not in changing],
    ]
    return [batch for batch in found if batch]
