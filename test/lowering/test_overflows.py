"""Types that the compiler guesses or the user sets: none overflows in silence."""

import json
import logging
from fractions import Fraction

import numpy as np
import onnx.parser
import pytest

import hls4ml_q
from hls4ml_q import RangeError
from hls4ml_q.backends.verilog.cosim import run_frames
from hls4ml_q.ir.steps import Affine, Polyline, Round, Smooth, exact
from hls4ml_q.ir.types import ROUNDING_MODES, IntType
from hls4ml_q.lowering.overflows import _fitting_codes


def parse(signature, constants, body):
    return onnx.parser.parse_model(
        f'<ir_version: 10, opset_import: ["" : 20]> net {signature} <{constants}> {{ {body} }}'
    )


def floats(name, values):
    return f"float{list(values.shape)} {name} = {{ {', '.join(map(repr, values.ravel().tolist()))} }}"


RANDOM = np.random.default_rng(1)
WEIGHTS = [(RANDOM.normal(size=shape) * 0.2).astype(np.float32) for shape in ((32, 8), (8, 4), (4, 2))]
WEIGHTS[1][:, 0] = [2.1, -2, 2, -2, 2, -2, 2, -2]
MLP = parse(
    "(float[N, 32] x) => (float[N, 2] y)",
    ", ".join(floats(f"w{i}", w) for i, w in enumerate(WEIGHTS)),
    "a = MatMul(x, w0) b = Relu(a) c = MatMul(b, w1) d = Relu(c) y = MatMul(d, w2)",
)
ALIGNED = np.linalg.pinv(WEIGHTS[0])[0]  # the first hidden values are 1, 0, 0, ...


def mlp(x):
    return np.maximum(np.maximum(x @ WEIGHTS[0], 0) @ WEIGHTS[1], 0) @ WEIGHTS[2]


def convert(model, folder, config=None, **keywords):
    return hls4ml_q.convert_from_onnx_model(model, hls_config=config, output_dir=folder, **keywords)


def sizes_that_overflow(model):
    """For each guessed type, an input at which it is the first to overflow."""
    first, second = (2.0 ** (int(check.type.split(",")[1]) - 1) for check in model._interface.checks)
    every_other = np.linalg.pinv(WEIGHTS[0])[::2].sum(axis=0)
    return {"Relu_1": ALIGNED * first * 1.01, "Relu_3": every_other * second / 8}


@pytest.mark.parametrize(
    "target",
    [
        {"io_type": "io_stream"},
        {"io_type": "io_parallel", "board": "pynq-z2", "config": {"Model": {"Strategy": "Latency"}}},
        {"io_type": "io_stream", "backend": "Verilog"},
    ],
    ids=["streams", "one datapath behind AXI", "Verilog"],
)
def test_an_overflow_of_a_guessed_type_is_an_error_that_names_the_first_layer(tmp_path, target):
    model, x = convert(MLP, tmp_path, **target), np.random.default_rng(0).normal(size=(3, 32))
    np.testing.assert_allclose(model.predict(x), mlp(x), atol=1e-3)
    large = sizes_that_overflow(model)
    for layer, sample in large.items():
        with pytest.raises(RangeError, match=rf"layer '{layer}' overflows in sample 1: .*Precision.*calibrate"):
            model.predict([x[0], sample, x[1]])
    with pytest.raises(RangeError, match=r"layer 'Relu_3' overflows: .*guess"):
        model.simulate(np.array([x[0], large["Relu_3"], large["Relu_1"], x[1]]))
    if "backend" in target:
        np.testing.assert_array_equal(model.simulate(x), model.predict(x))


def test_the_flag_of_one_datapath_ignores_the_cycles_without_a_frame(tmp_path):
    model = convert(MLP, tmp_path, {"Model": {"Strategy": "Latency"}}, backend="Verilog", io_type="io_parallel")
    x, (port,) = np.random.default_rng(0).normal(size=(5, 32)), model._interface.inputs
    assert model._design.schedule.pipelined
    with model._project.opened() as project:
        assert not any("overflow" in line for line in run_frames(project, [port.encode(x)], stall_seed=3).printed)
        x[-1] = sizes_that_overflow(model)["Relu_1"]
        assert "overflow 2" in run_frames(project, [port.encode(x)], stall_seed=3).printed


def test_a_folder_alone_knows_its_guesses(tmp_path, caplog):
    convert(MLP, tmp_path).write()
    assert [check["node"] for check in json.loads((tmp_path / "ports.json").read_text())["checks"]] == [
        "Relu_1",
        "Relu_3",
    ]
    linked, x = hls4ml_q.converters.link_existing_project(tmp_path), np.zeros((2, 32))
    x[1, 5] = 4000
    for run in (linked.predict, linked.simulate):
        with pytest.raises(
            RangeError, match=r"input 'x' overflows in sample 1: 4000 does not fit fixed<24,8>.*calibrate"
        ):
            run(x)
    with pytest.raises(RangeError, match="Relu_1"):
        linked.predict(sizes_that_overflow(linked)["Relu_1"])
    linked.trace(sizes_that_overflow(linked)["Relu_1"])
    assert "Layer 'Relu_1' overflows" in caplog.text


@pytest.mark.parametrize(("gain", "shift"), [(255, 0), (1e6, 0), (1e6, -12)])
def test_a_bounded_activation_gets_its_proven_range(tmp_path, gain, shift):
    source = parse(
        "(float[N, 2] x) => (float[N, 2] y)",
        f"float gain = {{{gain}}}, float shift = {{{shift}}}",
        "a = Add(x, shift) b = Sigmoid(a) y = Mul(b, gain)",
    )
    graph, x = convert(source, tmp_path)._design.graph, np.linspace(-127, 127, 1000).reshape(-1, 2)
    (output,) = graph.outputs
    y = output.port.decode(graph.evaluate([graph.inputs[0].port.encode(x)])[output.name])
    assert not graph.checks
    np.testing.assert_allclose(y, gain / (1 + np.exp(-x - shift)), atol=gain * 2**-11)


def test_a_guess_follows_the_declared_type_of_the_input(tmp_path):
    model = convert(MLP, tmp_path, {"Model": {"InputType": "int16"}})
    x = np.random.default_rng(0).integers(-(2**15), 2**15, (50, 32)).astype(np.float32)
    y = model.predict(x)
    assert model._interface.outputs[0].width > 24 and y.dtype == np.float64
    np.testing.assert_allclose(y, mlp(x.astype(float)), atol=1e-4 * np.abs(y).max())


@pytest.mark.parametrize(
    ("config", "highest"),
    [
        ({"Model": {"Precision": "fixed<16,6>"}}, 32 - 2**-10),
        ({"Model": {"Precision": "fixed<16,6,RND>"}}, 32 - 2**-10),
        ({"Model": {"Precision": "fixed<16,6,TRN,WRAP>"}}, 40 - 64),
        ({"LayerName": {"Relu_1": {"Precision": "fixed<16,6>"}}}, 40 - 64),
    ],
)
def test_a_default_precision_saturates_and_a_users_type_warns(tmp_path, caplog, config, highest):
    model = convert(MLP, tmp_path, config)
    caplog.clear()
    model.predict(ALIGNED * 10)
    assert not caplog.records
    with caplog.at_level(logging.WARNING):
        _, layers = model.trace(np.array([ALIGNED, ALIGNED * 40]))
    assert "Layer 'Relu_1' overflows in sample 1: its values do not fit fixed<16,6" in caplog.text
    assert layers[model._interface.checks[0].layer][1, 0] == pytest.approx(highest, abs=0.2)


@pytest.mark.parametrize("mode", ROUNDING_MODES.values())
def test_the_codes_that_fit_are_found_exactly(mode):
    random, codes = np.random.default_rng(0), IntType(-60, 60)
    for _ in range(30):
        line = Affine(Fraction(int(random.choice([-5, -2, 1, 2, 3])), 4), Fraction(int(random.integers(-8, 8)), 4))
        middle = [(), (Polyline.leaky(0),), (Polyline.leaky(-1),), (Smooth("softplus"),)][random.integers(4)]
        chain, rounding = (line, *middle), Round(mode, int(random.choice([-8, 0])), 7, overflow="wrap")
        fitting = [x for x in range(-60, 61) if rounding.low <= Round(mode).exact(exact(chain, x)) <= 7]
        assert _fitting_codes(chain, rounding, codes) == (fitting[0], fitting[-1])
