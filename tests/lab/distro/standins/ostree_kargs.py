"""rpm-ostree kargs."""

import re
from dataclasses import replace

from . import cli
from .ostree_change import QUEUED, reassemble

_EDITS = ("append", "append-if-missing", "delete", "delete-if-present", "replace")
OPTIONS = "= ".join(_EDITS) + "= deploy-index= reboot unchanged-exit-77 lock-finalization"


def edits(options):
    return any(name in options for name in _EDITS)


def kargs(sysroot, options):
    if "delete" in options and "replace" in options:
        raise cli.Error("Cannot specify both --delete and --replace")
    index, count = options.last("deploy-index", "0"), len(sysroot.deployments)
    if not index.isdigit():
        raise cli.Error(f"Invalid deployment index {index}, must be a number and >= 0")
    if int(index) >= count:
        raise cli.Error(f"Out of range deployment index {index}, expected < {count}")
    source = sysroot.deployments[int(index)]
    if not edits(options):
        if "reboot" in options:
            raise cli.Error("Cannot reboot when kernel arguments not changed")
        print(source.options)
        return 0
    args = _edited(source.kargs, options)
    if args == source.kargs and not options.keys() & {"append", "delete", "replace"}:
        print("No changes.")
        options.pop("reboot", None)
        return 77 if "unchanged-exit-77" in options else 0
    pending = sysroot.deployments[0]
    if pending.layer:
        return reassemble(sysroot, options, args)
    sysroot.stage(replace(pending, kargs=args), sysroot.tree(pending), "lock-finalization" in options)
    print(f"Staging deployment...done\n{QUEUED}")
    return 0


def _key(word):
    return word.partition("=")[0]


def _edited(old, options):
    args = list(old)
    # From 2023.4 until 2024.1 --append-if-missing looked at the key alone.
    compared = _key if (2023, 4) <= cli.rpm_ostree_version() < (2024, 1) else str
    for word in options.get("delete", []):
        del args[_find(args, word)]
    for word in options.get("replace", []):
        key, *values = word.split("=", 2)
        args[_find(args, f"{key}={values[0]}" if len(values) == 2 else key)] = "=".join([key, *values[-1:]])
    args += [word for text in options.get("append", []) for word in re.findall(r'(?:"[^"]*"|\S)+', text)]
    for word in options.get("append-if-missing", []):
        if compared(word) not in map(compared, args):
            args.append(word)
    for word in options.get("delete-if-present", []):
        if word in old:
            del args[_find(args, word)]
    return args


def _find(args, word):
    same_key = [index for index, arg in enumerate(args) if _key(arg) == _key(word)]
    if not same_key:
        raise cli.Error(f"No key '{_key(word)}' found")
    if word in args:
        return args.index(word)
    if "=" in word:
        raise cli.Error(f"No karg '{word}' found")
    if len(same_key) > 1:
        raise cli.Error(f"Multiple values for key '{word}' found")
    return same_key[0]
