"""Fingerprints of OpenPGP public keys (RFC 4880), since neither a node nor the controller is sure to have gpg."""

from __future__ import annotations

import base64
import hashlib
import re
from typing import Iterator

_BEGIN = "-----BEGIN PGP PUBLIC KEY BLOCK-----"
_BLOCK = re.compile(_BEGIN + r"(.*?)-----END PGP PUBLIC KEY BLOCK-----", re.DOTALL)
_PUBLIC_KEY_TAG = 6


def dearmor(armored: str) -> bytes:
    """Decode the armored key blocks in a text. Raises ValueError."""
    blocks = _BLOCK.findall(armored)
    if len(blocks) != armored.count(_BEGIN):
        raise ValueError("a key block has no end")
    data = b""
    for block in blocks:
        lines = [line.strip() for line in block.splitlines()]
        body = "".join(line for line in lines if ":" not in line and not line.startswith("="))
        data += base64.b64decode(body, validate=True)
    return data


def fingerprints(armored: str) -> list[str]:
    """The fingerprint of every primary key in an armored file. Raises ValueError for anything else."""
    try:
        keys = [packet for tag, packet in _packets(dearmor(armored)) if tag == _PUBLIC_KEY_TAG]
    except IndexError as error:
        raise ValueError("the key is cut short") from error
    if not keys:
        raise ValueError("it holds no public key")
    if any(key[:1] != b"\x04" for key in keys):
        raise ValueError("the key is not of version 4")
    return [hashlib.sha1(b"\x99" + len(key).to_bytes(2, "big") + key).hexdigest().upper() for key in keys]


def _packets(data: bytes) -> Iterator[tuple[int, bytes]]:
    at = 0
    while at < len(data):
        header = data[at]
        if not header & 0x80:
            raise ValueError("it is not OpenPGP data")
        if header & 0x40:
            tag, first = header & 0x3F, data[at + 1]
            if first < 192:
                size, length = 1, first
            elif first < 224:
                size, length = 2, ((first - 192) << 8) + data[at + 2] + 192
            elif first == 255:
                size, length = 5, int.from_bytes(data[at + 2 : at + 6], "big")
            else:
                raise ValueError("a packet has no definite length")
        else:
            if header & 3 == 3:
                raise ValueError("a packet has no definite length")
            tag, size = (header >> 2) & 0x0F, 1 << (header & 3)
            length = int.from_bytes(data[at + 1 : at + 1 + size], "big")
        start = at + 1 + size
        at = start + length
        if at > len(data):
            raise ValueError("the key is cut short")
        yield tag, data[start:at]
