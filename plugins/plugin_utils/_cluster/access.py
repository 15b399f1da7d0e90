"""The server, the way to it and the identity that a kubeconfig gives, the same with every release of `kubernetes`."""

from __future__ import annotations

import ipaddress
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from logging.handlers import BufferingHandler
from typing import Any
from urllib.parse import quote, unquote, urlsplit

from ansible.constants import DEFAULT_LOCAL_TMP

from ...module_utils._system import tail
from ...module_utils._types import Json
from .._errors import CollectionError, missing_package
from . import kubeconfig
from .kubeconfig import TRY_IT

Headers = list[tuple[str, str]]


@contextmanager
def _logged_errors() -> Iterator[list[logging.LogRecord]]:
    """The package only logs why an exec plugin failed, and goes on without credentials."""
    handler = BufferingHandler(capacity=1000)
    handler.setLevel(logging.ERROR)
    logging.getLogger().addHandler(handler)
    try:
        yield handler.buffer
    finally:
        logging.getLogger().removeHandler(handler)


def _impersonation(user: Json) -> Headers:
    headers = [(f"Impersonate-{name}", user[key]) for key, name in (("as", "User"), ("as-uid", "Uid")) if key in user]
    headers += [("Impersonate-Group", group) for group in user.get("as-groups", [])]
    for key, values in user.get("as-user-extra", {}).items():
        headers += [(f"Impersonate-Extra-{quote(key, safe='')}", value) for value in values]
    return [(name, str(value)) for name, value in headers]


def _proxy_for(server: str) -> str | None:
    """The proxy that the environment names. As with kubectl, this machine is always reached directly."""
    from requests.utils import get_environ_proxies

    address = urlsplit(server)
    with suppress(ValueError):
        if address.hostname == "localhost" or ipaddress.ip_address(address.hostname or "").is_loopback:
            return None
    proxy: str | None = get_environ_proxies(server).get(address.scheme)
    return proxy if not proxy or "://" in proxy else f"http://{proxy}"


def _split_login(url: str) -> tuple[str, str]:
    """An address that can be shown, and the login that was in it."""
    address = urlsplit(url)
    login, _, host = address.netloc.rpartition("@")
    if not address.hostname or "@" in address.path + address.query + address.fragment:
        raise ValueError
    return f"{address.scheme}://{host}{address.path}".rstrip("/"), unquote(login)


class Access:
    def __init__(self, paths: str, context: str | None) -> None:
        try:
            import kubernetes
        except ImportError as error:
            raise missing_package("kubernetes") from error
        self._paths = paths
        cluster, self._user = kubeconfig.read(paths, context)
        self.configuration = kubernetes.client.Configuration()
        try:
            self._load(self._route(cluster), kubernetes.config.kube_config.KubeConfigLoader)
            self._impersonation = _impersonation(self._user)
            self.pool = kubernetes.client.ApiClient(self.configuration).rest_client.pool_manager
        except CollectionError:
            raise
        except Exception as error:
            # Other messages can quote the file, and so a key.
            known = isinstance(error, kubernetes.config.ConfigException | OSError)
            raise self._error(str(error) if known else f"it is not valid ({type(error).__name__})") from None

    @property
    def headers(self) -> Headers:
        """Who asks, and in whose name. The package's releases keep the token under different keys."""
        with self._asking_plugin():
            tokens = [self.configuration.get_api_key_with_prefix(key) for key in list(self.configuration.api_key)]
        return [*(("Authorization", token.strip()) for token in tokens[:1]), *self._impersonation]

    def _error(self, reason: str) -> CollectionError:
        return CollectionError(f"{self._paths} cannot be used: {tail(reason, 5).rstrip('.')}.", TRY_IT)

    @contextmanager
    def _asking_plugin(self) -> Iterator[None]:
        with _logged_errors() as errors:
            yield
        if errors and "exec" in self._user:
            raise self._error(f"its exec plugin {self._user['exec'].get('command')} failed: {errors[0].getMessage()}")

    def _route(self, cluster: Json) -> Json:
        """Sets the proxy, and returns what is left of the cluster for the package."""
        from urllib3.util import make_headers

        try:
            server, login = _split_login(cluster.get("server", ""))
            proxy = cluster.pop("proxy-url", None) or _proxy_for(server)
            address, proxy_login = _split_login(proxy) if proxy else (None, "")
        except ValueError:
            raise self._error("its server, or the proxy for it, is not an address like https://host:6443") from None
        if login:
            self._user = {**dict(zip(("username", "password"), login.partition(":")[::2], strict=True)), **self._user}
        self.configuration.proxy, self.configuration.no_proxy = address, None
        self.configuration.proxy_headers = make_headers(proxy_basic_auth=proxy_login) if proxy_login else None
        return {**cluster, "server": server}

    def _load(self, cluster: Json, new_loader: Any) -> None:
        config = {
            "contexts": [{"name": "it", "context": {"cluster": "it", "user": "it"}}],
            "clusters": [{"name": "it", "cluster": cluster}],
            "users": [{"name": "it", "user": self._user}],
        }
        # The package copies keys to files that it removes at exit, which Ansible's workers never reach.
        loader = new_loader(config, "it", config_base_path=os.getcwd(), temp_file_path=DEFAULT_LOCAL_TMP)
        with self._asking_plugin():
            loader.load_and_set(self.configuration)
        if "auth-provider" in self._user and not self.configuration.api_key:
            raise self._error(f"its auth-provider {self._user['auth-provider'].get('name')} gave no token")
