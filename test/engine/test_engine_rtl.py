"""An engine's RTL gives the layer graph's bits, in the estimated cycles."""

import shutil

import numpy as np
import pytest
from engines import assert_runs, on_engine
from graphs import Graph, random_inputs
from loaded import cnn, retrained
from rtl_checks import checked_run, needs_verilator, quick_compiles  # noqa: F401
from small_boards import accelerator, virtual_port

from hls4ml_q.backends.verilog.synthesis import synthesize

pytestmark = needs_verilator


def mobile_block():
    """Depthwise windows that slide at both strides, over channels that do not fill their last word."""
    g = Graph(3)
    x = g.quant(g.Relu(g.conv(g.quant(g.input(3, 9, 16), 8), 10, (3, 3), 8, pads=[1] * 4)), 8, signed=False)
    for stride in (1, 2):
        x = g.quant(g.conv(x, 10, (3, 3), 8, group=10, pads=[1] * 4, strides=[stride] * 2), 8, zero=3.0)
    return g.model(x)


def test_a_depthwise_window_slides_over_the_array(tmp_path):
    model = on_engine(mobile_block(), tmp_path, EnginePixels=2, EnginePE=6, EngineSIMD=6, TargetFPS=1e6)
    first, second = (part for part in model.estimate()["Engine"]["Timeline"] if part["Kind"] == "depthwise")
    words = 2
    assert first["Cycles"] < 0.6 * 9 * 8 * words * 9 and second["Cycles"] < 5 * 4 * words * 9
    assert_runs(model)


def test_two_activations_of_one_copy_keep_their_own_constants(tmp_path):
    g = Graph(1)
    resized = g.Resize(g.quant(g.conv(g.quant(g.input(2, 3, 3)), 4, (1, 1))), None, [1.0, 1.0, 2.0, 2.0])
    branches = [g.quant(activation(g.batch_norm(resized))) for activation in (g.Relu, g.Identity)]
    source = g.model(*(g.quant(g.conv(branch, 3, (1, 1))) for branch in branches))
    model = on_engine(source, tmp_path, EnginePixels=1, EnginePE=2, EngineSIMD=2, TargetFPS=100)
    operations = model._design.schedule.engine.engine.network.operations
    assert [len(each.passes) for each in operations].count(4) == 2  # each resizes for itself
    assert_runs(model)


def test_stages_before_and_behind_it_and_a_program_from_a_stream(tmp_path):
    """The ECP5 has no DDR. The input's own type needs a stage to rescale it, and the engine has no TopK."""
    g = Graph(1)
    x = g.quant(g.conv(g.quant(g.input(2, 6, 6), 6), 4, (3, 3)), 5)
    side = g.quant(g.input(5), 4)
    scores = g.quant(g.Add(g.quant(g.dense(g.Flatten(x), 5), 6), side), 6)
    source = g.model(g.TopK(scores, [2], outputs=2)[1], x)
    model = on_engine(source, tmp_path, InputType="fixed<12,3>", TargetFPS=1e5, part="LFE5U-45F-8BG554C")
    kinds = [stage.layer.kind for stage in model._design.schedule.stages]
    assert kinds.index("rescale") < kinds.index("engine") < kinds.index("topk")
    assert model.estimate()["Engine"]["Ports"] == 0 and not model._interface.loads
    assert_runs(model, cycles_within=0.1)


def test_at_a_fast_clock_the_steps_in_block_ram_take_a_cycle_more(tmp_path):
    g = Graph(7)
    x = g.quant(g.Gelu(g.dense(g.quant(g.input(4, 6), 8), 10, 8)), 9)
    model = on_engine(g.model(x), tmp_path, TargetFPS=1e4, part="LFE5U-45F-8BG554C", clock_period=6.6)
    engine = model._design.schedule.engine.engine
    (stage,) = (each for each in engine.requantizer.stages if each.step_levels)
    assert 1 << stage.step_levels - 1 > engine.family.deepest_lut_ram and engine.block_read_cycles(stage) == 2
    assert_runs(model)


def test_retrained_weights_run_on_the_same_rtl(tmp_path):
    model = on_engine(cnn(), tmp_path, ReloadableWeights=True, TargetFPS=1e5)
    model.write()
    rtl, before = {path: path.read_bytes() for path in (tmp_path / "rtl").iterdir()}, checked_run(model, 3)
    for seed in (1, 2):
        model.load_weights(retrained(cnn(), seed))
        assert {path: path.read_bytes() for path in (tmp_path / "rtl").iterdir()} == rtl
        assert not np.array_equal(checked_run(model, 3).outputs[0], before.outputs[0])


def test_on_an_icebreaker_from_its_flash_and_its_single_port_ram(tmp_path):
    """The residual block's reads share the SPRAM's one port with its writes."""
    g = Graph(2)
    x = g.quant(g.Relu(g.conv(g.quant(g.input(1, 24, 24), 8), 8, (1, 1), 8)), 8, signed=False)
    x = g.quant(g.Add(g.quant(g.conv(x, 8, (1, 1), 8), 8), x), 8)
    source = g.model(g.dense(g.Flatten(g.quant(g.GlobalAveragePool(x), 8)), 3, 8))
    model = on_engine(source, tmp_path, TargetFPS=500, board="icebreaker")
    assert model.estimate()["SPRAM"] and model.estimate()["Fits"]
    model.write()
    assert checked_run(model, 2).intervals[0] == pytest.approx(model.estimate()["IntervalCycles"], rel=0.05)
    x = random_inputs(model._design.graph, 1)[0]
    with virtual_port(model) as port:
        np.testing.assert_array_equal(accelerator(model, port).predict(x), model.predict(x))


@pytest.mark.skipif(not shutil.which("yosys"), reason="install yosys")
def test_the_estimate_is_near_yosys(tmp_path):
    model = on_engine(mobile_block(), tmp_path, TargetFPS=300, board="icebreaker")
    model.write()
    counts, estimate = synthesize(tmp_path, "myproject_axi", model._design.schedule.device.family), model.estimate()
    assert counts["LUT"] == pytest.approx(estimate["LUT"], rel=0.15) and counts["DSP"] == estimate["DSP"]
