"""Restarting a runtime, and waiting until it starts containers again."""

from __future__ import annotations

import re
import time

from .._errors import NodeError
from .._system import run, tail
from . import trial
from .runtimes import Runtime
from .types import RuntimeFacts

_POLL = 0.25
# A runtime recovers its pods after it has begun to answer, and ends if that fails.
_SETTLE = 1.0
# kubelet may remove a pod that it does not know.
_TRIALS = 3


class Service:
    """The systemd unit of a running daemon. Making one confirms that a restart can be done and verified."""

    def __init__(self, runtime: Runtime, facts: RuntimeFacts, timeout: float) -> None:
        self.unit: str = facts["unit"] or ""
        self._runtime, self._timeout = runtime, timeout
        try:
            self._require_own_unit(facts)
            self._serves = runtime.probe(facts)
        except NodeError as error:
            way_out = f"Set restart=false and restart {runtime.TITLE} yourself."
            raise NodeError(f"{error} Nothing was changed. {way_out}") from None
        self._starts_containers = trial.that_works(facts)

    def _require_own_unit(self, facts: RuntimeFacts) -> None:
        title = self._runtime.TITLE
        if not facts["running"]:
            raise NodeError(f"{title} is not running, so it cannot be restarted.")
        if not facts["config_in_use"]:
            raise NodeError(f"The running {title} does not read {facts['config_path']}.")
        # A daemon started by hand lies in the unit of the shell that started it.
        name = facts.get("distribution") or facts["name"]
        if not self.unit or (name not in self.unit and self._main_pid() != str(facts["pid"])):
            raise NodeError(f"{title} (process {facts['pid']}) has no systemd service of its own.")

    def restart(self) -> None:
        since = int(time.time())
        deadline = time.monotonic() + self._timeout
        # A config that fails uses up the unit's start limit, which would block the way back.
        run(["systemctl", "reset-failed", self.unit], check=False)
        result = run(["systemctl", "restart", self.unit], timeout=self._timeout, check=False)
        fault = f"systemctl restart failed: {tail(result.err, 3)}" if result.rc else self._wait(deadline)
        if not fault and self._starts_containers and not any(self._starts_containers() for _ in range(_TRIALS)):
            fault = "It answers, but no longer starts an ordinary container."
        if fault:
            raise NodeError(f"{fault}\n{self._complaints(since)}".strip())

    def _wait(self, deadline: float) -> str | None:
        while True:
            pid = self._main_pid()
            try:
                if self._serves():
                    time.sleep(_SETTLE)
                    if self._main_pid() == pid and self._serves():
                        return None
            except NodeError as error:
                return str(error)
            if time.monotonic() >= deadline:
                return f"It did not keep answering within {self._timeout:g} seconds."
            time.sleep(_POLL)

    def _main_pid(self) -> str:
        return run(["systemctl", "show", "--property=MainPID", self.unit], check=False).out.strip().rpartition("=")[2]

    def _complaints(self, since: int) -> str:
        start = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(since))
        log = run(["journalctl", "--unit", self.unit, "--since", start, "--output=cat", "--no-pager"], check=False).out
        return tail("\n".join(line for line in log.splitlines() if re.search(self._runtime.COMPLAINTS, line)), 5)
