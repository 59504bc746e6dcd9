"""The selector, on candidates that hand in designs of known rate and size."""

from dataclasses import dataclass, replace
from unittest.mock import Mock

import pytest
from graphs import Graph
from schedules import mlp, schedule_of, small_part, warnings

from hls4ml_q import pipeline
from hls4ml_q.schedule import datapath
from hls4ml_q.schedule.candidate import Proposal, Rank, Reason
from hls4ml_q.schedule.dataflow import Dataflow
from hls4ml_q.technology.resources import Resources

TARGET = 2e8 / 8


@dataclass
class Variant:
    """The dataflow design with more LUTs, at a clock that gives the target rate over `slowdown`."""

    rank_given: Rank
    luts: int = 0
    slowdown: int = 1
    refuses: bool = False
    style: str = "dataflow"
    asked: bool = False

    def rank(self, goal):
        return self.rank_given

    def plan(self, goal):
        self.asked = True
        if self.refuses:
            return Reason("it is out of order")
        schedule = Dataflow().plan(goal).schedule
        first, *others = schedule.stages
        stages = [replace(first, resources=first.resources + Resources(lut=self.luts)), *others]
        period = 1e9 / TARGET / schedule.interval * self.slowdown
        return Proposal(replace(schedule, stages=stages, clock_period=period), "it is slow")


def taken(candidates, monkeypatch, folder, **keys):
    """The extra LUTs and the slowdown of the design that is selected."""
    keys |= {"TargetFPS": TARGET, "backend": "Verilog", "io_type": "io_stream", **small_part(folder, LUT=10_000)}
    plain = schedule_of(mlp(4, 2), **{key: value for key, value in keys.items() if key != "PipelineStyle"})
    monkeypatch.setattr(pipeline, "CANDIDATES", candidates)
    schedule = schedule_of(mlp(4, 2), **keys)
    return round(schedule.resources.lut - plain.resources.lut), round(TARGET / schedule.fps)


@pytest.mark.parametrize(
    ("candidates", "expected"),
    [
        ([Variant(Rank.USUAL, 20), Variant(Rank.USUAL, 10)], (10, 1)),
        ([Variant(Rank.USUAL, 20), Variant(Rank.USUAL, 10, slowdown=2)], (20, 1)),
        ([Variant(Rank.USUAL), Variant(Rank.PREFERRED, 30, slowdown=2)], (30, 2)),
        ([Variant(Rank.USUAL, 5), Variant(Rank.PREFERRED, refuses=True), Variant(Rank.NEVER)], (5, 1)),
        ([Variant(Rank.USUAL, 20_000), Variant(Rank.FALLBACK, 10)], (10, 1)),
        ([Variant(Rank.USUAL, slowdown=4), Variant(Rank.FALLBACK, 10, slowdown=2)], (10, 2)),
        ([Variant(Rank.USUAL, slowdown=4), Variant(Rank.FALLBACK, 20_000)], (0, 4)),
        ([Variant(Rank.USUAL, 30_000), Variant(Rank.FALLBACK, 20_000)], (20_000, 1)),
    ],
)
def test_the_smallest_design_that_meets_the_goal_or_else_the_nearest(candidates, expected, monkeypatch, tmp_path):
    assert taken(candidates, monkeypatch, tmp_path) == expected


def test_a_fallback_is_not_planned_if_the_goal_is_met(monkeypatch, tmp_path):
    fallback = Variant(Rank.FALLBACK)
    assert taken([fallback, Variant(Rank.USUAL, 7)], monkeypatch, tmp_path) == (7, 1)
    assert not fallback.asked


@pytest.mark.parametrize(("luts", "expected"), [(7, (7, 2)), (20_000, (0, 1))])
def test_a_last_resort_is_planned_only_if_nothing_fits(luts, expected, monkeypatch, tmp_path):
    candidates = [Variant(Rank.LAST_RESORT), Variant(Rank.FALLBACK, luts, slowdown=2)]
    assert taken(candidates, monkeypatch, tmp_path) == expected


def test_a_style_that_cannot_be_built_gives_its_reason(monkeypatch, tmp_path, caplog):
    candidates = [Variant(Rank.USUAL, 7), Variant(Rank.NEVER, refuses=True, style="pipeline")]
    assert taken(candidates, monkeypatch, tmp_path, PipelineStyle="pipeline") == (7, 1)
    assert warnings(caplog) == ["PipelineStyle is pipeline, but the design is a dataflow, because it is out of order."]


@pytest.mark.parametrize(
    ("dsps", "keys", "is_built"), [(1000, {}, True), (12, {}, False), (12, {"TargetFPS": 2e8}, True)]
)
def test_a_default_circuit_is_not_built_if_its_types_need_far_more_dsps(dsps, keys, is_built, monkeypatch, tmp_path):
    """Each of the 8 products takes 4 DSPs."""
    g = Graph()
    a, b = (g.quant(g.input(8), 32, scale=1) for _ in range(2))
    built = Mock(wraps=datapath.elaborate)
    monkeypatch.setattr(datapath, "elaborate", built)
    schedule = schedule_of(g.model(g.Mul(a, b)), backend="Verilog", **keys, **small_part(tmp_path, DSP=dsps))
    assert built.called == is_built
    assert schedule.fits and bool(schedule.pipeline) == (dsps == 1000)
