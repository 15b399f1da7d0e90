"""The operations that one of the collection's modules carries out on a host. Their fields are its options."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field
from typing import ClassVar, Literal

from ...module_utils._types import Json


@dataclass(frozen=True)
class ModuleCall:
    module: ClassVar[str]

    @property
    def arguments(self) -> Json:
        return {name: value for name, value in asdict(self).items() if value is not None}


@dataclass(frozen=True)
class ChangeFiles(ModuleCall):
    """An entry with only a path deletes that file."""

    module: ClassVar[str] = "host_files"
    files: list[Json]


@dataclass(frozen=True, kw_only=True)
class InstallPackages(ModuleCall):
    module: ClassVar[str] = "os_packages"
    timeout: int
    packages: list[str] = field(default_factory=list)
    files: list[str] = field(default_factory=list)
    hold: list[str] = field(default_factory=list)
    stream: str | None = None
    allow_erasing: bool = False
    enablerepo: list[str] = field(default_factory=list)
    disablerepo: list[str] = field(default_factory=list)
    exclude: list[str] = field(default_factory=list)
    download_only: bool = False
    reinstall: bool = False
    preparing: bool = False


@dataclass(frozen=True, kw_only=True)
class BuildWithDkms(ModuleCall):
    module: ClassVar[str] = "dkms_driver"
    version: str | None
    kernel: str
    timeout: int
    action: Literal["prebuild", "hand-over", "install"] = "install"
    package: str | None = None
    signer: str | None = None


@dataclass(frozen=True, kw_only=True)
class RebuildInitramfs(ModuleCall):
    module: ClassVar[str] = "host_boot"
    action: str = field(default="initramfs", init=False)
    kernel: str
    newer_than: str
    timeout: int
    generic: bool = False


@dataclass(frozen=True, kw_only=True)
class SealImage(ModuleCall):
    module: ClassVar[str] = "host_boot"
    action: str = field(default="seal", init=False)
    kernel: str
    version: str


@dataclass(frozen=True)
class NoteSigningKeys(ModuleCall):
    module: ClassVar[str] = "host_boot"
    action: str = field(default="note-keys", init=False)


@dataclass(frozen=True, kw_only=True)
class StageDeployment(ModuleCall):
    """It stays locked, with Zincati paused, until our reboot."""

    module: ClassVar[str] = "rpm_ostree"
    pending: str
    timeout: int
    state: Literal["present", "absent"] = "present"
    packages: list[str] = field(default_factory=list)
    replaces: list[str] = field(default_factory=list)
    kernel_arguments: list[str] = field(default_factory=list)
    require_module: str | None = None
    cache_only: bool = False
    lock_finalization: bool = field(default=True, init=False)
    resume_zincati: bool = field(default=False, init=False)


@dataclass(frozen=True, kw_only=True)
class CleanUpDeployment(ModuleCall):
    module: ClassVar[str] = "rpm_ostree"
    unstage: bool
    resume_zincati: bool


@dataclass(frozen=True, kw_only=True)
class FetchOsUpdate(ModuleCall):
    module: ClassVar[str] = "immutable_os"
    action: str = field(default="update", init=False)
    without: list[str]
    pending: str
    stream: Json | None
    timeout: int


@dataclass(frozen=True, kw_only=True)
class DownloadRpms(ModuleCall):
    module: ClassVar[str] = "immutable_os"
    action: str = field(default="download", init=False)
    urls: list[str]
    directory: str
    key: str | None
    proxy: str | None


@dataclass(frozen=True, kw_only=True)
class WriteRpm(ModuleCall):
    module: ClassVar[str] = "immutable_os"
    action: str = field(default="write", init=False)
    dest: str
    name: str
    summary: str
    path: str
    content: str
    check: str | None = None


@dataclass(frozen=True, kw_only=True)
class DownloadExtension(ModuleCall):
    module: ClassVar[str] = "immutable_os"
    action: str = field(default="download-extension", init=False)
    url: str
    dest: str
    proxy: str | None
    timeout: int


@dataclass(frozen=True, kw_only=True)
class UnpackToolkit(ModuleCall):
    module: ClassVar[str] = "immutable_os"
    action: str = field(default="unpack-toolkit", init=False)
    files: list[str]
    dest: str


@dataclass(frozen=True)
class MergeExtensions(ModuleCall):
    module: ClassVar[str] = "immutable_os"
    action: str = field(default="merge", init=False)


@dataclass(frozen=True, kw_only=True)
class CopyContainerdConfig(ModuleCall):
    module: ClassVar[str] = "immutable_os"
    action: str = field(default="copy-containerd-config", init=False)
    path: str


@dataclass(frozen=True)
class UnloadModules(ModuleCall):
    module: ClassVar[str] = "host_boot"
    action: str = field(default="unload", init=False)


@dataclass(frozen=True, kw_only=True)
class AwaitUnits(ModuleCall):
    module: ClassVar[str] = "host_boot"
    action: str = field(default="units", init=False)
    units: list[str]
    timeout: int = 300
    start: bool = False


@dataclass(frozen=True, kw_only=True)
class OpenRestorePoint(ModuleCall):
    module: ClassVar[str] = "host_journal"
    action: str = field(default="begin", init=False)
    requests: list[str]
    kernel_arguments: list[str]
    anew: bool


@dataclass(frozen=True)
class ArmRestorePoint(ModuleCall):
    """From here on, the change touches what runs."""

    module: ClassVar[str] = "host_journal"
    action: str = field(default="arm", init=False)


@dataclass(frozen=True, kw_only=True)
class KeepStaged(ModuleCall):
    module: ClassVar[str] = "host_journal"
    action: str = field(default="leave", init=False)
    staged: str


@dataclass(frozen=True, kw_only=True)
class DropUnusedPreparations(ModuleCall):
    module: ClassVar[str] = "host_journal"
    action: str = field(default="leave", init=False)
    timeout: int
