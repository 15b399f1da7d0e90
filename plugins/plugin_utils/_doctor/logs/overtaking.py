"""Whether a later line of the same log shows that an error is over: a boot, or a success of what had failed."""

from __future__ import annotations

import re
from typing import NamedTuple

from ..chain import LINK_OF
from .signs import Line, Sign

_JOURNALS_BOOT = Line("-- ", r"-- (?:Boot [0-9a-f]{32}|Reboot) --")
_OTHER_BOOTS = (
    Line("Linux version ", r"(?:kernel: |\[ *0\.000000\] )Linux version \d"),
    Line("type=SYSTEM_BOOT", r"^(?:node=\S+ )?type=SYSTEM_BOOT"),
)
_LOADED = Sign("NVRM: loading NVIDIA UNIX")
_NOT_LOADED = Sign("NVRM: (No NVIDIA GPU found|No NVIDIA devices probed|None of the NVIDIA devices were initialized)")
# With the links and findings that each ends.
_SUCCESSES = {
    Sign("(Done, now waiting for signal|all validations are successful)"): {"module"},
    Sign("Registered device plugin (for 'nvidia.com|with Kubelet)"): {"plugin", "scheduler"},
    Sign("Got registration request from device plugin ... nvidia.com/"): {"scheduler", "runtime-not-configured"},
    Sign("(Started container nvidia|kubelet Container started)"): {"runtime-not-configured"},
    Sign("Successfully signaled containerd"): {"containerd-wrong-paths"},
    Sign("Successfully configured all the available"): {"fabric-manager-version-mismatch"},
    Sign("Successfully assigned"): {"gpus-not-advertised"},
    Sign("Successfully unloaded nouveau"): {"nouveau-loaded"},
}
MARKS = (_JOURNALS_BOOT, *_OTHER_BOOTS, _LOADED, _NOT_LOADED, *_SUCCESSES)

# A line of the kernel's or of syslog, as against something else that was pasted before it.
_STAMPED = re.compile(
    r"NVRM|kernel:|audit\(|^\W{0,4}\[ *\d+\.\d+\]|^\W{0,4}(?:\S+ +\d+ |[\d-]{10}T)\d\d:\d\d:\d\d\S* \S+ \S+: "
)
# The module also loads if these befall only some of the GPUs, and says so right after them.
_OF_ONE_GPU = re.compile(
    r"(?i)BAR\d|I/O region|misconfigured|already bound|installed in this system|legacy|include the required|"
    r"fallen off the bus and|probe routine|obtained ownership"
)
# What must be the same for two clocks to be compared, and their reading.
_CLOCKS = re.compile(r"^(\D{3,9}) +(\d+ \d\d:\d\d:\d\d)|^()([\d-]{10}T[\d:]{8})|^(\[) *(\d+)\.\d+\]")
_POD = re.compile(r"\[pod/[^\]]+\]|")


class Place(NamedTuple):
    offset: int
    line: str


def _clock(line: str) -> tuple[str | None, list[int]]:
    parts = [part for part in found.groups() if part is not None] if (found := _CLOCKS.match(line)) else []
    return (parts[0], list(map(int, re.findall(r"\d+", parts[1])))) if parts else (None, [])


def _follows(mark: Place | None, error: Place) -> bool:
    """Whether the mark came after the error.

    Not if it is another pod's line, or if its clock shows that the log was pasted out of order.
    """
    if not mark or mark.offset < error.offset or _POD.findall(mark.line)[0] != _POD.findall(error.line)[0]:
        return False
    (kind, time), (errors_kind, errors_time) = _clock(mark.line), _clock(error.line)
    return kind != errors_kind or time >= errors_time


def is_overtaken(rule_id: str, error: Place, marks: dict[Sign, Place]) -> bool:
    link, is_stamped = LINK_OF[rule_id], bool(_STAMPED.search(error.line))
    boots = (_JOURNALS_BOOT, *_OTHER_BOOTS) if is_stamped else (_JOURNALS_BOOT,)
    if any(boot in marks and marks[boot].offset > error.offset for boot in boots):
        return True
    if any({link, rule_id} & ended and _follows(marks.get(sign), error) for sign, ended in _SUCCESSES.items()):
        return True
    if _OF_ONE_GPU.search(error.line) and link in ("pci", "module"):
        return _follows(marks.get(_NOT_LOADED), error) and _follows(marks.get(_LOADED), marks[_NOT_LOADED])
    is_of_module = link in ("pci", "module") or "API mismatch" in error.line
    return is_stamped and is_of_module and _follows(marks.get(_LOADED), error)
