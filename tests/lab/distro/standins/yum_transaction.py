"""yum's commands that change packages. libsolv finds the dependencies; what yum 3 would not do is refused."""

import re
import shutil
import subprocess
from pathlib import Path

import dnf
import hawkey

from . import cli, packages
from .packages import nevra
from .yum_session import matching, note_origin, origin


def _newest(candidates):
    return list({package.name: package for package in sorted(candidates)}.values())


def _same_name(session, package):
    return [other for other in session.installed if other.name == package.name]


def _install_only(package):
    return package.name in ("kernel", "kernel-devel")


def _candidates(session, word):
    if word.endswith(".rpm") and ("://" in word or Path(word).exists()):
        try:
            path = Path(word)
            if "://" in word:
                path = Path(session.base.conf.cachedir, path.name)
                path.write_bytes(packages.fetch(word))
            return [session.base.sack.add_cmdline_package(str(path.resolve()))]
        except OSError:
            session.warn(f"Cannot open: {word}. Skipping.")
            return []
    query = session.base.sack.query().available()
    return matching(session.available, [word]) or list(query.filter(provides__glob=word) or query.filter(file=word))


def _missing(session, word):
    session.info(f"No package {word} available.")
    if not session.flag("skip_missing_names_on_install", True):
        raise cli.Error("Error: Not tolerating missing names on install, stopping.")


def install(session, words):
    if not any(word.endswith(".rpm") for word in words):
        session.require_repos()
    session.load()
    wanted, found = [], False
    for word in words:
        candidates = _newest(_candidates(session, word)) or matching(session.installed, [word])
        if not candidates:
            _missing(session, word)
        for package in candidates:
            found = True
            present = _same_name(session, package)
            if nevra(package) in map(nevra, present):
                print(f"Package {_envra(package)} already installed and latest version")
            elif not _install_only(package) and any(other.evr_gt(package) for other in present):
                print(f"Package matching {_envra(package)} already installed. Checking for update.")
            else:
                wanted.append(package)
    if not found:
        raise cli.Error("Error: Nothing to do")
    _apply(session, wanted, idle="Nothing to do")


def update(session, words):
    session.require_repos()
    session.load()
    wanted = []
    for word in words or ["*"]:
        offered = matching(session.available, [word])
        if not any(_same_name(session, p) for p in offered) and not matching(session.installed, [word]):
            session.warn(f"No Match for argument: {word}")
            if not session.flag("skip_missing_names_on_update", True):
                raise cli.Error("Error: Not tolerating missing names on update, stopping.")
        for package in _newest(offered):
            present = _same_name(session, package)
            if present and package.evr_gt(max(present)):
                wanted.append(package)
    _apply(session, wanted, idle="No packages marked for update")


def downgrade(session, words):
    session.require_repos()
    session.load()
    wanted, found = [], False
    for word in words:
        candidates = _candidates(session, word)
        found = found or bool(candidates)
        if not candidates:
            _missing(session, word)
        older = [p for p in candidates if any(other.evr_gt(p) for other in _same_name(session, p))]
        wanted += [package for package in _newest(older) if not _install_only(package)]
        for package in _newest(candidates):
            if not _same_name(session, package):
                session.warn(f"No Match for available package: {_envra(package)}")
            elif not older:
                session.warn(f"Only Upgrade available on package: {_envra(package)}")
    if not found:
        raise cli.Error("Error: Nothing to do")
    _apply(session, wanted, idle="Nothing to do")


def reinstall(session, words):
    session.require_repos()
    session.load()
    offered = {nevra(package): package for package in session.available}
    wanted = []
    for package in matching(session.installed, words):
        if nevra(package) in offered:
            wanted.append(offered[nevra(package)])
        else:
            source = f" (from {origin(package)})" if origin(package) else ""
            session.info(f"Installed package {_envra(package)}{source} not available.")
    if not wanted:
        raise cli.Error("Error: Nothing to do")
    _carry_out(session, {"Reinstalling": wanted})


def remove(session, words):
    session.load(repos=False)
    unwanted = []
    for word in words:
        found = matching(session.installed, [word])
        if not found:
            session.warn(f"No Match for argument: {word}")
        for package in found:
            if package.name == "kernel" and nevra(package) == f"kernel-{cli.running_kernel()}":
                session.warn(f"Skipping the running kernel: {nevra(package)}")
            else:
                unwanted.append(package)
    _apply(session, [], unwanted, idle="No Packages marked for removal")


def _envra(package):
    epoch = f"{package.epoch}:" if package.epoch else ""
    return f"{epoch}{package.name}-{package.version}-{package.release}.{package.arch}"


def _problem(session, rules):
    """In yum's words where nothing provides a requirement, and otherwise in libsolv's."""
    offered = {nevra(package): package for package in session.available}
    found = re.search(r"^nothing provides (.+) needed by (\S+)$", "\n".join(rules), re.MULTILINE)
    if found and (package := offered.get(found[2])):
        rules = [f"{_envra(package)} ({package.reponame})", f"Requires: {found[1]}"]
    return "Error: Package: " + "\n           ".join(rules)


def _solve(session, wanted, unwanted):
    sack = session.base.sack
    # yum never downgrades a package to meet a dependency.
    older = [p for p in session.available if any(other.evr_gt(p) for other in _same_name(session, p))]
    sack.add_excludes(sack.query().filter(pkg=[p for p in older if p not in wanted and not _install_only(p)]))
    goal = hawkey.Goal(sack)
    for package in wanted:
        goal.install(package)
    for package in unwanted:
        goal.erase(package, clean_deps=session.flag("clean_requirements_on_remove", False))
    if not goal.run(allow_uninstall=bool(unwanted), ignore_weak_deps=True):
        print(" You could try using --skip-broken to work around the problem")
        raise cli.Error("\n".join(dict.fromkeys(_problem(session, rules) for rules in goal.problem_rules())))
    for package in goal.list_erasures():
        if package.name in ("yum", "systemd"):
            raise cli.Error(f'Error: Trying to remove "{package.name}", which is protected')
    return goal


def _apply(session, wanted, unwanted=(), *, idle):
    if not wanted and not unwanted:
        session.info(idle)
        return
    session.info("Resolving Dependencies")
    goal = _solve(session, wanted, unwanted)
    plan = {
        "Installing": goal.list_installs(),
        "Updating": goal.list_upgrades(),
        "Downgrading": goal.list_downgrades(),
        "Removing": goal.list_erasures(),
    }
    _carry_out(session, plan)


def _carry_out(session, plan):
    session.info("\nDependencies Resolved\n")
    for title, members in plan.items():
        if members:
            session.info(
                "\n".join([f"{title}:", *(f" {p.name:40} {p.arch:7} {p.evr:26} {p.reponame}" for p in sorted(members))])
            )
    if not session.options.downloadonly and not session.confirm("Is this ok [y/d/N]: "):
        raise cli.Error("Exiting on user command")
    incoming = [package for title, members in plan.items() if title != "Removing" for package in members]
    remote = [package for package in incoming if package.reponame != hawkey.CMDLINE_REPO_NAME]
    try:
        session.base.download_packages(remote)
    except dnf.exceptions.Error as error:
        raise cli.Error(f"\n\nError downloading packages:\n  {error}: [Errno 256] No more mirrors to try.") from None
    if session.options.downloadonly:
        _keep_downloads(session, remote)
        return
    for package in remote:
        if package.repo.gpgcheck and not session.options.nogpgcheck:
            _check_signature(session, package)
    _, problems = packages.transact(
        "/",
        upgrade=[package.localPkg() for package in incoming if not _install_only(package)],
        install=[package.localPkg() for package in incoming if _install_only(package)],
        erase=[nevra(package) for package in plan.get("Removing", [])],
        replace_packages="Reinstalling" in plan,
    )
    if problems:
        raise cli.Error("\n\nTransaction check error:\n" + "".join(f"  {problem}\n" for problem in problems))
    for package in remote:
        note_origin(package)
    for package in [] if session.flag("keepcache", False) else remote:
        if Path(package.localPkg()).is_relative_to(session.base.conf.cachedir):
            Path(package.localPkg()).unlink()
    session.info("\nComplete!")


def _keep_downloads(session, remote):
    if folder := session.options.downloaddir:
        Path(folder).mkdir(parents=True, exist_ok=True)
        for package in remote:
            shutil.copyfile(package.localPkg(), Path(folder, Path(package.location).name))
    session.info('exiting because "Download Only" specified')


def _keys():
    return subprocess.run(["rpm", "--query", "gpg-pubkey"], capture_output=True, check=False).stdout


def _check_signature(session, package):
    path, name = package.localPkg(), Path(package.location).name
    state = packages.signature_state(path)
    if state == "nokey" and package.repo.gpgkey:
        known = _keys()
        for url in package.repo.gpgkey:
            session.info(f"Retrieving key from {url}")
            try:
                key = packages.fetch(url)
            except OSError as error:
                raise cli.Error(f"\n\nGPG key retrieval failed: [Errno 14] {error}") from None
            if not session.confirm():
                raise cli.Error("\n\nDidn't install any keys")
            packages.import_key(key)
        if _keys() == known:
            raise cli.Error(
                f'\n\nThe GPG keys listed for the "{package.repo.name}" repository are already installed but they are '
                "not correct for this package.\nCheck that the correct key URLs are configured for this repository."
            )
        state = packages.signature_state(path)
    if state == "nokey":
        raise cli.Error(f"\n\nPublic key for {name} is not installed")
    if state != "ok":
        raise cli.Error(
            f"\n\nPackage {name} is not signed" if state == "unsigned" else f"\n\nProblem opening package {name}"
        )
