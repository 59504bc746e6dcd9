"""No design passes a limit of the synthesis tool in silence, and a default design stays well within them."""

import math
from random import Random

import pytest
from graphs import Graph, lowered, random_model
from schedules import convert, mlp, schedule_of, shared_model, small_part, stage, warnings


def passed_limits(schedule):
    """The stages past a limit, counted from the kernels' declarations rather than by the planner's rule."""
    names = set()
    for each in schedule.stages:
        layer, links = each.layer, [*each.inputs, *each.outputs]
        wires = schedule.pipelined and each.in_core
        words = [link.bits for link in links if not wires or link.port]
        partitions = [link.lanes for link in links]
        unrolled = each.folding.parallelism
        if layer.kind == "convert":
            partitions.append(sum(partitions) - math.gcd(*partitions))
        elif layer.kind == "matvec" and not wires:
            words.append(each.folding.simd * layer.weight_type.width)
        elif layer.kind in ("thresholds", "topk") and not wires:
            unrolled *= layer.steps if layer.kind == "thresholds" else layer.k
        if max(words, default=0) > 4096 or max(partitions) > 1024 or unrolled > 4096:
            names.add(each.name)
    return names


def wide_model(random):
    """Sizes near the limits, whose divisors do not divide one another."""
    g = Graph()
    x = g.quant(g.input(random.choice([60, 105, 210]), 3, 6), random.choice([1, 2, 8]), signed=False)
    x = g.conv(x, random.choice([2, 35, 66]), (3, 3), bits=2, pads=[1] * 4) if random.random() < 0.5 else x
    x = g.Flatten(g.quant(g.Relu(x), random.choice([1, 2, 3, 12]), signed=False))
    return g.model(g.dense(x, random.choice([1, 2, 3]), bits=random.choice([2, 16])))


@pytest.mark.parametrize("seed", range(16))
def test_a_chosen_folding_is_within_every_limit(seed, caplog):
    random = Random(seed)
    model = wide_model(random)
    for keywords in ({}, {"axi_width": 1024}, {"TargetFPS": 2e8 / random.randint(1, 8), "axi_stream": True}):
        assert not passed_limits(schedule_of(model, **keywords))
    assert not [text for text in warnings(caplog) if "refuse" in text]


@pytest.mark.parametrize("seed", range(16))
def test_any_folding_by_hand_is_within_the_limits_or_warned_of(seed, caplog):
    random = Random(seed)
    model, layers = wide_model(random), {}
    for layer in lowered(model)[1].layers:
        folding = random.choice(sorted(layer.foldings(), key=lambda folding: folding.pe * folding.simd)[-5:])
        layers[layer.name] = {knob: getattr(folding, knob.lower()) for knob in layer.knobs}
    schedule = schedule_of(model, layers, axi_width=random.choice([None, 1024]))
    said, passed = [text for text in warnings(caplog) if "synthesis may refuse" in text], passed_limits(schedule)
    assert bool(said) == bool(passed)
    for each in (stage(schedule, name) for name in passed):
        names = {each.name, *(link.writer for link in each.inputs), *(link.reader for link in each.outputs)}
        assert any(repr(name) in text for name in names for text in said)


def test_default_designs_of_random_networks_are_within_every_limit():
    for seed in range(25):
        assert not passed_limits(schedule_of(random_model(seed), axi_stream=bool(seed % 2)))


@pytest.mark.parametrize(
    ("model", "layers", "problem"),
    [
        (mlp(128, 128), {"fc0": {"PE": 128, "SIMD": 64}}, "8192 unrolled operations (the limit is 4096)"),
        (mlp(1024, 2, bits=8), {"fc0": {"SIMD": 1024}}, "a word of 8192 bits (the limit is 4096)"),
        (mlp(2048, 1, bits=2), {"fc0": {"SIMD": 2048}}, "an array partitioned into 2048 elements (the limit is 1024)"),
    ],
)
def test_a_folding_by_hand_past_a_limit_is_built_with_a_warning(model, layers, problem, caplog):
    assert stage(schedule_of(model, layers, io_type="io_stream"), "fc0").folding.simd == layers["fc0"]["SIMD"]
    knobs = " or ".join(layers["fc0"])
    assert f"Layer 'fc0' needs {problem}, which synthesis may refuse. Lower its {knobs}." in warnings(caplog)


def test_two_legal_widths_with_too_large_a_converter_are_warned_of(caplog):
    convert(mlp(2304, 1, bits=2), {"x": {"PE": 768}, "fc0": {"SIMD": 576}})
    assert warnings(caplog) == [
        "The width converter between 'x' and 'fc0' needs an array partitioned into 1152 elements (the limit is 1024), "
        "which synthesis may refuse. Choose their PE and SIMD so that one width divides the other."
    ]


def test_the_search_spends_multipliers_to_avoid_too_large_a_converter(caplog):
    schedule = schedule_of(mlp(2304, 1, bits=2), {"x": {"PE": 768}}, TargetFPS=2e8 / 4)
    assert (schedule.interval, stage(schedule, "fc0").folding.simd) == (3, 768)
    assert not warnings(caplog)


def test_a_default_design_is_folded_no_further_than_the_limits_demand(caplog):
    schedule = schedule_of(mlp(128, 128))
    assert (schedule.io_type, schedule.interval, stage(schedule, "fc0").multipliers) == ("io_stream", 4, 4096)
    assert not warnings(caplog)


def test_many_legal_layers_together_can_be_too_much_for_hls(caplog):
    model = mlp(*[64] * 9)
    assert convert(model).estimate()["Multipliers"] == 8 * 2048
    assert not warnings(caplog)
    fastest = convert(model, ReuseFactor=1)
    assert fastest.estimate()["IntervalCycles"] == 1
    (warning,) = warnings(caplog)
    assert "operations, the most in layer 'fc0'. Above about 25,000, Vitis HLS warns" in warning


def test_a_default_design_leaves_room_on_its_board_but_a_target_may_fill_it(shared, caplog):
    model = shared_model(shared, "cnv_2w2a")
    default = convert(model, board="Pynq-Z1").estimate()
    assert 0.4 < default["LUT"] / default["Available"]["LUT"] <= 0.7
    assert not warnings(caplog)
    assert convert(model, board="Pynq-Z1", TargetFPS=1e6).estimate()["FPS"] > default["FPS"]


def test_a_reuse_factor_is_honoured_on_a_crowded_part_with_a_warning(tmp_path, caplog):
    model = mlp(32, 32)
    luts = convert(model, ReuseFactor=2, **small_part(tmp_path, DSP=0)).estimate()["LUT"]
    assert schedule_of(model, ReuseFactor=2, **small_part(tmp_path, LUT=round(luts / 0.95), DSP=0)).interval == 2
    assert warnings(caplog) == [
        "By estimate, the design takes 95% of the LUTs of xctiny, and may not route. Fold it more."
    ]
