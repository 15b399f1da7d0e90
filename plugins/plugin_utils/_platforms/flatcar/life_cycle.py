"""Flatcar, whose /usr is read-only and grows by system extensions. The journal, with their links, is the way back."""

from __future__ import annotations

from typing import ClassVar

from ....module_utils._facts.types import Facts
from ....module_utils._paths import CONTAINERD_COPY, CONTAINERD_DROP_IN
from ....module_utils._runtime.files import launcher_path
from ....module_utils._runtime.types import RuntimeFacts
from ....module_utils._types import Json
from ..._errors import Blocker
from ..._model.driver import Driver
from ..._model.facts import flatcar_of
from ..._model.module_calls import CopyContainerdConfig
from ..._model.observation import Observation
from ..._model.requirements import Packages, Requirements
from ..._model.step import Step
from ..._model.supply import BuildContainer
from ..life_cycle import Damage, LifeCycle, Removal
from . import enabled, extensions

_ONLY_OFFICIAL = "Flatcar gets only the drivers that come with its releases"


class Flatcar(LifeCycle):
    # The download is on the disk twice while it is checked.
    SPACE: ClassVar[dict[str, int]] = {"/var": 2048}
    SWITCHES_METHODS = False
    COMPILES_ON_HOST = False
    COMPILES = False
    HAS_USR_LOCAL = False
    ARMING = "Note the present extensions"

    def check(self, host: Observation) -> None:
        settings = host.settings
        if host.is_image:
            raise Blocker(
                "image.yml does not build Flatcar images. Its nodes get a prebuilt driver, with no compile or reboot.",
                "Run site.yml on them, or deploy the runner.",
            )
        named = [name for name in ("driver_run", "driver_image", "bundle") if vars(settings)[name]]
        named += ["driver_method"] if settings.driver_method in ("prebuilt", "container") else []
        named += ["signing_certificate"] if settings.signing_certificate else []
        if named:
            raise Blocker(
                f"{_ONLY_OFFICIAL}, and so cannot follow {' and '.join(f'gpu_{name}' for name in named)}.",
                "Unset that for this host. Without internet access, point gpu_mirrors at a copy of Flatcar's releases.",
            )
        if any(gpu["vgpu"] for gpu in host.target.gpus) and not host.facts["driver"]["installed"]:
            raise Blocker(f"{_ONLY_OFFICIAL}, and those do not serve a vGPU.", "Use another OS.")

    def known_driver(self, host: Observation) -> Driver:
        return extensions.choose(host)

    def owns_driver(self, facts: Facts) -> bool:
        return bool(extensions.links(facts) or enabled.drivers(facts)) or self.builds_own_driver(facts)

    def builds_own_driver(self, facts: Facts) -> bool:
        return flatcar_of(facts)["builds_own_driver"]

    def kernel_of(self, host: Observation) -> str:
        return host.target.kernel

    def prefers_prebuilt(self, host: Observation) -> bool:
        return False

    def has_toolkit_repository(self, host: Observation, method: str) -> bool:
        return False

    def outdates(self, host: Observation, driver: Driver) -> bool:
        return False

    def library_home(self, facts: Facts) -> str:
        return ""

    def updates_os(self, method: str) -> bool:
        return False

    def question(self, host: Observation, required: Requirements) -> Json | None:
        return extensions.question(host, required)

    def install(self, host: Observation, required: Requirements) -> Packages:
        return extensions.plan(host, required)

    def repair(self, host: Observation, packages: Packages, of_driver: Damage, of_toolkit: Damage) -> Packages:
        raise Blocker(
            f"Its system extensions lack a whole {', '.join([*of_driver, *of_toolkit])}.",
            "Run uninstall.yml for it, and then run again.",
        )

    def editable_runtime(self, facts: Facts) -> tuple[Facts, Step] | None:
        runtime = facts["runtime"]
        if not (runtime and runtime["name"] == "containerd" and runtime["config_path"].startswith("/usr/")):
            return None
        source, launcher = runtime["config_path"], launcher_path(CONTAINERD_COPY)
        moved = {source: CONTAINERD_COPY, runtime["launcher"]: launcher}
        copy: RuntimeFacts = {
            **runtime,
            "config_path": CONTAINERD_COPY,
            "launcher": launcher,
            "helpers": [launcher],
            "load_order": [moved.get(path, path) for path in runtime["load_order"]],
            "files": {moved.get(path, path): text for path, text in runtime["files"].items()},
        }
        summary = f"Have containerd read a copy of {source}, by the drop-in {CONTAINERD_DROP_IN}"
        step = Step("runtime.copy", "activate", summary, CopyContainerdConfig(path=source), disruption="runtime")
        return {**facts, "runtime": copy}, step

    def build_container(self, host: Observation, kernel: str) -> BuildContainer:
        raise Blocker(f"{_ONLY_OFFICIAL}.", "Unset gpu_driver_method for this host.")

    def lacks_build_tools(self, host: Observation, driver: Driver | None) -> bool:
        return False

    def booted(self, facts: Facts) -> str:
        return facts["kernel"]

    def previous_boot(self, host: Observation) -> str | None:
        kernel = (host.facts["journal"] or {}).get("way_back")
        return kernel if kernel == host.facts["kernel"] else None

    def check_reboot(self, host: Observation, purpose: str) -> None:
        extensions.check_no_update_waits(host.facts)

    def uninstall(self, host: Observation) -> Removal:
        return extensions.uninstall(host)
