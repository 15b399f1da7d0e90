"""Faults, at `Lab.faults`. Each is a file in the lab's folder, which the supervisor watches."""

import contextlib
import json

from lab.shell import write

API_DOWN, DOWNLOADS = "api-down", "downloads"
POWER_CUT, STAYS_OFF, UNPLUGGED = "power-cut", "stays-off", "unplugged"


def switch(layout, fault, node=""):
    return layout.folder / "faults" / f"{fault}.{node}".rstrip(".")


def download_fault(layout, url):
    with contextlib.suppress(FileNotFoundError):
        part, kind = json.loads(switch(layout, DOWNLOADS).read_text())
        return kind if part in url else None
    return None


class Faults:
    def __init__(self, lab):
        self.lab = lab

    @contextlib.contextmanager
    def _during(self, fault, node="", text=""):
        path = switch(self.lab.layout, fault, node)
        write(path, text)
        try:
            yield
        finally:
            path.unlink()

    def api_down(self):
        """The API server is killed, and started again afterwards."""
        return self._during(API_DOWN)

    def downloads(self, part, kind):
        """URLs that have this part are `down`, `truncated` or `corrupt`."""
        return self._during(DOWNLOADS, text=json.dumps([part, kind]))

    def air_gap(self):
        """Every download is `down`, for the controller and the nodes. Image pulls go on."""
        return self.downloads("", "down")

    def cut_off(self):
        """An air gap that lasts."""
        write(switch(self.lab.layout, DOWNLOADS), json.dumps(["", "down"]))

    def unplugged(self, node):
        """Its SSH connections break, and new ones too. What runs on it goes on."""
        return self._during(UNPLUGGED, node)

    def stays_off(self, node):
        """Once it has shut down, it does not boot."""
        return self._during(STAYS_OFF, node)

    def cut_power(self, node):
        """Its processes end at once, and it boots again. Only a guest loses the writes that were not synced."""
        path = switch(self.lab.layout, POWER_CUT, node)
        write(path, "")
        self.lab.wait(lambda: not path.exists(), "the power cut")

    def cut_power_at(self, guest, folder, pattern):
        """The same, at the moment that a file of such a name is created in a guest's folder, or moved there.

        Until then, the guest writes to its disk only what a program syncs.
        """
        self.lab.exec(guest, "sh", "-ec", "sync; sysctl vm.dirty_writeback_centisecs=0; mount -o remount,commit=3600 /")
        unit = ("systemd-run", "--property=Type=forking", "--property=CPUSchedulingPolicy=fifo")
        self.lab.exec(guest, *unit, "/usr/libexec/lab/python3", "-IS", "/usr/libexec/lab/power-cut", folder, pattern)
