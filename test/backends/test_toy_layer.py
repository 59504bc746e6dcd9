"""What a new hardware layer takes: its class and, for each backend, a unit, a template and a kernel."""

from dataclasses import dataclass

import numpy as np
import pytest
from checks import convert
from graphs import Graph
from rtl_checks import assert_sound, needs_verilator, quick_compiles  # noqa: F401

from hls4ml_q.backends.cpp.catalog import HlsCatalog
from hls4ml_q.backends.cpp.units.base import HlsUnit
from hls4ml_q.backends.units import Target
from hls4ml_q.backends.verilog.catalog import VerilogCatalog
from hls4ml_q.backends.verilog.units.base import RtlUnit
from hls4ml_q.extend import register_op
from hls4ml_q.frontend.registry import CONVERTERS
from hls4ml_q.ir.layers import Folding, Layer
from hls4ml_q.reference.call import USER_OPS
from hls4ml_q.system.templating import USER_HEADERS, USER_TEMPLATES
from hls4ml_q.technology.device_file import read_devices
from hls4ml_q.technology.resources import Resources

LANE_LUTS = 1000


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Triple(Layer):
    kind = "triple"

    @property
    def type(self):
        return self.inputs[0].type * 3

    def evaluate(self, x):
        return 3 * x


class Lanes:
    @property
    def datapath(self):
        return Resources(lut=LANE_LUTS) * self.lanes.outputs[0]


class HlsTriple(Lanes, HlsUnit[Triple]):
    kinds = ("triple",)


class RtlTriple(Lanes, RtlUnit[Triple]):
    kinds = ("triple",)


FILES = {
    "template": "static const int size = {{ layer.size }};",
    "header": """
#include "nnet_common.h"
namespace nnet {
template <class C>
void triple(const typename C::in_t x[], typename C::out_t y[]) {
    for (int i = 0; i < C::size; ++i)
        y[i] = multiply<typename C::out_t>(x[i], 3);
}
template <class C>
void triple(stream<typename C::in_t, C::pe> &in, stream<typename C::out_t, C::pe> &out) {
    for (int i = 0; i < C::size / C::pe; ++i) {
        const word<typename C::in_t, C::pe> x = in.read();
        word<typename C::out_t, C::pe> y;
        for (int lane = 0; lane < C::pe; ++lane)
            y.lane[lane] = multiply<typename C::out_t>(x.lane[lane], 3);
        out.write(y);
    }
}
}
""",
    "verilog_template": """{% extends "verilog/layer.sv.j2" %}
{% block body %}
{% set bits = layer.type.width %}
  always_ff @(posedge clk)
    for (int lane = 0; lane < {{ stage.outputs[0].lanes }}; lane++)
      if (en) out0[lane*{{ bits }}+:{{ bits }}] <= {{ parts.code("in0", "lane", layer.inputs[0].type, bits) }} * 3;
{% endblock %}
""",
}


@pytest.fixture
def network(tmp_path):
    """`register_op` stands in for the files under templates/ and nnet_utils/, and for a lowering rule."""
    registries = [(each, dict(each)) for each in (CONVERTERS, USER_OPS, USER_HEADERS, USER_TEMPLATES)]
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)
    paths = {name: tmp_path / name for name in FILES}
    register_op("Triple", layer=Triple, converter=lambda node: node.build(scale=1), reference=lambda x: 3 * x, **paths)
    g = Graph()
    yield g.model(g.node("Triple", g.input(6, datatype="INT5"), name="toy"))
    for registry, before in registries:
        registry.clear()
        registry.update(before)


@pytest.mark.parametrize("backend", ["Vitis", pytest.param("Verilog", marks=needs_verilator)])
def test_it_runs_and_is_counted(backend, network, tmp_path):
    config = {"LayerName": {"toy": {"PE": 2}}}
    model = convert(network, tmp_path / "project", config, backend=backend, io_type="io_stream")
    x = np.arange(-15, 15).reshape(5, 6)
    np.testing.assert_array_equal(model.predict(x), 3 * x)
    np.testing.assert_array_equal(model.simulate(x), 3 * x)
    (layer,) = (each for each in model.estimate()["Layers"] if each["Name"] == "toy")
    assert 2 * LANE_LUTS < layer["LUT"] < 2.1 * LANE_LUTS
    if backend == "Verilog":
        assert_sound(model)


@pytest.mark.parametrize("catalog", [HlsCatalog, VerilogCatalog])
def test_a_built_in_layer_without_a_unit_is_an_error(catalog):
    forgotten = type("Forgotten", (Triple,), {"kind": "forgotten", "__module__": "hls4ml_q.ir.layers.forgotten"})
    with pytest.raises(NotImplementedError, match="no unit for the built-in layers of kind 'forgotten'"):
        list(catalog(Target(read_devices().families["xc7"], 5)).offers(forgotten(name="x", shape=(1,)), Folding()))
