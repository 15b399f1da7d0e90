"""The ways by which a container runtime can bring a GPU into a pod, the same for all runtimes."""

from __future__ import annotations

from dataclasses import dataclass, field

from ...module_utils._evidence.types import RuntimeState
from ...module_utils._runtime.files import parse_version
from ...module_utils._runtime.types import RuntimeFacts
from .._data import cdi
from .._runtime import (
    containerd_config,
    containerd_handler,
    containerd_options,
    crio_config,
    crio_hooks,
    docker,
    json_document,
)
from .._runtime.document import Document


@dataclass
class Wiring:
    default: str
    # The handlers that run NVIDIA's runtime, or our launcher for it, with their programs.
    handlers: dict[str, str]
    hooks: list[str] = field(default_factory=list)
    hook_dirs: list[str] = field(default_factory=list)
    # The newest CDI spec that it reads. None if CDI is off or beyond it.
    cdi_version: str | None = None
    # Whether SELinux confines its containers, where that is enforced.
    confines: bool = False
    defines_default: bool = True
    systemd_cgroup: dict[str, bool] = field(default_factory=dict)

    @property
    def serves_every_pod(self) -> bool:
        return bool(self.hooks) or self.default in self.handlers

    @property
    def programs(self) -> list[str]:
        """The one that most pods meet comes first."""
        named = [self.handlers[name] for name in (self.default, "nvidia") if name in self.handlers]
        return list(dict.fromkeys([*self.hooks, *named]))


def _nvidias(programs: dict[str, str]) -> dict[str, str]:
    return {name: program for name, program in programs.items() if "nvidia-container" in program}


def _cdi_version(observed: RuntimeFacts) -> str | None:
    return cdi.newest_read(observed["name"], parse_version(observed["version"]))


def _containerd(observed: RuntimeFacts, loaded: RuntimeState) -> Wiring:
    config = containerd_config.Config(observed)
    name, table = containerd_handler.default_runtime(config)
    has_cdi = config.get("enable_cdi")
    # Before 2.0, a file that names any runtime replaces the built-in one.
    lost_runc = config.release < (2, 0) and name == "runc" and config.runtimes() and name not in config.runtimes()
    return Wiring(
        name,
        _nvidias(containerd_handler.programs(config)),
        cdi_version=_cdi_version(observed) if has_cdi or (has_cdi is None and config.release >= (2, 0)) else None,
        confines=bool(config.get("enable_selinux")),
        defines_default=table is not None and not lost_runc,
        systemd_cgroup={
            key: bool(containerd_options.value(each, "SystemdCgroup", config.release))
            for key, each in config.runtimes().items()
        },
    )


def _crio(observed: RuntimeFacts, loaded: RuntimeState) -> Wiring:
    config = crio_config.Config(observed)
    documents = [Document(observed["files"][path] or "", path) for path in observed["load_order"]]

    def setting(key: str, default: object) -> object:
        found = (document.get(*crio_config.RUNTIME, key) for document in reversed(documents))
        return next((value for value in found if value is not None), default)

    folders = loaded.get("loaded_hook_dirs")
    folders = crio_hooks.listed_folders(config) if folders is None else folders
    return Wiring(
        str(setting("default_runtime", config.built_in)),
        _nvidias(config.programs(with_ours=True)),
        hooks=[program for program in crio_hooks.programs(config, folders) if "nvidia" in program],
        hook_dirs=folders,
        cdi_version=_cdi_version(observed),
        confines=bool(setting("selinux", True)),
    )


def _docker(observed: RuntimeFacts, loaded: RuntimeState) -> Wiring:
    path = observed["config_path"]
    data = json_document.parse(observed["files"][path] or "", path)
    programs = docker.handlers(data)
    return Wiring(
        str(data.get("default-runtime") or "runc"), _nvidias(programs), confines=data.get("selinux-enabled") is True
    )


def of(observed: RuntimeFacts, loaded: RuntimeState) -> Wiring:
    """Raises CollectionError if the config cannot be read."""
    read = {"containerd": _containerd, "crio": _crio, "docker": _docker}[observed["name"]]
    return read({**observed, "version": observed["version"] or observed["binary_version"]}, loaded)
