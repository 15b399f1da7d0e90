"""The labels by which the operator chooses nodes for its operands."""

from lab.operator import nfd
from lab.operator.releases import NEW

PRESENT, DEPLOY = "nvidia.com/gpu.present", "nvidia.com/gpu.deploy."
MIG_CONFIG = "nvidia.com/mig.config"
OPERANDS = (
    "driver container-toolkit device-plugin gpu-feature-discovery dcgm dcgm-exporter node-status-exporter "
    "operator-validator"
)


def _mig_capable(labels):
    if "nvidia.com/mig.capable" in labels:
        return labels["nvidia.com/mig.capable"] == "true"
    return any(model in labels.get("nvidia.com/gpu.product", "").lower() for model in ("a100", "a30", "h100"))


def _default_layout(labels, spec):
    """Since v23.3. The MIG manager applies the label when it starts, whatever instances there are."""
    manager = spec.get("migManager") or {}
    is_asked = manager.get("enabled", True) and (manager.get("config") or {}).get("default") == "all-disabled"
    return {MIG_CONFIG: "all-disabled"} if is_asked and _mig_capable(labels) and not labels.get(MIG_CONFIG) else {}


def changes(labels, version, spec):
    return _switches(labels, version) | _default_layout(labels, spec)


def _switches(labels, version):
    names = [DEPLOY + name for name in OPERANDS.split() + ["client"] * (version == NEW)]
    removal = dict.fromkeys([*names, DEPLOY + "mig-manager"])
    if not any(labels.get(f"{nfd.PREFIX}pci-{kind}10de.present") == "true" for kind in ("", "0302_", "0300_")):
        return removal | {PRESENT: "false"} if labels.get(PRESENT) == "true" else {}
    if labels.get(DEPLOY + "operands") == "false":
        return removal | {PRESENT: "true"}
    names += [DEPLOY + "mig-manager"] * _mig_capable(labels)
    unset = (None, "") if version == NEW else (None,)
    return {PRESENT: "true"} | {name: "true" for name in names if labels.get(name) in unset}
