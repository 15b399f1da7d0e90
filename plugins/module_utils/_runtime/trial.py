"""Whether a runtime starts an ordinary container: the pause container, in the host's network, removed at once."""

from __future__ import annotations

import uuid
from functools import partial
from typing import Callable, Iterator

from .._system import run
from .cri import call, field
from .types import RuntimeFacts

_SECONDS = 20
_APIS = ("runtime.v1", "runtime.v1alpha2")
# With the systemd cgroup driver, containerd needs a slice.
_CGROUP_PARENTS = ("", "system.slice")
_NODE = 2


def _sandbox(address: str, api: str, cgroup_parent: str) -> bool:
    metadata = field(1, "gpuready-trial") + field(2, str(uuid.uuid4())) + field(3, "gpuready")
    linux = field(1, cgroup_parent) + field(2, field(1, field(1, _NODE)))
    service = f"/{api}.RuntimeService"
    # The reply holds the sandbox's id just as the next two requests do.
    reply = call(address, f"{service}/RunPodSandbox", field(1, field(1, metadata) + field(8, linux)), _SECONDS)
    if reply:
        for method in ("StopPodSandbox", "RemovePodSandbox"):
            call(address, f"{service}/{method}", reply, _SECONDS)
    return bool(reply)


def _container(docker: list[str], image: str) -> bool:
    name = f"gpuready-trial-{uuid.uuid4()}"
    started = run([*docker, "run", "--detach", "--network=host", f"--name={name}", image], _SECONDS, check=False)
    run([*docker, "rm", "--force", name], check=False)
    return not started.rc


def _candidates(facts: RuntimeFacts) -> Iterator[Callable[[], bool]]:
    if facts["name"] == "docker":
        docker = ["docker", "--host", f"unix://{facts['socket']}"]
        pods = ["ps", "--filter=label=io.kubernetes.docker.type=podsandbox", "--format={{.Image}}"]
        yield from (partial(_container, docker, image) for image in run([*docker, *pods], check=False).out.split()[:1])
        return
    for api in (api for api in _APIS if call(facts["socket"], f"/{api}.RuntimeService/Version", b"", _SECONDS)):
        yield from (partial(_sandbox, facts["socket"], api, parent) for parent in _CGROUP_PARENTS)
        return


def that_works(facts: RuntimeFacts) -> Callable[[], bool] | None:
    """A trial that passes now. Only such a one says anything about a new config."""
    return next((trial for trial in _candidates(facts) if trial()), None)
