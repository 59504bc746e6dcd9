"""The RTL in Icarus, where a register without a reset, and the data between beats, are unknown."""

import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from checks import convert
from graphs import random_inputs
from layer_cases import CASES
from rtl_checks import assert_slang_accepts

from hls4ml_q.backends.verilog import frames

BENCH = Path(__file__).parents[1] / "support" / "four_state_bench.sv"
FRAMES = 2
NEED_DDR = ("loaded", "embedding")  # test_loader_protocol.py and test_external_tables.py run these in Icarus


def beats_of(interface, ports, codes):
    data = frames.pack(interface, ports, codes).reshape(-1, frames.beat_bytes(interface))
    return [beat[::-1].tobytes().hex() for beat in data]


@pytest.mark.skipif(not shutil.which("iverilog"), reason="install iverilog")
@pytest.mark.parametrize("case", [case for case in CASES if case not in NEED_DDR])
def test_a_reset_in_mid_frame_leaves_nothing_behind(case, tmp_path):
    onnx, config = CASES[case]()
    model = convert(onnx, tmp_path, config, backend="Verilog", io_type="io_stream", axi_width=64, clock_period=3)
    model.write()
    rtl, graph, interface = tmp_path / "rtl", model._design.graph, model._interface
    assert_slang_accepts(rtl)
    codes = [layer.port.encode(x / 4) for layer, x in zip(graph.inputs, random_inputs(graph, FRAMES))]
    results = graph.evaluate(codes)
    sent = beats_of(interface, interface.inputs, codes)
    expected = beats_of(interface, interface.outputs, [results[layer.name] for layer in graph.outputs])
    (rtl / "sent.mem").write_text("\n".join(sent))

    patience = 8 * (model.estimate()["LatencyCycles"] + model.estimate()["IntervalCycles"]) + 100
    sizes = {"SENT": len(sent), "BEFORE_RESET": len(sent) * 3 // 4, "EXPECTED": len(expected), "PATIENCE": patience}
    sizes["BITS"] = interface.beat_bits
    options = [f"-Pbench.{name}={size}" for name, size in sizes.items()]
    subprocess.run(["iverilog", "-g2012", "-s", "bench", *options, "-c", "files.txt", BENCH], cwd=rtl, check=True)
    run = subprocess.run(["vvp", "-n", "a.out"], cwd=rtl, capture_output=True, text=True, timeout=300)
    assert run.returncode == 0, run.stdout
    lines = [line for line in run.stdout.splitlines() if line.startswith("beat")]
    np.testing.assert_array_equal(lines, [f"beat {beat} 0" for beat in expected])
