"""Opens a project folder from its own description, and converts its model again for those who ask for layers."""

from __future__ import annotations

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from hls4ml_q.backends.base import Design
from hls4ml_q.backends.cpu.files import emulator_files
from hls4ml_q.backends.registry import get_backend
from hls4ml_q.config.project import CONFIG_FILE
from hls4ml_q.config.yaml_io import parse_yaml_config
from hls4ml_q.description import DESCRIPTION_FILE, Description
from hls4ml_q.errors import Error, ProjectError
from hls4ml_q.host.port import Interface
from hls4ml_q.pipeline import make_design
from hls4ml_q.project import version1
from hls4ml_q.project.exchange import digest_of, is_interrupted
from hls4ml_q.project.folder import MANIFEST, Manifest, read_manifest, reading
from hls4ml_q.project.projects import HARDWARE, LinkedProject

T = TypeVar("T")


def link(folder: Path) -> LinkedProject:
    folder = folder.absolute()
    if not folder.is_dir():
        advice = "For a saved model, use load_saved_model" if folder.exists() else "Give the folder that write() made"
        raise ProjectError(f"{folder} {'is not a folder' if folder.exists() else 'does not exist'}. {advice}.")
    if not is_interrupted(folder):
        _manifest(folder)  # before a lock file is left in a stranger's folder
    with reading(folder):
        project = LinkedProject(manifest := _manifest(folder), _description(folder, manifest))
        project.warn_of_edits()
    return project


def _manifest(folder: Path) -> Manifest:
    if not (manifest := read_manifest(folder)):
        advice = "If hls4ml wrote it, convert its ONNX model again"
        advice = advice if (folder / CONFIG_FILE).is_file() else "Give the folder that write() made"
        raise ProjectError(f"{folder} is not an hls4ml_q project: it has no readable {MANIFEST}. {advice}.")
    return manifest


def _description(folder: Path, manifest: Manifest) -> Description:
    remedy = f"Restore it, or write the project again with 'hls4ml-q convert -c {folder / CONFIG_FILE}'"

    def read(name: str, parse: Callable[[str], T]) -> T:
        try:
            return parse((folder / name).read_text("utf-8-sig"))
        except (OSError, ValueError, KeyError, TypeError) as problem:
            reason = getattr(problem, "strerror", problem)
            raise ProjectError(f"cannot read {folder / name}: {reason}. {remedy}.") from None

    def unedited(name: str) -> Any:
        """It says how to call the firmware, so only its spacing may have changed."""
        content = read(name, json.loads)
        if digest_of(f"{json.dumps(content)}\n".encode()) != manifest.files.get(name):
            raise ProjectError(f"{folder / name} was edited, so it no longer describes the firmware. {remedy}.")
        return content

    interface, estimate = read("ports.json", Interface.from_json), read("estimate.json", lambda t: dict(json.loads(t)))
    unedited("ports.json")
    if manifest.version == 1:
        return Description.of(folder, interface, estimate, version1.description(manifest, interface, estimate, read))
    stored = unedited(DESCRIPTION_FILE)
    try:
        return Description.of(folder, interface, estimate, stored)
    except (KeyError, TypeError) as problem:
        raise ProjectError(f"cannot read {folder / DESCRIPTION_FILE}: {problem}. Upgrade hls4ml_q.") from None


def configuration(project: LinkedProject) -> dict[str, Any]:
    """Within `project.opened()`."""
    folder = project.description.folder
    return {**parse_yaml_config(folder / CONFIG_FILE), "OutputDir": str(folder)}


def convert_again(project: LinkedProject) -> Design:
    """What today's compiler makes of the folder's model and configuration."""
    with project.opened():
        return make_design(configuration(project), stored=True)


def gives_same_firmware(design: Design, project: LinkedProject) -> bool:
    """Whether the design's emulator and hardware are those that were written to the folder."""
    own = get_backend(design.config.config["Backend"]).files(design)
    hardware = {name: data for name, data in own.items() if name.startswith(HARDWARE)}
    files = {**emulator_files(design.name, design.graph), **hardware}
    made = Manifest.of({name: data.encode() if isinstance(data, str) else data for name, data in files.items()})
    same_ports = design.schedule.interface.to_json() == project.description.interface.to_json()
    return same_ports and made.files.items() <= project.manifest.files.items()


def matching_design(project: LinkedProject) -> Design | None:
    """Today's design, if it is the folder's."""
    try:
        design = convert_again(project)
    except Error:
        return None
    return design if gives_same_firmware(design, project) else None
