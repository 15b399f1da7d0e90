"""Puts questions to compiled SELinux policies, which it does not load. It needs Debian's own Python, with setools.

    /usr/bin/python3 ask.py FOLDER <answers.json

Each folder in FOLDER has the files `policy`, `file_contexts` and `file_contexts.subs_dist`. The questions are the keys
of the input, and the output has their answers: one, or one for each policy where they differ.

    label CLASS PATH                      the type that restorecon gives
    creates DOMAIN TYPE CLASS [NAME]      the type of a new process or file, or null if it inherits one
    access DOMAIN TYPE CLASS PERMISSION   "allowed", "denied", or the booleans of which each allows it
    unconfined DOMAIN                     whether it may do anything to any file
    boolean NAME                          its default, or null if there is none of that name

Several permissions are joined by commas. container_t has categories as a pod does, so the MCS constraints count.
"""

import json
import stat
import sys
from pathlib import Path

import selinux
import setools
from selinux import audit2why

_MODES = {"file": stat.S_IFREG, "chr_file": stat.S_IFCHR, "dir": stat.S_IFDIR}


class Policy:
    def __init__(self, folder):
        self._policy = setools.SELinuxPolicy(str(folder / "policy"))
        self._domains = set(map(str, self._policy.lookup_typeattr("domain").expand()))
        kind = setools.TERuletype.type_transition
        self._transitions = {
            (str(rule.source), str(rule.target), str(rule.tclass), self._name(rule)): str(rule.default)
            for rule in self._policy.terules()
            if rule.ruletype == kind
        }
        audit2why.init(str(folder / "policy"))
        selinux.matchpathcon_init(str(folder / "file_contexts"))

    @staticmethod
    def _name(rule):
        return rule.filename if isinstance(rule, setools.policyrep.FileNameTERule) else None

    def close(self):
        audit2why.finish()
        selinux.matchpathcon_fini()

    def _context(self, kind):
        if kind == "unconfined_t":
            return "unconfined_u:unconfined_r:unconfined_t:s0-s0:c0.c1023"
        role = "system_r" if kind in self._domains else "object_r"
        return f"system_u:{role}:{kind}:s0" + (":c1,c2" if kind == "container_t" else "")

    def label(self, kind, path):
        return selinux.matchpathcon(path, _MODES[kind])[1].split(":")[2]

    def creates(self, domain, target, kind, name=None):
        return self._transitions.get((domain, target, kind, name), self._transitions.get((domain, target, kind, None)))

    def access(self, domain, target, kind, permissions):
        verdict, booleans = audit2why.analyze(
            self._context(domain), self._context(target), kind, permissions.split(",")
        )
        if verdict == audit2why.BOOLEAN:
            return sorted(name for name, _ in booleans)
        denials = (audit2why.TERULE, audit2why.DONTAUDIT, audit2why.CONSTRAINT, audit2why.RBAC)
        return {audit2why.ALLOW: "allowed", **dict.fromkeys(denials, "denied")}[verdict]

    def unconfined(self, domain):
        return domain in map(str, self._policy.lookup_typeattr("files_unconfined_type").expand())

    def boolean(self, name):
        return next((boolean.state for boolean in self._policy.bools() if boolean.name == name), None)


def main():
    answers = {question: {} for question in json.load(sys.stdin)}
    for folder in sorted(Path(sys.argv[1]).iterdir()):
        policy = Policy(folder)
        for question, by_policy in answers.items():
            verb, *words = question.split()
            by_policy[folder.name] = getattr(policy, verb)(*words)
        policy.close()
    rows = []
    for question, by_policy in sorted(answers.items()):
        first, *others = by_policy.values()
        answer = first if all(other == first for other in others) else by_policy
        rows.append(f" {json.dumps(question)}: {json.dumps(answer)}")
    print("{", ",\n".join(rows), "}", sep="\n")


if __name__ == "__main__":
    main()
