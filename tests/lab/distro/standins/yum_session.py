"""One run of yum: its settings, plugins and repositories, and how it matches package names."""

import configparser
import os
import sys
from fnmatch import fnmatchcase
from pathlib import Path
from urllib.error import HTTPError

import dnf
import hawkey

from . import cli, packages, yum_versionlock

_PLUGINS = {"rhel": ["product-id", "search-disabled-repos", "subscription-manager"], "centos": ["fastestmirror"]}
# The settings that mean the same to libdnf.
_SHARED = ("gpgcheck", "repo_gpgcheck", "metadata_expire", "proxy", "sslverify", "sslcacert", "timeout")

_FROM_REPO = Path("/var/lib/yum/yumdb")
# The beginning and the end of yum's thirty lines of advice.
_REPO_FAILED = """

 One of the configured repositories failed ({name}),
 and yum doesn't have enough cached data to continue. At this point the only
 safe thing yum can do is fail. There are a few ways to "fix" this:

            yum-config-manager --save --setopt={id}.skip_if_unavailable=true

{cause}"""


class Session:
    def __init__(self, options):
        self.options = options
        parser = configparser.ConfigParser(interpolation=None)
        parser.read("/etc/yum.conf")
        self.settings = dict(parser["main"])
        self._repo_settings = []
        self._persistdir = None
        for assignment in options.setopt:
            key, _, value = assignment.partition("=")
            pattern, dot, name = key.rpartition(".")
            if (pattern, name) == ("*", "base_persistdir"):
                self._persistdir = value
            elif dot:
                self._repo_settings.append((pattern, name, value))
            else:
                self.settings[key] = value
        self.assumeyes = (options.assumeyes or self.flag("assumeyes", False)) and not options.assumeno
        self.releasever = options.releasever or cli.platform()["releasever"]
        plugins = _PLUGINS[cli.platform()["os"]] + ["versionlock"] * yum_versionlock.enabled()
        off = ",".join(["*"] if options.noplugins else options.disableplugin).split(",")
        self.plugins = [name for name in plugins if not any(fnmatchcase(name, pattern) for pattern in off)]
        self.base = self._configure()

    def flag(self, name, default):
        return self.settings[name].lower() in ("1", "yes", "true", "on") if name in self.settings else default

    def info(self, text):
        if self.options.debuglevel >= 2 and not self.options.quiet:
            print(text)

    def warn(self, text):
        print(text, file=sys.stderr)

    def confirm(self, prompt="Is this ok [y/N]: "):
        if self.assumeyes or self.options.assumeno:
            return self.assumeyes
        print(prompt, end="", flush=True)
        return sys.stdin.readline().strip().lower() in ("y", "yes")

    def _configure(self):
        cachedir = self.settings["cachedir"].replace("$basearch", "x86_64").replace("$releasever", self.releasever)
        base = packages.new_base(f"/var/tmp/yum-{os.geteuid()}" if os.geteuid() else cachedir)
        base.conf.substitutions["releasever"] = self.releasever
        base.conf.reposdir = self.settings.get("reposdir", "/etc/yum.repos.d").replace(",", " ").split()
        for name in _SHARED:
            if name in self.settings:
                setattr(base.conf, name, self.settings[name])
        base.read_all_repos()
        for pattern, name, value in self._repo_settings:
            for repo in base.repos.get_matching(pattern):
                setattr(repo, name, value)
        for enable, pattern in self.options.repos:
            repos = [repo for part in pattern.split(",") for repo in base.repos.get_matching(part.strip())]
            # Only a list or a wildcard may match nothing.
            if not repos and not set(pattern) & set(",*?["):
                raise cli.Error(f"Error getting repository data for {pattern}, repository not found")
            for repo in repos:
                repo.enabled = enable
        return base

    def enabled_repos(self):
        return sorted(self.base.repos.iter_enabled(), key=lambda repo: repo.id)

    def require_repos(self):
        if not self.enabled_repos():
            raise cli.Error('There are no enabled repos.\n Run "yum repolist all" to see the repos you have.')

    def label(self, repo):
        return (
            f"{repo.id}/{self.releasever}/x86_64" if repo.mirrorlist or "cdn.redhat" in str(repo.baseurl) else repo.id
        )

    def load(self, repos=True, tolerant=False):
        """Reads the RPM database and the repositories into `installed` and `available`."""
        for repo in self.enabled_repos() if repos else []:
            self._load_repo(repo, tolerant)
        self.base.conf.disable_excludes = ",".join(self.options.disableexcludes).replace("all", "*").split(",")
        self.base.fill_sack(load_available_repos=repos)
        sack = self.base.sack
        sack.installonly = ["kernel", "kernel-devel"]
        sack.installonly_limit = int(self.settings.get("installonly_limit", 0))
        patterns = [] if {"all", "main"} & {*self.options.disableexcludes} else [self.settings.get("exclude", "")]
        patterns = " ".join(patterns + self.options.exclude).replace(",", " ").split()
        hidden = matching(sack.query().available(), patterns)
        if "versionlock" in self.plugins:
            hidden += yum_versionlock.excluded(sack.query().available())
        sack.add_excludes(sack.query().filter(pkg=hidden))
        self.installed = list(sack.query(flags=hawkey.IGNORE_EXCLUDES).installed())
        self.available = list(sack.query().available())

    def _load_repo(self, repo, tolerant):
        skip = repo.skip_if_unavailable or tolerant
        if self.options.cacheonly:
            repo._repo.setSyncStrategy(dnf.repo.SYNC_ONLY_CACHE)
        try:
            packages.load_repo(repo, lambda: self._trust_metadata_key(repo))
        except (dnf.exceptions.Error, OSError) as error:
            cause = self._report_failure(repo, str(error))
            if not skip:
                raise cli.Error(_REPO_FAILED.format(name=repo.name, id=repo.id, cause=cause)) from None
            repo.enabled = False

    def _report_failure(self, repo, error):
        if not repo.baseurl:
            host = (repo.mirrorlist or repo.metalink or "//").split("/")[2]
            print(f"Could not retrieve mirrorlist {repo.mirrorlist} error was")
            print(f'14: curl#6 - "Could not resolve host: {host}; Unknown error"')
            return f"Cannot find a valid baseurl for repo: {self.label(repo)}"
        url = f"{repo.baseurl[0].rstrip('/')}/repodata/repomd.xml"
        unsigned = f"[Errno -1] repomd.xml signature could not be verified for {repo.id}"
        line = f"{url}: {unsigned if 'GPG' in error else f'[Errno 14] {_http_error(url) or error}'}"
        self.warn(f"{line}\nTrying other mirror.")
        return f"failure: repodata/repomd.xml from {repo.id}: [Errno 256] No more mirrors to try.\n{line}"

    def _trust_metadata_key(self, repo):
        """yum keeps these keys apart from RPM's and from its cache, and asks once for each repository."""
        marker = Path(self._persistdir or f"/var/lib/yum/repos/x86_64/{self.releasever}", repo.id, "gpgdir")
        if not marker.is_dir() and not self.confirm():
            return False
        if not os.geteuid():
            marker.mkdir(parents=True, exist_ok=True)
        return True


def _http_error(url):
    """libdnf does not pass the status on."""
    try:
        packages.fetch(url)
    except OSError as error:
        return f"HTTP Error {error.code} - {error.reason}" if isinstance(error, HTTPError) else None
    return None


def note_origin(package):
    _FROM_REPO.mkdir(parents=True, exist_ok=True)
    (_FROM_REPO / packages.nevra(package)).write_text(package.reponame)


def origin(package):
    """The repository that an installed package came from, if yum has installed it."""
    note = _FROM_REPO / packages.nevra(package)
    return note.read_text() if note.exists() else None


def matching(candidates, patterns):
    return [p for p in candidates if yum_versionlock.matches((p.name, p.epoch, p.version, p.release, p.arch), patterns)]
