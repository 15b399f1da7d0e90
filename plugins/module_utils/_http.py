"""HTTP from a node, trusting what the node trusts."""

from __future__ import annotations

import http.client
import os
import ssl
import urllib.request
from contextlib import contextmanager
from typing import IO, Iterator

from ._errors import NodeError
from ._proxy import DIRECT
from ._system import text_of

# A portable Python does not know where the distribution keeps its certificates.
_BUNDLES = ("/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem", "/etc/pki/tls/certs/ca-bundle.crt")
_TIMEOUT_SECONDS = 30


@contextmanager
def fetch(url: str, proxy: str | None = None, method: str = "GET") -> Iterator[IO[bytes]]:
    context = ssl.create_default_context(cafile=next(filter(os.path.exists, _BUNDLES), None))
    proxies = {"http": proxy, "https": proxy} if proxy else None
    opener = urllib.request.build_opener(
        urllib.request.ProxyHandler({} if proxy == DIRECT else proxies),
        urllib.request.HTTPSHandler(context=context),
    )
    try:
        request = urllib.request.Request(url, method=method, headers={"User-Agent": "gpuready.k8s"})
        with opener.open(request, timeout=_TIMEOUT_SECONDS) as response:
            yield response
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise NodeError(f"{url}: {error}") from error


def text(url: str, proxy: str | None = None) -> str:
    with fetch(url, proxy) as response:
        return text_of(response.read(4 << 20))
