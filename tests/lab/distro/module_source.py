"""The source of the driver's stand-in, which a guest compiles into real kernel modules."""

from pathlib import Path

from .standins import kmod

# It compiles, and the kernel does not take it.
REFUSED = "550.144.03"


def files(version, is_open):
    """By name. The Makefile also serves the headers of namespace nodes, for which it needs a file `modinfo`."""
    here = Path(__file__).parent
    title = f"Open Kernel Module for x86_64  {version}  Release Build  (root@localhost) "
    facts = {
        "VERSION": f'"{version}"',
        "BRANCH": version.partition(".")[0],
        "TERMS": '"Dual MIT/GPL"' if is_open else '"NVIDIA"',
        "TITLE": f'"{title}"' if is_open else f'"x86_64 Kernel Module  {version} "',
        "REFUSED": int(version == REFUSED),
    }
    return {
        **{path.name: path.read_text() for path in (here / "module").iterdir()},
        "release.h": "".join(f"#define {name} {value}\n" for name, value in facts.items()),
        "Makefile": (here / "runfile.mk").read_text(),
    }


def dkms_settings(name):
    """The lines of dkms.conf that build them, and install them under Debian's names for the package `name`."""
    lines = ['MAKE[0]="make modules KERNEL_UNAME=$kernelver"']
    for number, module in enumerate(kmod.NVIDIA):
        names = {"BUILT_MODULE_NAME": module, "DEST_MODULE_NAME": module.replace("nvidia", name)}
        lines += [f'{key}[{number}]="{value}"' for key, value in (names | {"DEST_MODULE_LOCATION": "/updates"}).items()]
    return "".join(f"{line}\n" for line in lines)
