"""The registers of streamed RTL follow the clock and the family."""

import re

import numpy as np
import pytest
from graphs import Graph
from layer_cases import CASES
from rtl_checks import assert_sound, needs_verilator, quick_compiles  # noqa: F401
from schedules import convert, every_kind_of_layer, mlp

from hls4ml_q.backends.units import Target
from hls4ml_q.backends.verilog.catalog import VerilogCatalog
from hls4ml_q.backends.verilog.factors import Factors
from hls4ml_q.backends.verilog.parts import Memory
from hls4ml_q.backends.verilog.units import base
from hls4ml_q.backends.verilog.units.dot import MatVecUnit, _row_share
from hls4ml_q.circuit import trees
from hls4ml_q.circuit.lane import LaneBuilder, TablePort
from hls4ml_q.circuit.multipliers import multiplied
from hls4ml_q.circuit.netlist import Fabric
from hls4ml_q.circuit.operations import Add, Gate
from hls4ml_q.ir.types import IntType
from hls4ml_q.technology.delays import Delays
from hls4ml_q.technology.device_file import read_devices

ECP5, ZYNQ, ULTRASCALE = "LFE5U-45F-8BG554C", "xc7z020clg400-1", "xczu7ev-ffvc1156-2-e"


def streamed(onnx, layers=None, **keywords):
    return convert(onnx, layers, backend="Verilog", io_type="io_stream", PipelineStyle="dataflow", **keywords)


def units_of(model):
    schedule = model._design.schedule
    catalog = VerilogCatalog(Target.of(schedule.device, schedule.clock_period))
    return {stage.name: catalog.unit(stage.layer, stage.implementation) for stage in schedule.stages}


@pytest.mark.parametrize(("part", "period"), [(ECP5, 1000 / 150), (ZYNQ, 5), (ULTRASCALE, 2.5)])
@pytest.mark.parametrize("case", ["feed_forward", "sequences", "streaming", "floats"])
def test_every_stage_meets_a_fast_clock_by_the_delay_model(case, part, period):
    onnx, config = CASES[case]()
    model = streamed(onnx, config.get("LayerName"), part=part, clock_period=period, **config.get("Model", {}))
    paths = {name: unit.longest_path for name, unit in units_of(model).items()}
    assert {name: path for name, path in paths.items() if path.period > period} == {}


def test_a_slower_clock_takes_fewer_registers_and_cycles():
    types = {"Dense": {"PE": 4, "SIMD": 16, "Multiplier": "lut"}}
    fast, slow = (streamed(mlp(64, 32), types=types, part=ECP5, clock_period=period).estimate() for period in (7, 25))
    assert slow["FF"] < 0.7 * fast["FF"]
    assert slow["LatencyCycles"] < fast["LatencyCycles"]
    assert slow["IntervalCycles"] == fast["IntervalCycles"]


@pytest.mark.parametrize(("part", "period", "instantiates"), [(ECP5, 7, True), (ECP5, 25, False), (ZYNQ, 5, False)])
def test_a_fast_clock_takes_the_register_inside_an_ecp5s_multiplier(part, period, instantiates, tmp_path):
    types = {"Dense": {"Multiplier": "dsp"}}
    streamed(mlp(8, 4, bits=8), types=types, part=part, clock_period=period, output_dir=tmp_path).write()
    assert any("MULT18X18D" in path.read_text() for path in tmp_path.glob("rtl/*.sv")) == instantiates


@needs_verilator
def test_the_padding_of_a_short_output_takes_no_registers(tmp_path):
    model = streamed(mlp(8, 1), part=ZYNQ, axi_width=128, output_dir=tmp_path)
    assert_sound(model)
    (bits,) = re.findall(r"BITS\((\d+)\).* leaving", (tmp_path / "rtl/myproject_axi.sv").read_text())
    assert int(bits) <= 17


@pytest.mark.parametrize(("wires", "rows"), [(True, 2), (False, 6)])
def test_a_wired_multiplier_gives_the_rows_of_its_product(wires, rows):
    """Synthesis makes wires of a constant's rows. Else the signal's six short rows are smaller than two long ones."""
    circuit = LaneBuilder(Fabric(read_devices().families["xcup"], 4000, streamed=True))
    circuit.takes_dsps = False
    (x,), (gain,) = circuit.port("x", IntType(0, 2047)), circuit.read(TablePort("gain", IntType(1, 3), wires=wires))
    multiplied(circuit, x, gain)
    assert sum(node.operation in (Gate("booth"), Add("booth", carries_in=True)) for node in circuit.nodes) == rows


def test_digits_whose_bits_change_take_whole_rows():
    """0 and -1 have the same high digits, but not the same bits."""
    factors, codes = Factors(constant_row=0.5, two_digit_row=0.75), IntType.of_width(4, True)
    assert _row_share(np.array([[0], [-1]]), codes, factors) == 0.75
    assert _row_share(np.array([[1], [1]]), codes, factors) == 0.25


def test_a_deep_table_takes_the_pairs_of_blocks_that_need_no_multiplexer():
    """Yosys builds it of 29 RAMB36, and not of 57 RAMB18 behind 256 LUTs."""
    table = Memory(read_devices().families["xcup"], bits=256, depth=4096, writable=False)
    assert table.built_layout == (58, 1, 4096)


@needs_verilator
def test_stages_that_run_freely_into_a_queue(tmp_path, monkeypatch):
    monkeypatch.setattr(base, "_MOST_ENABLED_REGISTERS", 0)
    model = streamed(every_kind_of_layer(), part=ECP5, clock_period=7, TargetFPS=1e6, output_dir=tmp_path)
    assert {unit.layer.kind for unit in units_of(model).values() if unit.queue} >= {"matvec", "reduce", "binary"}
    assert_sound(model)


@needs_verilator
def test_deep_memories_and_wide_products_at_a_fast_clock(tmp_path):
    """The memories lie in slices of several blocks, and the product takes several DSPs."""
    g = Graph()
    x = g.quant(g.input(1, 4, 1400), 22, scale=2.0**-19)
    pooled = g.MaxPool(x, kernel_shape=[3, 1], name="lines")
    squares = g.quant(g.Mul(g.Add(pooled, pooled), g.Add(pooled, g.Relu(pooled)), name="product"), 9)
    y = g.dense(g.Flatten(squares), 2, bits=9, name="dense")
    layers = {"dense": {"PE": 1, "SIMD": 1}, "lines_window": {"SIMD": 3}}
    model = streamed(g.model(y), layers, part=ECP5, clock_period=1000 / 150, TargetFPS=1, output_dir=tmp_path)
    units = units_of(model)
    assert units["product"].resources.dsp > 1
    weights, lines = units["dense"].stored_weights, units["lines_window"]
    assert weights.memory.slices(weights.reading) > 1 and lines.rams[0].slices(lines.line_time) > 1
    assert_sound(model)


@needs_verilator
@pytest.mark.parametrize("part", [ECP5, ZYNQ])
def test_an_adder_that_is_too_long_for_a_cycle_is_cut(part, tmp_path, monkeypatch):
    """No other test has this clock, so none finds these lanes in a cache."""
    monkeypatch.setattr(trees, "_SHORTEST_PIECE", 4)
    monkeypatch.setattr(Delays, "adder", lambda delays, bits: 1000 + 300 * bits)
    types = {"Dense": {"SIMD": 8, "Multiplier": "lut"}}
    model = streamed(mlp(16, 3, bits=9), types=types, part=part, clock_period=7.01, output_dir=tmp_path)
    (lane,) = (unit.lane for unit in units_of(model).values() if unit.layer.kind == "matvec")
    assert lane.pipeline.period <= lane.pipeline.timing.fabric.period
    assert_sound(model)


@needs_verilator
def test_constants_by_position_at_a_fast_clock(tmp_path):
    """The rows are listed in the RTL, and the many columns lie in a memory file."""
    g = Graph()
    y = g.quant(g.Add(g.quant(g.input(2, 9, 100), 6, scale=1), np.round(g.noise(9, 100))), 6, scale=1)
    model = streamed(g.model(y), part=ECP5, clock_period=1000 / 150, TargetFPS=1, output_dir=tmp_path)
    (unit,) = (unit for unit in units_of(model).values() if unit.layer.kind == "rescale")
    assert unit.staged and [table.is_listed for table in unit.steering.values()] == [False, True]
    assert_sound(model)


@pytest.mark.parametrize("bipolar", [False, True])
def test_timing_each_folding_of_a_layer_copies_no_weights(bipolar):
    g = Graph()
    x = g.quant(g.input(12), 4)
    for _ in range(2):
        x = g.quant(g.MatMul(x, g.BipolarQuant(g.noise(12, 12), 1.0) if bipolar else g.weights(12, 12)), 4)
    schedule = streamed(g.model(x))._design.schedule
    catalog = VerilogCatalog(Target.of(schedule.device, schedule.clock_period))
    layers = [stage.layer for stage in schedule.stages if stage.layer.kind == "matvec"]
    assert [layer.bipolar for layer in layers] == [bipolar] * 2
    offers = [unit for layer in layers for folding in layer.foldings() for unit in catalog.offers(layer, folding)]
    units = sorted((unit for unit in offers if isinstance(unit, MatVecUnit)), key=lambda unit: unit.folding.parallelism)
    assert all(unit.longest_path for unit in units)
    one_of = {unit.layer: unit for unit in units}
    assert all(np.shares_memory(unit.weights.values, one_of[unit.layer].weights.values) for unit in units)
