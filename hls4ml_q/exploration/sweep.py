"""Which points a sweep has, and the loop that runs them."""

from __future__ import annotations

import hashlib
import itertools
import json
import logging
import os
import re
from collections.abc import Iterable, Mapping
from concurrent.futures import Executor, as_completed
from pathlib import Path
from typing import Any

import numpy as np

from hls4ml_q._version import __version__
from hls4ml_q.backends.base import BuildOptions
from hls4ml_q.config import values
from hls4ml_q.config.project import ProjectConfig
from hls4ml_q.config.yaml_io import parse_yaml_config
from hls4ml_q.errors import ConfigError
from hls4ml_q.exploration.executors import open_executor
from hls4ml_q.exploration.journal import Journal
from hls4ml_q.exploration.point import Job, failure, run_job
from hls4ml_q.exploration.results import Exploration, Point, label
from hls4ml_q.frontend.loading import load_proto
from hls4ml_q.schedule.board_limits import default_clock_period
from hls4ml_q.technology.devices import find_device

log = logging.getLogger(__name__)

_FILE_KEYS = ("DeviceFile", "InputData", "OutputPredictions")
_parse_build = values.section(dict.fromkeys(vars(BuildOptions()), values.flag))


def explore(
    config: Any,
    target_fps: float | Iterable[float] | None = None,
    clock_periods: float | Iterable[float] | None = None,
    boards: str | Iterable[str] | None = None,
    *,
    build: bool | Mapping[str, bool] = False,
    output_dir: str | os.PathLike[str] = "exploration",
    executor: Executor | str | None = None,
    workers: int | None = None,
    resume: bool = True,
    progress: bool = True,
) -> Exploration:
    """Convert a model for each combination of target, clock period (ns) and board. One left out stays as configured.

    `config` is a top-level configuration (a dict or a YAML file), or just a model. A point is an estimate, unless
    `build` is True or holds the keywords of `build()`. `executor` is a `concurrent.futures` executor or the address
    of a Dask scheduler; without one, `workers` local processes run. Each result is saved in `output_dir` as it
    arrives, and with `resume` only new and failed points run. `progress` shows a bar in a terminal or a notebook.
    """
    base = portable_config(config)
    options = _parse_build({} if build is True else build, "build") if build not in (False, None) else None
    sweep, folder = fingerprint(base, options), Path(output_dir).absolute()
    jobs = {}
    for board, period, target in itertools.product(
        _axis(boards, values.text, "boards"),
        _axis(clock_periods, values.positive, "clock_periods"),
        _axis(target_fps, values.positive, "target_fps"),
    ):
        job = _job(base, options, board, period, target, folder / sweep)
        jobs[label(job.place)] = job
    if target_fps is not None:
        _warn_of_fixed_folding(base["HLSConfig"])

    journal = Journal(folder, sweep)
    saved = {label(point): point for point in journal.read()} if resume else {}
    points = {name: saved[name] for name in jobs if name in saved and not saved[name]["Error"]}
    if waiting := [job for name, job in jobs.items() if name not in points]:
        with open_executor(executor, workers, heavy=options is not None) as pool:
            points |= _run(waiting, pool, journal, len(points), progress)
    return Exploration([points[name] for name in jobs])


def _run(jobs: list[Job], pool: Executor, journal: Journal, done: int, progress: bool) -> dict[str, Point]:
    from tqdm.auto import tqdm

    futures, points = {pool.submit(run_job, job): job for job in jobs}, {}
    try:
        with tqdm(total=done + len(jobs), initial=done, unit="point", disable=None if progress else True) as bar:
            for future in as_completed(futures):
                try:
                    point = future.result()
                except Exception as problem:  # its worker died
                    point = failure(futures[future], problem)
                journal.append(point)
                points[label(point)] = point
                if point["Error"]:
                    log.warning("The point %s failed: %s", label(point), point["Error"])
                bar.update()
    finally:
        for future in futures:
            if not future.done():
                future.cancel()
    return points


def portable_config(given: Any) -> dict[str, Any]:
    """Checked, and with the model inside, so that it can travel to another machine."""
    if isinstance(given, str | os.PathLike) and Path(given).suffix.lower() in (".yml", ".yaml"):
        given = parse_yaml_config(given)
    config = ProjectConfig(given if isinstance(given, Mapping) else {"OnnxModel": given}).config
    if "OnnxModel" not in config:
        raise ConfigError("the configuration names no model. Set OnnxModel to the path of an ONNX file.")
    config["OnnxModel"] = load_proto(config["OnnxModel"]).SerializeToString()
    del config["OutputDir"]
    return config | {
        key: Path(config[key]).absolute() for key in _FILE_KEYS if isinstance(config.get(key), str | os.PathLike)
    }


def fingerprint(config: dict[str, Any], options: object) -> str:
    """Results are reused only if all that they depend on is the same."""

    def digest(value: Any) -> str:
        if isinstance(value, Path):
            try:
                value = value.read_bytes()
            except OSError as problem:
                raise ConfigError(f"cannot read {value}: {problem.strerror}.") from None
        return hashlib.sha256(value if isinstance(value, bytes) else np.asarray(value).tobytes()).hexdigest()

    return digest(json.dumps([__version__, config, options], sort_keys=True, default=digest).encode())[:12]


def _axis(given: Any, parse: values.Parser, name: str) -> list[Any]:
    if given is None:
        return [None]
    items = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    if not items:
        raise ConfigError(f"explore: {name} is empty. Give one value or more, or leave it out.")
    return [parse(item, name) for item in items]


def _job(
    base: dict[str, Any],
    options: dict[str, bool] | None,
    board: str | None,
    period: float | None,
    target: float | None,
    folder: Path,
) -> Job:
    model = base["HLSConfig"].get("Model", {}) | ({"TargetFPS": target} if target else {})
    config = base | {"HLSConfig": base["HLSConfig"] | {"Model": model}}
    if board:
        config |= {"Board": board, "Part": None}
    device = find_device(ProjectConfig(config))
    feeding_board = device.board if config.get("AxiStream", True) else None
    config["ClockPeriod"] = period or base.get("ClockPeriod") or default_clock_period(feeding_board)
    place = {
        "Device": device.board.name if device.board else device.part,
        "ClockPeriod": config["ClockPeriod"],
        "TargetFPS": model.get("TargetFPS"),
    }
    config["OutputDir"] = str(folder / re.sub(r"[^\w.-]+", "_", label(place)))
    return Job(place, config, options, device.family.kinds)


def _warn_of_fixed_folding(hls_config: dict[str, Any]) -> None:
    entries = [entry for level in ("LayerType", "LayerName") for entry in hls_config.get(level, {}).values()]
    keys = {key for entry in (hls_config.get("Model", {}), *entries) for key in entry} & {"PE", "SIMD", "ReuseFactor"}
    if keys:
        log.warning(
            "The configuration sets %s, which no TargetFPS overrides. Those layers are the same at every point.",
            " and ".join(sorted(keys)),
        )
