"""Where RPM systems keep their repositories and keys. From Fedora 45 the distribution's own are under /usr."""

from __future__ import annotations

KEY_DIRS = ("/etc/pki/rpm-gpg", "/usr/share/pki/rpm-gpg")
REPOSITORY_DIRS = ("/etc/yum.repos.d", "/usr/share/dnf5/repos.d")
