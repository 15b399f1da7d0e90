"""Magnum's API, on the credentials and connections of openstacksdk, which has no calls for node groups."""

from __future__ import annotations

import difflib
import os
import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import parse_qs, urlsplit

from ...module_utils._types import Json
from .._errors import CollectionError, missing_package
from .model import Cluster

# The first with node groups.
_VERSION = "1.9"
_TIMEOUT_SECONDS = 60
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_CREDENTIALS = "Check clouds.yaml or the OS_* variables with `openstack coe cluster list`."


class CloudError(CollectionError):
    """`status` is Magnum's HTTP status, or 0 if the cloud did not answer."""

    status = 0

    @property
    def is_passing(self) -> bool:
        return self.status in (0, 429) or self.status >= 500


def _error(request: str, response: Any) -> CollectionError:
    try:
        problem = response.json()["errors"][0]
    except (ValueError, LookupError, TypeError):
        problem = {"detail": response.text.strip()[:200]}
    if response.status_code == 406:
        newest = problem.get("max_version") or response.headers.get("OpenStack-API-Maximum-Version", "an older one")
        return CollectionError(
            f"This cloud's Magnum API is too old for node groups: they need version {_VERSION}, and it has "
            f"{newest.removeprefix('container-infra ')}.",
            "Get a kubeconfig with `openstack coe cluster config`, and use the inventory plugin gpuready.k8s.nodes.",
        )
    detail = str(problem.get("detail") or problem.get("title")).rstrip(".")
    error = CloudError(f"Magnum refused {request} ({response.status_code}): {detail}.", _CREDENTIALS)
    error.status = response.status_code
    return error


class Cloud:
    def __init__(self, name: str | None) -> None:
        try:
            import openstack
            from keystoneauth1 import exceptions
        except ImportError as error:
            raise missing_package("openstacksdk") from error
        self._auth_errors, self._sdk_error = exceptions, openstack.exceptions.SDKException
        try:
            region = openstack.config.get_cloud_region(cloud=name, app_name="gpuready.k8s")
            region.config["api_timeout"] = region.config.get("api_timeout") or _TIMEOUT_SECONDS
            self._connection = openstack.connection.Connection(config=region)
        except Exception as error:
            # A parser's message can quote the file, and so a password.
            is_known = isinstance(error, self._sdk_error | exceptions.ClientException)
            reason = str(error).rstrip(".") if is_known else f"clouds.yaml cannot be read ({type(error).__name__})"
            is_named = name or os.environ.get("OS_CLOUD") or os.environ.get("OS_AUTH_URL")
            fix = _CREDENTIALS if is_named else "Name an entry of clouds.yaml in $OS_CLOUD, or source an openrc file."
            raise CollectionError(f"There are no usable OpenStack credentials: {reason}.", fix) from None

    def _call(self, method: str, path: str, body: Json | None = None, query: Json | None = None) -> Json:
        errors, headers = self._auth_errors, {"OpenStack-API-Version": f"container-infra {_VERSION}"}
        try:
            self._connection.session.get_token()
            magnum = self._connection.container_infrastructure_management
            response = magnum.request(path, method, json=body, params=query, headers=headers)
        except errors.Unauthorized:
            raise CollectionError("Keystone has rejected the OpenStack credentials (401).", _CREDENTIALS) from None
        except errors.CatalogException as error:
            fix = "Check the region and the project, and look for container-infra in `openstack catalog list`."
            raise CollectionError(f"This cloud offers no Magnum: {str(error).rstrip('.')}.", fix) from None
        except (errors.ConnectionError, errors.DiscoveryFailure, errors.HttpServerError) as error:
            raise CloudError(f"The cloud does not answer: {str(error).rstrip('.')}.", _CREDENTIALS) from None
        except (errors.ClientException, self._sdk_error) as error:
            raise CollectionError(f"The cloud cannot be used: {str(error).rstrip('.')}.", _CREDENTIALS) from None
        if response.status_code >= 300:
            raise _error(f"{method} {path}", response)
        try:
            return dict(response.json())
        except (ValueError, TypeError):
            raise CollectionError(f"What answers at {response.url} is not Magnum.", _CREDENTIALS) from None

    def _find(self, path: str, absent: tuple[int, ...] = (404,)) -> Json | None:
        try:
            return self._call("GET", path)
        except CloudError as error:
            if error.status in absent:
                return None
            raise

    def _items(self, path: str) -> Iterator[Json]:
        """The items of all pages.

        Only the marker of `next` is used: behind a proxy, its address may not be one to send a token to.
        """
        query: dict[str, str] = {}
        while True:
            page = self._call("GET", path, query=query)
            yield from page[path.rpartition("/")[2]]
            if not page.get("next"):
                return
            query = {"marker": parse_qs(urlsplit(page["next"]).query)["marker"][0]}

    def uuid_of(self, name: str) -> str:
        if _UUID.fullmatch(name) and self._find(f"/clusters/{name}"):
            return name
        clusters = list(self._items("/clusters"))
        found = [cluster for cluster in clusters if cluster["name"] == name]
        if len(found) > 1:
            listed = ", ".join(f"{cluster['uuid']} ({cluster['status']})" for cluster in found)
            raise CollectionError(
                f"{len(found)} clusters are named {name}: {listed}.", "Name the one you mean by its UUID."
            )
        if not found:
            close = difflib.get_close_matches(name, [str(cluster["name"]) for cluster in clusters], n=1)
            fix = f"Did you mean {close[0]}?" if close else "See `openstack coe cluster list`, and check the project."
            raise CollectionError(f"None of this project's {len(clusters)} clusters is named {name}.", fix)
        return str(found[0]["uuid"])

    def cluster(self, uuid: str) -> Cluster:
        """A list of node groups has neither addresses nor labels, so each is fetched."""
        record, path = self._call("GET", f"/clusters/{uuid}"), f"/clusters/{uuid}/nodegroups"
        groups = [self._find(f"{path}/{listed['uuid']}") for listed in self._items(path)]
        template = self._find(f"/clustertemplates/{record['cluster_template_id']}", absent=(403, 404)) or {}
        distro, labels = template.get("cluster_distro") or "", template.get("labels") or {}
        return Cluster(record, list(filter(None, groups)), distro, labels)

    def authority(self, cluster: Cluster) -> str | None:
        """The cluster's CA certificate, or None if this user may not have it."""
        return (self._find(f"/certificates/{cluster.uuid}", absent=(403, 404)) or {}).get("pem")

    def sign(self, cluster: Cluster, request: str) -> str:
        return str(self._call("POST", "/certificates", {"cluster_uuid": cluster.uuid, "csr": request})["pem"])
