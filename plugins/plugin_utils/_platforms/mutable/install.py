"""The steps that install packages in place, with yum, dnf or apt."""

from __future__ import annotations

from dataclasses import replace

from ....module_utils._paths import NOUVEAU_BLOCK
from ....module_utils._versions import branch_of
from ..._data import pins
from ..._driver import delivery
from ..._errors import Blocker
from ..._model import files
from ..._model.driver import Driver
from ..._model.facts import mutable_of
from ..._model.module_calls import BuildWithDkms, InstallPackages, RebuildInitramfs
from ..._model.observation import Observation
from ..._model.requirements import Packages
from ..._model.step import Step
from ..._model.supply import PackageFile
from .. import repositories
from . import catalog, kernels
from .catalog import Catalog
from .distribution import Family

_NOUVEAU = (
    "# Written by gpuready.k8s: nouveau would take the GPU first.\nblacklist nouveau\noptions nouveau modeset=0\n"
)
_BOOT_MARGIN_MIB = 10
_OURS = ("packages", "prebuilt")


def _install(step_id: str, summary: str, host: Observation, operation: InstallPackages) -> Step:
    """The packages' scripts make systemd reload."""
    installed = host.facts["packages"]
    diff = {
        "before_header": "packages",
        "after_header": "packages",
        "before": "".join(f"{name}-{installed[name]}\n" for name in operation.hold if name in installed),
        "after": "".join(f"{one.rpartition('/')[2]}\n" for one in (*operation.packages, *operation.files)),
    }
    return Step(step_id, "activate", summary, operation, diffs=(diff,), disturbs_gpu_pods=True)


def _options(found: Catalog, kernel: str | None) -> InstallPackages:
    """What all transactions from repositories share, with no package yet."""
    return InstallPackages(
        enablerepo=[*(repository.id for repository in found.sources()), *found.optional_repositories()],
        # CentOS's stock repositories have closed, and one that does not answer makes yum fail.
        disablerepo=["*"] if found.platform.vault else [],
        exclude=[] if kernel else list(found.distribution.KERNELS),
        timeout=found.host.settings.install_timeout,
    )


def _block_nouveau(host: Observation) -> list[Step]:
    facts, block = host.facts, files.text_file(NOUVEAU_BLOCK, _NOUVEAU)
    steps = files.write("driver.nouveau", "activate", "Block nouveau", [block], facts, keeps_proof=True)
    is_due = steps or mutable_of(facts)["initramfs_stale"]
    return [*steps, *(rebuild_initramfs(host, "driver.initramfs", NOUVEAU_BLOCK) if is_due else [])]


def rebuild_initramfs(host: Observation, step_id: str, newer_than: str) -> list[Step]:
    facts, size = host.facts, mutable_of(host.facts)["initramfs_mib"]
    if size is None:
        return []
    if facts["free_mib"]["/boot"] < size + _BOOT_MARGIN_MIB:
        raise Blocker(
            f"/boot has {facts['free_mib']['/boot']} MiB free, and a new initramfs needs {size + _BOOT_MARGIN_MIB}.",
            "Remove an old kernel.",
        )
    rebuild = RebuildInitramfs(
        kernel=host.target.kernel,
        newer_than=newer_than,
        timeout=host.settings.install_timeout,
        generic=host.is_image,
    )
    return [Step(step_id, "activate", "Rebuild the initramfs", rebuild, keeps_proof=True)]


def _with_build(found: Catalog, driver: Driver, family: Family, packages: Step) -> list[Step]:
    """An upgrade finds the compiler and the headers there, and so can build while the node still serves.

    Not so for the other flavor of the same version, which DKMS may keep under the same name.
    """
    facts, kernel = found.facts, found.host.target.kernel
    build = BuildWithDkms(version=driver.version, kernel=kernel, timeout=found.host.settings.install_timeout)
    install = Step("driver.build", "activate", f"Build it for {kernel}", build)
    has_tools = found.has_headers and {"dkms", *found.build_tools} <= set(facts["packages"])
    present = facts["packages"].get(catalog.installed_module(facts) or "")
    if not has_tools or present == driver.version:
        return [packages, install]
    signer = found.driver_sources[0].key_path if found.driver_sources else None
    prebuild = replace(build, action="prebuild", package=family.module, signer=signer)
    return [
        Step("driver.prebuild", "stage", f"Build driver {driver.version} for {kernel}", prebuild),
        Step("driver.hand-over", "activate", "Give that build to DKMS", replace(build, action="hand-over")),
        packages,
        replace(install, summary="Check that the module is installed"),
    ]


def _from_repositories(found: Catalog, options: InstallPackages) -> tuple[Driver, list[Step], InstallPackages]:
    """The driver, its steps, and the operation that installs the driver."""
    facts, (driver, family, names) = found.facts, found.driver()
    present = catalog.installed_module(facts)
    install = replace(
        options,
        packages=[*found.from_os(), *family.helpers, *(found.distribution.request(n, driver.version) for n in names)],
        hold=names,
        stream=family.stream,
        # The packages of another flavor or branch must make way.
        allow_erasing=bool(
            present and (present, branch_of(facts["packages"][present])) != (family.module, driver.branch)
        ),
    )
    packages = _install("driver.packages", f"Install and hold driver {driver}", found.host, install)
    return driver, _with_build(found, driver, family, packages), install


def _from_files(host: Observation, step_id: str, package_files: list[PackageFile]) -> list[Step]:
    install = InstallPackages(
        files=[package_file.node_path for package_file in package_files], timeout=host.settings.install_timeout
    )
    return [_install(step_id, f"Install {delivery.describe(package_files)}", host, install)] if package_files else []


def _download(options: InstallPackages, installs: list[InstallPackages]) -> list[Step]:
    download = replace(
        options,
        packages=[package for install in installs for package in install.packages],
        hold=[name for install in installs for name in install.hold],
        allow_erasing=any(install.allow_erasing for install in installs),
        download_only=True,
    )
    return [Step("driver.download", "stage", "Download the packages", download)] if download.packages else []


def _new_kernel(found: Catalog, can_update: bool) -> tuple[str | None, list[str]]:
    """The kernel to update to, and notices about the others."""
    facts, required = found.facts, found.required
    held = list(found.distribution.GUARD_NOTICES) if required.method in _OURS else []
    kernel = kernels.newest(facts, found.os_packages()) if found.host.settings.update_os else None
    if kernel or required.method == "container":
        return kernel, held
    advises_update = can_update and not found.host.settings.update_os
    if not required.kept_driver or required.reboot:
        kernels.check_next(facts, found.distribution, advises_update)
    return None, [*kernels.notices(facts, required.method, advises_update), *held]


def _toolkit(found: Catalog, options: InstallPackages, comes_with_driver: bool) -> InstallPackages | None:
    """The operation that installs it from its repository."""
    version = found.required.toolkit
    if not found.toolkit_sources:
        return None
    holds = [name for name in found.distribution.HOLDS if not comes_with_driver and name in found.from_os()]
    packages = repositories.toolkit_packages(found.host, str(version))
    return replace(options, packages=[*holds, *packages], hold=list(pins.TOOLKIT_PACKAGES))


def plan(found: Catalog, can_update: bool) -> Packages:
    host, facts, required = found.host, found.facts, found.required
    tends_driver = host.tends("driver")
    kernel, notices = _new_kernel(found, can_update) if tends_driver else (None, [])
    options = _options(found, kernel)
    driver, changes, of_driver = (
        (required.settled, [], None) if required.settled else _from_repositories(found, options)
    )
    of_toolkit = _toolkit(found, options, bool(of_driver))
    of_kernel = replace(options, packages=kernels.packages(kernel)) if kernel else None
    notices += found.check_rollback()
    package_files = delivery.package_files(host, required, driver)
    tools = found.from_os() if required.compiles_here else []
    uses_repositories = of_driver or of_toolkit or kernel or required.compiles_here
    steps = [
        # Our repositories stay disabled, so that nobody's update takes anything from them.
        *(repositories.add(host, found.sources(), enabled=False) if uses_repositories else []),
        *delivery.steps(host, package_files, replace(options, packages=tools, preparing=True) if tools else None),
        *_download(options, list(filter(None, (of_driver, of_toolkit, of_kernel)))),
        *(found.distribution.before_driver(facts) if tends_driver and required.method == "packages" else []),
        *changes,
        *_from_files(host, "driver.files", [one for one in package_files if one.name not in pins.TOOLKIT_PACKAGES]),
        *(_block_nouveau(host) if tends_driver else []),
        *(found.distribution.kernel_guard(facts) if tends_driver and required.method in _OURS else []),
        *(kernels.update(host, kernel, driver, options) if kernel else []),
    ]
    if of_toolkit:
        summary = f"Install and hold toolkit {required.toolkit}"
        steps.append(_install("toolkit.packages", summary, host, of_toolkit))
    steps += _from_files(host, "toolkit.packages", [one for one in package_files if one.name in pins.TOOLKIT_PACKAGES])
    return Packages(driver, steps, notices, kernel=kernel)
