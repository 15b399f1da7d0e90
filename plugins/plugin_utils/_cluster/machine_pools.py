"""How many nodes of each MachineConfigPool may be away at once, on OKD and OpenShift."""

from __future__ import annotations

from collections import defaultdict

from ...module_utils._types import Json
from .._model.plan import Pool
from .._waiting import NotYet
from . import nodes, openshift
from .api import Api, ApiError

_POOLS = "/apis/machineconfiguration.openshift.io/v1/machineconfigpools"
_DEFAULT = 1


def _settings(api: Api) -> dict[str, int | str]:
    """Pools that may not be read count with the default, which is the strictest value."""
    try:
        pools = list(api.items(_POOLS))
    except ApiError as error:
        if error.status not in (403, 404):
            raise
        return {}
    return {nodes.name(pool): pool.get("spec", {}).get("maxUnavailable", _DEFAULT) for pool in pools}


def _is_updating(node: Json) -> bool:
    return bool(openshift.unfinished_update(node)) and not openshift.has_failed(node)


def _is_away(node: Json) -> bool:
    """One that we left cordoned is in the first batch, and back before the next."""
    is_out = node["spec"].get("unschedulable") or not nodes.is_ready(node) or _is_updating(node)
    return bool(is_out) and not nodes.cordoned_by_us(node)


def _pool(name: str, setting: int | str, k8s_nodes: list[Json]) -> Pool:
    """A percentage is rounded down, and 0 means 1, as in the operator's node controller."""
    allowed = max(1, setting if isinstance(setting, int) else len(k8s_nodes) * int(setting.removesuffix("%")) // 100)
    updating = tuple(nodes.name(node) for node in k8s_nodes if _is_updating(node))
    return Pool(name, max(1, allowed - sum(map(_is_away, k8s_nodes))), updating if len(updating) >= allowed else ())


def read(api: Api, everyone: list[Json]) -> dict[str, Pool]:
    """Each Node's pool, by the Node's name. It takes one request, and none where the operator manages no node."""
    k8s_nodes: dict[str, list[Json]] = defaultdict(list)
    for node in everyone:
        if name := openshift.pool_name(node):
            k8s_nodes[name].append(node)
    settings = _settings(api) if k8s_nodes else {}
    pools = {name: _pool(name, settings.get(name, _DEFAULT), found) for name, found in k8s_nodes.items()}
    return {nodes.name(node): pools[name] for name, found in k8s_nodes.items() for node in found}


def require_room(api: Api, node_name: str) -> None:
    """Raises NotYet while the operator has as many nodes of this one's pool away as the pool allows."""
    pool = read(api, list(api.items("/api/v1/nodes"))).get(node_name)
    if pool and pool.filled_by:
        raise NotYet(f"it is updating {', '.join(pool.filled_by)}, and the pool {pool.name} allows no more to be away.")
