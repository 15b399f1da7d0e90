"""Writing an RPM. Fedora CoreOS has no rpmbuild, and the controller need not have it."""

from __future__ import annotations

import gzip
import hashlib
import io
import os
import shutil
import stat
import struct
import tempfile
from dataclasses import dataclass, field
from typing import IO, Any, Iterator, Sequence, Tuple

from ._system import read_bytes, write_atomic

# Of a package that holds one text file.
VERSION, RELEASE, ARCH = "1.0", "1", "noarch"

_INT16, _INT32, _STRING, _BINARY, _STRINGS, _I18N = 3, 4, 6, 7, 8, 9
_SIGNATURE_REGION, _HEADER_REGION = 62, 63
_SHA256 = 8
_EQUAL, _RPMLIB_AT_MOST = 8, (1 << 24) | 8 | 2
_FEATURES = {"CompressedFileNames": "3.0.4-1", "FileDigests": "4.6.0-1", "PayloadFilesHavePrefix": "4.0-1"}
# The tags of each script and of its interpreter.
_SCRIPTS = {"post": (1024, 1086), "postun": (1026, 1088), "posttrans": (1152, 1154)}
_COMPRESSION = 6

_Entry = Tuple[int, int, Sequence[Any]]


@dataclass(frozen=True)
class File:
    """With the bytes in `data`, those of the file `source`, a symbolic link to `link`, or a folder."""

    path: str
    mode: int = 0o644
    data: bytes = b""
    source: str | None = None
    link: str | None = None
    is_folder: bool = False

    @property
    def size(self) -> int:
        return os.path.getsize(self.source) if self.source else len(self.link.encode() if self.link else self.data)

    @property
    def whole_mode(self) -> int:
        return stat.S_IFLNK | 0o777 if self.link else (stat.S_IFDIR if self.is_folder else stat.S_IFREG) | self.mode

    def open(self) -> IO[bytes]:
        return open(self.source, "rb") if self.source else io.BytesIO(self.link.encode() if self.link else self.data)


@dataclass(frozen=True)
class Package:
    name: str
    version: str
    release: str
    arch: str
    summary: str
    files: list[File]
    license: str = "Apache-2.0"
    # Exact versions, by capability.
    requires: dict[str, str] = field(default_factory=dict)
    # Shell scripts, by a key of _SCRIPTS.
    scripts: dict[str, str] = field(default_factory=dict)


def _header(region: int, entries: list[_Entry]) -> bytes:
    """An index and a store, with the region entry that marks both as immutable."""
    index, store = b"", b""
    for tag, kind, values in sorted(entries):
        if kind in (_INT16, _INT32):
            code = "H" if kind == _INT16 else "I"
            store += b"\0" * (-len(store) % struct.calcsize(code))
            data = struct.pack(f">{len(values)}{code}", *values)
        else:
            data = bytes(values) if kind == _BINARY else b"".join(value.encode() + b"\0" for value in values)
        index += struct.pack(">4i", tag, kind, len(store), len(values))
        store += data
    count = len(entries) + 1
    index = struct.pack(">4i", region, _BINARY, len(store), 16) + index
    store += struct.pack(">4i", region, _BINARY, -16 * count, 16)
    return b"\x8e\xad\xe8\x01\0\0\0\0" + struct.pack(">2i", count, len(store)) + index + store


def _cpio_head(name: str, size: int, inode: int, mode: int) -> bytes:
    fields = (inode, mode, 0, 0, 1, 0, size, 0, 0, 0, 0, len(name.encode()) + 1, 0)
    head = ("070701" + "".join(f"{field:08x}" for field in fields) + name + "\0").encode()
    return head + b"\0" * (-len(head) % 4)


def _chunks(stream: IO[bytes]) -> Iterator[bytes]:
    return iter(lambda: stream.read(1 << 20), b"")


def _sha256(stream: IO[bytes]) -> str:
    digest = hashlib.sha256()
    for chunk in _chunks(stream):
        digest.update(chunk)
    return digest.hexdigest()


def _write_payload(files: list[File], payload: IO[bytes]) -> tuple[list[str], int]:
    """Returns the files' digests, and the size before compression."""
    digests = []
    with gzip.GzipFile("", "wb", _COMPRESSION, payload, mtime=0) as archive:
        for inode, file in enumerate(files, 1):
            archive.write(_cpio_head(f".{file.path}", file.size, inode, file.whole_mode))
            with file.open() as stream:
                shutil.copyfileobj(stream, archive)
                stream.seek(0)
                digests.append("" if file.link or file.is_folder else _sha256(stream))
            archive.write(b"\0" * (-file.size % 4))
        archive.write(_cpio_head("TRAILER!!!", 0, 0, 0))
        return digests, archive.tell()


def _file_entries(files: list[File], digests: list[str]) -> list[_Entry]:
    folders, count = sorted({f"{os.path.dirname(file.path)}/" for file in files}), len(files)
    return [
        (1009, _INT32, [sum(file.size for file in files)]),
        # Size, mode, rdev, time, digest, link target, flags, owner, group, and what to verify: everything.
        (1028, _INT32, [file.size for file in files]),
        (1030, _INT16, [file.whole_mode for file in files]),
        (1033, _INT16, [0] * count),
        (1034, _INT32, [0] * count),
        (1035, _STRINGS, digests),
        (1036, _STRINGS, [file.link or "" for file in files]),
        (1037, _INT32, [0] * count),
        (1039, _STRINGS, ["root"] * count),
        (1040, _STRINGS, ["root"] * count),
        (1045, _INT32, [0xFFFFFFFF] * count),
        # Device, inode, language, and the path in three parts.
        (1095, _INT32, [1] * count),
        (1096, _INT32, list(range(1, count + 1))),
        (1097, _STRINGS, [""] * count),
        (1116, _INT32, [folders.index(f"{os.path.dirname(file.path)}/") for file in files]),
        (1117, _STRINGS, [os.path.basename(file.path) for file in files]),
        (1118, _STRINGS, folders),
        (5011, _INT32, [_SHA256]),
    ]


def _package_entries(package: Package) -> list[_Entry]:
    whole_version = f"{package.version}-{package.release}"
    entries: list[_Entry] = [
        (100, _STRINGS, ["C"]),  # The locales of the translated strings.
        (1000, _STRING, [package.name]),
        (1001, _STRING, [package.version]),
        (1002, _STRING, [package.release]),
        (1004, _I18N, [package.summary]),
        (1005, _I18N, [package.summary]),  # Description.
        (1006, _INT32, [0]),  # Build time.
        (1014, _STRING, [package.license]),
        (1021, _STRING, ["linux"]),
        (1022, _STRING, [package.arch]),
        (1044, _STRING, [f"{package.name}-{whole_version}.src.rpm"]),  # Without it, this would be a source package.
        # Provides and Requires: names, flags and versions.
        (1047, _STRINGS, [package.name]),
        (1112, _INT32, [_EQUAL]),
        (1113, _STRINGS, [whole_version]),
        (1049, _STRINGS, [*package.requires, *(f"rpmlib({feature})" for feature in _FEATURES)]),
        (1048, _INT32, [_EQUAL] * len(package.requires) + [_RPMLIB_AT_MOST] * len(_FEATURES)),
        (1050, _STRINGS, [*package.requires.values(), *_FEATURES.values()]),
        # The payload's format, compressor and level.
        (1124, _STRING, ["cpio"]),
        (1125, _STRING, ["gzip"]),
        (1126, _STRING, [str(_COMPRESSION)]),
    ]
    for name, script in package.scripts.items():
        entries += [(_SCRIPTS[name][0], _STRING, [script]), (_SCRIPTS[name][1], _STRING, ["/bin/sh"])]
    return entries


def write(package: Package, target: IO[bytes], scratch: str | None = None) -> None:
    """The same package always gives the same bytes. `scratch` is a folder with room for a copy."""
    files = sorted(package.files, key=lambda file: file.path)
    with tempfile.TemporaryFile(dir=scratch) as payload:
        digests, unpacked = _write_payload(files, payload)
        size = payload.tell()
        payload.seek(0)
        payload_digest: list[_Entry] = [(5092, _STRINGS, [_sha256(payload)]), (5093, _INT32, [_SHA256])]
        header = _header(_HEADER_REGION, [*_package_entries(package), *_file_entries(files, digests), *payload_digest])
        signature = _header(
            _SIGNATURE_REGION,
            [
                (269, _STRING, [hashlib.sha1(header).hexdigest()]),  # EL7's RPM knows no later digest.
                (273, _STRING, [hashlib.sha256(header).hexdigest()]),
                (1000, _INT32, [len(header) + size]),
                (1007, _INT32, [unpacked]),
            ],
        )
        lead = struct.pack(">4s2B2h66s2h16x", b"\xed\xab\xee\xdb", 3, 0, 0, 1, package.name.encode(), 1, 5)
        target.write(lead + signature + b"\0" * (-len(signature) % 8) + header)
        payload.seek(0)
        shutil.copyfileobj(payload, target)


def ensure(dest: str, name: str, summary: str, path: str, content: str, check: str | None = None) -> dict[str, Any]:
    """A package with one text file. `check` is a shell script for %posttrans."""
    files, scripts, package = [File(path, data=content.encode())], {"posttrans": check} if check else {}, io.BytesIO()
    write(Package(name, VERSION, RELEASE, ARCH, summary, files, scripts=scripts), package)
    changed = read_bytes(dest) != package.getvalue()
    if changed:
        write_atomic(dest, package.getvalue())
    return {"changed": changed}
