"""Writing a Debian package from the description that an RPM is written from."""

from __future__ import annotations

import gzip
import shutil
import tarfile
import tempfile
from pathlib import PurePosixPath
from typing import IO

from ...module_utils._rpm_writer import File, Package
from .._model.supply import DEBIAN_ARCHITECTURES

_SCRIPTS = {"post": "postinst", "postun": "postrm"}


def _tar(files: list[File], target: IO[bytes]) -> None:
    folders = sorted({str(parent) for file in files for parent in PurePosixPath(file.path).parents})
    with (
        gzip.GzipFile("", "wb", 6, target, mtime=0) as stream,
        tarfile.open(fileobj=stream, mode="w|", format=tarfile.GNU_FORMAT) as archive,
    ):
        for folder in folders:
            entry = tarfile.TarInfo(f".{folder}")
            entry.type, entry.mode = tarfile.DIRTYPE, 0o755
            archive.addfile(entry)
        for file in sorted(files, key=lambda file: (bool(file.link), file.path)):
            entry = tarfile.TarInfo(f".{file.path}")
            entry.mode, entry.size = (0o777, 0) if file.link else (file.mode, file.size)
            entry.type, entry.linkname = (tarfile.SYMTYPE, file.link) if file.link else (tarfile.REGTYPE, "")
            with file.open() as content:
                archive.addfile(entry, content)


def _control(package: Package) -> list[File]:
    fields = {
        "Package": package.name,
        "Version": f"{package.version}-{package.release}",
        "Architecture": DEBIAN_ARCHITECTURES[package.arch],
        "Maintainer": "gpuready.k8s",
        "Installed-Size": sum(file.size for file in package.files) >> 10,
        "Description": package.summary,
    }
    return [
        File("/control", data="".join(f"{key}: {value}\n" for key, value in fields.items()).encode()),
        *(File(f"/{_SCRIPTS[name]}", 0o755, f"#!/bin/sh\n{text}".encode()) for name, text in package.scripts.items()),
    ]


def _member_head(name: str, size: int) -> bytes:
    return f"{name:<16}{0:<12}{0:<6}{0:<6}{100644:<8}{size:<10}`\n".encode()


def write(package: Package, target: IO[bytes], scratch: str | None = None) -> None:
    target.write(b"!<arch>\n" + _member_head("debian-binary", 4) + b"2.0\n")
    for name, files in (("control.tar.gz", _control(package)), ("data.tar.gz", package.files)):
        with tempfile.TemporaryFile(dir=scratch) as member:
            _tar(files, member)
            size = member.tell()
            member.seek(0)
            target.write(_member_head(name, size))
            shutil.copyfileobj(member, target)
        target.write(b"\n" * (size % 2))
