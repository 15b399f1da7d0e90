"""gpu_never_upgrade: a run that only adds what is missing."""

from __future__ import annotations

from .._errors import Blocker, CollectionError
from .._model.observation import Observation
from .._model.plan import NodePlan
from .._offering.cluster_state import ClusterState
from .._settings.schema import Settings

_FIX = "Run site.yml for it without gpu_never_upgrade."


def blockers(host: Observation, plan: NodePlan) -> list[CollectionError]:
    if not host.settings.never_upgrade or host.uninstalls or not plan.steps:
        return []
    module, toolkit = host.facts["driver"]["installed"], host.facts["packages"].get("nvidia-container-toolkit")
    replaced = []
    if module and plan.driver and (module["version"], module["flavor"]) != (plan.driver.version, plan.driver.flavor):
        replaced.append(f"driver {module['version']} with {plan.driver}")
    if toolkit and plan.toolkit and toolkit != plan.toolkit:
        replaced.append(f"toolkit {toolkit} with {plan.toolkit}")
    if host.settings.update_os:
        replaced.append("its OS with a newer one")
    return [Blocker(f"The run would replace {' and '.join(replaced)}.", _FIX)] if replaced else []


def keep_objects(settings: Settings, state: ClusterState) -> None:
    """A new node gets the components that the others have. The namespace's labels only let those run."""
    if settings.never_upgrade:
        state.outdated = [one for one in state.outdated if not one.before or one.wanted["kind"] == "Namespace"]
        state.unwanted = []
