"""Asking repositories what they hold, from the node that would use them."""

from __future__ import annotations

import configparser
import glob
import re
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Callable, Iterator, Sequence

from . import _http, _proxy, _repodata
from ._errors import NodeError
from ._os_files import REPOSITORY_DIRS
from ._packages import managers
from ._packages.yum import Yum
from ._system import read_text

_MIRRORS_TRIED = 3
_TRUE = ("1", "true", "yes", "on")


def _definitions(variables: dict[str, str], folders: Sequence[str]) -> Iterator[tuple[str, dict[str, str]]]:
    """The node's own repositories, without ours."""
    for path in (path for folder in folders for path in sorted(glob.glob(f"{folder}/*.repo"))):
        text = (read_text(path) or "").lstrip("\ufeff")
        for name, value in variables.items():
            text = text.replace(f"${{{name}}}", value).replace(f"${name}", value)
        parser = configparser.ConfigParser(interpolation=None, strict=False)
        try:
            parser.read_string(text)
        except configparser.Error as error:
            # The parser's message quotes the line, which can be a password.
            raise NodeError(f"{path} is not a valid repository file ({type(error).__name__}).") from error
        yield from ((name, dict(parser[name])) for name in parser.sections() if not name.startswith("gpuready-"))


def _is_enabled(options: dict[str, str]) -> bool:
    return options.get("enabled", "1").lower() in _TRUE


def enabled_repositories(
    variables: dict[str, str], folders: Sequence[str] = REPOSITORY_DIRS
) -> dict[str, dict[str, str]]:
    return {name: options for name, options in _definitions(variables, folders) if _is_enabled(options)}


def optional_repositories(folders: Sequence[str] = REPOSITORY_DIRS) -> list[str]:
    """The disabled `optional` half of each of RHEL 7's enabled repositories.

    A subscription lists those of other products and releases too, which need not answer.
    """
    states = {name: _is_enabled(options) for name, options in _definitions({}, folders)}
    return [name for name, is_on in states.items() if not is_on and states.get(name.replace("-optional", ""))]


def _ask_optional(patterns: list[str], timeout: int) -> dict[str, Any]:
    return {name: _answer("packages", Yum().available, patterns, timeout, name) for name in optional_repositories()}


def _can_ask(options: dict[str, str]) -> bool:
    """Credentials, private authorities and further variables are left to the package manager."""
    urls = " ".join(options.get(key, "") for key in ("baseurl", "metalink", "mirrorlist", "proxy"))
    special = {"sslclientcert", "sslcacert", "sslverify", "username", "proxy_username"} & set(options)
    return not special and not re.search(r"[$@]", urls)


def _mirrors(options: dict[str, str], proxy: str | None) -> list[str]:
    if options.get("baseurl"):
        return options["baseurl"].replace(",", " ").split()
    listing = _http.text(options.get("metalink") or options.get("mirrorlist", ""), proxy)
    return re.findall(r">(https?://[^<]+)/repodata/repomd\.xml<", listing) or re.findall(r"(?m)^https?://\S+", listing)


def without_paths(message: str) -> str:
    """The URL of one of the node's own repositories can hold a token anywhere but in its host name."""
    return re.sub(r"(\w+://)(?:[^/\s@]*@)?([^/?\s]*)\S*?(?=:?(?:\s|$))", r"\1\2/...", message)


def _ask_own(options: dict[str, str], names: str) -> list[dict[str, str]]:
    proxy = options.get("proxy")
    error = NodeError("its list of mirrors is empty")
    for mirror in _mirrors(options, proxy)[:_MIRRORS_TRIED]:
        try:
            return _repodata.packages(mirror, names, proxy)
        except NodeError as failed:
            error = failed
    raise error


def _answer(key: str, ask: Callable[..., Any], *arguments: Any) -> dict[str, Any]:
    try:
        return {key: ask(*arguments), "error": None}
    except NodeError as error:
        return {key: None, "error": str(error)}


def _exists(url: str, proxy: str | None) -> bool:
    with _http.fetch(url, proxy, method="HEAD"):
        return True


def survey(options: dict[str, Any]) -> dict[str, Any]:
    _proxy.adopt()
    names, proxy = options["names"], options["proxy"]
    own = enabled_repositories(options["own_variables"]) if options["own_variables"] else {}
    with ThreadPoolExecutor(max_workers=4) as pool:
        asked = {
            "repositories": {
                url: pool.submit(_answer, "packages", _repodata.packages, url, names, proxy)
                for url in options["repositories"]
            },
            "own": {
                name: pool.submit(_answer, "packages", _ask_own, repository, names)
                for name, repository in own.items()
                if _can_ask(repository)
            },
            "keys": {url: pool.submit(_answer, "text", _http.text, url, proxy) for url in options["keys"]},
            "files": {url: pool.submit(_answer, "exists", _exists, url, proxy) for url in options["files"]},
        }
    answers = {kind: {name: future.result() for name, future in group.items()} for kind, group in asked.items()}
    for name in own:
        answers["own"].setdefault(name, {"packages": None, "error": None})
    if patterns := options["ask_manager"]:
        answers["own"]["manager"] = _answer("packages", managers.current().available, patterns, options["timeout"])
    # Only now, since RHEL's yum writes the file that lists them.
    listed = {package["name"] for package in answers["own"].get("manager", {}).get("packages") or []}
    lacking = [name for name in options["ask_optional"] if name not in listed]
    answers["optional"] = _ask_optional(lacking, options["timeout"]) if lacking else {}
    for answer in (*answers["own"].values(), *answers["optional"].values()):
        answer["error"] = answer["error"] and without_paths(answer["error"])
    return {"changed": False, "survey": answers}
