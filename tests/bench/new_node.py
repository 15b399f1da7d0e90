"""From a new Node to its first GPU pod: for a plain node that site.yml sets up at once, and for one from an image."""

import time

from playbook import ROOT, boots, run_pod, sh

PLAIN, FROM_IMAGE = "debian", "image"
NODES = (PLAIN, FROM_IMAGE)
_BUILT = "find /lib/modules/ -name 'nvidia*.ko*' -printf '%T@\\n'"


def _downloads(lab):
    return len(lab.layout.access_log.read_text().splitlines())


def _until_first_pod(lab, node, work):
    began, downloads, earlier_boots = time.time(), _downloads(lab), boots(lab, node)
    work()
    if "Test PASSED" not in run_pod(lab, node, gpus=1):
        raise RuntimeError(f"the pod on {node} got no GPU")
    return {
        "seconds": time.time() - began,
        "downloads": _downloads(lab) - downloads,
        "compiles": int(max(map(float, sh(lab, node, _BUILT).split())) > began),
        "reboots": boots(lab, node) - earlier_boots,
    }


def measure(site):
    """The plain node comes first, since its run also deploys the device plugin. Both spans begin at a Ready Node."""
    lab = site.lab
    plain = _until_first_pod(lab, PLAIN, lambda: site.run("--limit", PLAIN).expect(**{PLAIN: "proved"}))
    built = site.run("--limit", FROM_IMAGE, playbook=ROOT / "image.yml", gpu_target_gpus="T4")
    lab.launch(FROM_IMAGE, built.expect(**{FROM_IMAGE: "prepared"}).nodes[FROM_IMAGE]["labels"])
    return {"plain": plain, "from an image": _until_first_pod(lab, FROM_IMAGE, lambda: None)}
