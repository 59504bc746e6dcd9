"""A fully unrolled pipeline as the C++ that Vitis gets, against the layer graph in NumPy."""

import re
from collections import Counter

import pytest
from checks import convert
from graphs import Graph
from hls_checks import Hardware
from synthesizability import check

from hls4ml_q.circuit import operations

SHARED = {"TargetFPS": 5e7}


def particles():
    """Layers for each of 8 particles, one of them a search that the circuit leaves to its kernel, then their sum."""
    g = Graph()
    x = g.quant(g.input(8, 3), 7, 1 / 16)
    x = g.quant(g.Sigmoid(g.MatMul(x, g.quant(g.noise(3, 2), 8))), 12, 2**-11)
    x = g.quant(g.Relu(g.MatMul(x, g.weights(2, 3))), 4, 1 / 8, signed=False)
    pooled = g.quant(g.Tanh(g.quant(g.ReduceSum(x, [1], keepdims=0), 6, 1 / 4)), 6, 1 / 32)
    return g.model(g.dense(pooled, 2), g.TopK(g.Reshape(x, [1, 24]), [2], axis=1, outputs=2)[1])


def longest_chain_of_registers(text):
    """In cycles, if each statement starts as soon as all of its operands are there."""
    latencies = dict(re.findall(r"(?s)static void (\w+)\(\n.*?latency min=(\d+)", text))
    ready = {}
    for statement in text[text.index("void circuit(") :].split(";"):
        if "(" not in statement:  # a declaration
            continue
        names = re.findall(r"\bn\d+\w*", re.sub("#pragma.*", "", statement))
        cycles = sum(int(latencies.get(called, 0)) for called in re.findall(r"(\w+)\(", statement))
        cycles += ("registered<" in statement) + sum(map(int, re.findall(r"product<\d+, \d+, (\d+)>", statement)))
        done = max((ready[name] for name in names if name in ready), default=0) + cycles
        ready = dict.fromkeys(names, done) | ready
    return max(ready.values())


@pytest.mark.parametrize("settings", [{}, SHARED, {"ReuseFactor": 2, "Multiplier": "dsp", **SHARED}], ids=str)
def test_it_has_the_circuits_values_and_no_more_than_its_registers(settings, tmp_path):
    model = convert(particles(), tmp_path, {"Model": {"Handshake": False, **settings}})
    model.write()
    pipeline, text = model._design.schedule.pipeline, (tmp_path / "firmware/circuit.h").read_text()
    kinds = Counter(type(node.operation) for node in pipeline.timing.nodes.values())
    assert (
        kinds[operations.Instance] and kinds[operations.Table] and bool(kinds[operations.TakeTurns]) == bool(settings)
    )
    assert text.count("product<") == kinds[operations.Multiply]  # however many turns each takes
    assert 0 < longest_chain_of_registers(text) <= pipeline.latency
    assert check(tmp_path / "firmware", "myproject") == []
    Hardware(model).checked_run(40)


def test_without_sharing_its_registers_are_the_whole_latency(tmp_path):
    g = Graph()
    model = convert(g.model(g.dense(g.quant(g.Relu(g.dense(g.quant(g.input(16), 8), 8)), 6), 4)), tmp_path)
    model.write()
    pipeline, text = model._design.schedule.pipeline, (tmp_path / "firmware/circuit.h").read_text()
    assert longest_chain_of_registers(text) == pipeline.latency > 2
    assert len(re.findall(r"const wire n\d+ =", text)) == len(pipeline.timing.nodes)


@pytest.mark.parametrize("settings", [{}, SHARED], ids=str)
def test_only_values_of_more_than_64_bits_are_wide(settings, tmp_path):
    g = Graph()
    x = g.quant(g.input(4, 2), 24, 2**-20)
    x = g.quant(g.MatMul(g.Mul(x, x), g.quant(g.noise(2, 2), 24, 2**-22)), 12, 2**-3)
    model = convert(g.model(x), tmp_path, {"Model": {"Handshake": False, **settings}})
    model.write()
    text = (tmp_path / "firmware/circuit.h").read_text()
    declared = re.findall(r"const (\w+) \w+ =\s+bits\([^;]*,\s+(\d+),\s+0\);", text)
    assert declared and all((kind == "wide_wire") == (int(high) >= 64) for kind, high in declared)
    assert ("wide_wire &" if settings else "const wide_wire") in text
    Hardware(model).checked_run(20)
