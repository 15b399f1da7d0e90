"""Fedora CoreOS and CentOS Stream CoreOS: the driver and NVIDIA's toolkit, layered in one deployment."""

from __future__ import annotations

import os
import re

from ....module_utils._facts.types import DeploymentFacts, Facts, OstreeFacts
from ....module_utils._paths import FALLBACK_MASK, PACKAGE_DIR, RPM_OSTREED_DROP_IN
from ....module_utils._types import Json
from ....module_utils._versions import OWN_DRIVER, split_request
from ..._data import pins, platforms
from ..._driver import delivery
from ..._errors import Blocker
from ..._model import files
from ..._model.driver import Driver
from ..._model.facts import ostree_of
from ..._model.module_calls import CleanUpDeployment, StageDeployment
from ..._model.observation import Observation
from ..._model.requirements import Packages, Requirements
from ..._model.step import Step
from ..._model.supply import FABRIC_MANAGER
from .. import repositories
from . import fedora_headers, headers, os_update, rpmfusion, stream_headers

KERNEL_ARGUMENTS = ["rd.driver.blacklist=nouveau,nova_core", "modprobe.blacklist=nouveau,nova_core"]
_HEADERS = r"kernel-devel(?:-matched)?"
_FOR_AKMOD = ("/etc/yum.repos.d/gpuready-rpmfusion*", RPM_OSTREED_DROP_IN)
DRIVER_REQUESTS = f"{rpmfusion.PACKAGES}|{rpmfusion.OWN_PACKAGES}|{_HEADERS}|{OWN_DRIVER}"
TOOLKIT_REQUESTS = "|".join(pins.TOOLKIT_PACKAGES)
_DISTRIBUTIONS: dict[str, headers.Distribution] = {"fedora": fedora_headers, "el": stream_headers}
UNSTAGE = Step(
    "driver.unstage",
    "stage",
    "Drop the deployment that an earlier run has staged",
    CleanUpDeployment(unstage=True, resume_zincati=False),
)


def _has_unwanted_update(host: Observation) -> bool:
    """Whether an earlier run has staged what this one does not want: an OS update, or another role's driver."""
    state, journal = ostree_of(host.facts), host.facts["journal"] or {}
    is_left = state["pending"] and not state["foreign_changes"] and journal.get("open") and not journal["staged"]
    if is_left and not host.tends("driver"):
        return True
    return os_update.is_staged(host.facts) and not os_update.applies(host)


def drop_unwanted_update(host: Observation) -> list[Step]:
    return [UNSTAGE] if _has_unwanted_update(host) else []


def staged_changes(host: Observation, pattern: str) -> list[str]:
    """The requests of that pattern in which a deployment that we have staged differs from the booted one."""
    state = ostree_of(host.facts)
    if not state["pending"] or state["foreign_changes"]:
        return []
    return sorted({*requests_like(state["pending"], pattern)} ^ {*requests_like(state["booted"], pattern)})


def _is_superseded(host: Observation, required: Requirements) -> bool:
    """Whether an earlier run, with other variables, has staged a change to a part that is now to stay as it is."""
    found = [] if required.toolkit else staged_changes(host, TOOLKIT_REQUESTS)
    if found and os_update.applies(host):
        raise Blocker(
            f"Its staged OS update also changes the toolkit, which these variables do not: {', '.join(found)}.",
            "Run once without gpu_update_os, which drops that deployment.",
        )
    keeps_driver = required.kept_driver or required.method == "container"
    return bool(found or (keeps_driver and staged_changes(host, DRIVER_REQUESTS)))


def base_of(host: Observation) -> DeploymentFacts:
    """The deployment that ours will build on."""
    state = ostree_of(host.facts)
    dropped = state["foreign_changes"] and host.settings.pending_deployment != "keep"
    dropped = dropped or _has_unwanted_update(host)
    return state["booted"] if dropped or not state["pending"] else state["pending"]


def kernel_of(host: Observation) -> str:
    return str(base_of(host)["kernel"] or host.target.kernel)


def distribution_of(host: Observation) -> headers.Distribution:
    return _DISTRIBUTIONS[platforms.platform_of(host.facts).family]


def question(host: Observation, required: Requirements) -> Json | None:
    asks_for_toolkit = required.toolkit and not required.toolkit_as_files
    if not (required.packaged or asks_for_toolkit):
        return None
    candidates = [repositories.toolkit(host)] if asks_for_toolkit else []
    candidates += rpmfusion.candidates(host) if required.method == "packages" else []
    urls = []
    if required.packaged:
        distribution, kernel = distribution_of(host), kernel_of(host)
        candidates += distribution.sources(host)
        urls = [url for signed in (True, False) for url in headers.koji_urls(host, distribution, kernel, signed)]
    variables = {"releasever": str(platforms.release_of(host.facts)), "basearch": host.facts["architecture"]}
    asked = repositories.question(host, candidates, [rpmfusion.AKMOD, *headers.NAMES])
    return {**asked, "files": urls, "own_variables": variables}


def _check_own_repositories(host: Observation) -> None:
    """Unlike dnf, rpm-ostree ignores skip_if_unavailable."""
    for name, answer in host.survey["own"].items():
        if answer["error"]:
            raise Blocker(
                f"rpm-ostree reads every enabled repository, and the node cannot read {name}: {answer['error']}.",
                "Repair or disable it in /etc/yum.repos.d. If it needs a proxy, set proxy= there.",
            )


def requests_like(deployment: DeploymentFacts, pattern: str) -> list[str]:
    everything = (*deployment["packages"], *deployment["local_packages"])
    return [request for request in everything if re.fullmatch(pattern, split_request(request)[0])]


def _as_listed(package: str) -> str:
    return os.path.basename(package).removesuffix(".rpm")


def _held_updates(requests: list[str], advice: str) -> list[str]:
    if any(split_request(request)[0] == OWN_DRIVER for request in requests):
        return ["Its driver is built for this kernel, and holds back any OS update with another. See docs/driver.md."]
    pattern = f"{rpmfusion.PACKAGES}|{_HEADERS}"
    fixed = [r for r in requests if split_request(r)[1] and re.fullmatch(pattern, split_request(r)[0])]
    if not fixed:
        return []
    held = f"The layer holds back OS updates: one that needs another version of {', '.join(fixed)} will fail."
    return [f"{held} {advice}".rstrip()]


def check_pending(host: Observation) -> None:
    foreign = ostree_of(host.facts)["foreign_changes"]
    if foreign and host.settings.pending_deployment == "fail":
        raise Blocker(
            f"Someone else's deployment is pending, with {', '.join(foreign)}. Our reboot would carry it along.",
            "Let it finish first, or set gpu_pending_deployment to keep or discard.",
        )


def _failed_update(state: OstreeFacts, advice: str) -> list[str]:
    if not state["failed_update"]:
        return []
    return [f"Zincati cannot update it: {state['failed_update']} {advice}".rstrip()]


def held_updates(state: OstreeFacts, can_update: bool) -> list[str]:
    advice = os_update.advice(state, can_update)
    return [*_held_updates(requests_like(state["booted"], ".*"), advice), *_failed_update(state, advice)]


def _additions(host: Observation, packages: list[str]) -> tuple[list[str], list[str]]:
    """The requests and the kernel arguments that the booted deployment lacks."""
    booted = requests_like(ostree_of(host.facts)["booted"], ".*")
    added = [name for name in map(_as_listed, packages) if name not in booted]
    return added, [word for word in KERNEL_ARGUMENTS if word not in host.facts["blacklist_arguments"]]


def _layer(host: Observation, driver: Driver | None, packages: list[str], replaces: list[str]) -> Step:
    """`driver` is the one that the deployment must have."""
    settings, state = host.settings, ostree_of(host.facts)
    added, new_arguments = _additions(host, packages)
    removed = [name for name in replaces if name in requests_like(state["booted"], ".*")]
    summary = f"Stage a locked deployment with {', '.join([*added, *new_arguments]) or 'the present layer'}"
    if os_update.applies(host):
        summary += f", on the OS {os_update.staged_version(host.facts)}"
    if state["foreign_changes"]:
        verb = "keeping" if settings.pending_deployment == "keep" else "discarding"
        summary += f", {verb} the pending {', '.join(state['foreign_changes'])}"
    operation = StageDeployment(
        packages=packages,
        replaces=replaces,
        kernel_arguments=KERNEL_ARGUMENTS,
        pending=settings.pending_deployment,
        require_module="nvidia" if driver else None,
        cache_only=all(package.startswith(PACKAGE_DIR) for package in packages),
        timeout=settings.install_timeout,
    )
    diff = {
        "before_header": "booted deployment",
        "after_header": "next deployment",
        "before": "".join(f"{name}\n" for name in removed),
        "after": "".join(f"{name}\n" for name in (*added, *new_arguments)),
    }
    return Step("driver.layer", "stage", summary, operation, diffs=(diff,), builds=driver)


def _changes_deployment(facts: Facts, packages: list[str]) -> bool:
    return bool(packages) or not set(KERNEL_ARGUMENTS) <= set(facts["blacklist_arguments"])


def _wanted(host: Observation, required: Requirements, base: DeploymentFacts) -> tuple[rpmfusion.Selection, list[str]]:
    """What to request, with its repositories and preparations; and the present requests that it supersedes."""
    outdated = []
    from_repository = required.toolkit and not required.toolkit_as_files
    if not required.settled:
        wanted, found = rpmfusion.select(host), headers.find(host, distribution_of(host), kernel_of(host))
        wanted.repositories += found.repositories
        wanted.requests += found.requests
        wanted.steps += found.steps
        rpmfusion.guard_updates(wanted)
    elif from_repository and required.method == "packages":
        wanted = rpmfusion.keep(host, required.settled, base["packages"])
    else:
        wanted = rpmfusion.Selection(required.settled, [])
    if from_repository:
        wanted.repositories.append(repositories.toolkit(host))
        wanted.requests += repositories.toolkit_packages(host, str(required.toolkit))
    package_files = delivery.package_files(host, required, wanted.driver)
    wanted.requests += [package_file.node_path for package_file in package_files]
    wanted.steps += delivery.steps(host, package_files)
    if not required.kept_driver and required.method != "container":
        outdated += requests_like(base, DRIVER_REQUESTS)
    outdated += requests_like(base, TOOLKIT_REQUESTS) if required.toolkit else []
    outdated += requests_like(base, FABRIC_MANAGER) if any(p.name == FABRIC_MANAGER for p in package_files) else []
    return wanted, [name for name in outdated if name not in map(_as_listed, wanted.requests)]


def needs_tidying(host: Observation) -> bool:
    """Whether a run that was interrupted, or has only staged its work, has left a deployment or a paused Zincati."""
    state = ostree_of(host.facts)
    is_ours = os_update.is_staged(host.facts) or (host.facts["journal"] or {}).get("open")
    return bool(state["zincati_paused"] or (is_ours and state["pending"] and not state["foreign_changes"]))


def tidy_up(host: Observation) -> Step:
    """Zincati would build its next update on a deployment that we never booted, and reboot into it undrained."""
    holds_theirs = bool(ostree_of(host.facts)["foreign_changes"]) and host.settings.pending_deployment == "keep"
    summary = (
        "Let Zincati run again" if holds_theirs else "Drop our deployment if it was not booted, and let Zincati run"
    )
    return Step("driver.tidy", "finish", summary, CleanUpDeployment(unstage=not holds_theirs, resume_zincati=True))


def _driver_files(facts: Facts, required: Requirements) -> list[Step]:
    mask, summary = [files.link(FALLBACK_MASK, "/dev/null")], "Mask the unit that would fall back to nouveau"
    steps = files.write("driver.fallback", "activate", summary, mask, facts, keeps_proof=True)
    if required.method == "packages":
        steps += rpmfusion.allow_open_files(facts)
    if required.supplied:
        # Once such a repository has gone, rpm-ostree refuses to update the OS.
        steps += files.delete("driver.repositories-gone", "Remove what the akmod needed", _FOR_AKMOD, facts)
    return steps


def plan(host: Observation, required: Requirements, can_update: bool) -> Packages:
    facts, is_superseded = host.facts, _is_superseded(host, required)
    base = ostree_of(facts)["booted"] if is_superseded else base_of(host)
    # A driver that is loaded has nouveau out of its way by some means, and that is no reason to reboot.
    unblocked = not facts["driver"]["loaded"] and _changes_deployment(facts, [])
    layers = not required.kept_driver or bool(required.toolkit) or unblocked or required.reboot
    if layers:
        check_pending(host)
    if host.survey:
        _check_own_repositories(host)
    else:
        question(host, required)  # Raises the Blocker, if one has kept the repositories from being asked.
    wanted, replaces = _wanted(host, required, base)
    if wanted.requests and not layers:
        layers = True
        check_pending(host)

    if os_update.awaits_fetch(host):
        steps = [os_update.fetch(host, requests_like(ostree_of(host.facts)["booted"], DRIVER_REQUESTS))]
    elif layers and is_superseded:
        steps = [UNSTAGE]
    else:
        steps = drop_unwanted_update(host)
    steps += [*repositories.add(host, wanted.repositories, enabled=True), *wanted.steps]
    if host.tends("driver"):
        steps += _driver_files(facts, required)
    if layers:
        steps.append(_layer(host, None if required.method == "container" else wanted.driver, wanted.requests, replaces))
    if layers or needs_tidying(host):
        steps.append(tidy_up(host))
    kept = [name for name in (*base["packages"], *base["local_packages"]) if name not in replaces]
    advice = os_update.advice(ostree_of(facts), can_update)
    notices = _held_updates(list(dict.fromkeys([*kept, *map(_as_listed, wanted.requests)])), advice)
    ours = (facts["journal"] or {}).get("requests", [])
    if theirs := [
        name for name in replaces if name not in ours and name in requests_like(ostree_of(host.facts)["booted"], ".*")
    ]:
        notices.append(f"Ours replace the layered {', '.join(theirs)}, which an uninstall will not bring back.")
    notices += os_update.notices(host) if host.settings.update_os else _failed_update(ostree_of(facts), advice)
    deployment = layers and _changes_deployment(facts, wanted.requests)
    requests, arguments = _additions(host, wanted.requests) if layers else ([], [])
    return Packages(wanted.driver, steps, notices, deployment, requests, arguments)
