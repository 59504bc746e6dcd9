"""A model's hold on its folder: whoever else writes there, the model runs only its own sources."""

from __future__ import annotations

import contextlib
import logging
import tarfile
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from hls4ml_q.backends.base import Design
from hls4ml_q.backends.cpp.firmware import FIRMWARE_IMAGE
from hls4ml_q.backends.cpu.files import EMULATOR_FOLDER
from hls4ml_q.backends.vendor.board import LOADER_FOLDER
from hls4ml_q.description import Description
from hls4ml_q.errors import RESTORE, ProjectError
from hls4ml_q.host.port import Interface
from hls4ml_q.project.contents import describe, project_files
from hls4ml_q.project.folder import MANIFEST, Manifest, found_digests, read_manifest, reading, replace_files, writing
from hls4ml_q.project.recipe import WEIGHTS_MODEL
from hls4ml_q.system.files import replacing

log = logging.getLogger(__name__)

HARDWARE = ("firmware/", "rtl/", f"{LOADER_FOLDER}/")


class Project(ABC):
    interface: Interface
    _edits: frozenset[tuple[str, str]] = frozenset()  # that have been warned of

    @property
    @abstractmethod
    def description(self) -> Description: ...

    @abstractmethod
    def opened(self) -> contextlib.AbstractContextManager[Description]:
        """Meanwhile the folder holds this project, with any edits, and nobody writes it."""

    def _warn_of_edits(self, manifest: Manifest, found: dict[str, str]) -> None:
        earlier, self._edits = self._edits, frozenset(found.items() - manifest.files.items())
        if self._edits - earlier:
            names = ", ".join(sorted(name for name, _ in self._edits))
            log.warning("Using the edited %s in %s. %s", names, self.description.folder, RESTORE)
            has_emulator = self.description.emulator_data == EMULATOR_FOLDER
            if has_emulator and any(
                name.startswith(HARDWARE) and "/nnet_utils/" not in name for name, _ in self._edits
            ):
                log.warning("simulate and build use the edited hardware, but predict and trace emulate the model.")


class ConvertedProject(Project):
    """A design's folder, which is written whenever it holds something else."""

    def __init__(self, design: Design) -> None:
        self._design, self.interface = design, design.interface
        self._manifest: Manifest | None = None  # once the files have been made

    @cached_property
    def _description(self) -> Description:
        return describe(self._design)

    @property
    def description(self) -> Description:
        return replace(self._description, folder=self._design.folder)

    def write(self) -> None:
        self._write(self._files())

    def take_over(self, built: Project) -> None:
        """Put other weights into the folder of the same hardware. No source changes, and edits stay."""
        files = self._files()
        assert self._manifest
        with built.opened() as project:
            before = read_manifest(project.folder)
        assert before
        sources = (name for name in self._manifest.files if name.startswith(HARDWARE) and name != FIRMWARE_IMAGE)
        if changed := [name for name in sources if before.files.get(name) != self._manifest.files[name]]:
            raise ProjectError(
                f"these weights would need another {changed[0]} than {project.folder} has, so nothing has changed. "
                "Load them with the release of hls4ml_q that wrote the project, or convert the new model."
            )
        self._write(files, keep_edits=True)

    @contextlib.contextmanager
    def opened(self) -> Iterator[Description]:
        description, files = self.description, None if self._manifest else self._files()
        while True:
            with reading(description.folder):
                if self._is_in(description.folder):
                    yield description
                    return
                self._warn_of_other_weights(description.folder)
            self._write(files := files or self._files())

    def _warn_of_other_weights(self, folder: Path) -> None:
        loaded = (manifest := read_manifest(folder)) and manifest.files.get(WEIGHTS_MODEL)
        if loaded and self._manifest and loaded != self._manifest.files.get(WEIGHTS_MODEL):
            log.warning(
                "%s held weights that were loaded elsewhere, and now gets this model's own. To use those, "
                "call load_weights on this model.",
                folder,
            )

    def _is_in(self, folder: Path) -> bool:
        if not self._manifest or read_manifest(folder) != self._manifest:
            return False
        if (found := found_digests(folder, self._manifest.files)).keys() != self._manifest.files.keys():
            return False
        self._warn_of_edits(self._manifest, found)
        return True

    def _files(self) -> dict[str, bytes]:
        files = project_files(self._design)
        self._manifest = Manifest.of(files)
        return files

    def _write(self, files: dict[str, bytes], keep_edits: bool = False) -> None:
        with writing(folder := self._design.folder):
            replace_files(folder, files, keep_edits)
            if self._design.config.config.get("WriterConfig", {}).get("WriteTar"):
                _write_tar(folder.resolve(), [*files, MANIFEST])


class LinkedProject(Project):
    """A folder as it stood when it was linked. It is never written."""

    def __init__(self, manifest: Manifest, description: Description) -> None:
        self.manifest, self._description, self.interface = manifest, description, description.interface

    @property
    def description(self) -> Description:
        return self._description

    @contextlib.contextmanager
    def opened(self) -> Iterator[Description]:
        with reading(folder := self._description.folder):
            if read_manifest(folder) != self.manifest:
                raise ProjectError(f"{folder} no longer holds the project that was linked. Link it again.")
            self.warn_of_edits()
            yield self._description

    def warn_of_edits(self) -> None:
        self._warn_of_edits(self.manifest, found_digests(self._description.folder, self.manifest.files))


def _write_tar(folder: Path, names: Iterable[str]) -> None:
    path = folder.with_name(f"{folder.name}.tar.gz")
    with replacing(path, ProjectError) as file, tarfile.open(path, "w:gz", file) as archive:
        for name in names:
            archive.add(folder / name, f"{folder.name}/{name}")
