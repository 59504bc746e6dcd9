"""Ops that users add. The first is the manual's own example."""

import sys
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from graphs import Graph
from manual import ROOT, blocks
from onnx.helper import make_attribute

import hls4ml_q
from hls4ml_q.extend import Folding, IntType, Layer, register_op
from hls4ml_q.frontend.registry import CONVERTERS
from hls4ml_q.system.templating import USER_HEADERS

# The page up to its first call of register_op. test_docs.py runs all of it.
BLOCKS = [block.code.strip() for block in blocks(ROOT / "docs/extending.md")]
DEFINITIONS = "\n".join(BLOCKS[: 1 + next(n for n, code in enumerate(BLOCKS) if "register_op(" in code)])

BLEND_HEADER = """
#include "nnet_common.h"
namespace nnet {
template <class C>
typename C::out_t blended(typename C::in_t a, typename C::in2_t b, int channel) {
    typedef typename C::out_t out_t;
    return multiply<out_t>(multiply<out_t>(a, b), C::gains(channel));
}
template <class C>
void blend(const typename C::in_t a[], const typename C::in2_t b[], typename C::out_t y[]) {
    for (int i = 0; i < C::size; ++i)
        y[i] = blended<C>(a[i], b[i], i % C::channels);
}
template <class C>
void blend(stream<typename C::in_t, 1> &a, stream<typename C::in2_t, 1> &b, stream<typename C::out_t, 1> &y) {
    for (int i = 0; i < C::size; ++i)
        y.write({{blended<C>(a.read().lane[0], b.read().lane[0], i % C::channels)}});
}
}
"""


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Blend(Layer):
    kind = "blend"
    gains: np.ndarray

    @property
    def type(self):
        product = self.inputs[0].type * self.inputs[1].type
        return product | product * IntType.of(self.gains)

    def evaluate(self, a, b):
        return a * b * np.tile(self.gains, self.size // len(self.gains))

    def foldings(self):
        return [Folding()]


def convert_blend(node):
    a, gains, b = node.inputs
    return node.build(a.scale * b.scale / node.attributes["divisor"], gains=gains)


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch, own_registry):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def parts():
    """Registers the manual's op, and gives the arguments of that call."""
    with mock.patch("hls4ml_q.extend.register_op", wraps=register_op) as register:
        exec(DEFINITIONS, {"__name__": __name__})
    return register.call_args.kwargs


def running_sum(**attributes):
    g = Graph()
    model = g.model(g.Identity(g.quant(g.input(6), bits=4), name="sum"))
    model.graph.node[-1].op_type, model.graph.node[-1].domain = "RunningSum", "my.ops"
    model.graph.node[-1].attribute.extend(make_attribute(*pair) for pair in attributes.items())
    return model


def test_an_added_op_is_folded_and_traced_and_needs_a_template_for_verilog(parts):
    config = {"LayerType": {"RunningSum": {"PE": 2}}}
    model = hls4ml_q.convert_from_onnx_model(running_sum(), io_type="io_stream", hls_config=config)
    (layer,) = (layer for layer in model.estimate()["Layers"] if layer["Kind"] == "running_sum")
    assert (layer["PE"], layer["Cycles"]) == (2, 3)
    source, traced = model.get_layers()[0].name, model.trace(np.random.default_rng(0).normal(size=(10, 6)))[1]
    np.testing.assert_array_equal(traced["sum"], traced[source].cumsum(axis=-1))
    with pytest.raises(hls4ml_q.ConfigError, match="Give register_op a verilog_template"):
        hls4ml_q.convert_from_onnx_model(running_sum(), backend="Verilog").write()


def test_ops_between_convolutions_with_uneven_scales_and_offsets(parts):
    Path("blend.h").write_text(BLEND_HEADER)
    Path("blend.j2").write_text("static const int size = {{ layer.size }}, channels = {{ layer.gains | length }};")
    register_op(
        "Blend",
        layer=Blend,
        converter=convert_blend,
        template="blend.j2",
        header="blend.h",
        reference=lambda a, gains, b, divisor: a * gains[:, None, None] * b / divisor,
        attributes=["divisor"],
        channels_last=True,
    )
    register_op("CumSum", **{**parts, "reference": None, "converter": convert_sum})

    g = Graph()
    x = g.quant(g.input(2, 4, 5), bits=4, scale=0.3, zero=2.0)
    scales = np.array([0.25, 0.125, 0.375]).reshape(1, 3, 1, 1)
    a, b = g.quant(g.conv(x, 3, (1, 1)), 4, scales), g.Relu(g.quant(g.conv(x, 3, (1, 1)), 5, 0.17))
    blended = g.quant(g.Blend(a, [3, -2, 1], b, divisor=3, name="blend"), bits=6)
    onnx_model = g.model(g.conv(blended, 2, (2, 2)), g.CumSum(x, -1, name="sum"))
    model = hls4ml_q.convert_from_onnx_model(onnx_model, io_type="io_stream", board="pynq-z2")

    assert "running_sum" in model.summary()  # in place of the built-in CumSum

    samples = np.random.default_rng(1).normal(size=(8, 2, 4, 5))
    result = model.verify(samples)
    assert result.ok and result.exact
    for folded, unfolded in zip(model.simulate(samples), model.predict(samples), strict=True):
        np.testing.assert_array_equal(folded, unfolded)
    assert not [name for name in model.graph if name.startswith("blend_reorder")]


def convert_sum(node):
    x, axis = node.inputs
    assert axis == -1
    return node.build(x.scale, length=x.shape[-1])


def test_an_installed_package_is_imported_only_for_its_op(tmp_path, monkeypatch):
    (tmp_path / "my_sums.py").write_text(DEFINITIONS)
    (metadata := tmp_path / "my_sums-1.0.dist-info").mkdir()
    (metadata / "METADATA").write_text("Name: my_sums\nVersion: 1.0\n")
    (metadata / "entry_points.txt").write_text("[hls4ml_q.ops]\nRunningSum = my_sums\nOther = my_missing\n")
    monkeypatch.syspath_prepend(tmp_path)
    onnx_model = running_sum()
    assert "running_sum" in hls4ml_q.convert_from_onnx_model(onnx_model).summary()
    del sys.modules["my_sums"]
    onnx_model.graph.node[-1].op_type = "Other"
    with pytest.raises(hls4ml_q.ToolError, match="cannot import my_missing, which adds Other"):
        hls4ml_q.convert_from_onnx_model(onnx_model)


def test_a_layer_can_call_itself_approximate(parts):
    register_op("RunningSum", **{**parts, "converter": lambda node: node.build(0.5, "a guessed scale", length=6)})
    assert "sum is approximate: a guessed scale" in hls4ml_q.convert_from_onnx_model(running_sum()).summary()


def refuse(node):
    raise hls4ml_q.ModelError("the rows are too short.")


@pytest.mark.parametrize(
    ("changes", "attributes", "message"),
    [
        ({}, {"axis": 0}, "the attribute 'axis' is unsupported"),
        ({"converter": refuse}, {}, r"node 'sum' \(RunningSum\): the rows are too short"),
        ({"converter": lambda node: None}, {}, r"Return node\.build"),
        ({"reference": None}, {}, "its shape is unknown.* `reference`"),
    ],
)
def test_a_node_that_cannot_be_converted_is_named(parts, changes, attributes, message):
    register_op("RunningSum", **{**parts, **changes})
    with pytest.raises(hls4ml_q.Error, match=message):
        hls4ml_q.convert_from_onnx_model(running_sum(**attributes))


def blend_of(eq=False, **members):
    return dataclass(frozen=True, eq=eq, kw_only=True)(type("Mine", (Blend,), members))


@pytest.mark.parametrize(
    ("op_type", "changes", "message"),
    [
        ("Mine", {"layer": dict}, "must be a subclass of Layer"),
        ("Mine", {"layer": type("Undecorated", (Blend,), {})}, "with @dataclass"),
        ("Mine", {"layer": blend_of(eq=True)}, "eq=False"),
        ("Mine", {"layer": blend_of(kind="../x")}, "kind names its C"),
        *(("Mine", {"layer": blend_of(kind=kind)}, "is built in") for kind in ("lookup", "common", "fork")),
        ("Mine", {"header": "missing.h"}, "cannot read the header 'missing.h'"),
        ("Mine", {"template": "broken.j2"}, "broken.j2, line 1: not a Jinja template"),
    ],
)
def test_a_bad_registration_is_explained_and_changes_nothing(parts, op_type, changes, message):
    Path("broken.j2").write_text("{{ layer.size }")
    before = dict(CONVERTERS), dict(USER_HEADERS)
    with pytest.raises(hls4ml_q.ConfigError, match=message):
        register_op(op_type, **{**parts, **changes})
    assert before == (CONVERTERS, USER_HEADERS)
