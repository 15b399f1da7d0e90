"""Getting a package's file on the controller: from the bundle, from the cache, or by making it."""

from __future__ import annotations

import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from .._model.supply import FABRIC_MANAGER, Build, PackageFile
from .._settings.schema import Settings
from .._waiting import Progress
from . import compiling, fabric_manager, packaging, run_archive, run_source, toolkit
from .bundle import Bundle
from .cache import Cache
from .signing import Signer


@dataclass
class Supplier:
    settings: Settings
    cache: Cache
    builder: compiling.Machine
    progress: Progress
    # Called just before a compilation, which most hosts never come to.
    prepare: Callable[[], object] = lambda: None

    def _modules(self, package_file: PackageFile, build: Build, source: run_archive.Unpacked) -> dict[str, bytes]:
        def make(path: Path) -> None:
            self.prepare()
            self.progress(f"compiling driver {build.version} for {build.kernel}")
            compiling.compile_modules(self.builder, self.settings, source, build, package_file.build_container, path)

        modules = compiling.modules(self.cache.entry(build.filename, make))
        if not (self.settings.signing_key and self.settings.signing_certificate):
            return modules
        signer = Signer(self.settings.signing_key, self.settings.signing_certificate)
        return {name: signer.sign(data, build.kernel) for name, data in modules.items()}

    def _make(self, package_file: PackageFile, path: Path) -> None:
        if build := package_file.build:
            archive = run_source.obtain(self.settings, self.cache, build)
            with tempfile.TemporaryDirectory(dir=path.parent, prefix=".work-") as folder:
                source = run_archive.unpack(archive, Path(folder), build.version)
                packaging.write_driver(package_file, build, source, self._modules(package_file, build, source), path)
        elif package_file.name == FABRIC_MANAGER:
            fabric_manager.make(self.settings, package_file, path)
        else:
            toolkit.fetch(self.settings, self.cache, package_file, path)

    def file(self, package_file: PackageFile) -> Path:
        if self.settings.bundle:
            return Bundle(self.settings.bundle).file(package_file.filename)
        return self.cache.entry(package_file.filename, partial(self._make, package_file))
