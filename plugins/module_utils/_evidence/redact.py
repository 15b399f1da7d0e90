"""Taking credentials out of free text, before it leaves the node or enters a report."""

from __future__ import annotations

import re

HIDDEN = "<removed>"

_NAME = (
    r"(?:password|passwd|passphrase|secret|token|api[-_]?key|access[-_]?key|private[-_]?key|license[-_]?key"
    r"|key-data|(?<=\w)_key|activationkey|dockerconfigjson|credentials?|creds|signature|authorization|cookie|sshpass|"
    r"pin-value|(?<=[_-])pin|(?<![a-z])(?:auth|pass|pwd|sig))(?:[-_]?(?:key|id|value|\d{1,3}))?"
)
_QUOTE = r"""\\{0,7}["']"""
# From an option to its argument, on a command line or in a list.
_TO_ARGUMENT = rf"(?:(?:=|[ \t]{{1,8}})(?:{_QUOTE})?|{_QUOTE}, ?{_QUOTE})"
# Within one YAML mapping. A journal puts its prefix before each line.
_TO_NEXT_KEY = r"(?:, ?|[ \t]{0,8}(?:\r?\n|\\n)(?:[^\n]{0,100}?\]:)?[ \t]{0,40})"
_VALUE = r"""(?:(?<=[^\\]")(?:[^"\\\n]|\\.)+|(?<=")[^"\n]+|(?<=')[^'\n]+|(?:(?:bearer|basic|token)[ \t]+)?[^\s"'&]+)"""
# Each keeps its first group. Their repeats are bounded or consume what they match, so time stays linear.
_IN_ADDRESSES = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        # Up to the last @, and without a scheme too. An image's digest follows its tag or port in the same way.
        r"(?<![\w.%+-])()[\w.%+-]{1,100}:(?!//)[^\s\"']{1,200}(?=@(?!sha\d{3}:)(?:[\w\[\s\"']|$))",
        r"(://)[^/\s\"']{1,500}(?=@)",
        r"(\bhttps?://[^\s?\"']{1,500}\?)[^\s\"']*[^\s\"'.,:;)`\\]",
        rf"([?&][\w-]{{0,30}}?{_NAME}=)[^\s\"'&]+",
    )
]
_SECRETS = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        r"()-----BEGIN [A-Z ]{0,30}PRIVATE KEY[A-Z ]{0,10}-----(?:[^-]|-(?!----))*(?:-----END [A-Z ]{0,50}-----)?",
        # kubelet prints a container's whole spec before the reason why it did not start.
        r"(&Container\{)(?:(?!\} start failed).)*",
        r"(EnvVar\{Name:[^,\n]{0,200},Value:)(?:(?!,ValueFrom:).)+",
        rf"({_NAME}{_QUOTE}, ?{_QUOTE}value{_QUOTE}: ?{_QUOTE}){_VALUE}",
        rf"(\bname: ?(?:{_QUOTE})?[\w.-]{{0,100}}?{_NAME}(?:{_QUOTE})?{_TO_NEXT_KEY}value: ?)[^\n]+",
        rf"(\bvalue: ?)[^\n]{{1,500}}?(?={_TO_NEXT_KEY}name: ?(?:{_QUOTE})?[\w.-]{{0,100}}?{_NAME}\b)",
        rf"(\b(?:login|sshpass)\b[^\n]{{0,200}}? -p ?(?:{_QUOTE})?){_VALUE}",
        rf"(\bcurl\b[^\n]{{0,200}}? -[a-z]{{0,6}}u ?(?:{_QUOTE})?){_VALUE}",
        rf"((?<![\w-])--(?:proxy-)?user{_TO_ARGUMENT}(?=[^\s:]{{1,100}}:)){_VALUE}",
        r"(\blogin[ \t]\S{1,100}[ \t]password[ \t])\S+",
        rf"({_NAME}(?:{_QUOTE})?[ \t]{{0,8}}[=:][ \t]{{0,8}}(?:{_QUOTE}|\[{_QUOTE})?){_VALUE}",
        rf"((?<![\w-])--[\w-]{{0,30}}?{_NAME}{_TO_ARGUMENT})(?!-){_VALUE}",
        r"(\b(?:bearer|basic)[ \t]{1,8})[\w.~+/=-]{16,}",
        r"()(?<![\w-])eyJ[\w-]{8,}(?:\.[\w-]*){0,2}",
        r"()(?<![\w~-])(?:sha256~|nvapi-|gh[pousr]_|glpat-|hf_|sk-|gAAAAA)[\w-]{20,}",
        r"()(?-i:\bAKIA[0-9A-Z]{16}\b)",
    )
]


def _removed(patterns: list[re.Pattern[str]], text: str) -> str:
    for pattern in patterns:
        text = pattern.sub(rf"\1{HIDDEN}", text)
    return text


def without_logins(text: str) -> str:
    """Remove the logins from addresses. This is for our own sentences, which name settings but quote only addresses."""
    return _removed(_IN_ADDRESSES, text)


def redact(text: str) -> str:
    """Remove credentials from what other programs have written."""
    return _removed(_SECRETS, without_logins(text))
