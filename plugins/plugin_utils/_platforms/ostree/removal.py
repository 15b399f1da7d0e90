"""Taking our layer off an rpm-ostree host."""

from __future__ import annotations

from ....module_utils import _paths
from ....module_utils._facts.types import DeploymentFacts
from ....module_utils._versions import OWN_DRIVER
from ..._model import files
from ..._model.facts import ostree_of
from ..._model.module_calls import StageDeployment
from ..._model.observation import Observation
from ..._model.step import Step
from ..._model.supply import FABRIC_MANAGER
from .. import traces
from ..life_cycle import Unlayering
from . import layer

_EVERYTHING = f"{layer.DRIVER_REQUESTS}|{layer.TOOLKIT_REQUESTS}|{FABRIC_MANAGER}"
_BY_REPOSITORY = {"rpmfusion-updates": layer.DRIVER_REQUESTS, "toolkit": layer.TOOLKIT_REQUESTS}


def our_requests(host: Observation, deployment: DeploymentFacts) -> list[str]:
    """The journal names our requests. Without it, they bear our name or come from our repositories or files."""
    facts = host.facts
    journaled = (facts["journal"] or {}).get("requests", [])
    found = [request for request in layer.requests_like(deployment, _EVERYTHING) if request in journaled]
    if not traces.lacks_record(facts):
        return found
    patterns = [pattern for name, pattern in _BY_REPOSITORY.items() if traces.has_repository(facts, name)]
    found += layer.requests_like(deployment, "|".join(["gpuready-.*", *patterns]))
    if layer.requests_like(deployment, OWN_DRIVER) or _paths.CONTAINER_UNIT_FILE in facts["files"]:
        found += layer.requests_like({**deployment, "packages": []}, layer.TOOLKIT_REQUESTS)
    return [request for request in layer.requests_like(deployment, ".*") if request in found]


def unlayer(host: Observation, requests: list[str], arguments: list[str]) -> Step:
    operation = StageDeployment(
        state="absent",
        packages=requests,
        kernel_arguments=arguments,
        pending=host.settings.pending_deployment,
        timeout=host.settings.install_timeout,
    )
    diff = {
        "before_header": "booted deployment",
        "after_header": "next deployment",
        "before": "".join(f"{request}\n" for request in (*requests, *arguments)),
        "after": "",
    }
    summary = f"Stage a locked deployment without {', '.join([*requests, *arguments])}"
    return Step("driver.unlayer", "stage", summary, operation, diffs=(diff,))


def layered(host: Observation) -> list[str]:
    """Our requests in the booted deployment and in the next."""
    deployments = (ostree_of(host.facts)["booted"], layer.base_of(host))
    return list(dict.fromkeys(request for deployment in deployments for request in our_requests(host, deployment)))


def _notices(host: Observation) -> list[str]:
    base = layer.base_of(host)
    others = [request for request in layer.requests_like(base, ".*") if request not in our_requests(host, base)]
    return [f"These layers are not ours and stay, and can stall an upgrade too: {', '.join(others)}."] if others else []


def remove_layer(host: Observation) -> Unlayering:
    """The kernel arguments stay, so that nouveau does not take the card in the meantime."""
    requests = layered(host)
    # Only once the node is drained: until then a run can stop, and the booted layer must still resolve.
    steps = files.delete("driver.repositories", "Remove our repositories", _paths.WATCHED_PATTERNS, host.facts)
    if requests:
        layer.check_pending(host)
        steps = [*layer.drop_unwanted_update(host), unlayer(host, requests, []), *steps]
    if requests or layer.needs_tidying(host):
        steps.append(layer.tidy_up(host))
    return Unlayering(steps, _notices(host))


def uninstall(host: Observation) -> list[Step]:
    facts = host.facts
    added = (facts["journal"] or {}).get("kernel_arguments", [])
    requests = layered(host)
    if traces.has_lost_record(facts):
        added = list(dict.fromkeys([*added, *layer.KERNEL_ARGUMENTS]))
    arguments = [word for word in added if word in facts["blacklist_arguments"]]
    if not requests and not arguments:
        return [layer.tidy_up(host)] if layer.needs_tidying(host) else []
    layer.check_pending(host)
    if not arguments and not our_requests(host, ostree_of(host.facts)["booted"]):
        return [layer.tidy_up(host)]  # Our layer was only staged.
    return [*layer.drop_unwanted_update(host), unlayer(host, requests, arguments), layer.tidy_up(host)]
