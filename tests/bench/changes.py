"""What a fresh install and a driver upgrade cost the nodes, with each way to get a driver but a container."""

from collections import Counter

from outages import outages
from playbook import boots

# The old and the new driver.
VERSIONS = {
    "twin1": ("570.211.01", "580.178.04"),
    "twin2": ("570.211.01", "580.178.04"),
    "fcos39-akmods": ("535.129.03", "560.35.03"),
    "rhel7": ("535.183.06", "550.127.08"),
    "el9": ("570.211.01", "580.173.02"),
    "debian": ("535.247.01", "535.261.03"),
}


def _run(site, which):
    version = f"{{{{ {VERSIONS}[inventory_hostname][{which}] }}}}"
    return site.run(gpu_driver_version=version, gpu_drain=True).expect(**dict.fromkeys(VERSIONS, "proved"))


def measure(site):
    lab = site.lab
    _run(site, 0)
    requests = map(str.split, lab.layout.access_log.read_text().splitlines())
    downloads = Counter(url for client, _, url, _ in requests if client == "127.0.0.1")
    install = {
        "most_reboots_of_a_node": max(boots(lab, node) - 1 for node in VERSIONS),
        "controller_downloads": len(downloads),
        "most_requests_for_one": max(downloads.values()),
    }
    with outages(lab) as seen:
        run = _run(site, 1)
    if sorted(outage.node for outage in seen) != sorted(VERSIONS):
        raise RuntimeError(f"not every node was out exactly once: {seen}")
    # A prebuilt module has no time of its own, but its build ends in the controller's cache.
    built = [path.stat().st_mtime for path in (site.folder / ".cache/gpuready").rglob("*")]
    upgrade = {
        outage.node: {
            "method": run.nodes[outage.node]["driver_method"],
            "unschedulable_seconds": outage.ended - outage.began,
            "downloads": len(outage.downloads),
            "compiles": int(outage.has_compiled(lab) or any(outage.began < at < outage.ended for at in built)),
        }
        for outage in seen
    }
    return {"install": install, "upgrade": upgrade, "requests": {outage.node: outage.downloads for outage in seen}}
