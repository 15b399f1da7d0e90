"""One program in a pod, over the WebSocket of the API's `exec`."""

from __future__ import annotations

import json
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlencode

from ...module_utils._system import text_of
from ...module_utils._types import Json
from .._cluster.api import Api, error_of
from .._errors import missing_package

# The first byte of a message says which of these it belongs to.
_STDIN, _STDOUT, _STDERR, _STATUS = (bytes([number]) for number in range(4))
# The oldest servers that we support have no later protocol. This one cannot close stdin, so lengths go first.
_PROTOCOL = "v4.channel.k8s.io"
_CHUNK = 1 << 16
_SILENCE_SECONDS = 60


class Broken(Exception):
    """The stream could not be opened, or has ended early. Another may work."""


def _tls(configuration: Any) -> Json:
    options = {
        "cert_reqs": ssl.CERT_REQUIRED if configuration.verify_ssl else ssl.CERT_NONE,
        "ca_certs": configuration.ssl_ca_cert,
        "certfile": configuration.cert_file,
        "keyfile": configuration.key_file,
        "server_hostname": getattr(configuration, "tls_server_name", None),
    }
    return {name: value for name, value in options.items() if value is not None}


class Stream:
    def __init__(self, api: Api, pod_path: str, argv: list[str]) -> None:
        """Raises Broken, or ApiError if the server refuses."""
        try:
            import websocket
            from kubernetes.stream.ws_client import websocket_proxycare
        except ImportError as error:
            raise missing_package("websocket-client") from error
        self._failures = (websocket.WebSocketException, OSError)
        self._buffer, self._complaints = bytearray(), b""
        query = urlencode({"command": argv, "stdin": "true", "stdout": "true", "stderr": "true"}, doseq=True)
        url = f"ws{api.server.removeprefix('http')}{pod_path}/exec?{query}"
        configuration = api.configuration
        route = websocket_proxycare({}, configuration, url, None) if configuration.proxy else {"http_no_proxy": ["*"]}
        with self._guarded():
            try:
                self._socket = websocket.create_connection(
                    url,
                    timeout=_SILENCE_SECONDS,
                    header=[f"{name}: {value}" for name, value in api.credentials],
                    subprotocols=[_PROTOCOL],
                    sslopt=_tls(configuration),
                    redirect_limit=0,
                    **route,
                )
            except websocket.WebSocketBadStatusException as error:
                answer = text_of(getattr(error, "resp_body", None) or b"")
                raise error_of(f"GET {pod_path}/exec", error.status_code, answer) from None

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            yield
        except self._failures as error:
            raise Broken(f"{str(error).rstrip('.') or type(error).__name__}.") from None

    def close(self) -> None:
        self._socket.shutdown()

    def send(self, data: bytes) -> None:
        with self._guarded():
            for start in range(0, len(data), _CHUNK):
                self._socket.send_binary(_STDIN + data[start : start + _CHUNK])

    def _receive(self) -> str | None:
        """One message. Once the program has ended, returns what there is to say about that."""
        with self._guarded():
            message = self._socket.recv()
        if not isinstance(message, bytes):
            return "the server has closed the stream."
        kind, data = message[:1], message[1:]
        if kind == _STDOUT:
            self._buffer += data
        elif kind == _STDERR:
            self._complaints = (self._complaints + data)[-2000:]
        elif kind == _STATUS and data:
            said = text_of(self._complaints).strip()
            return f"{said or json.loads(data).get('message', 'it has ended early')}."
        return None

    def _fill(self) -> None:
        if ending := self._receive():
            raise Broken(ending)

    def line(self) -> str:
        while b"\n" not in self._buffer:
            self._fill()
        line, _, self._buffer = self._buffer.partition(b"\n")
        return text_of(line)

    def chunks(self, size: int) -> Iterator[bytes]:
        while size:
            while not self._buffer:
                self._fill()
            chunk = bytes(self._buffer[:size])
            del self._buffer[:size]
            size -= len(chunk)
            yield chunk

    def await_end(self) -> None:
        while not self._receive():
            self._buffer.clear()
