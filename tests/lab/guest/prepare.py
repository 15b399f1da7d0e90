"""What guests need beyond the other nodes, in the cache."""

from lab import cache
from lab.guest import disk, mirror, qemu, root
from lab.layout import SOURCE

_HERE = SOURCE / "guest"


def prepare(parts):
    """The folders to add to `parts`, and the mirror to take in place of its own."""
    qemu.accelerator()
    pristine = cache.cached("guest-root", root.build, _HERE / "root.py")
    downloads = cache.cached("guest-debs", lambda to: mirror.download(to, pristine), pristine.name, _HERE / "mirror.py")
    kubelet = parts["kubernetes"] / "env/bin/kubelet"
    of_disk = (SOURCE / "etc", *(_HERE / name for name in ("disk.py", "engine.cil", "etc", "hardware")))
    # A mirror that is built again from the same inputs has other keys.
    of_mirror = (parts["mirror"].name, parts["mirror"] / "fingerprints.json", downloads.name)
    return {
        "qemu": qemu.prepare(),
        "guest_root": pristine,
        "guest_disk": cache.cached(
            "guest-disk",
            lambda to: disk.build(to, pristine, kubelet),
            pristine.name,
            parts["kubernetes"].name,
            *of_disk,
        ),
        "mirror": cache.cached("guest-mirror", lambda to: mirror.build(to, parts["mirror"], downloads), *of_mirror),
    }
