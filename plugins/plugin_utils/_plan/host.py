"""The steps that make one host ready, apart from the cluster."""

from __future__ import annotations

from ...module_utils import _paths
from .._driver import container, prebuilt, services
from .._model.host_operations import KeepPython
from .._model.observation import Observation
from .._model.plan import NodePlan
from .._model.requirements import Requirements
from .._model.step import Step
from .._offering.registry import offering_of
from .._platforms.registry import life_cycle_of
from . import boot, cdi_spec, journal, method, mig, mps, repair, requirements, runtime, takeover, versions
from .guard import guarded


def _driver_home(host: Observation, required: Requirements) -> str:
    machine = host.facts["architecture"].replace("_", "-")
    if required.method == "container":
        return f"container-{machine}" if "ubuntu" in container.image(host).rpartition("/")[2] else "container"
    return life_cycle_of(host.facts).library_home(host.facts)


def _keep_python(host: Observation) -> list[Step]:
    step = Step("python.keep", "stage", f"Keep a portable Python in {_paths.PYTHON_DIR}", KeepPython())
    return [step] if host.temporary_python else []


@guarded
def plan_host(host: Observation) -> NodePlan:
    facts, delegated = host.facts, takeover.delegated(host)
    journal.check(host)
    takeover.check_delegation(host)
    mig.check(host)
    mps.check(host)
    if "driver" in delegated:
        return NodePlan(delegated=delegated)
    required, replaced = requirements.assess(host), takeover.incumbents(host)
    offering = offering_of(host.settings)
    manages = offering.has_management_pods(host.settings)
    engine = None if delegated else runtime.plan(facts, required, manages, host.settings.nvidia_handler)
    packages = repair.add(host, required, life_cycle_of(facts).install(host, required))
    mig.check_driver(host, packages.driver)
    steps = [
        *(container.pull(host, required) if required.method == "container" else []),
        *packages.steps,
        *(engine.steps if engine else []),
        *(offering.host_steps(facts, engine.profile) if engine else []),
        *takeover.steps(host),
        *mig.around(host, required, boot.steps(host, required, packages)),
    ]
    notices = [
        *method.notices(host, required.method),
        *packages.notices,
        *prebuilt.notices(host, required),
        *mig.notices(host),
        *services.notices(host, required),
        *cdi_spec.notices(host),
    ]
    if replaced:
        notices.append(f"Ours take over from {' and '.join(replaced)}.")
    return NodePlan(
        steps=[*_keep_python(host), *journal.around(host, steps, packages)],
        notices=notices,
        driver=packages.driver,
        method=required.method,
        driver_home=_driver_home(host, required),
        toolkit=required.toolkit or requirements.toolkit_version(facts),
        reasons=versions.reasons(host, packages.driver, required.toolkit),
        profile=engine.profile if engine else None,
        delegated=delegated,
        takes_over=bool(replaced),
    )
