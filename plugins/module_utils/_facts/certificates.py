"""The certificates that a kernel takes modules from, read without mokutil."""

from __future__ import annotations

import hashlib
import re
import struct
from typing import Iterator

from .tree import Tree
from .types import Certificates

_X509 = bytes.fromhex("a159c0a5e494a74a87b5ab155c2bf072")
_VARIABLES = ("MokListRT*-605dab50-e046-4300-abb6-3dd810dd8b23", "db-d719b2cb-3d3a-4596-a3bc-dad00e67656f")
_ATTRIBUTES, _LIST_HEADER, _OWNER = 4, 28, 16


def parse_lists(data: bytes) -> Iterator[bytes]:
    """The DER certificates in a row of EFI signature lists."""
    at = 0
    while at + _LIST_HEADER <= len(data):
        size, header, entry = struct.unpack_from("<3I", data, at + 16)
        if size < _LIST_HEADER or entry <= _OWNER:
            return
        if data[at : at + 16] == _X509:
            end = min(at + size, len(data))
            yield from (data[start + _OWNER : start + entry] for start in range(at + _LIST_HEADER + header, end, entry))
        at += size


def observe(tree: Tree) -> Certificates:
    """The firmware's by SHA-256, and the kernel's by key id. Only the latter shows a key that was built in."""
    lists = [tree.data("/sys/firmware/efi/mok-variables/MokListRT") or b""]
    for pattern in _VARIABLES:
        lists += [(tree.data(p) or b"")[_ATTRIBUTES:] for p in tree.matching(f"/sys/firmware/efi/efivars/{pattern}")]
    digests = {hashlib.sha256(certificate).hexdigest() for data in lists for certificate in parse_lists(data)}
    key_ids = re.findall(r"(?m) asymmetri .*: ([0-9a-f]{16,}): X509\.", tree.text("/proc/keys") or "")
    return {"sha256": sorted(digests), "key_ids": sorted(set(key_ids))}
