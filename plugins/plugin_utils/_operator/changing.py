"""Carrying out the steps that install and configure the operator."""

from __future__ import annotations

from functools import partial

from ...module_utils._types import Json
from .._cluster import documents, manifests
from .._cluster.api import PATCH_MANAGER, Api
from .._errors import CollectionError
from .._settings.schema import Settings
from .._waiting import NotYet, Progress, wait_for
from . import helm, olm
from .model import POLICIES, RELEASE
from .reading import live_policy


def _await_served(api: Api, path: str) -> None:
    conditions = documents.get(api.call("GET", path), "status", "conditions") or []
    if not any(condition["type"] == "Established" and condition["status"] == "True" for condition in conditions):
        raise NotYet("it is not established.")


def install_chart(api: Api, settings: Settings, progress: Progress, chart: str, values: Json) -> None:
    for definition in helm.definitions(chart, with_subcharts=bool(values["nfd"]["enabled"])):
        name = definition["metadata"]["name"]
        path = f"/apis/apiextensions.k8s.io/v1/customresourcedefinitions/{name}"
        wanted = {key: part for key, part in definition.items() if key != "status"}
        api.apply(path, manifests.marked(wanted, api.find(path)), force="true")
        wait_for(f"the CRD {name}", 60, partial(_await_served, api, path), progress)
    try:
        helm.install(settings, chart, values)
    except CollectionError as error:
        scope = f"{RELEASE} --namespace {settings.namespace}"
        fix = f"See `helm history {scope}`. A release that an interrupted run left pending needs `helm rollback`."
        raise CollectionError(error.cause, error.fix or fix) from None


def install_bundle(api: Api, settings: Settings, progress: Progress, version: str) -> None:
    probe = partial(olm.advance, api, settings.namespace, version)
    fix = f"See `oc -n {settings.namespace} describe subscriptions,installplans,clusterserviceversions`."
    wait_for(f"OLM to install operator {version}", settings.operator_timeout, probe, progress, fix)


def _without_nulls(document: Json) -> Json:
    return {k: _without_nulls(v) if isinstance(v, dict) else v for k, v in document.items() if v is not None}


def set_policy(api: Api, spec: Json, namespace: str, csv: str | None) -> None:
    """Try it first, since the server drops the fields that it does not know, and then read it back."""
    live = live_policy(api)
    if live and not documents.lacking(live["spec"], spec):
        return
    if live:
        request = ("PATCH", f"{POLICIES}/{live['metadata']['name']}", "merge-patch+json")
        body = {"spec": documents.restricted(documents.merged(live["spec"], spec), spec)}
    elif csv:
        example = olm.example_policy(api, namespace, csv)
        request = ("POST", POLICIES, "json")
        body = {**example, "spec": _without_nulls(documents.merged(example["spec"], spec))}
    else:
        raise CollectionError(
            "The chart has made no ClusterPolicy.", "Leave clusterPolicy.deployCR on in gpu_operator_values."
        )
    method, path, kind = request
    for dry_run in ("All", None):
        stored = api.call(method, path, body, kind, fieldManager=PATCH_MANAGER, dryRun=dry_run)
        if dropped := documents.lacking(stored["spec"], spec):
            raise CollectionError(
                f"The ClusterPolicy does not keep {', '.join(dropped)}.",
                "Compare gpu_operator_values with `kubectl explain clusterpolicy.spec`.",
            )
