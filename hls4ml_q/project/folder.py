"""A folder's manifest and locks. A write is whole or nothing, and never loses a file that is not ours."""

from __future__ import annotations

import contextlib
import json
import logging
import os
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from hls4ml_q.errors import ProjectError, refuse_later_format
from hls4ml_q.project.exchange import digest_of, exchange, is_inside, is_interrupted, undo
from hls4ml_q.system.files import spare_name
from hls4ml_q.system.locks import locked

log = logging.getLogger(__name__)

PROJECT_FORMAT_VERSION = 2
MANIFEST = "manifest.json"
LOCK_FILE = ".hls4ml_q.lock"
_BUILD_LOCK_FILE = ".hls4ml_q.build.lock"


@dataclass(frozen=True)
class Manifest:
    version: int
    files: dict[str, str]  # the SHA-256 of each file that we wrote

    @classmethod
    def of(cls, files: Mapping[str, bytes]) -> Manifest:
        return cls(PROJECT_FORMAT_VERSION, {name: digest_of(data) for name, data in files.items()})

    def to_bytes(self) -> bytes:
        return (json.dumps({"hls4ml_q_project": self.version, "files": self.files}, indent=1) + "\n").encode()


def read_manifest(folder: Path) -> Manifest | None:
    """None if the folder is not ours."""
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
        version, digests = int(manifest["hls4ml_q_project"]), dict(manifest["files"])
    except (OSError, ValueError, KeyError, TypeError):
        return None
    refuse_later_format(f"the project {folder}", version, PROJECT_FORMAT_VERSION)
    return Manifest(version, {name: digest for name, digest in digests.items() if is_inside(folder, name)})


def found_digests(folder: Path, names: Iterable[str]) -> dict[str, str]:
    """Of those that exist."""
    with _failing_to("read", folder):
        return {name: digest_of(path.read_bytes()) for name in names if (path := folder / name).is_file()}


@contextlib.contextmanager
def _failing_to(verb: str, folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as problem:
        where = f" ({problem.filename})" if problem.filename else ""
        raise ProjectError(f"cannot {verb} the project {folder}: {problem.strerror}{where}.") from None


@contextlib.contextmanager
def reading(folder: Path) -> Iterator[None]:
    """Meanwhile the folder is whole, and nobody writes it."""
    while True:
        with contextlib.ExitStack() as held:
            with contextlib.suppress(OSError):  # where no lock can be had, no write can be made either
                held.enter_context(locked(folder / LOCK_FILE, shared=True))
            if not is_interrupted(folder):
                yield
                return
        with _failing_to("undo an interrupted write of", folder), locked(folder / LOCK_FILE):
            undo(folder)


@contextlib.contextmanager
def building(folder: Path) -> Iterator[None]:
    """The tools keep their work in the folder, so builds take turns."""
    with contextlib.ExitStack() as held:
        with _failing_to("build", folder):
            held.enter_context(locked(folder / _BUILD_LOCK_FILE))
        yield


@contextlib.contextmanager
def writing(folder: Path) -> Iterator[None]:
    """Meanwhile nobody else reads or writes the folder."""
    with _failing_to("write", folder):
        folder.mkdir(parents=True, exist_ok=True)
        with locked(folder / LOCK_FILE):
            undo(folder)
            yield


def replace_files(folder: Path, files: Mapping[str, bytes], keep_edits: bool = False) -> None:
    """Within `writing`. A file that would not change is left alone, so that results made from it stay current.

    With `keep_edits`, so is an edited one whose original would not change.
    """
    _put(folder, files, Manifest.of(files), keep_edits)


def _put(folder: Path, files: Mapping[str, bytes], new: Manifest, keep_edits: bool) -> None:
    for name in files:
        if not is_inside(folder, name):
            raise ProjectError(f"{folder / name} leads out of the project. Remove the symbolic link on its path.")
    old = read_manifest(folder)
    ours = old.files if old else {}
    found = found_digests(folder, {**ours, **new.files})
    arriving = {name: data for name, data in files.items() if found.get(name) != new.files[name]}
    if keep_edits:
        for name in found.keys() & arriving.keys():
            if ours.get(name) == new.files[name]:
                del arriving[name]
    # The manifest vouches for the rest, so it is the first to leave and the last to arrive.
    arriving[MANIFEST] = new.to_bytes()
    unedited = {name for name, digest in found.items() if digest == ours.get(name)}
    if old:
        unedited.add(MANIFEST)
    leaving = _in_the_way(folder, [MANIFEST, *arriving], unedited)
    obsolete = sorted(unedited - {MANIFEST, *new.files})
    exchange(folder, leaving | dict.fromkeys(obsolete), arriving)
    if kept := ", ".join(filter(None, leaving.values())):
        log.warning("Files in %s that were edited, or not written by hls4ml_q, are kept as %s.", folder, kept)


def update_files(folder: Path, files: Mapping[str, bytes], removed: Collection[str]) -> None:
    """Within `writing`. All other files stay as they are, and so does the folder's version."""
    old = read_manifest(folder)
    assert old
    kept = {name: digest for name, digest in old.files.items() if name not in removed}
    _put(folder, files, Manifest(old.version, kept | Manifest.of(files).files), keep_edits=True)


def _in_the_way(folder: Path, names: Iterable[str], disposable: set[str]) -> dict[str, str | None]:
    """Those that exist, each with the name under which it is kept, or None to delete it."""
    present = [name for name in names if os.path.lexists(folder / name)]
    return {name: None if name in disposable else _kept_as(folder, name) for name in present}


def _kept_as(folder: Path, name: str) -> str:
    return spare_name(folder / name).relative_to(folder).as_posix()
