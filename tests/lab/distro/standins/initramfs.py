"""An initramfs: here a JSON object of the kernel modules and modprobe settings that dracut would have packed."""

import json
import re

from . import kmod


def build(root, kernel, image, omit=()):
    omitted = set(omit)
    for path in [root / "etc/dracut.conf", *_configs(root, "dracut.conf.d", "usr/lib/dracut")]:
        if path.exists():
            for words in re.findall(r'^\s*omit_drivers\+?="([^"]*)"', path.read_text(), re.MULTILINE):
                omitted.update(words.split())
    modules = [p for p in kmod.modules(root / "usr/lib/modules" / kernel / "kernel") if kmod.name(p) not in omitted]
    files = {str(path.relative_to(root)): "" for path in modules}
    files[f"usr/lib/modules/{kernel}/modules.dep.bin"] = ""
    files |= {str(path.relative_to(root)): path.read_text() for path in _configs(root, "modprobe.d", "usr/lib")}
    image.write_text(json.dumps(files, indent=1))
    image.chmod(0o600)


def read(image):
    return json.loads(image.read_text())


def loads(image, module):
    """Whether udev would load the module from this image: it is there, and no packed setting forbids it."""
    files = read(image)
    settings = "\n".join(text for path, text in files.items() if "modprobe.d/" in path)
    forbidden = re.search(rf"^\s*(blacklist|install)\s+{module}(\s|$)", settings, re.MULTILINE)
    return any(f"/{module}.ko" in path for path in files) and not forbidden


def _configs(root, folder, vendor):
    """A file in /etc hides the vendor's of the same name."""
    found = {path.name: path for top in (vendor, "etc") for path in sorted((root / top / folder).glob("*.conf"))}
    return [path for path in found.values() if path.is_file()]
