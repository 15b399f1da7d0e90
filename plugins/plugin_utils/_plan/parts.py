"""What a public role needs of those before it, and what it leaves to site.yml."""

from __future__ import annotations

from ...module_utils._facts.types import Facts
from ...module_utils._paths import BOOT_UNIT_FILE
from .._data import pins
from .._errors import Blocker, CollectionError
from .._model.driver import Driver
from .._model.facts import damage
from .._model.observation import Observation
from .._model.plan import NodePlan
from .._model.target import Part
from . import versions

WHOLE_JOB = "Run site.yml for it, which does all parts under one drain."


class MissingPart(Blocker):
    part: Part


def missing(part: Part, cause: str) -> MissingPart:
    error = MissingPart(cause, f"Run the role gpuready.k8s.gpu_{part} first.")
    error.part = part
    return error


def stopped(host: Observation, plan: NodePlan, error: CollectionError) -> NodePlan:
    """The plan with that blocker. In check mode, an earlier role has only planned what this one needs."""
    if isinstance(error, MissingPart) and error.part in host.promised:
        notice = f"gpu_{host.part} can be planned only once gpu_{error.part} has run. {error.cause}"
        return NodePlan(notices=[notice], node_name=plan.node_name, result="planned")
    if isinstance(error, MissingPart) and host.settings.reboot == "never":
        error = Blocker(error.cause, f"{error.fix} If that is only `staged`, run it without gpu_reboot: never.")
    return plan.blocked_by(error)


def _damaged(facts: Facts, of_toolkit: bool) -> str:
    return ", ".join(path for path, name in damage(facts).items() if (name in pins.TOOLKIT_PACKAGES) == of_toolkit)


def require_driver(facts: Facts) -> Driver:
    """The one that runs, whatever the variables say of it."""
    driver, state = versions.installed_driver(facts), facts["driver"]
    if not driver:
        raise missing("driver", "It has no driver for its kernel.")
    if paths := _damaged(facts, of_toolkit=False):
        raise missing("driver", f"Its driver lacks a whole {paths}.")
    if state["loaded"] != {"version": driver.version, "flavor": driver.flavor} or state["missing_device_nodes"]:
        raise missing("driver", f"Its driver {driver} is not loaded, or has no device nodes.")
    if BOOT_UNIT_FILE not in facts["files"]:
        raise missing("driver", "It lacks the unit that sets its GPUs up at every boot.")
    return driver


def require_toolkit(facts: Facts, to_install: str | None) -> None:
    """`to_install` is what gpu_toolkit would install by default. No runtime is pointed at one that it would replace."""
    if not versions.installed_toolkit(facts):
        raise missing("toolkit", "It has no NVIDIA Container Toolkit.")
    if to_install:
        cause = f"Its toolkit {versions.installed_toolkit(facts)} is too old or incomplete, or has a known CVE."
        raise missing("toolkit", cause)
    if paths := _damaged(facts, of_toolkit=True):
        raise missing("toolkit", f"Its toolkit lacks a whole {paths}.")
