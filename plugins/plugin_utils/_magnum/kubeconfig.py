"""An administrator's kubeconfig for a Magnum cluster. Magnum has none to give, but signs a certificate request."""

from __future__ import annotations

import base64
import json
from datetime import datetime, timedelta, timezone
from pathlib import Path

from ansible import constants

from ...module_utils._system import write_atomic
from ...module_utils._types import Json
from .._cluster.api import Api
from .._errors import CollectionError
from .cloud import Cloud, CloudError
from .model import Cluster

_MARGIN = timedelta(days=1)
_OWN = "Use the credentials that created it, or give a kubeconfig with gpu_kubeconfig."


def _encoded(text: str) -> str:
    return base64.b64encode(text.encode()).decode()


def _new_user(cloud: Cloud, cluster: Cluster) -> Json:
    # ansible-core needs this package, but its check of imports runs without it.
    from cryptography import x509
    from cryptography.hazmat.primitives import hashes, serialization
    from cryptography.hazmat.primitives.asymmetric import rsa
    from cryptography.x509.oid import NameOID

    key = rsa.generate_private_key(public_exponent=65537, key_size=2048)
    names = {NameOID.COMMON_NAME: "admin", NameOID.ORGANIZATION_NAME: "system:masters"}
    subject = x509.Name([x509.NameAttribute(kind, value) for kind, value in names.items()])
    request = x509.CertificateSigningRequestBuilder().subject_name(subject).sign(key, hashes.SHA256())
    pem = serialization.Encoding.PEM
    try:
        certificate = cloud.sign(cluster, request.public_bytes(pem).decode())
    except CloudError as error:
        raise CollectionError(error.cause, "Run again." if error.is_passing else _OWN) from None
    secret = key.private_bytes(pem, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption())
    return {"client-certificate-data": _encoded(certificate), "client-key-data": _encoded(secret.decode())}


def _is_current(path: Path, server: Json) -> bool:
    """Whether the kubeconfig still works. It does not after the CA has been rotated, or the address has changed."""
    from cryptography import x509

    try:
        config = json.loads(path.read_text())
        certificate = x509.load_pem_x509_certificate(
            base64.b64decode(config["users"][0]["user"]["client-certificate-data"])
        )
        # cryptography 42 has replaced the attribute.
        end = getattr(certificate, "not_valid_after_utc", None) or certificate.not_valid_after
        is_valid = end.replace(tzinfo=timezone.utc) > datetime.now(timezone.utc) + _MARGIN
        return is_valid and config["clusters"][0]["cluster"] == server
    except (OSError, ValueError, LookupError, TypeError):
        return False


def obtain(cloud: Cloud, cluster: Cluster, cache_dir: str, check_mode: bool) -> str:
    """The file's path. It is kept, since a certificate lasts for years and cannot be revoked.

    In check mode a new one goes in Ansible's temporary folder, which ends with the run.
    """
    address = cluster.record.get("api_address") or ""
    if not address.startswith("https://"):
        raise CollectionError(
            f"Magnum gives no HTTPS address for the API of {cluster.title}, which is {cluster.record['status']}.",
            "Wait until it is complete, or give a kubeconfig with gpu_kubeconfig.",
        )
    authority = cloud.authority(cluster)
    if not authority:
        raise CollectionError(f"Magnum does not let this user have a certificate for {cluster.title}.", _OWN)
    server = {"server": address, "certificate-authority-data": _encoded(authority)}
    path = Path(cache_dir, "magnum", f"{cluster.uuid}.kubeconfig")
    if check_mode and not _is_current(path, server):
        path = Path(constants.DEFAULT_LOCAL_TMP, path.name)
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not _is_current(path, server):
            config = {
                "apiVersion": "v1",
                "kind": "Config",
                "current-context": "default",
                "contexts": [{"name": "default", "context": {"cluster": cluster.uuid, "user": "admin"}}],
                "clusters": [{"name": cluster.uuid, "cluster": server}],
                "users": [{"name": "admin", "user": _new_user(cloud, cluster)}],
            }
            write_atomic(str(path), json.dumps(config, indent=2).encode(), 0o600)
        path.chmod(0o600)
    except OSError as error:
        raise CollectionError(f"{path} cannot be written: {error.strerror}.", "Set gpu_cache_dir.") from None
    return str(path)


def check_belongs(api: Api, cloud: Cloud, cluster: Cluster) -> None:
    """Hosts that come from a kubeconfig's Nodes would match those Nodes in any cluster."""
    if api.server.rstrip("/") == str(cluster.record.get("api_address")).rstrip("/"):
        return
    trusted, authority = api.configuration.ssl_ca_cert, cloud.authority(cluster)
    if not (trusted and authority and "".join(authority.split()) in "".join(Path(trusted).read_text().split())):
        raise CollectionError(
            f"The kubeconfig is for {api.server}, and has neither the address nor the CA of {cluster.title}.",
            "Give that cluster's kubeconfig, or none.",
        )
