"""Debian's programs that only some nodes and images have, each as a layer on the base."""

import shutil

from lab.debian import PYTHON
from lab.shell import link, run, write

PACKAGES = {"apt": ["apt", "python3-apt"], "dnf": ["dnf", "dnf-plugins-core"], "make": ["make"], "podman": ["podman"]}
# No bridge, since its firewall rules could make the host load modules. The CA is made after the images are.
CONTAINERS_CONF = """\
[containers]
netns = "host"
pids_limit = 0
default_sysctls = []
volumes = [
    "/etc/ssl/certs/ca-certificates.crt:/etc/ssl/certs/ca-certificates.crt:ro",
    "/etc/ssl/certs/ca-certificates.crt:/etc/pki/tls/certs/ca-bundle.crt:ro",
]

[network]
network_config_dir = "/run/containers/networks"

[engine]
cgroup_manager = "cgroupfs"
events_logger = "file"
runtime = "runc"
"""
_MERGED = ("bin", "sbin", "lib")


def build(folder, base):
    work = folder / "work"
    for name in ("lists/partial", "empty"):
        (work / name).mkdir(parents=True)
    settings = {
        "Dir::State": work,
        "Dir::State::lists": work / "lists",
        "Dir::State::status": base / "var/lib/dpkg/status",
        "Dir::Cache": work,
        "Dir::Etc::SourceList": base / "etc/apt/sources.list",
        "Dir::Etc::SourceParts": work / "empty",
        "Dir::Etc::PreferencesParts": work / "empty",
        "Dir::Etc::Trusted": "/usr/share/keyrings/debian-archive-keyring.gpg",
        "Acquire::Check-Valid-Until": "false",
        "Acquire::Languages": "none",
        "Acquire::Retries": 3,
        "APT::Sandbox::User": "root",
        "Debug::NoLocking": "true",
    }
    lines = [f'{key} "{value}";' for key, value in settings.items()]
    write(work / "apt.conf", "\n".join([*lines, "#clear APT::Update::Post-Invoke;\n"]))
    apt = ("apt-get", "--config-file", work / "apt.conf", "--yes")
    run(*apt, "update", "--error-on=any")
    for name, packages in PACKAGES.items():
        (work / name / "partial").mkdir(parents=True)
        archives = f"-oDir::Cache::Archives={work / name}"
        run(*apt, archives, "install", "--download-only", "--no-install-recommends", *packages)
        _unpack(sorted((work / name).glob("*.deb")), folder / name, work / "content.tar")
    shutil.rmtree(work)
    _adapt(folder)


def _unpack(debs, layer, scratch):
    for name in _MERGED:
        (layer / "usr" / name).mkdir(parents=True)
        link(layer / name, f"usr/{name}")
    for deb in debs:
        run("sh", "-c", 'dpkg-deb --fsys-tarfile "$0" > "$1"', deb, scratch)
        unwanted = (f"--exclude=./usr/share/{name}" for name in ("doc", "man", "locale", "info"))
        run("tar", "--keep-directory-symlink", *unwanted, "-C", layer, "-xf", scratch)
    for name in _MERGED:
        (layer / name).unlink()
    for name in ("usr/lib/systemd", "etc/cni", "etc/cron.daily"):
        shutil.rmtree(layer / name, ignore_errors=True)


def _adapt(folder):
    """make and dnf's plugins are hidden until a package links to them."""
    write(folder / "podman/etc/containers/containers.conf", CONTAINERS_CONF)
    for layer, path in (("make", "usr/bin/make"), ("dnf", "usr/lib/python3/dist-packages/dnf-plugins")):
        (folder / layer / "usr/libexec/lab").mkdir(parents=True)
        shutil.move(folder / layer / path, folder / layer / "usr/libexec/lab")
    for name in ("make/usr/bin", "make/usr/include", "dnf/etc"):
        shutil.rmtree(folder / name, ignore_errors=True)
    program = (folder / "dnf/usr/bin/dnf").resolve()
    write(program, f"#!/{PYTHON}\n" + program.read_text().partition("\n")[2], 0o755)
