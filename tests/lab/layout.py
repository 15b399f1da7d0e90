"""Where the lab keeps things."""

import os
from pathlib import Path

SOURCE = Path(__file__).resolve().parent
CHECKOUT = SOURCE.parents[1]
STANDINS = SOURCE / "standins"
# Downloads and base images, shared by all labs of this checkout.
CACHE = CHECKOUT / "build" / "lab-cache"


class Layout:
    """The files of one running lab."""

    def __init__(self, folder=None):
        self.folder = Path(folder or os.environ.get("GPUREADY_LAB_DIR") or CHECKOUT / "build" / "lab").resolve()
        self.record = self.folder / "lab.json"
        self.inventory = self.folder / "inventory.yml"
        self.kubeconfig = self.folder / "kubeconfig"
        self.audited_kubeconfig = self.folder / "audited-kubeconfig"
        self.kubectl = self.folder / "bin" / "kubectl"
        self.helm = self.folder / "bin" / "helm"
        self.pki = self.folder / "pki"
        self.ssh = self.folder / "ssh"
        self.logs = self.folder / "logs"
        self.access_log = self.logs / "access.log"
        self.audit_log = self.logs / "audit.log"

    def node(self, name):
        return self.folder / "nodes" / name
