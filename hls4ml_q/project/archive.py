"""A saved model: a zip of the project's recipe. It holds data only, so loading it runs nobody's code."""

from __future__ import annotations

import atexit
import json
import os
import shutil
import tempfile
import zipfile
import zlib
from pathlib import Path
from typing import Any

from hls4ml_q._version import __version__
from hls4ml_q.backends.base import Design
from hls4ml_q.config.project import CONFIG_FILE, ProjectConfig
from hls4ml_q.config.yaml_io import MAX_YAML_BYTES, read_yaml
from hls4ml_q.errors import Error, ProjectError, refuse_later_format
from hls4ml_q.frontend.loading import MAX_FILE_BYTES
from hls4ml_q.pipeline import make_design
from hls4ml_q.project.bench import users_data
from hls4ml_q.project.frames import check_frames, record_frames
from hls4ml_q.project.recipe import DATA_FILES, WEIGHTS_MODEL, recipe_files
from hls4ml_q.system.files import mistaken_format, replacing
from hls4ml_q.system.memory import needing_memory

ARCHIVE_FORMAT_VERSION = 2
_HEADER = "archive.json"
_FRAMES = "frames.json"
_MEMBERS = {
    "OnnxModel": "model.onnx",
    "WeightsModel": WEIGHTS_MODEL,
    "DeviceFile": "devices.yml",
    **DATA_FILES,
}  # by the key that names each
_LIMITS = {_HEADER: 1 << 20, **dict.fromkeys([CONFIG_FILE, "devices.yml", _FRAMES], MAX_YAML_BYTES)}  # else as for ONNX
_OTHER_FORMATS = {
    b"\x1f\x8b": "is a gzipped tar, such as hls4ml's own .fml, which holds no ONNX model. Convert the ONNX file again",
    b"\x08": "looks like an ONNX file, not a saved model. Use convert_from_onnx_model",
}
_NOT_OURS = "is not a saved hls4ml_q model. Give a file that ModelGraph.save wrote"


def write_model(design: Design, path: Path) -> None:
    header = json.dumps({"hls4ml_q_archive": ARCHIVE_FORMAT_VERSION, "written_by": __version__}) + "\n"
    files = {_HEADER: header, **recipe_files(design), _FRAMES: json.dumps(record_frames(design.graph))}
    with replacing(path, ProjectError) as file, zipfile.ZipFile(file, "w") as archive:
        for name, data in files.items():
            member = zipfile.ZipInfo(name)  # with no date, so that one model always gives the same bytes
            member.external_attr = 0o644 << 16
            archive.writestr(member, data, zipfile.ZIP_DEFLATED)


def read_saved_model(path: Path, output_dir: Path) -> Design:
    with tempfile.TemporaryDirectory(prefix="hls4ml_q-") as scratch:
        folder = Path(scratch)
        frames = _unpack(path, folder)
        try:
            design = make_design({**_read_config(folder), "OutputDir": str(output_dir)}, stored=True)
            design.config.config.update(users_data(design), OnnxModel=design.onnx)  # their files are about to go
            design.config.config.update({"WeightsModel": design.weights_onnx} if design.weights_onnx else {})
            if frames:
                check_frames(design.graph, frames)
        except Error as problem:
            problem.args = (problem.args[0].replace(f"{folder}{os.sep}", ""),)
            raise problem.at(path) from None
    return design


@needing_memory("loading a saved model")
def _unpack(path: Path, folder: Path) -> Any:
    """Gives the stored frames, if any. Only the format's own members are read, so no name in it becomes a path."""
    try:
        with path.open("rb") as file:
            if not (start := file.read(64)).startswith(b"PK"):
                known = mistaken_format(start, _OTHER_FORMATS) or _NOT_OURS
                raise ProjectError(f"{path} {known if start else 'is empty. Save the model again'}.")
            with zipfile.ZipFile(file) as archive:
                names = set(archive.namelist())
                if _HEADER not in names:
                    raise ProjectError(f"{path} {_NOT_OURS}.")
                version = json.loads(_extract(archive, _HEADER, folder, path).read_bytes())["hls4ml_q_archive"]
                refuse_later_format(path, version, ARCHIVE_FORMAT_VERSION)
                for name in {CONFIG_FILE, _MEMBERS["OnnxModel"], *names.intersection(_MEMBERS.values())}:
                    _extract(archive, name, folder, path)
                return json.loads(_extract(archive, _FRAMES, folder, path).read_bytes()) if version > 1 else None
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, TypeError, ValueError, RuntimeError) as problem:
        raise ProjectError(f"{path} is truncated or damaged ({problem}). Save or copy it again.") from None
    except OSError as problem:
        advice = " For a project folder, use link_existing_project." if path.is_dir() else ""
        raise ProjectError(f"cannot read {path}: {problem.strerror}.{advice}") from None


def _extract(archive: zipfile.ZipFile, name: str, folder: Path, path: Path) -> Path:
    member, limit = archive.getinfo(name), _LIMITS.get(name, MAX_FILE_BYTES)
    if member.file_size > limit:  # zipfile stops at the stated size
        raise ProjectError(f"{path}: its {name} has {member.file_size:,} bytes, and the limit is {limit:,}.")
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):  # the others inflate without bound
        raise ProjectError(f"{path}: its {name} is not compressed with deflate. Save the model again.")
    (folder / name).parent.mkdir(exist_ok=True)
    with archive.open(member) as source, (folder / name).open("wb") as destination:
        shutil.copyfileobj(source, destination)
    return folder / name


def _read_config(folder: Path) -> dict[str, Any]:
    config = ProjectConfig(read_yaml(folder / CONFIG_FILE)).config
    for key, name in _MEMBERS.items():
        if key in config:
            if config[key] != name or not (folder / name).is_file():
                raise ProjectError(f"its {key} is {config[key]!r}, which is not in the archive. Save the model again.")
            config[key] = str(folder / name)
    if "DeviceFile" in config:  # read again whenever the project is written
        lasting = tempfile.mkdtemp(prefix="hls4ml_q-")
        atexit.register(shutil.rmtree, lasting, ignore_errors=True)
        config["DeviceFile"] = shutil.copy(config["DeviceFile"], lasting)
    return config
