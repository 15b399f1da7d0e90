"""Option parsing and exits that the stand-ins share."""

import json
import os
import sys
from pathlib import Path


class Error(Exception):
    """Ends the program with this text on stderr."""

    def __init__(self, text, status=1):
        super().__init__(text)
        self.status = status


class Options(dict):
    """Maps each given option to the list of its values; `words` are the other arguments."""

    words: list[str]

    def last(self, name, default=None):
        return self[name][-1] if name in self else default


def parse(argv, known, unknown):
    """`known` is like "force|f omit=", where = takes a value. `unknown` is the error text, with {} for the option."""
    table = {}
    for entry in known.split():
        names = entry.rstrip("=").split("|")
        table.update({("-" if len(n) == 1 else "--") + n: (names[0], entry.endswith("=")) for n in names})
    options = Options()
    options.words = []
    rest = list(argv)
    while rest:
        word = rest.pop(0)
        if word == "--":
            options.words += rest
            break
        if not word.startswith("-"):
            options.words.append(word)
            continue
        flag, equals, value = word.partition("=")
        if word[1:2] != "-" and len(word) > 2 and all(f"-{letter}" in table for letter in word[1:]):
            rest[:0] = [f"-{letter}" for letter in word[1:]]
            continue
        if flag not in table:
            raise Error(unknown.format(word))
        name, takes_value = table[flag]
        if takes_value and not equals:
            if not rest:
                raise Error(unknown.format(word))
            value = rest.pop(0)
        options.setdefault(name, []).append(value)
    return options


def not_modelled(what):
    """For what the real program accepts and its stand-in cannot do."""
    return Error(f"lab: {what} has no stand-in", 99)


def platform():
    return json.loads(Path("/usr/libexec/lab/distro/platform.json").read_text())


def running_kernel():
    return Path("/proc/sys/kernel/osrelease").read_text().strip()


def run(program):
    os.umask(0o022)
    os.environ["PATH"] = "/usr/sbin:/usr/bin"
    sys.stdout.reconfigure(line_buffering=True)
    try:
        sys.exit(program.main(sys.argv[1:]))
    except Error as error:
        prefix = getattr(program, "ERROR_PREFIX", "") if error.status != 99 else ""
        print(f"{prefix}{error}", file=sys.stderr)
        sys.exit(error.status)


def rpm_ostree_version():
    return tuple(map(int, platform()["rpm_ostree"].split(".")))
