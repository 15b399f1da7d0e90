"""Turns package descriptions into RPM files, many to one rpmbuild call."""

import subprocess
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import PurePosixPath


class Link(str):
    """A file's content that makes it a symbolic link."""


# What a package `make` holds. The program is on every node, under lab.layers' private name.
MAKE = {"/usr/bin/make": Link("../libexec/lab/make")}


def compiler(version):
    """What a package `gcc` holds."""
    return {"/usr/bin/gcc": f"#!/bin/sh\necho 'gcc (GCC) {version}'\n", "/usr/bin/cc": Link("gcc")}


@dataclass
class Package:
    name: str
    evr: str
    requires: list[str] = field(default_factory=list)
    provides: list[str] = field(default_factory=list)
    conflicts: list[str] = field(default_factory=list)
    recommends: list[str] = field(default_factory=list)
    files: dict[str, str | bytes] = field(default_factory=dict)
    scripts: dict[str, str] = field(default_factory=dict)
    arch: str = "x86_64"

    @property
    def version(self):
        return self.evr.rpartition(":")[2].split("-")[0]

    @property
    def filename(self):
        return f"{self.name}-{self.evr.rpartition(':')[2]}.{self.arch}.rpm"


@dataclass
class Repo:
    url: str  # without the scheme
    signer: str | None
    packages: list[Package]
    folder: str = "Packages/{initial}"
    metadata: str | None = "gz"  # the compression; None for a plain folder of RPMs
    metadata_signer: str | None = None
    modules: str | None = None  # the text of modules.yaml
    copies: dict[str, list[Package]] = field(default_factory=dict)  # further packages, by their other signer


def run(*command):
    result = subprocess.run([str(word) for word in command], capture_output=True, text=True, check=False)
    if result.returncode:
        raise RuntimeError(f"{command[0]} failed with {result.returncode}:\n{result.stdout}{result.stderr}")
    return result.stdout


def launcher(module):
    """The text of a command that runs one of the stand-ins."""
    return (
        "#!/usr/libexec/lab/python3 -IB\n"
        "import sys\n"
        'sys.path.insert(0, "/usr/libexec/lab/distro")\n'
        f"from standins import cli, {module}\n"
        f"cli.run({module})\n"
    )


def write_files(root, files):
    for name, content in files.items():
        path = root / name.lstrip("/")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True)
        if isinstance(content, Link):
            path.symlink_to(content)
            continue
        data = content.encode() if isinstance(content, str) else content
        path.write_bytes(data)
        path.chmod(0o755 if data.startswith((b"#!", b"\x7fELF")) else 0o644)


def build(packages, work):
    """Builds every package once, and returns the folder that holds them under their file names."""
    batches = _batches({package.filename: package for package in packages}.values())
    out = work / "rpms"
    out.mkdir()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda index: _build_batch(batches[index], work / f"batch{index}", out), range(len(batches))))
    return out


def _batches(packages):
    """Subpackages of one spec share a build root, so no two of them may have a name or a path in common."""
    batches = []
    for package in packages:
        claims = {package.name, *package.files}
        for taken, members in batches:
            if not taken & claims:
                taken.update(claims)
                members.append(package)
                break
        else:
            batches.append((claims, [package]))
    return [members for _, members in batches]


def _build_batch(packages, top, out):
    stage = top / "stage"
    stage.mkdir(parents=True)
    spec = ["Name: lab", "Version: 1", "Release: 1", "Summary: Lab", "License: Apache-2.0", "%description"]
    spec += ["%install", "mkdir -p %{buildroot}", f"cp -a '{stage}/.' %{{buildroot}}"]
    for package in packages:
        write_files(stage, package.files)
        spec += _subpackage(package)
    (top / "lab.spec").write_text("\n".join(spec) + "\n")
    macros = {
        "_topdir": top,
        "_tmppath": top,
        "_dbpath": top / "db",
        "_rpmdir": out,
        "_rpmfilename": "%%{NAME}-%%{VERSION}-%%{RELEASE}.%%{ARCH}.rpm",
        "_buildhost": "builder.lab.invalid",
        "_build_id_links": "none",
        "_binary_payload": "w1.gzdio",
        "__os_install_post": "%{nil}",
        "__arch_install_post": "%{nil}",
        "debug_package": "%{nil}",
    }
    defines = [f"--define={name} {value}" for name, value in macros.items()]
    run("rpmbuild", "-bb", "--quiet", "--nodeps", "--target=x86_64-linux", *defines, top / "lab.spec")


def _subpackage(package):
    name = package.name
    epoch, _, rest = package.evr.rpartition(":")
    lines = [f"%package -n {name}", f"Version: {package.version}", f"Release: {rest.split('-')[1]}"]
    lines += [f"Summary: The lab's stand-in for {name}", "AutoReqProv: no"]
    if epoch:
        lines.append(f"Epoch: {epoch}")
    if package.arch == "noarch":
        lines.append("BuildArch: noarch")
    for tag in ("requires", "provides", "conflicts", "recommends"):
        lines += [f"{tag.title()}: {dependency}" for dependency in getattr(package, tag)]
    lines.append(f"%description -n {name}")
    for section, script in package.scripts.items():
        lines += [f"%{section} -n {name}", script.replace("%", "%%")]
    lines += [f"%files -n {name}", "%defattr(-,root,root,755)"]
    # Folders named after the version go when the package goes.
    parents = {str(parent) for path in package.files for parent in PurePosixPath(path).parents}
    lines += [f"%dir {parent}" for parent in sorted(parents) if package.version in parent]
    return lines + [f"%config(noreplace) {path}" if path.startswith("/etc/") else path for path in package.files]
