"""Talking to the MPS control daemon, as CUDA and nvidia-cuda-mps-control do."""

import os
import socket
import subprocess
from pathlib import Path

CONTROL = "nvidia-cuda-mps-control"
# After which the device plugin and the MPS daemon try a failed start again.
RETRY_SECONDS = 30


def pipe_dir(resource):
    return f"/mps/{resource}/pipe"


def address():
    return Path(os.environ.get("CUDA_MPS_PIPE_DIRECTORY", "/tmp/nvidia-mps"), "control")


def ask(command):
    """The daemon's answer, or None if there is no daemon."""
    try:
        with socket.socket(socket.AF_UNIX) as connection:
            connection.connect(str(address()))
            connection.sendall(command.encode() + b"\n")
            return connection.makefile().read()
    except OSError:
        return None


def control(resource, *arguments, command=""):
    """Run the driver's program, which a container has only if the runtime gave it. Returns Go's error, or None."""
    environment = {"PATH": os.environ["PATH"], "CUDA_MPS_PIPE_DIRECTORY": pipe_dir(resource)}
    streams = {"input": command.encode(), "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    try:
        status = subprocess.run([CONTROL, *arguments], env=environment, check=False, **streams).returncode
    except FileNotFoundError:
        return f'failed to start NVIDIA MPS command: exec: "{CONTROL}": executable file not found in $PATH'
    return f"failed to send command to MPS daemon: exit status {status}" if status else None
