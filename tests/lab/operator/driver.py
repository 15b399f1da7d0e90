"""The driver's DaemonSet, or with OpenShift's Driver Toolkit one for each version of the OS."""

from lab.operator import nfd
from lab.operator.pods import API, HOST, VALIDATIONS, before_stop, container, daemon_set, same, shell
from lab.operator.releases import NEW, OLD

NAME = "nvidia-driver-daemonset"
KERNEL, OS_RELEASE = nfd.PREFIX + "kernel-version.full", nfd.PREFIX + "system-os_release."
OSTREE = OS_RELEASE + "OSTREE_VERSION"


def _values(context, label):
    return sorted({node["metadata"]["labels"].get(label) for node in context.gpu_nodes} - {None})


def _image(context, kernel):
    """One GPU node's system decides for all. For the real operator, which one changes from time to time."""
    labels = context.gpu_nodes[-1]["metadata"]["labels"]
    system, version = labels.get(OS_RELEASE + "ID", ""), labels.get(OS_RELEASE + "VERSION_ID", "")
    if context.version == NEW and system in ("rhel", "rocky", "ol"):
        version = version.partition(".")[0]
    image = context.image("driver") + (f"-{kernel}" if kernel else "")
    return (image if "sha256:" in image else f"{image}-{system}{version}"), system + version


def _daemon_set(context, kernel=None, ostree=None):
    image, system = _image(context, kernel)
    void, run = {"NVIDIA_VISIBLE_DEVICES": "void"}, same("/run/nvidia", "both")
    command = ["driver-manager", "uninstall_driver"]
    manager = container(context, "k8s-driver-manager", "driver.manager", command, void, [run, HOST, API])
    marker = f"{VALIDATIONS}/.driver-ctr-ready"
    check = "nvidia-smi" + f" && mkdir -p {VALIDATIONS} && touch {marker}" * (context.version != OLD)
    probe = {"exec": {"command": shell(check)}, "periodSeconds": 2, "timeoutSeconds": 60, "failureThreshold": 600}
    command = ["ocp_dtk_entrypoint", "nv-ctr-run-with-dtk"] if ostree else ["nvidia-driver", "init"]
    more = {"image": image, "startupProbe": probe, "lifecycle": before_stop(f"rm -f {marker}")}
    containers = [container(context, "nvidia-driver-ctr", "driver", command, context.env("driver"), [run], **more)]
    name, selector, labels = NAME, {}, {}
    if context.version != OLD:
        labels = {"app.kubernetes.io/component": "nvidia-driver", "nvidia.com/precompiled": str(bool(kernel)).lower()}
    if kernel:
        name, selector = f"{NAME}-{kernel.removesuffix('.x86_64')}-{system}", {KERNEL: kernel}
    if ostree:
        name, selector = f"{NAME}-{ostree}", {OSTREE: ostree}
        labels["openshift.driver-toolkit"] = "true"
        image = context.driver_toolkit_images.get(ostree, image)
        containers.append(container(context, "openshift-driver-toolkit-ctr", "driver", ["idle"], void, [], image=image))
    more = {"own_labels": labels, "nodeSelector": selector, "hostPID": True}
    return daemon_set(context, name, "driver", "driver", "nvidia-driver", [manager], containers, **more)


def daemon_sets(context):
    if context.get("driver.usePrecompiled"):
        return [_daemon_set(context, kernel=kernel) for kernel in _values(context, KERNEL)]
    possible = context.driver_toolkit_images is not None and _values(context, OSTREE)
    if possible and context.get("operator.use_ocp_driver_toolkit", True):
        return [_daemon_set(context, ostree=version) for version in possible]
    return [_daemon_set(context)]
