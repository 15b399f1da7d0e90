"""Repositories, signatures and transactions, done by the real libdnf, librepo and RPM."""

import itertools
import logging
import os
import signal
import subprocess
import tempfile
import urllib.request
from pathlib import Path

import dnf
import libdnf
import rpm

from . import cli


class _KeyImport(dnf.callback.KeyImport):
    def __init__(self, confirm):
        self._confirm = lambda *_: confirm()


def new_base(cachedir, root="/"):
    logging.disable()
    libdnf.repo.LibrepoLog.addHandler(os.devnull)
    base = dnf.Base()
    conf = base.conf
    conf.installroot = str(root)
    conf.cachedir = str(cachedir)
    conf.persistdir = str(cachedir)
    conf.reposdir = ["/etc/yum.repos.d"]
    conf.skip_if_unavailable = False
    conf.retries = 1
    conf.substitutions.update(releasever=cli.platform()["releasever"], arch="x86_64", basearch="x86_64")
    conf.substitutions.update({path.name: path.read_text().strip() for path in Path("/etc/yum/vars").glob("*")})
    return base


def load_repo(repo, confirm_key):
    """Fetches the metadata. `confirm_key()` is asked before a key for repo_gpgcheck is trusted."""
    repo.skip_if_unavailable = False
    repo._set_key_import(_KeyImport(confirm_key))
    repo.load()


def nevra(package):
    return f"{package.name}-{package.evr}.{package.arch}"


def fetch(url):
    with urllib.request.urlopen(url, timeout=30) as response:
        return response.read()


def signature_state(path, *database):
    """One of "ok", "unsigned", "nokey" and "bad", against the keys in the database that rpm's options name."""
    result = subprocess.run(["rpmkeys", *database, "-Kv", path], capture_output=True, text=True, check=False)
    if "NOKEY" in result.stdout:
        return "nokey"
    if result.returncode:
        return "bad"
    return "ok" if "Signature" in result.stdout else "unsigned"


def import_key(text, *database):
    with tempfile.NamedTemporaryFile() as file:
        file.write(text)
        file.flush()
        subprocess.run(["rpmkeys", *database, "--import", file.name], capture_output=True, check=False)


def header(path):
    transaction = rpm.TransactionSet()
    transaction.setVSFlags(rpm.RPMVSF_MASK_NOSIGNATURES)
    with open(path, "rb") as file:
        return transaction.hdrFromFdno(file)


def _stall(finished):
    switch = Path("/run/lab/stall-transaction")
    if switch.exists() and switch.read_text().strip() == str(finished):
        switch.write_text("")
        signal.pause()


def transact(root, upgrade=(), install=(), erase=(), *, scripts=True, replace_files=False, replace_packages=False):
    """Applies RPM files and erases packages in one transaction. Returns the headers in order, and RPM's problems."""
    transaction = rpm.TransactionSet(str(root))
    transaction.setVSFlags(rpm.RPMVSF_MASK_NOSIGNATURES)
    ignored = rpm.RPMPROB_FILTER_OLDPACKAGE
    if replace_files:
        ignored |= rpm.RPMPROB_FILTER_REPLACEOLDFILES
    if replace_packages:
        ignored |= rpm.RPMPROB_FILTER_REPLACEPKG
    transaction.setProbFilter(ignored)
    if not scripts:
        transaction.setFlags(rpm.RPMTRANS_FLAG_NOSCRIPTS | rpm.RPMTRANS_FLAG_NOTRIGGERS)
    headers = {str(path): header(path) for path in (*upgrade, *install)}
    for mode, paths in (("u", upgrade), ("i", install)):
        for path in map(str, paths):
            transaction.addInstall(headers[path], path, mode)
    for label in erase:
        transaction.addErase(label)
    transaction.order()
    order = [headers[element.Key()] for element in transaction if element.Key()]
    descriptors, finished = {}, itertools.count(1)

    def callback(reason, _amount, _total, key, _data):
        if reason == rpm.RPMCALLBACK_INST_OPEN_FILE:
            descriptors[key] = os.open(key, os.O_RDONLY)
            return descriptors[key]
        if reason == rpm.RPMCALLBACK_INST_CLOSE_FILE:
            os.close(descriptors.pop(key))
            _stall(next(finished))
        return None

    # An empty list means that a scriptlet failed, which does not fail the transaction.
    problems = transaction.run(callback, None) or []
    transaction.closeDB()
    return order, [problem[0] for problem in problems]
