"""Gathers and scatters whose indices vary: against the reference, folded in C++ and RTL, and unrolled."""

import numpy as np
import onnxruntime
import pytest
from checks import assert_exact, convert, evaluate
from graphs import Graph, lowered
from onnx_builder import Tensor
from rtl_checks import assert_sound, needs_verilator, quick_compiles  # noqa: F401 (a fixture)
from synthesizability import check

import hls4ml_q
from hls4ml_q.ir.layers import Indexed


def codes(g, *shape, bits=5):
    """ONNX Runtime can run this quantizer too."""
    scale, zero = np.float32(2 ** (2 - bits)), np.int8(0)
    limit = np.int8(2 ** (bits - 1) - 1)
    return g.DequantizeLinear(g.Clip(g.QuantizeLinear(g.input(*shape), scale, zero), -limit, limit), scale, zero)


def given(g, rows, *shape):
    """An int64 input of indices, some of them negative."""
    tensor = g.input(*shape, dtype=np.int64)
    return Tensor(tensor.name, g.rng.integers(-rows, rows, tensor.shape))


def ranked(g, rows, *shape):
    """Indices that the model computes."""
    return g.ArgMax(codes(g, *shape, rows, bits=3), axis=-1, keepdims=0)


def rows_of(g, indices, columns):
    return g.Expand(g.Unsqueeze(indices, [2]), [1, indices.shape[1], columns])


def scatter(reduction, data=None, indices=given, name=None, rows=5, count=7):
    def build(g):
        table = codes(g, rows, 4, bits=4) if data is None else np.broadcast_to(data, (1, rows, 4)).astype(np.float32)
        return g.ScatterElements(
            table, indices(g, rows, count, 4), codes(g, count, 4), axis=1, reduction=reduction, name=name
        )

    return build


def lengths(g, steps, count):
    tensor = g.input(count, dtype=np.int64)
    return g.Reshape(Tensor(tensor.name, g.rng.integers(0, steps + 1, tensor.shape)), [count])


CASES = {
    "gather": lambda g: g.Gather(codes(g, 3, 5, 2), g.Reshape(given(g, 5, 6), [2, 3]), axis=2),
    "gather_last_axis": lambda g: g.Gather(codes(g, 3, 5), g.Reshape(given(g, 5, 4), [4]), axis=-1),
    "gather_one_row": lambda g: g.Gather(codes(g, 1, 3), g.Reshape(given(g, 1, 2), [2]), axis=1),
    "gather_scales_by_row": lambda g: g.Gather(
        g.Mul(codes(g, 3, 2), [[0.5], [-3.0], [1.25]]), g.Reshape(ranked(g, 3, 4), [4]), axis=1
    ),
    "elements": lambda g: g.GatherElements(g.Relu(codes(g, 2, 5, 3)), given(g, 5, 2, 4, 3), axis=2),
    "elements_by_row": lambda g: g.GatherElements(codes(g, 5, 4), rows_of(g, given(g, 5, 3), 4), axis=1),
    "elements_by_column": lambda g: g.GatherElements(codes(g, 4, 5), g.Expand(given(g, 5, 1, 3), [1, 4, 3]), axis=2),
    "elements_of_a_corner": lambda g: g.GatherElements(codes(g, 3, 5, 4), given(g, 5, 2, 6, 3), axis=2),
    "elements_of_a_constant": lambda g: g.GatherElements(
        np.arange(10.0).reshape(1, 5, 2) / 4, given(g, 5, 3, 2), axis=1
    ),
    "nd": lambda g: g.GatherND(codes(g, 4, 3, 2), given(g, 3, 5, 2), batch_dims=1),
    "nd_in_batches": lambda g: g.GatherND(codes(g, 2, 3, 2), given(g, 3, 2, 4, 1), batch_dims=2),
    **{f"scatter_{kind}": scatter(kind) for kind in ("none", "add", "max", "min")},
    **{f"scatter_{kind}_into_zeros": scatter(kind, 0) for kind in ("none", "add", "max", "min")},
    **{f"scatter_{kind}_into_others": scatter(kind, [-7, 0.3125, 0, 9]) for kind in ("none", "add", "max", "min")},
    "scatter_counts": lambda g: g.ScatterElements(
        np.zeros((1, 4)), given(g, 4, 6), np.ones((1, 6)), axis=1, reduction="add"
    ),
    "scatter_zeros": lambda g: g.ScatterElements(np.ones((1, 4)), given(g, 4, 2), np.zeros((1, 2)), axis=1),
    "cache": lambda g: g.Unsqueeze(g.ScatterND(g.Squeeze(codes(g, 6, 4), [0]), given(g, 6, 1), codes(g, 4)), [0]),
    "reverse": lambda g: g.Unsqueeze(g.ReverseSequence(g.Squeeze(codes(g, 5, 3, 2), [0]), lengths(g, 5, 3)), [0]),
    "reverse_by_constants": lambda g: g.Unsqueeze(
        g.ReverseSequence(g.Squeeze(codes(g, 3, 5, 2), [0]), [5, 0, 3], batch_axis=0, time_axis=1), [0]
    ),
}


def model_of(*builders):
    g = Graph()
    return g.model(*(build(g) for build in builders))


def valid_inputs(graph, count):
    rng = np.random.default_rng(1)
    return [
        rng.integers(layer.usual.low, layer.usual.high + 1, shape) if layer.usual else rng.uniform(-2, 2, shape)
        for layer in graph.inputs
        for shape in [(count, *layer.port.shape)]
    ]


@pytest.mark.parametrize("name", CASES)
def test_it_is_exact_and_agrees_with_onnx_runtime(name):
    model = model_of(CASES[name])
    assert_exact(model)
    x = [each.astype(np.float32) if each.dtype == float else each for each in valid_inputs(lowered(model)[1], 6)]
    session = onnxruntime.InferenceSession(model.SerializeToString())
    for row, ours in enumerate(evaluate(model, *x)):
        feeds = {port.name: each[row : row + 1] for port, each in zip(model.graph.input, x)}
        np.testing.assert_array_equal(ours, session.run(None, feeds)[0][0])


def kernels():
    """Every operation, by row and by element, with and without a table that streams in."""

    def by_row(g, rows, count, columns):
        return rows_of(g, ranked(g, rows, count), columns)

    model = model_of(
        lambda g: g.GatherElements(codes(g, 2, 3, 4), ranked(g, 3, 2, 2, 4), axis=2, name="elements"),
        lambda g: g.GatherElements(codes(g, 5, 6), by_row(g, 5, 3, 6), axis=1, name="rows"),
        scatter("add", 0, by_row, "add", 3, 4),
        scatter("none", None, by_row, "set", 3, 3),
        scatter("max", None, ranked, "max", 2, 2),
        scatter("min", 9, by_row, "min", 3, 2),
    )
    lanes = {"elements": 2, "rows": 2, "add": 4, "set": 1, "max": 4, "min": 2}
    return model, {"LayerName": {name: {"PE": pe} for name, pe in lanes.items()}}


def test_folded_in_cpp(tmp_path):
    model, config = kernels()
    converted = convert(model, tmp_path, config, io_type="io_stream")
    x = valid_inputs(converted._design.graph, 4)
    assert converted.verify(x).ok
    for simulated, predicted in zip(converted.simulate(x), converted.predict(x), strict=True):
        np.testing.assert_array_equal(simulated, predicted)
    assert check(tmp_path / "firmware", "myproject") == []


@needs_verilator
@pytest.mark.parametrize("io_type", ["io_stream", "io_parallel"])
def test_in_rtl(io_type, tmp_path):
    model, config = kernels()
    converted = convert(model, tmp_path, config if io_type == "io_stream" else {}, backend="Verilog", io_type=io_type)
    assert converted._design.schedule.pipelined == (io_type == "io_parallel")
    assert_sound(converted)


@pytest.mark.parametrize("backend", ["Vitis", pytest.param("Verilog", marks=needs_verilator)])
def test_an_index_outside_its_table_is_an_error(backend, tmp_path):
    model = model_of(lambda g: g.Gather(codes(g, 5, 2), g.Reshape(g.Sub(given(g, 4, 3), 1), [3]), axis=1, name="pick"))
    converted = convert(model, tmp_path, backend=backend, io_type="io_stream")
    assert converted._design.graph.inputs[1].port.width == 4
    data = np.arange(10).reshape(1, 5, 2) / 8
    for run in (converted.predict, converted.simulate):
        np.testing.assert_array_equal(run([data, np.array([[5, -4, 0]])]), data[:, [4, 0, 4]])
        for wrong in (6, -5, 2**40):
            with pytest.raises(hls4ml_q.Error, match=r"'pick' fails.*index outside its table.* from -5 to 4\.$"):
                run([data, np.array([[1, wrong, 1]])])


def test_indices_that_cannot_leave_their_table_need_no_flag():
    assert not lowered(model_of(scatter("add", indices=ranked)))[1].checks


def test_the_cost_follows_the_table_and_not_the_indices(tmp_path):
    def cost(count):
        model = model_of(lambda g: g.Gather(codes(g, 512, 8), g.Reshape(given(g, 512, count), [count]), axis=1))
        converted = convert(model, tmp_path / str(count), {"LayerType": {"Gather": {"PE": 1}}}, backend="Verilog")
        (stage,) = (stage for stage in converted._design.schedule.stages if isinstance(stage.layer, Indexed))
        return stage.resources

    few, many = cost(16), cost(4096)
    assert many.bram == few.bram > 0
    assert many.lut < few.lut + 16


def test_a_product_by_computed_indices_is_refused():
    with pytest.raises(hls4ml_q.Error, match="reduction='mul' cannot be built"):
        lowered(model_of(scatter("mul")))
