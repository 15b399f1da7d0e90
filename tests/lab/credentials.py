"""The keys, certificates and tokens of one lab, and the files that give the controller access to it."""

import base64
import secrets
import shlex

import yaml

from lab import network
from lab.shell import run, write

NEW_KEY = ("-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes")
# An administrator whose requests the API server logs.
AUDITED = "audited"


def create_certificates(layout, hostnames):
    """A CA, and one server certificate for the API server and the repositories."""
    layout.pki.mkdir(0o700)
    request = ("openssl", "req", "-config", "/dev/null", "-x509", *NEW_KEY, "-days", "90")
    authority = ("basicConstraints=critical,CA:TRUE", "keyUsage=critical,keyCertSign", "subjectKeyIdentifier=hash")
    names = [
        "IP:127.0.0.1",
        f"IP:{network.GATEWAY}",
        f"IP:{network.API_SERVICE}",
        *(f"DNS:{name}" for name in hostnames),
    ]
    server = ("subjectAltName=" + ",".join(names), "extendedKeyUsage=serverAuth", "authorityKeyIdentifier=keyid")
    for name, extensions, signer in (("ca", authority, ()), ("server", server, ("-CA", "ca.crt", "-CAkey", "ca.key"))):
        files = ("-subj", f"/CN=gpuready-lab-{name}", "-keyout", f"{name}.key", "-out", f"{name}.crt")
        run(*request, *files, *signer, *(word for line in extensions for word in ("-addext", line)), cwd=layout.pki)
    run("openssl", "ecparam", "-genkey", "-noout", "-name", "P-256", "-out", layout.pki / "service-accounts.key")


def create_tokens(layout, nodes):
    users = dict.fromkeys(("admin", AUDITED), "system:masters")
    users |= {f"system:node:{node.hostname}": "system:nodes" for node in nodes}
    rows = (f"{secrets.token_hex(16)},{user},{user},{group}\n" for user, group in users.items())
    write(layout.pki / "tokens.csv", "".join(rows), 0o600)


def token(layout, user):
    rows = (line.split(",") for line in (layout.pki / "tokens.csv").read_text().splitlines())
    return next(row[0] for row in rows if row[1] == user)


def kubeconfig(layout, user, server=f"{network.GATEWAY}:{network.API_PORT}"):
    authority = base64.b64encode((layout.pki / "ca.crt").read_bytes()).decode()
    config = {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "lab",
        "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": user}}],
        "clusters": [
            {"name": "lab", "cluster": {"server": f"https://{server}", "certificate-authority-data": authority}}
        ],
        "users": [{"name": user, "user": {"token": token(layout, user)}}],
    }
    return yaml.safe_dump(config)


def create_ssh_keys(layout, ports):
    layout.ssh.mkdir(0o700)
    for name in ("key", *ports):
        run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "lab", "-f", layout.ssh / name)
    lines = (f"[127.0.0.1]:{port} {(layout.ssh / f'{name}.pub').read_text()}" for name, port in ports.items())
    write(layout.ssh / "known_hosts", "".join(lines))


def ssh_options(layout):
    known_hosts = str(layout.ssh / "known_hosts").replace("%", "%%")
    return ["-F", "/dev/null", "-o", f'UserKnownHostsFile="{known_hosts}"', "-o", "IdentitiesOnly=yes"]


def write_inventory(layout, nodes, ports, variables):
    hosts = {
        node.name: {
            "ansible_host": "127.0.0.1",
            "ansible_port": ports[node.name],
            "ansible_user": node.user,
            "ansible_ssh_private_key_file": str(layout.ssh / "key"),
            "ansible_ssh_common_args": shlex.join(ssh_options(layout)),
            **({"gpu_driver_method": node.driver_method} if node.driver_method else {}),
        }
        for node in nodes
    }
    write(layout.inventory, yaml.safe_dump({"gpu_nodes": {"hosts": hosts, "vars": variables}}, sort_keys=False))
