"""Several pixels in a cycle, in rows that their number does not divide."""

import itertools
from random import Random

import numpy as np
import pytest
from graphs import Graph, random_inputs
from schedules import convert, stage, warnings
from token_simulation import run_tokens

import hls4ml_q
from hls4ml_q.ir.layers import Folding
from hls4ml_q.ir.types import IntType
from hls4ml_q.schedule.plumbing import Format, converter

STEPS = {
    "same": lambda g, x: g.conv(x, 2, (3, 3), pads=[1] * 4),
    "valid": lambda g, x: g.conv(x, 2, (1, 3)),
    "pointwise": lambda g, x: g.conv(x, 2, (1, 1)),
    "depthwise": lambda g, x: g.conv(x, 2, (2, 2), group=2, pads=[1, 1, 0, 0]),
    "maximum": lambda g, x: g.MaxPool(x, kernel_shape=[1, 3]),
    "average": lambda g, x: g.AveragePool(x, kernel_shape=[3, 3], pads=[1] * 4),
    "residual": lambda g, x: g.Add(x, g.quant(g.conv(x, 2, (1, 3), pads=[0, 1, 0, 1]), 4)),
    "joined": lambda g, x: g.conv(g.Concat(x, g.quant(g.conv(x, 1, (1, 1)), 4), axis=1), 2, (1, 2), pads=[0, 1, 0, 0]),
    "strided": lambda g, x: g.conv(x, 2, (1, 3), strides=[1, 2], pads=[0, 1, 0, 1]),
}


def network(steps, width, height=5):
    g = Graph()
    x = g.quant(g.input(2, height, width), 4)
    for step in steps:
        x = g.quant(STEPS[step](g, x), 4)
    return g.model(x)


def at_cycles(model, cycles, **keywords):
    return convert(model, TargetFPS=2e8 / cycles, io_type="io_stream", axi_width=128, **keywords)


@pytest.mark.parametrize("seed", range(12))
def test_a_row_of_prime_length_reaches_its_target(seed, caplog):
    random = Random(seed)
    width, steps = random.choice([29, 31, 37, 43]), ["same", *random.sample(list(STEPS), 2)]
    cycles = 6 * (width // random.randint(3, 5) + 4)
    schedule = at_cycles(network(steps, width), cycles, backend="Verilog")._design.schedule
    assert schedule.interval <= cycles and any(link.row for link in schedule.links)
    assert run_tokens(schedule, 5).gaps[-2:] == [schedule.interval] * 2
    assert not warnings(caplog)


@pytest.mark.parametrize("backend", ["Vitis", "Verilog"])
def test_padding_changes_no_result(backend, tmp_path):
    onnx = network(STEPS, 41, height=3)
    model = at_cycles(onnx, 60, backend=backend, output_dir=tmp_path)
    padded = {each.layer.kind for each in model._design.schedule.stages if each.implementation.padding}
    assert padded >= {"window", "matvec", "reduce", "binary", "fork", "concat"}
    x = random_inputs(model._design.graph, 3)
    np.testing.assert_array_equal(model.simulate(x), model.predict(x))
    assert model.verify(x).ok


def test_pixels_that_are_set_need_not_divide_the_row_and_are_kept(tmp_path):
    g = Graph()
    onnx = g.model(g.conv(g.quant(g.input(2, 4, 7), 4), 2, (1, 3), pads=[0, 1, 0, 1], name="conv"))
    model = convert(onnx, {"conv": {"Pixels": 3}}, output_dir=tmp_path)
    assert stage(model._design.schedule, "conv").cycles == 4 * 3
    model.save(tmp_path / "saved.zip")
    assert hls4ml_q.converters.load_saved_model(tmp_path / "saved.zip").estimate() == model.estimate()


def test_the_bound_on_a_converters_cycles_holds():
    formats = [Format(lanes, row) for lanes in range(1, 9) for row in (None, 7, 14)]
    for sent, taken in itertools.product(formats, formats):
        if sent.row or taken.row:
            layer = converter("", 42, IntType(0, 1), sent, taken)
            assert layer.cycles(Folding()) <= layer.most_cycles, (sent, taken)
