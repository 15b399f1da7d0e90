"""The steps that make one host ready, apart from the cluster."""

from __future__ import annotations

from ...module_utils import _paths
from .._cluster.profiles import needs_management_pods
from .._data import platforms
from .._model.host_operations import KeepPython
from .._model.observation import Observation
from .._model.plan import NodePlan
from .._model.step import Step
from . import (
    boot,
    cdi_spec,
    container,
    journal,
    method,
    mig,
    mps,
    needs,
    prebuilt,
    repair,
    runtime,
    services,
    takeover,
    versions,
)
from .guard import guarded
from .provider import Needs


def _driver_home(node: Observation, lacks: Needs) -> str:
    machine = node.facts["architecture"].replace("_", "-")
    if lacks.method == "container":
        return f"container-{machine}" if "ubuntu" in container.image(node).rpartition("/")[2] else "container"
    return machine if platforms.platform_of(node.facts).provider == "apt" else ""


def _keep_python(node: Observation) -> list[Step]:
    step = Step("python.keep", "stage", f"Keep a portable Python in {_paths.PYTHON_DIR}", KeepPython())
    return [step] if node.temporary_python else []


@guarded
def plan_host(node: Observation) -> NodePlan:
    facts, delegated = node.facts, takeover.delegated(node)
    journal.check(node)
    takeover.check_delegation(node)
    mig.check(node)
    mps.check(node)
    if "driver" in delegated:
        return NodePlan(delegated=delegated)
    lacks, replaced = needs.assess(node), takeover.incumbents(node)
    manages = node.settings.uses_operator or needs_management_pods(node.settings)
    engine = None if delegated else runtime.plan(facts, lacks, manages, node.settings.nvidia_handler)
    packages = repair.add(node, lacks, needs.provider_of(facts).plan(node, lacks))
    mig.check_driver(node, packages.driver)
    steps = [
        *(container.pull(node, lacks) if lacks.method == "container" else []),
        *packages.steps,
        *(engine.steps if engine else []),
        *(runtime.operator_hook(facts, engine.profile) if engine and node.settings.uses_operator else []),
        *takeover.steps(node),
        *mig.around(node, lacks, boot.steps(node, lacks, packages)),
    ]
    notices = [
        *method.notices(node, lacks.method),
        *packages.notices,
        *prebuilt.notices(node, lacks),
        *mig.notices(node),
        *services.notices(node, lacks),
        *cdi_spec.notices(node),
    ]
    if replaced:
        notices.append(f"Ours take over from {' and '.join(replaced)}.")
    return NodePlan(
        steps=[*_keep_python(node), *journal.around(node, steps, packages)],
        notices=notices,
        driver=packages.driver,
        method=lacks.method,
        driver_home=_driver_home(node, lacks),
        toolkit=lacks.toolkit or needs.toolkit_version(facts),
        reasons=versions.reasons(node, packages.driver, lacks.toolkit),
        profile=engine.profile if engine else None,
        delegated=delegated,
        takes_over=bool(replaced),
    )
