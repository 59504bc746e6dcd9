"""Constant matrices as shifts and additions: the solver, and both backends' hardware against a plain product."""

import numpy as np
import pytest
from checks import convert
from graphs import Graph
from hypothesis import given, settings
from hypothesis import strategies as st
from rtl_checks import assert_lint_clean, needs_verilator, quick_compiles  # noqa: F401

from hls4ml_q.circuit.products import sparse_rows
from hls4ml_q.circuit.shift_add import signed_digits, solve


def random_matrix(rows, columns, largest, seed=0):
    return np.random.default_rng(seed).integers(-largest, largest + 1, (rows, columns))


def matrix_of(graph, columns):
    nodes = list(np.eye(columns, dtype=object))

    def summed(digits):
        return sum((sign * nodes[node] << shift for node, shift, sign in digits), np.zeros(columns, object))

    for pair in graph.pairs:
        nodes.append(summed(pair))
    return np.array([summed(digits) for digits in graph.outputs])


def solved(matrix, depth=4):
    return solve(sparse_rows(matrix), (8,) * matrix.shape[1], depth)


@settings(max_examples=100, deadline=None, derandomize=True)
@given(st.integers(1, 7), st.integers(1, 7), st.sampled_from([1, 3, 40, 1 << 17, 1 << 33]), st.integers(0, 4))
def test_a_graph_is_its_matrix(rows, columns, largest, depth):
    matrix = random_matrix(rows, columns, largest, depth)
    np.testing.assert_array_equal(matrix_of(solved(matrix, depth), columns), matrix)


def test_outputs_share_adders():
    matrix = random_matrix(16, 16, 31)
    graph, digits = solved(matrix), sum(len(list(signed_digits(weight))) for weight in matrix.ravel().tolist())
    assert len(graph.pairs) + sum(map(len, graph.outputs)) < 0.7 * digits


CASES = [
    (random_matrix(12, 9, 31), "INT8"),
    (random_matrix(9, 12, 7), "UINT4"),
    (random_matrix(8, 10, 100), "BINARY"),
    (np.sign(random_matrix(10, 16, 99) + 0.5), "BIPOLAR"),
    (np.array([[0, 4, 0], [0, 0, 0], [1, 0, 0]]), "INT8"),
    (np.array([[-1, 0], [-1, -1], [-3, -8], [1, 1], [-2, -2]]), "UINT4"),
    (np.array([[1, 1 << 12], [-1, 1 << 12], [1, -(1 << 12)]]), "UINT4"),
    (random_matrix(1, 8, 500) + random_matrix(12, 8, 1), "INT8"),
    (random_matrix(3, 4, 1 << 22), "INT24"),
]
ENDS = {"INT8": (-128, 127), "UINT4": (0, 15), "BINARY": (0, 1), "BIPOLAR": (-1, 1), "INT24": (-(2**23), 2**23 - 1)}


@pytest.mark.parametrize("io_type", ["io_parallel", "io_stream"])
@pytest.mark.parametrize("backend", ["Vitis", pytest.param("Verilog", marks=needs_verilator)])
def test_the_hardware_gives_the_products_at_their_extremes(backend, io_type, tmp_path):
    g, inputs = Graph(), []
    outputs = [g.MatMul(g.input(m.shape[1], datatype=kind), g.quant(m.T.astype(float), 24, 1.0)) for m, kind in CASES]
    for matrix, kind in CASES:
        corners = np.resize(np.concatenate([matrix > 0, matrix < 0]), (24, matrix.shape[1]))
        inputs.append(np.take(ENDS[kind], np.concatenate([corners, g.rng.random(corners.shape) < 0.5]).astype(int)))
    config = {"Model": {"Strategy": "distributed_arithmetic"}}
    model = convert(g.model(*outputs), tmp_path, config, backend=backend, io_type=io_type)
    assert model.estimate()["DSP"] == 0
    for (matrix, _), x, y in zip(CASES, inputs, model.simulate(inputs)):
        np.testing.assert_array_equal(y, x @ matrix.T)
    if backend == "Verilog":
        assert_lint_clean(model)
