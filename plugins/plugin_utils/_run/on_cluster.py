"""Carrying out the operations on the cluster's objects."""

from __future__ import annotations

from dataclasses import replace

from .._cluster import applying, manifests, remediation
from .._model import cluster_operations as op
from .._operator import changing, leftovers
from .context import Context


def take(context: Context, operation: op.ClusterOperation) -> None:
    api, settings, notices = context.api, context.record.host.settings, context.record.outcome.notices
    match operation:
        case op.Apply(manifest):
            applying.apply(api, manifest)
        case op.Delete(manifest):
            api.find(manifests.path(manifest), "DELETE")
        case op.ResumeHealer(healer, token):
            remediation.set_paused(api, token, healer, False)
        case op.HoldOperands(names):
            for name in names:
                replace(context.k8s_node, name=name).hold()
        case op.InstallChart(chart, values):
            changing.install_chart(api, settings, context.progress, chart, values)
        case op.InstallBundle(version):
            changing.install_bundle(api, settings, context.progress, version)
        case op.SetPolicy(spec, namespace, csv):
            changing.set_policy(api, spec, namespace, csv)
        case op.RemoveOperator(source, csv):
            leftovers.remove_operator(api, settings, source, csv)
        case op.RemoveOperatorLabels(names):
            for name in names:
                leftovers.remove_operator_labels(api, name)
        case op.RemoveFeatureLabels(names):
            for name in names:
                leftovers.remove_features(api, name)
        case op.RemoveDefinition(name):
            if why_it_stays := leftovers.remove_definition(api, settings, name):
                notices.append(why_it_stays)
        case op.RemoveNamespace(delete):
            if why_it_stays := leftovers.remove_namespace(api, settings.namespace, delete):
                notices.append(why_it_stays)
