"""Log lines in the format of Kubernetes' klog, and of logrus, which the toolkit's libraries use."""

import sys
from datetime import datetime


def _line(level, message):
    print(f"{level}{datetime.now():%m%d %H:%M:%S.%f}       1 main.go:1] {message}", file=sys.stderr, flush=True)


def logrus(level, message):
    print(f'time="{datetime.now():%Y-%m-%dT%H:%M:%SZ}" level={level} msg="{message}"', file=sys.stderr, flush=True)


def info(message):
    _line("I", message)


def error(message):
    _line("E", message)


def fatal(message):
    error(message)
    sys.exit(1)
