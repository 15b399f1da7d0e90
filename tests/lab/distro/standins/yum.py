"""Stand-in for yum 3.4.3: its command line, and the commands that change no package."""

import fcntl
import optparse
import os
import shutil
import sys
from contextlib import contextmanager
from pathlib import Path

from . import cli, yum_list, yum_transaction, yum_versionlock
from .yum_session import Session

_SWITCHES = """-y,--assumeyes --assumeno -q,--quiet -v,--verbose -t,--tolerant -C,--cacheonly --version --noplugins
--showduplicates,--show-duplicates --nogpgcheck --downloadonly --obsoletes"""
_LISTS = "-x,--exclude --disableexcludes --disableplugin --enableplugin --setopt"
_REAL_ONLY = """autoremove check check-update deplist distro-sync groupinstall groups history info provides
repoinfo search shell swap update-to updateinfo whatprovides"""
_CLEANABLE = ("headers", "packages", "metadata", "dbcache", "plugins", "expire-cache", "rpmdb", "all")


class _Parser(optparse.OptionParser):
    def error(self, msg):
        raise cli.Error(f"Command line error: {msg}")


def _parse(argv):
    parser = _Parser(usage="yum [options] COMMAND")
    for names in _SWITCHES.split():
        parser.add_option(*names.split(","), action="store_true")
    for names in _LISTS.split():
        parser.add_option(*names.split(","), action="append", default=[])
    parser.add_option("-d", "--debuglevel", type=int, default=2)
    parser.add_option("-e", "--errorlevel", type=int)
    for name in ("--color", "--downloaddir", "--releasever"):
        parser.add_option(name)
    # These two apply in the order given.
    parser.set_defaults(repos=[])
    for name in ("--enablerepo", "--disablerepo"):
        parser.add_option(name, type=str, action="callback", callback=_switch_repos)
    return parser.parse_args(argv)


def _switch_repos(_option, name, value, parser):
    parser.values.repos.append((name == "--enablerepo", value))


def _clean(session, words):
    if not words:
        raise cli.Error(f"Error: clean requires an option: {', '.join(_CLEANABLE)}")
    for word in words:
        if word not in _CLEANABLE:
            raise cli.Error(f"Error: invalid clean argument: {word!r}")
    repos = session.enabled_repos()
    session.info("Cleaning repos: " + " ".join(repo.id for repo in repos))
    parts = ["packages"] if {"packages", "all"} & {*words} else []
    parts += ["repodata"] if {"metadata", "expire-cache", "all"} & {*words} else []
    for repo in repos:
        for part in parts:
            shutil.rmtree(Path(repo._repo.getCachedir(), part), ignore_errors=True)


def _makecache(session, _words):
    session.require_repos()
    session.load()
    session.info("Metadata Cache Created")


_COMMANDS = {
    "install": yum_transaction.install,
    "localinstall": yum_transaction.install,
    "update": yum_transaction.update,
    "upgrade": yum_transaction.update,
    "downgrade": yum_transaction.downgrade,
    "reinstall": yum_transaction.reinstall,
    "remove": yum_transaction.remove,
    "erase": yum_transaction.remove,
    "list": yum_list.list_packages,
    "repolist": yum_list.repolist,
    "clean": _clean,
    "makecache": _makecache,
}


@contextmanager
def _lock():
    with open("/run/yum.lock" if os.geteuid() == 0 else os.devnull, "w") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            print("Another app is currently holding the yum lock; waiting for it to exit...", file=sys.stderr)
            fcntl.flock(file, fcntl.LOCK_EX)
        if os.geteuid():
            yield
            return
        pid_file = Path("/var/run/yum.pid")
        pid_file.write_text(str(os.getpid()))
        try:
            yield
        finally:
            pid_file.unlink()


def main(argv):
    options, words = _parse(argv)
    if options.version:
        print("3.4.3")
        return 0
    session = Session(options)
    if session.plugins:
        session.info(f"Loaded plugins: {', '.join(session.plugins)}")
    if not words:
        raise cli.Error("You need to give some command")
    commands = _COMMANDS | ({"versionlock": yum_versionlock.command} if "versionlock" in session.plugins else {})
    if words[0] in _REAL_ONLY.split():
        raise cli.not_modelled(f"yum {words[0]}")
    if words[0] not in commands:
        raise cli.Error(f"No such command: {words[0]}. Please use {sys.argv[0]} --help")
    if commands[words[0]].__module__ == yum_transaction.__name__:
        if os.geteuid():
            raise cli.Error("You need to be root to perform this command.")
        if not words[1:] and commands[words[0]] is not yum_transaction.update:
            raise cli.Error(f"Error: Need to pass a list of pkgs to {words[0]}")
    with _lock():
        return commands[words[0]](session, words[1:])
