"""Compiling the modules on another machine, which needs only sh and tar, and podman or a compiler."""

from __future__ import annotations

import io
import re
import shlex
import tarfile
from pathlib import Path
from typing import Protocol

from ...module_utils import _build_log
from ...module_utils._system import tail, text_of
from .._errors import CollectionError
from .._model.supply import Build, BuildContainer
from .._settings.schema import Settings
from .run_archive import Unpacked

_SCRIPT = Path(__file__).with_name("build-modules.sh")
_NEEDED = ("nvidia.ko", "nvidia-uvm.ko")
_TIMED_OUT = ("124", "137")
_UNSIGNED = "Koji may have old headers only unsigned: to trust HTTPS alone, set gpu_allow_unsigned_headers: true."


class Machine(Protocol):
    def exchange(self, script: str, *arguments: str, send: Path, receive: Path | None = None) -> str:
        """Run a script with sh. $1 is the path of a copy of `send`, and $2 is where it must put `receive`."""


def _job(source: Unpacked, build: Build, build_container: BuildContainer | None, path: Path) -> None:
    folder = source.folder / ("kernel-open" if build.flavor == "open" else "kernel")
    if not (folder / "Makefile").is_file():
        raise CollectionError(f"{build.archive} has no source of the {build.flavor} modules.", "Set gpu_driver_flavor.")
    variables = [f"KERNEL_UNAME={build.kernel}", "IGNORE_CC_MISMATCH=1", "NV_EXCLUDE_KERNEL_MODULES=nvidia-peermem"]
    variables += [f"SYSSRC={build_container.headers}"] if build_container and build_container.headers else []
    variables += [f"CC={build.compiler}"] if build.compiler else []
    texts = {"compile": f'make -C source -j"$(nproc)" modules {shlex.join(variables)}\n'}
    if build_container:
        texts["prepare"] = " ||\n".join(f"{{ {attempt}; }}" for attempt in build_container.attempts) + "\n"
        texts["repos/gpuready.repo"] = build_container.repositories
    with tarfile.open(path, "w:gz", compresslevel=1) as archive:
        archive.add(folder, "source")
        archive.add(_SCRIPT, "build-modules.sh")
        for name, text in texts.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(text.encode())
            archive.addfile(entry, io.BytesIO(text.encode()))


def contents(path: Path) -> dict[str, bytes]:
    with tarfile.open(path) as archive:
        files = ((member.name, archive.extractfile(member)) for member in archive if member.isfile())
        return {name.removeprefix("./"): file.read() for name, file in files if file}


def modules(path: Path) -> dict[str, bytes]:
    return {name: data for name, data in contents(path).items() if re.fullmatch(r"nvidia[\w-]*\.ko", name)}


def _failure(
    build: Build, build_container: BuildContainer | None, files: dict[str, bytes], log_path: Path
) -> CollectionError:
    logs = {name: text_of(files.get(f"{name}.log", b"")) for name in ("machine", "prepare", "compile")}
    log_path.write_text("".join(logs.values()))
    what, whole = f"Driver {build.version} ({build.flavor})", f"The whole log is {log_path}."
    if text_of(files.get("status", b"")).strip() in _TIMED_OUT:
        return CollectionError(
            f"{what} was not built in time, or its build was killed.", f"Raise gpu_install_timeout. {whole}"
        )
    if "compile.log" in files:
        return CollectionError(
            f"{what} does not compile for kernel {build.kernel}:\n{_build_log.errors(logs['compile'])}",
            f"Set gpu_driver_version to a release that supports this kernel, or try the method packages. {whole}",
        )
    if "prepare.log" in files:
        last = f"{_UNSIGNED} {whole}" if build_container and build_container.skips_unsigned else whole
        return CollectionError(
            f"The build container got no compiler, or no headers for {build.kernel}:\n{tail(logs['prepare'], 6)}",
            f"Check the builder's network, gpu_proxy and gpu_mirrors, or give a gpu_build_image that has them. {last}",
        )
    return CollectionError(
        f"The build {f'container {build_container.image} ' if build_container else ''}did not start:\n"
        f"{tail(logs['machine'], 6)}",
        "It needs podman, and a way to that image. Set gpu_build_image, gpu_proxy or gpu_driver_builder.",
    )


def _check(build: Build, found: dict[str, bytes]) -> None:
    for name in _NEEDED:
        if f"vermagic={build.kernel} ".encode() not in found.get(name, b""):
            raise CollectionError(
                f"The build has left no {name} for kernel {build.kernel}.", "Check the builder's headers."
            )
    if f"version={build.version}".encode() not in found[_NEEDED[0]]:
        raise CollectionError(
            f"The module that was built is not of version {build.version}.", f"Check {build.archive}."
        )


def compile_modules(
    machine: Machine,
    settings: Settings,
    source: Unpacked,
    build: Build,
    build_container: BuildContainer | None,
    path: Path,
) -> None:
    """Writes a tar of the modules and the logs to `path`."""
    job = source.folder / ".job.tar.gz"
    _job(source, build, build_container, job)
    arguments = (
        str(settings.install_timeout),
        build.machine,
        build_container.image if build_container else "",
        settings.proxy or "",
    )
    machine.exchange(_SCRIPT.read_text(), *arguments, send=job, receive=path)
    files = contents(path)
    if files.get("status", b"").strip() != b"0":
        raise _failure(build, build_container, files, path.with_name(f"{build.filename.removesuffix('.tar')}.log"))
    _check(build, modules(path))
