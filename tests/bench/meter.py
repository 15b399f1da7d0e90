"""What one ansible-playbook costs: seconds, remote commands, API requests and memory."""

import shutil
import tempfile
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path

_TRANSPORTS = ("ssh", "sftp", "scp")
_SAMPLE_SECONDS = 0.5
_RESULTS = {"site.yml": "proved", "status.yml": "cve", "doctor.yml": "healthy"}


def _proportional_kib(pid):
    """With its descendants. Pages that the forks share count once."""
    with suppress(OSError, IndexError):
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
        own = int(Path(f"/proc/{pid}/smaps_rollup").read_text().split("Pss:")[1].split()[0])
        return own + sum(map(_proportional_kib, children))
    return 0


@contextmanager
def _memory_of(pid):
    samples, ended = [0], threading.Event()

    def sample():
        while not ended.wait(_SAMPLE_SECONDS):
            samples.append(_proportional_kib(pid))

    thread = threading.Thread(target=sample)
    thread.start()
    try:
        yield samples
    finally:
        ended.set()
        thread.join()


@contextmanager
def _counting(site):
    """The file gets a line for each remote command. No SSH connection is left from an earlier run."""
    before = dict(site.environment)
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "commands")
        log.touch()
        for name in _TRANSPORTS:
            Path(folder, name).write_text(f'#!/bin/sh\necho >>{log}\nexec {shutil.which(name)} "$@"\n')
            Path(folder, name).chmod(0o755)
        site.environment |= {"PATH": f"{folder}:{before['PATH']}", "ANSIBLE_SSH_CONTROL_PATH_DIR": folder}
        try:
            yield log
        finally:
            site.environment = before


def measure(site, playbook, hosts):
    """Of a run that must pass and change nothing."""
    lab = site.lab
    with _counting(site) as commands:
        requests, began = len(lab.audited_requests()), time.monotonic()
        limit, kubeconfig = f"--limit={','.join(hosts)}", str(lab.layout.audited_kubeconfig)
        # The lab's driver is an old one.
        process = site.start(limit, playbook=playbook, gpu_kubeconfig=kubeconfig, gpu_status_fail_on="drift")
        with _memory_of(process.pid) as samples:
            run = site.finish(process)
            seconds = time.monotonic() - began
        if run.status or run.output.count(" changed=0 ") != len(hosts):
            raise RuntimeError(f"{playbook} has failed, or has changed something:\n{run}")
        if result := _RESULTS.get(playbook.name):
            run.expect(**dict.fromkeys(hosts, result))
        return {
            "seconds": seconds,
            "remote_commands_per_node": commands.read_text().count("\n") / len(hosts),
            "api_requests": len(lab.audited_requests()) - requests,
            "peak_mib": max(samples) / 1024,
            "output_lines": run.output.count("\n"),
        }
