"""A model's layers as a table."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass

from tabulate import tabulate

from hls4ml_q.backends.base import Design
from hls4ml_q.engine.layers import EngineLayer
from hls4ml_q.ir.layer_graph import sample_shape
from hls4ml_q.ir.layers import Layer
from hls4ml_q.ir.layers.ports import Terminal
from hls4ml_q.ir.types import Precision
from hls4ml_q.schedule import Stage
from hls4ml_q.schedule.plumbing import Plumbing
from hls4ml_q.schedule.stages import SharedStage
from hls4ml_q.system.templating import render

_HEADERS = ("Layer", "Kind", "Shape", "Type", "Folding", "Cycles", "Result")
_ALIGNMENT = ("left", "left", "left", "left", "left", "right", "left")


@dataclass(frozen=True)
class Row:
    """One stage, in the words that every table and picture uses."""

    name: str
    kind: str
    shape: str
    type: str
    folding: str
    cycles: int
    approximation: str | None
    plumbing: bool  # it only carries codes between the model's layers
    bottleneck: bool

    @property
    def is_port(self) -> bool:
        return self.kind in ("input", "output")

    @property
    def result(self) -> str:
        return "approximate" if self.approximation else "exact"


def stage_rows(design: Design) -> list[Row]:
    schedule = design.schedule
    slowest = schedule.bottleneck if schedule.interval > 1 else None
    return [
        Row(
            name=stage.name,
            kind=stage.layer.kind,
            shape="x".join(map(str, shown_shape(stage.layer, design))) or "1",
            type=type_name(stage.layer),
            folding=_folding(stage),
            cycles=stage.cycles,
            approximation=stage.layer.approximation,
            plumbing=isinstance(stage.layer, Plumbing | EngineLayer),
            bottleneck=bool(slowest and stage.layer is slowest.layer),
        )
        for stage in schedule.listed_stages
    ]


def layer_sources(design: Design) -> dict[str, list[str]]:
    return {layer.name: [source.name for source in layer.inputs] for layer in design.graph.layers}


def shown_shape(layer: Layer, design: Design) -> tuple[int, ...]:
    """As `predict` and `trace` give it."""
    if isinstance(layer, Terminal):
        return layer.port.shape
    if probe := design.graph.probes.get(layer.name):
        return sample_shape(probe.shape if probe.view is None else probe.view.shape)
    return sample_shape(layer.shape)


def type_name(layer: Layer) -> str:
    """Of its codes, or of its port where that is a fixed-point number."""
    if not isinstance(layer, Terminal):
        return str(layer.type)
    port = layer.port
    if port.fraction_bits:
        return str(Precision(port.width, port.width - port.fraction_bits, port.signed))
    return f"{'' if port.signed else 'u'}int{port.width}"


def _folding(stage: Stage) -> str:
    if isinstance(stage, SharedStage):
        return "on the engine" if stage.share else "fused or shared"
    adder_graph = stage.implementation.multiplier == "adders"
    if stage.wired:
        turns, reuse = stage.implementation.turns, stage.implementation.reuse
        return (
            ("adder graph" if adder_graph else "unrolled")
            + f", time-multiplexed {turns}x" * (turns > 1)
            + f", reuse {reuse}" * (reuse > 1)
        )
    knobs = " ".join(f"{knob}={getattr(stage.folding, knob.lower())}" for knob in stage.layer.knobs)
    return f"{knobs}, adder graph" if adder_graph else knobs


def headline(design: Design) -> str:
    schedule, backend = design.schedule, design.config.config["Backend"]
    return f"{design.name}: {backend}, {schedule.io_type}, {schedule.device.part} at {schedule.clock_period:.4g} ns"


def _notes(design: Design, rows: list[Row]) -> list[str]:
    schedule = design.schedule
    pace = f"{schedule.interval:,} cycles, set by {schedule.bottleneck.name}" if schedule.interval > 1 else "cycle"
    speed = f"Estimate: a frame every {pace}; {schedule.fps:,.0f} frames/s; latency {schedule.latency:,} cycles."
    names = defaultdict(list)
    for row in rows:
        names[row.approximation].append(row.name)
    reasons = [
        f"{', '.join(group)} {'are' if group[1:] else 'is'} approximate: {reason}."
        for reason, group in names.items()
        if reason
    ]
    notes = [*(reasons or ["Every layer is exact."]), speed]
    if schedule.engine:
        array = schedule.engine.engine.array
        notes.append(
            f"The engine has {array.multipliers:,} multipliers: Pixels={array.pixels} PE={array.pe} SIMD={array.simd}."
        )
    return notes


class Summary(str):
    """Text that shows as a table at a prompt and in a notebook."""

    _html: str

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        return self._html


def summarize(design: Design) -> Summary:
    rows = [row for row in stage_rows(design) if not row.plumbing]
    cells = [(row.name, row.kind, row.shape, row.type, row.folding, f"{row.cycles:,}", row.result) for row in rows]
    title, notes = headline(design), _notes(design, rows)
    table = tabulate(cells, _HEADERS, disable_numparse=True, colalign=_ALIGNMENT)
    summary = Summary("\n".join([title, "", table, "", *notes]))
    summary._html = render(
        "report/summary.html.j2", title=title, headers=_HEADERS, alignment=_ALIGNMENT, cells=cells, notes=notes
    )
    return summary
