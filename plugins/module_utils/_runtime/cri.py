"""One call to a runtime's CRI socket. Nodes have no gRPC library, and often no crictl.

A reply's status is in compressed trailers, which are not read: a call has succeeded if it brings a message.
"""

from __future__ import annotations

import socket
import struct

_PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
_DATA, _HEADERS, _RESET, _SETTINGS, _GO_AWAY = 0, 1, 3, 4, 7
_END_STREAM = _ACK = 1
_END_HEADERS = 4
_STREAM = 1


def field(number: int, value: bytes | str | int) -> bytes:
    """One field in the encoding of Protocol Buffers, for field numbers below 16."""
    if isinstance(value, int):
        return bytes([number << 3]) + _varint(value)
    data = value.encode() if isinstance(value, str) else value
    return bytes([number << 3 | 2]) + _varint(len(data)) + data


def _varint(value: int) -> bytes:
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + _varint(value >> 7)


def _frame(kind: int, flags: int, stream: int, payload: bytes = b"") -> bytes:
    return struct.pack(">I", len(payload))[1:] + struct.pack(">BBI", kind, flags, stream) + payload


def _request(method: str, message: bytes, seconds: int) -> bytes:
    headers = {":method": "POST", ":scheme": "http", ":path": method, ":authority": "localhost"}
    headers.update({"content-type": "application/grpc", "te": "trailers", "grpc-timeout": f"{seconds}S"})
    block = b"".join(
        b"\0" + b"".join(bytes([len(text)]) + text.encode() for text in header) for header in headers.items()
    )
    body = struct.pack(">BI", 0, len(message)) + message
    return _frame(_HEADERS, _END_HEADERS, _STREAM, block) + _frame(_DATA, _END_STREAM, _STREAM, body)


def call(address: str, method: str, message: bytes, seconds: int) -> bytes | None:
    """The reply's message, or None if the call failed in any way."""
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(seconds + 5)
        try:
            connection.connect(address)
            connection.sendall(_PREFACE + _frame(_SETTINGS, 0, 0) + _request(method, message, seconds))
            replies, body = connection.makefile("rb"), b""
            while len(head := replies.read(9)) == 9:
                kind, flags, payload = head[3], head[4], replies.read(int.from_bytes(head[:3], "big"))
                if kind == _SETTINGS and not flags & _ACK:
                    connection.sendall(_frame(_SETTINGS, _ACK, 0))
                body += payload if kind == _DATA else b""
                if kind in (_RESET, _GO_AWAY) or (kind in (_DATA, _HEADERS) and flags & _END_STREAM):
                    break
        except OSError:
            return None
    return body[5:] if body else None
