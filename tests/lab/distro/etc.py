"""The text of a platform's release and repository files."""

from .fedora import ARCHIVE, RELEASES
from .rpms import Link

DNF_CONF = (
    "[main]\ngpgcheck=1\ninstallonly_limit=3\nclean_requirements_on_remove=True\nbest=True\nskip_if_unavailable=False\n"
)
_KEYS = "file:///etc/pki/rpm-gpg"


def os_release(platform, image):
    if platform.os == "fcos":
        number = platform.releasever
        platform_id = f'PLATFORM_ID="platform:f{number}"\n' if int(number) < 43 else ""
        return (
            f'NAME="Fedora Linux"\nVERSION="{image.version} (CoreOS)"\nID=fedora\nVERSION_ID={number}\n'
            f'VERSION_CODENAME=""\n{platform_id}PRETTY_NAME="Fedora CoreOS {image.version}"\n'
            f'CPE_NAME="cpe:/o:fedoraproject:fedora:{number}"\nVARIANT="CoreOS"\nVARIANT_ID=coreos\n'
            f"OSTREE_VERSION='{image.version}'\n"
        )
    if platform.rpm_ostree:
        name, os_id, like, version, cluster = {
            "scos": ("CentOS Stream CoreOS", "centos", "rhel fedora", "10", "5.0"),
            "rhcos": ("Red Hat Enterprise Linux CoreOS", "rhel", "centos fedora", "10.1", "4.20"),
        }[platform.os]
        return (
            f'NAME="{name}"\nVERSION="{image.version} (Coughlan)"\nID="{os_id}"\nID_LIKE="{like}"\n'
            f'VERSION_ID="{version}"\nPLATFORM_ID="platform:el10"\nPRETTY_NAME="{name} {image.version} (Coughlan)"\n'
            f"OSTREE_VERSION='{image.version}'\nVARIANT=CoreOS\nVARIANT_ID=coreos\n"
            f'OPENSHIFT_VERSION="{cluster}"\n'
        )
    if platform.os == "rocky":
        return (
            'NAME="Rocky Linux"\nVERSION="9.6 (Blue Onyx)"\nID="rocky"\nID_LIKE="rhel centos fedora"\n'
            'VERSION_ID="9.6"\nPLATFORM_ID="platform:el9"\nPRETTY_NAME="Rocky Linux 9.6 (Blue Onyx)"\n'
            'CPE_NAME="cpe:/o:rocky:rocky:9::baseos"\n'
        )
    if platform.os == "rhel":
        return (
            'NAME="Red Hat Enterprise Linux Server"\nVERSION="7.9 (Maipo)"\nID="rhel"\nID_LIKE="fedora"\n'
            'VARIANT="Server"\nVARIANT_ID="server"\nVERSION_ID="7.9"\n'
            'PRETTY_NAME="Red Hat Enterprise Linux Server 7.9 (Maipo)"\n'
            'CPE_NAME="cpe:/o:redhat:enterprise_linux:7.9:GA:server"\n'
        )
    return (
        'NAME="CentOS Linux"\nVERSION="7 (Core)"\nID="centos"\nID_LIKE="rhel fedora"\nVERSION_ID="7"\n'
        'PRETTY_NAME="CentOS Linux 7 (Core)"\nCPE_NAME="cpe:/o:centos:centos:7"\n'
    )


def release_files(platform):
    name, text = {
        "fcos": ("fedora-release", f"Fedora release {platform.releasever}"),
        "scos": ("centos-release", "CentOS Stream release 10 (Coughlan)"),
        "rhcos": ("redhat-release", "Red Hat Enterprise Linux release 10.1 (Coughlan)"),
        "rhel": ("redhat-release", "Red Hat Enterprise Linux Server release 7.9 (Maipo)"),
        "centos": ("centos-release", "CentOS Linux release 7.9.2009 (Core)"),
        "rocky": ("rocky-release", "Rocky Linux release 9.6 (Blue Onyx)"),
    }[platform.os]
    return {
        "/usr/lib/os-release": os_release(platform, platform.image),
        "/etc/os-release": Link("../usr/lib/os-release"),
        "/etc/redhat-release": Link(name),
        "/etc/system-release": Link(name),
        f"/etc/{name}": f"{text}\n",
    }


def repo_files(platform):
    if platform.os in ("scos", "rhcos"):
        return {}
    files = {"fcos": _fedora, "rhel": _rhel, "centos": _centos, "rocky": _rocky}[platform.os](platform)
    return {f"/etc/yum.repos.d/{name}.repo": text for name, text in files.items()}


def section(repo_id, **options):
    return f"[{repo_id}]\n" + "".join(f"{key}={value}\n" for key, value in options.items())


def _fedora(platform):
    top = RELEASES[platform.releasever].top
    repos = {
        "fedora": ("fedora", "", f"{top}/releases/$releasever/Everything/$basearch/os"),
        "fedora-updates": ("updates", " - Updates", f"{top}/updates/$releasever/Everything/$basearch"),
        "fedora-updates-archive": ("updates-archive", " - Updates Archive", f"{ARCHIVE}/$releasever/$basearch"),
    }
    return {
        file: section(
            repo_id,
            name=f"Fedora $releasever - $basearch{title}",
            baseurl=f"https://{url}/",
            enabled=int(not platform.cluster_image),
            repo_gpgcheck=0,
            gpgcheck=1,
            gpgkey=f"{_KEYS}/RPM-GPG-KEY-fedora-$releasever-$basearch",
        )
        for file, (repo_id, title, url) in repos.items()
    }


def _rhel(_platform):
    """A subscription lists more repositories than answer for the node's release."""
    repos = {
        "rhel-7-server-eus-optional-rpms": ("eus", "optional/os"),
        "rhel-7-server-optional-rpms": ("dist", "optional/os"),
        "rhel-7-server-rpms": ("dist", "os"),
    }
    sections = (
        section(
            repo_id,
            name="Red Hat Enterprise Linux 7 Server (RPMs)",
            baseurl=f"https://cdn.redhat.com/content/{channel}/rhel/server/7/$releasever/$basearch/{folder}",
            enabled=int(folder == "os"),
            gpgcheck=1,
            gpgkey=f"{_KEYS}/RPM-GPG-KEY-redhat-release",
        )
        for repo_id, (channel, folder) in repos.items()
    )
    return {"redhat": "\n".join(sections).replace("=", " = ")}


def _centos(_platform):
    sections = [
        section(
            repo_id,
            name=f"CentOS-$releasever - {repo_id.title()}",
            mirrorlist=f"http://mirrorlist.centos.org/?release=$releasever&arch=$basearch&repo={folder}&infra=$infra",
            gpgcheck=1,
            gpgkey=f"{_KEYS}/RPM-GPG-KEY-CentOS-7",
        )
        for repo_id, folder in (("base", "os"), ("updates", "updates"), ("extras", "extras"))
    ]
    return {"CentOS-Base": "\n".join(sections)}


def _rocky(_platform):
    sections = {
        folder: section(
            folder.lower(),
            name=f"Rocky Linux $releasever - {folder}",
            baseurl=f"http://dl.rockylinux.org/$contentdir/$releasever/{folder}/$basearch/os/",
            gpgcheck=1,
            enabled=int(folder != "CRB"),
            gpgkey=f"{_KEYS}/RPM-GPG-KEY-Rocky-9",
        )
        for folder in ("BaseOS", "AppStream", "CRB", "extras")
    }
    return {"rocky-extras": sections.pop("extras"), "rocky": "\n".join(sections.values())}
