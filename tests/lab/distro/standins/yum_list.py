"""yum list and yum repolist. Off a terminal yum lays out 80 columns, and wraps after a cell that overflows."""

from collections import Counter

from . import cli
from .yum_session import matching, origin

_WIDTH = 80


def list_packages(session, words):
    narrow = words.pop(0) if words and words[0] in ("all", "available", "installed", "updates") else "all"
    session.load(repos=narrow != "installed")
    installed = matching(session.installed, words or ["*"])
    available = matching(session.available, words or ["*"])
    newest = {package.name: package for package in sorted(session.installed)}
    if narrow == "updates":
        available = [package for package in available if package.name in newest]
    if narrow == "updates" or not session.options.showduplicates:
        latest = {package.name: package for package in sorted(available)}.values()
        available = [p for p in latest if p.name not in newest or p.evr_gt(newest[p.name])]
    sections = {
        "Installed Packages": _rows(installed) if narrow in ("all", "installed") else [],
        "Updated Packages" if narrow == "updates" else "Available Packages": _rows(available),
    }
    rows = [row for section in sections.values() for row in section]
    if not rows and words:
        raise cli.Error("Error: No matching Packages to list")
    widths = column_widths(rows)
    for title, section in sections.items():
        if section:
            print(title, *(format_row(row, widths) for row in section), sep="\n")


def _rows(found):
    return [(f"{p.name}.{p.arch}", p.evr, _source(p)) for p in sorted(found)]


def _source(package):
    if not package.installed:
        return package.reponame
    return f"@{origin(package)}" if origin(package) else "installed"


def column_widths(rows):
    """Widens whichever column lets the most cells fit, while there is room, and shares out the rest."""
    waiting = [sorted(Counter(len(row[column]) for row in rows).items()) for column in range(3)]
    widths = [1, 1, 0]
    room = _WIDTH - 3
    while room > 0:
        best, most = None, 0
        for column, lengths in enumerate(waiting):
            helped = sum(count for length, count in lengths if length - widths[column] <= room)
            if helped and helped >= most and not (most and column == 2 and helped // 2 < most):
                best, most = column, helped
        if best is None:
            break
        growth = waiting[best].pop(0)[0] - widths[best]
        room -= growth + (not widths[best])
        widths[best] += growth
    overflowing = [column for column in range(3) if waiting[column]]
    if room > 0:
        share = room // len(overflowing) if overflowing else 0
        for column in overflowing:
            widths[column] += share
            room -= share
        widths[0] += room // 2
        widths[1] += room - room // 2
    return widths


def format_row(row, widths):
    text, indent = "", 0
    for cell, width in zip(row[:-1], widths[:-1], strict=True):
        indent += width + 1
        text += cell.ljust(width + 1) if len(cell) <= width else f"{cell}\n{' ' * indent}"
    return text + row[-1].ljust(widths[-1])


def repolist(session, words):
    which = words.pop(0) if words and words[0] in ("all", "enabled", "disabled") else "enabled"
    enabled = session.enabled_repos()
    session.load(tolerant=True)
    counts = Counter(package.reponame for package in session.available)
    rows = []
    for repo in sorted({r for pattern in words or ["*"] for r in session.base.repos.get_matching(pattern)}):
        state = "enabled" if repo in enabled else "disabled"
        if which in ("all", state):
            status = f"{counts[repo.id]:,}" if repo in enabled else "disabled"
            rows.append(
                (
                    session.label(repo),
                    repo.name,
                    f"enabled: {status}" if (which, state) == ("all", "enabled") else status,
                )
            )
    if rows:
        rows.insert(0, ("repo id", "repo name", "status"))
        first, last = (max(len(row[column]) for row in rows) for column in (0, 2))
        middle = max(_WIDTH - first - last - 2, 1)
        for repo_id, name, status in rows:
            print(f"{repo_id:{first}} {name[:middle]:{middle}} {status:>{last}}")
    session.info(f"repolist: {len(session.available):,}")
