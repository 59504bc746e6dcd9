"""New weights for a folder whose hardware another release wrote. Its sources stay, and so does its identity.

Today's compiler is trusted with such hardware only where it gives, for the weights that the folder has, the very
tables that the folder has. The folder's own firmware must then compute the new model from the new image.
"""

from __future__ import annotations

import json
import re
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from hls4ml_q.backends.base import Design
from hls4ml_q.backends.cpp.firmware import FIRMWARE_IMAGE, firmware_files
from hls4ml_q.backends.cpu.files import EMULATOR_FOLDER
from hls4ml_q.backends.loading import read_image
from hls4ml_q.config.project import CONFIG_FILE
from hls4ml_q.emulation.emulator import Emulator
from hls4ml_q.errors import ProjectError
from hls4ml_q.host.image import IMAGE_FILE, WeightImage
from hls4ml_q.host.port import Interface
from hls4ml_q.ir.layer_graph import LayerGraph
from hls4ml_q.lowering.ranges import Ranges
from hls4ml_q.project.contents import project_files
from hls4ml_q.project.folder import Manifest, read_manifest, update_files, writing
from hls4ml_q.project.frames import as_frames, draw_patterns
from hls4ml_q.project.projects import HARDWARE, LinkedProject
from hls4ml_q.project.recipe import DATA_FILES, WEIGHTS_MODEL
from hls4ml_q.project.stored_tables import cpp_tables, rtl_records

Files = dict[str, bytes]


class _Differs(Exception):
    """What today's compiler does in another way."""


def has_todays_hardware(project: LinkedProject, design: Design) -> bool:
    made = Manifest.of(project_files(design)).files
    return all(project.manifest.files.get(name) == digest for name, digest in made.items() if name.startswith(HARDWARE))


def load_into(project: LinkedProject, current: Design, new: Design) -> None:
    """`current` is what today's compiler makes of the folder, and `new` is the same with other weights."""
    with project.opened() as description:
        folder, stored = description.folder, _read(project)
    try:
        changes = _changes(project, stored, current, new)
        _require_no_new_overflow(project, current.graph, new.graph)
        _try_out(project, stored | changes, new.graph)
    except _Differs as difference:
        raise ProjectError(
            f"another release of hls4ml_q wrote {folder}, and this one {difference}, so it cannot make a weight image "
            "for that hardware. Nothing has changed. To keep your bitstream, load the weights with the release that "
            "wrote the project. Or convert the new model with this release, and build it again."
        ) from None
    with writing(folder):
        if read_manifest(folder) != project.manifest:
            raise ProjectError(f"{folder} no longer holds the project that was linked. Link it again.")
        update_files(folder, changes, removed=[DATA_FILES["OutputPredictions"]])


def _read(project: LinkedProject) -> Files:
    try:
        return {name: (project.description.folder / name).read_bytes() for name in project.manifest.files}
    except OSError as problem:
        raise ProjectError(f"cannot read {problem.filename}: {problem.strerror}. Restore it.") from None


def _todays_files(design: Design, stored: Files) -> Files:
    """A Verilog project of an earlier release holds the HLS firmware too, as its emulator."""
    firmware = firmware_files(design) if FIRMWARE_IMAGE in stored else {}
    return {name: x.encode() if isinstance(x, str) else x for name, x in firmware.items()} | project_files(design)


def _changes(project: LinkedProject, stored: Files, current: Design, new: Design) -> Files:
    before, after = _todays_files(current, stored), _todays_files(new, stored)
    changed = {name for name in after if after[name] != before.get(name)}
    if sources := sorted(name for name in changed - {FIRMWARE_IMAGE} if name.startswith(HARDWARE)):
        raise _Differs(f"would need another {sources[0]} for these weights")
    ports = json.dumps(_merged(*(json.loads(files["ports.json"]) for files in (stored, before, after))))
    changes = {name: f"{ports}\n".encode() for name in stored if Path(name).name == "ports.json"}
    for name in filter(stored.__contains__, (IMAGE_FILE, FIRMWARE_IMAGE)):
        image = read_image(project.description.folder / name)
        old, wanted = (WeightImage.from_bytes(files[name]) for files in (before, after))
        if name == IMAGE_FILE and project.description.backend == "Verilog":
            plain = json.loads(stored["ports.json"])["format_version"] <= 2
            records = [rtl_records(design, stored, plain) for design in (current, new)]
        else:
            records = [old.records if cpp_tables(stored) == cpp_tables(before) else None, wanted.records]
        if records[1] is None or (records[0], old.external) != (image.records, image.external):
            raise _Differs(f"lays out {name} in another way")
        changes[name] = WeightImage(image.identity, records[1], wanted.external, ports).to_bytes()
    data = {name for name in stored.keys() & changed if name.startswith(("tb_data/", f"{EMULATOR_FOLDER}/"))}
    return (
        changes | {name: after[name] for name in (*data, WEIGHTS_MODEL)} | {CONFIG_FILE: _config(stored[CONFIG_FILE])}
    )


def _merged(stored: Any, before: Any, after: Any) -> Any:
    """What changes from `before` to `after`, within the fields of `stored`, as the folder's driver knows no others."""
    if before == after:
        return stored
    if stored == before:
        return after
    if isinstance(stored, dict) and isinstance(before, dict) and isinstance(after, dict):
        return {key: _merged(value, before.get(key), after.get(key)) for key, value in stored.items()}
    if all(isinstance(each, list) and len(each) == len(stored) for each in (stored, before, after)):
        return list(map(_merged, stored, before, after))
    raise _Differs("describes its ports in another way")


def _config(stored: bytes) -> bytes:
    """Only these lines change, so that the release that wrote it still reads it."""
    kept = re.sub(r"^(WeightsModel|OutputPredictions):.*\n?", "", stored.decode(), flags=re.MULTILINE)
    return f"{kept.rstrip()}\nWeightsModel: {WEIGHTS_MODEL}\n".encode()


def _require_no_new_overflow(project: LinkedProject, current: LayerGraph, new: LayerGraph) -> None:
    """The hardware may lack a check, as its own weights could not fail that."""
    watched = {check.node for check in project.interface.checks}
    if unwatched := sorted(_may_overflow(new) - _may_overflow(current) - watched):
        raise _Differs(f"finds that layer {unwatched[0]!r} could overflow with these weights, which nothing would flag")


def _may_overflow(graph: LayerGraph) -> set[str]:
    """The nodes whose checks can fail with the very weights that it has."""
    fixed, ranges = graph.rewrite(lambda layer, _: replace(layer, declared={})), Ranges()
    layers, nodes = {layer.name: layer for layer in fixed.layers}, set()
    for check in (check for check in graph.checks if check.number):
        low, high = ranges.ends(layers[check.tensor]).reshape(2, -1, len(check.low))
        if (low < check.low).any() or (high > check.high).any():
            nodes.add(check.node)
    return nodes


def _try_out(project: LinkedProject, files: Files, graph: LayerGraph) -> None:
    interface = Interface.from_json(files["ports.json"].decode())
    with tempfile.TemporaryDirectory(prefix="hls4ml_q-") as scratch:
        for name, data in files.items():
            Path(scratch, name).parent.mkdir(parents=True, exist_ok=True)
            Path(scratch, name).write_bytes(data)
        emulator = Emulator(replace(project.description, folder=Path(scratch), interface=interface))
    frames = as_frames(graph, draw_patterns(graph))
    codes = graph.evaluate([layer.port.encode(x) for layer, x in zip(graph.inputs, frames)])
    for layer, found in zip(graph.outputs, emulator.run(frames, None, []).outputs, strict=True):
        if not np.array_equal(found, layer.port.decode(codes[layer.name])):
            raise _Differs(f"computes the output {layer.port.tensor!r} in another way")
