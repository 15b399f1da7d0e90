"""What a mutable system's repositories have of all that a node needs."""

from __future__ import annotations

import re

from ....module_utils._facts.types import Facts
from ....module_utils._types import Json
from ....module_utils._versions import DKMS_PACKAGES
from ..._data import platforms
from ..._driver import choice
from ..._errors import Blocker
from ..._model.driver import Driver
from ..._model.facts import half_installed
from ..._model.observation import Observation
from ..._model.requirements import Requirements
from .. import repositories
from ..repositories import Repository
from .distribution import Distribution, Family

_TOOLKIT = "nvidia-container-toolkit"
_VAULT = "Point gpu_mirrors at a whole copy of the vault."


def installed_module(facts: Facts) -> str | None:
    return next((name for name in facts["packages"] if re.fullmatch(DKMS_PACKAGES, name)), None)


class Catalog:
    def __init__(self, distribution: Distribution, host: Observation, required: Requirements) -> None:
        self.host, self.required, self.facts = host, required, host.facts
        self.distribution, self.platform = distribution, platforms.platform_of(host.facts)
        self.driver_sources = self.distribution.driver_sources(host) if required.packaged else []
        self.toolkit_sources = (
            [repositories.toolkit(host)] if required.toolkit and not required.toolkit_as_files else []
        )
        self._compiles = required.packaged or required.compiles_here
        self._optional = list(self.distribution.OPTIONAL) if required.packaged and not self.platform.vault else []
        self.has_headers = bool(self.facts["driver"]["headers"])
        self._holds = required.packaged or bool(self.toolkit_sources)

    @property
    def build_tools(self) -> list[str]:
        return [*self.distribution.BUILD_TOOLS, *filter(None, [self.facts["kernel_compiler"]])]

    @property
    def _wants_headers(self) -> bool:
        brings_dkms = (
            self.required.packaged and self.distribution.DKMS_NEEDS_HEADERS and "dkms" not in self.facts["packages"]
        )
        return brings_dkms or (self._compiles and not self.has_headers)

    @property
    def _missing_tools(self) -> list[str]:
        wanted = list(self.distribution.HOLDS) if self._holds else []
        if self._compiles:
            wanted += self.build_tools
        whole = self.facts["packages"].keys() - half_installed(self.facts)
        return [name for name in wanted if name not in whole]

    @property
    def is_needed(self) -> bool:
        lacks_tools = self._compiles and not (self.has_headers and not self._missing_tools)
        return self._holds or (self.host.tends("driver") and self.host.settings.update_os) or lacks_tools

    def question(self) -> Json | None:
        if not self.is_needed:
            return None
        distribution = self.distribution
        from_os = [*distribution.patterns(self.host), *distribution.HOLDS, *self.build_tools, *self._optional]
        sources = [*self.driver_sources, *self.toolkit_sources, *distribution.os_sources(self.host)]
        names = [distribution.SURVEYED, "dkms", *from_os] if sources else []
        return {
            **repositories.question(self.host, sources, names),
            "ask_manager": [] if self.platform.vault else from_os,
            "ask_optional": self._optional,
        }

    def _own(self) -> list[Json]:
        if self.platform.vault:
            return [
                p for source in self.distribution.os_sources(self.host) for p in repositories.require(self.host, source)
            ]
        answer = self.host.survey["own"]["manager"]
        if answer["error"]:
            cause = f"{self.platform.provider} cannot use the node's own repositories: {answer['error']}"
            raise Blocker(cause, self.distribution.ADVICE)
        return list(answer["packages"])

    def _os_sources(self) -> list[Repository]:
        is_wanted = self.platform.vault or (
            self._wants_headers and not self.distribution.headers(self.host, self._own())
        )
        return self.distribution.os_sources(self.host) if is_wanted else []

    def sources(self) -> list[Repository]:
        return [*self.driver_sources, *self.toolkit_sources, *self._os_sources()] if self.is_needed else []

    def optional_repositories(self) -> list[str]:
        """The ids of the node's own disabled repositories that the driver's transaction needs."""
        lacking = [name for name in self._optional if all(package["name"] != name for package in self._own())]
        if not lacking:
            return []
        answers = self.host.survey["optional"]
        for name, answer in answers.items():
            if set(lacking) <= {package["name"] for package in answer["packages"] or []}:
                return [name]
        errors = "".join(f" {name}: {answer['error']}" for name, answer in answers.items() if answer["error"])
        raise Blocker(
            f"NVIDIA's packages require {', '.join(lacking)}, from RHEL's repository `optional`, and the node has "
            f"none that offers it.{errors}",
            "Make rhel-7-server-optional-rpms, or your Satellite's or cloud's copy, available to it. Or use "
            "gpu_driver_method: prebuilt.",
        )

    def os_packages(self) -> list[Json]:
        vault = [] if self.platform.vault else self._os_sources()
        return [*self._own(), *(package for source in vault for package in repositories.packages(self.host, source))]

    def from_os(self) -> list[str]:
        """What the distribution must supply."""
        if not self.is_needed:
            return []
        found, advice = self.os_packages(), _VAULT if self.platform.vault else self.distribution.ADVICE
        if missing := [name for name in self._missing_tools if all(package["name"] != name for package in found)]:
            raise Blocker(f"The distribution's repositories do not have {', '.join(missing)}.", advice)
        if not self._wants_headers:
            return self._missing_tools
        headers = self.distribution.headers(self.host, found)
        if not headers and not self.has_headers:
            name = self.distribution.headers_name(self.host.target.kernel)
            whose, verb = ("image's", "install") if self.host.is_image else ("running", "boot")
            raise Blocker(
                f"{name} for the {whose} kernel {self.host.target.kernel} is not in the distribution's repositories.",
                f"Install that kernel's headers yourself, or {verb} a kernel whose headers are there. {advice}",
            )
        return [*headers, *self._missing_tools]

    def _driver_packages(self) -> list[Json]:
        if not self.driver_sources:
            return self._own()
        found, with_dkms = (repositories.require(self.host, source) for source in self.driver_sources)
        if all(package["name"] != "dkms" for package in with_dkms):
            raise Blocker(f"{self.driver_sources[1].url} has no dkms.", "Point gpu_mirrors at a whole copy of EPEL.")
        return found

    def driver(self) -> tuple[Driver, Family, list[str]]:
        """The driver to install, with the names of its whole family, which can be downgraded only all together."""
        facts, found = self.facts, self._driver_packages()
        offers = self.distribution.offers(found)
        if not offers:
            raise Blocker(
                "The repositories have no NVIDIA driver.", f"{self.distribution.ADVICE} {choice.OTHER_METHOD}"
            )
        # Packages that only lack their module, as after a kernel update, stay at their version.
        present = [
            o for o in offers if facts["packages"].get(self.distribution.family(self.host, o).module) == o.version
        ]
        driver = choice.choose_steady(offers, self.host, present)
        family = self.distribution.family(self.host, driver)
        if not family.displaces and installed_module(facts) not in (None, family.module):
            raise Blocker(
                f"It has {installed_module(facts)}, and {family.module} would be installed beside that.",
                "To change the flavor, run uninstall.yml for it first.",
            )
        names = {p["name"] for p in found if p["version"] == driver.version and re.fullmatch(family.names, p["name"])}
        return driver, family, sorted(names)

    def check_rollback(self) -> list[str]:
        """Check that the repositories have the present versions, which a rollback fetches. Returns notices."""
        installed, module = self.facts["packages"], installed_module(self.facts)

        def is_gone(found: list[Json], name: str) -> bool:
            offered = [(package["name"], package["version"]) for package in found]
            return self.host.settings.rollback and name in installed and (name, installed[name]) not in offered

        if self.required.packaged and module and is_gone(self._driver_packages(), module):
            where = self.driver_sources[0].url if self.driver_sources else "The distribution's archive"
            raise Blocker(
                f"{where} no longer has its driver {installed[module]}, so it could not be rolled back.",
                "Put that version in the mirror, or set gpu_rollback: false.",
            )
        if any(is_gone(repositories.packages(self.host, source), _TOOLKIT) for source in self.toolkit_sources):
            return [f"The repository does not have its toolkit {installed[_TOOLKIT]}, so that cannot come back."]
        return []
