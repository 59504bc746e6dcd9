"""From a float model and samples to the cheapest design that keeps its accuracy."""

from __future__ import annotations

import logging
import math
import os
import tempfile
from collections.abc import Mapping
from concurrent.futures import Executor
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from hls4ml_q.api.model import ModelGraph
from hls4ml_q.config import values
from hls4ml_q.config.project import ProjectConfig, create_config
from hls4ml_q.config.settings import Settings
from hls4ml_q.errors import ConfigError, ModelError
from hls4ml_q.exploration.executors import open_executor
from hls4ml_q.exploration.figures import Point
from hls4ml_q.exploration.point import captured_warnings
from hls4ml_q.exploration.sweep import fingerprint, portable_config
from hls4ml_q.frameworks.export import PYTORCH, export_configured, framework_of
from hls4ml_q.frontend.importer import import_graph
from hls4ml_q.frontend.reader import read_configured
from hls4ml_q.frontend.registry import CONVERTERS
from hls4ml_q.frontend.surgery import apply_settings
from hls4ml_q.pipeline import make_design
from hls4ml_q.quantization.data import Samples
from hls4ml_q.quantization.equalization import equalize
from hls4ml_q.quantization.judging import ONE_PART, Judge, Metric, limit_needed
from hls4ml_q.quantization.labels import class_names
from hls4ml_q.quantization.network import Network
from hls4ml_q.quantization.result import Quantization
from hls4ml_q.quantization.search import Search, is_usable
from hls4ml_q.quantization.trial import Trial, scores_of
from hls4ml_q.system.progress import Progress, working
from hls4ml_q.technology.devices import find_device
from hls4ml_q.technology.resources import kinds_in

log = logging.getLogger(__name__)

_ESTIMATED = ("Area", "FPS", "LatencyCycles", "Fits", "MeetsTarget")


def quantize(
    model: Any,
    data: Any,
    labels: Any = None,
    max_loss: float = 0.01,
    *,
    metric: Metric | None = None,
    task: str | None = None,
    hls_config: Mapping[str, Any] | None = None,
    backend: str | None = "Vitis",
    seed: int = 0,
    output_dir: str | os.PathLike[str] = "quantization",
    executor: Executor | str | None = None,
    workers: int | None = None,
    resume: bool = True,
    progress: bool = True,
    **keywords: Any,
) -> Quantization:
    """Find the bit widths and scales that use the fewest FPGA resources and lose at most `max_loss` of accuracy.

    Args:
        model: a float model, in any form that `convert_from_onnx_model` takes, or a Keras or PyTorch model.
        data: samples `(N, *shape)`, as arrays or files. They are split into calibration and validation sets.
        labels: class indices or names, one-hot rows or regression targets, as an array or a file.
        max_loss: the allowed drop in accuracy, or without labels the fraction of predicted classes that may change.
            For a regression, the allowed rise in the error, as a fraction of the standard deviation of the targets.
            A single class or output channel may lose five times as much.
        metric: `metric(labels, outputs)`, where higher is better. `max_loss` then bounds its drop. Without labels,
            the float model's outputs are used as labels.
        task: "classification" or "regression", if that cannot be inferred from the labels and the model.
        hls_config: the frame rate or latency to meet, and any precisions to leave unchanged.
        backend: "Vitis" or "Verilog".
        seed: the seed of the split into calibration and validation sets.
        output_dir: the folder in which each evaluated design is saved.
        executor: as in `explore`.
        workers: as in `explore`.
        resume: whether to reuse the designs that the same search has saved in `output_dir`.
        progress: shows each step, in a terminal or a notebook, and elsewhere in the log.
        **keywords: those of `create_config`, such as `board`, `part` and `clock_period`. For a Keras or PyTorch
            model, `input_shape` and `input_dtypes` are those of `export_to_onnx`, and by default those of `data`.
    """
    if framework_of(model):
        model, hls_config = _exported(model, data, hls_config, keywords)
    config = create_config(backend=backend, **keywords) | {"OnnxModel": model, "HLSConfig": hls_config}
    options = {"executor": executor, "workers": workers, "resume": resume, "progress": progress}
    return quantize_config(config, data, labels, max_loss, metric, task, seed, Path(output_dir), **options)  # type: ignore[arg-type]


def _exported(
    model: Any, data: Any, hls_config: Mapping[str, Any] | None, keywords: dict[str, Any]
) -> tuple[onnx.ModelProto, dict[str, Any]]:
    """It takes its own keywords out of `keywords`. Where nothing gives a PyTorch model's inputs, the arrays do."""
    shape, dtypes = keywords.pop("input_shape", None), keywords.pop("input_dtypes", None)
    arrays = list(data) if isinstance(data, list | tuple) else [data]
    is_given = shape is not None or "InputShape" in (hls_config or {})
    if framework_of(model) == PYTORCH and not is_given and all(hasattr(x, "dtype") for x in arrays):
        shape, own = [tuple(x.shape[1:]) for x in arrays], [str(x.dtype).removeprefix("torch.") for x in arrays]
        dtypes = dtypes or [name if name in ("int32", "int64", "bool") else "float32" for name in own]
    exported, config = export_configured(model, hls_config, shape, dtypes)
    return exported.proto, config


def quantize_config(
    given: Mapping[str, Any],
    data: Any,
    labels: Any,
    max_loss: float,
    metric: Metric | None,
    task: str | None,
    seed: int,
    folder: Path,
    *,
    executor: Executor | str | None,
    workers: int | None,
    resume: bool,
    progress: bool,
) -> Quantization:
    """For a top-level configuration."""
    max_loss, config = values.positive(max_loss, "max_loss"), portable_config(given)
    config["HLSConfig"] = _without_idle_entries(config["HLSConfig"])
    if metric is not None and not callable(metric):
        raise ConfigError(f"metric={metric!r} is not a function. Give metric(labels, outputs), or leave it out.")
    if not (device := find_device(ProjectConfig(config))).capacity:
        raise ConfigError(
            f"the size of the part {device.part} is unknown, so no cost can be weighed. Give a DeviceFile."
        )
    shown = Progress()
    with (
        working(shown, only_if_long=True) if progress else nullcontext(),
        open_executor(executor, workers, heavy=False) as pool,
    ):
        shown.start("Running the float model")
        trial, judge, identity = _prepared(config, data, labels, metric, task, seed)
        shown.start("Equalizing the channels")
        equalize(trial.network, trial.fitted)
        search = Search(trial, judge, max_loss, pool, folder.absolute() / fingerprint(config, identity), resume, shown)
        search.run()
        shown.start("Checking the result's firmware")
        result = _result(search, judge, max_loss)
    if result.note:
        log.warning("%s", result.note)
    return result


def _without_idle_entries(hls_config: dict[str, Any]) -> dict[str, Any]:
    """A generated configuration names every node and constant, though quantizing folds or replaces many of them."""
    idle = {"Trace": False, "Skip": False}
    if "LayerType" not in hls_config:
        idle["ReuseFactor"] = hls_config.get("Model", {}).get("ReuseFactor")
    entries = hls_config.get("LayerName", {})
    kept = {name: entry for name, entry in entries.items() if any(idle.get(k) != x for k, x in entry.items())}
    return hls_config | {"LayerName": kept} if entries else hls_config


def _prepared(
    config: dict[str, Any], data: Any, labels: Any, metric: Metric | None, task: str | None, seed: int
) -> tuple[Trial, Judge, list[Any]]:
    """The last is all that the results depend on, beside the configuration."""
    source = read_configured(config)[0]
    import_graph(source)  # for its errors
    settings = Settings(config["HLSConfig"], source, CONVERTERS)
    configured = apply_settings(source, settings)
    samples = Samples(source, configured, data, labels, seed)
    network = Network(source, settings, samples.fitted)
    if not (network.activations or network.matrices or network.other_weights or network.states):
        raise ModelError("every tensor of the model has a quantizer or a precision already. Convert it as it is.")
    ending = configured.nodes[-1] if "TopK" in settings.model else network.ending
    floats, masked = samples.float_results(scores := network.logits)
    names, rows = class_names(onnx.load_from_string(config["OnnxModel"])), samples.judged_rows
    judge = Judge(floats, masked, samples.labels, rows, ending, task, metric, network.other_heads, names)
    trial = Trial(
        config, network, samples.fitted, samples.judged, scores if judge.needs_scores else None, samples.at_once
    )

    # A metric has no name that tells whether it changed, but what it makes of some wrong outputs does.
    shifted = floats[np.roll(rows, 1)]
    wrong = judge(shifted.outputs, shifted.scores).as_figures()
    return trial, judge, [samples.batches, samples.labels, seed, judge.name, judge.before, wrong]


def _in_firmware(search: Search, judge: Judge, point: Point) -> Point:
    with tempfile.TemporaryDirectory(prefix="hls4ml_q-") as folder, captured_warnings():
        design = make_design(search.trial.config_for(search.file(point), point["States"]) | {"OutputDir": folder})
        outputs, scores = ModelGraph(design).predict(search.trial.judged), scores_of(design.source, search.trial)
    return point | judge(outputs if isinstance(outputs, list) else [outputs], scores).as_figures()


def _checked_nearest(search: Search, judge: Judge, max_loss: float) -> Point:
    """A large model's designs were judged in float32. If one's firmware just misses the limit, the next is taken."""
    while True:
        point = _nearest(search, max_loss, judge.least_margin)
        had_passed = search.passes(point)
        point.update(_in_firmware(search, judge, point))
        if search.passes(point) or not had_passed:
            return point
        search.try_a_reserve()


def _nearest(search: Search, max_loss: float, least_margin: float) -> Point:
    """The cheapest that passes, else the cheapest of those that come closest."""
    if passing := search.trusted():
        return min(passing, key=lambda point: (not is_usable(point), point["Area"]))
    usable = [point for point in search.points if is_usable(point)] or search.points
    closest = max(min(map(limit_needed, usable)), max_loss, least_margin)
    near = [point for point in usable if limit_needed(point) <= closest * (1 + 1e-9)]
    return min(near, key=lambda point: point["Distortion" if least_margin > max_loss else "Area"])


def _note(point: Point, judge: Judge, max_loss: float, samples: int) -> str:
    if judge.least_margin > max_loss:
        needed = math.ceil(round(samples * judge.least_margin / max_loss, 6))
        return (
            f"{samples:,} samples are too few to measure a loss of {max_loss:g}, so this is the most accurate design. "
            f"Give enough for at least {needed:,} validation samples, or raise max_loss."
        )
    if point["Loss"] + point["Margin"] > max_loss:
        remedy = "Give more samples, which shrinks the margin" if point["Loss"] < max_loss else "Raise max_loss"
        return f"No design is reliably within {max_loss:g}, and this is the nearest. {remedy}."
    if limit_needed(point) > max_loss:
        return (
            f"In the nearest design {point['Worst']} loses {point['WorstLoss']:.3g}, and may lose {ONE_PART} times "
            "max_loss. Raise max_loss, or pass a metric if it does not matter."
        )
    if not is_usable(point):
        lacks = "does not fit the part" if not point["Fits"] else "misses the rate or latency that is asked for"
        return f"The cheapest design within {max_loss:g} {lacks}. Ask for less, or raise max_loss."
    return ""


def _result(search: Search, judge: Judge, max_loss: float) -> Quantization:
    network, samples = search.trial.network, len(search.trial.judged[0])
    point = _checked_nearest(search, judge, max_loss)
    note, choices = _note(point, judge, max_loss, samples), point["Plan"]["Choices"]
    places = {node.name: place for place, node in enumerate(network.nodes)}
    places |= {name: places[node] for name, (node, _) in network.other_weights.items()}
    places |= {name: places[node] for name, node in network.states.items()}
    kinds_of = dict.fromkeys(network.activations, "activation") | dict.fromkeys(network.states, "state")
    layers = [
        {"Name": name, "Kind": kinds_of.get(name, "weights"), "Bits": choices[name][0]}
        | ({"Zeros": point["Zeros"][name]} if name in point["Zeros"] else {})
        for name in sorted(choices, key=places.__getitem__)
    ]

    kinds = list(kinds_in(point))

    def shown(own: Point) -> Point:
        figures = {key: own[key] for key in ("Score", "Loss", "Margin", "Worst", "WorstLoss", *_ESTIMATED, *kinds)}
        bits = {name: choice[0] for name, choice in own["Plan"]["Choices"].items()}
        return figures | {
            "Resources": kinds,
            "Scales": own["Plan"]["Scales"],
            "Bits": bits,
            "States": own["States"],
            "File": str(search.file(own)),
        }

    return Quantization(
        model=onnx.load(search.file(point)),
        hls_config=search.trial.config_for(None, point["States"])["HLSConfig"],
        met=not note,
        note=note,
        metric=judge.name,
        max_loss=max_loss,
        samples=samples,
        before={"Score": judge.before} | {key: (search.before or {}).get(key) for key in (*_ESTIMATED, *kinds)},
        after=shown(point),
        layers=layers,
        points=list(map(shown, search.points)),
    )
