"""Distributed arithmetic: the graph itself, its Verilog module and its C++ function."""

import itertools
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from hls4ml_q.backends.verilog.adder_graph import AdderPipeline
from hypothesis import given, settings
from hypothesis import strategies as st
from rtl_checks import needs_verilator

from hls4ml_q.backends import adder_graph as graphs
from hls4ml_q.backends.cpp.adder_graph import adder_graph_members
from hls4ml_q.errors import ToolError
from hls4ml_q.ir.layers import MatVec
from hls4ml_q.ir.types import IntType
from hls4ml_q.system.tools import find_compiler

pytest.importorskip("alkaid")

INT8, UINT4 = IntType(-128, 127), IntType(0, 15)


def random_matrix(rows, columns, largest, seed=0):
    return np.random.default_rng(seed).integers(-largest, largest + 1, (rows, columns))


CASES = {
    "signed": (random_matrix(12, 9, 31), INT8),
    "unsigned": (random_matrix(9, 12, 7), UINT4),
    "one_bit": (random_matrix(8, 10, 100), IntType(0, 1)),
    "minus_one_bit": (random_matrix(5, 6, 9), IntType(-1, 0)),
    "bipolar": (np.sign(random_matrix(10, 16, 99) + 0.5).astype(int), IntType(-1, 1)),
    "away_from_zero": (random_matrix(6, 5, 20), IntType(100, 103)),
    "constant_input": (random_matrix(3, 3, 20), IntType(0, 0)),
    "zeros": (np.zeros((2, 3), int), INT8),
    "wires": (np.array([[0, 4, 0], [0, 0, 0], [1, 0, 0]]), INT8),
    "negative": (np.array([[-1, 0], [-1, -1], [-3, -8], [1, 1], [-2, -2]]), UINT4),
    "far_apart": (np.array([[1, 1 << 12], [-1, 1 << 12], [1, -(1 << 12)]]), UINT4),
    "similar_rows": (random_matrix(1, 8, 500) + random_matrix(12, 8, 1), INT8),
    "beyond_float32": (random_matrix(3, 4, 1 << 40), IntType.of_width(20, True)),
    "beyond_int64": (random_matrix(2, 3, 1 << 60).astype(object) * 1021, IntType.of_width(40, False)),
}


def layer_of(matrix, x):
    return MatVec(name="dense", inputs=(SimpleNamespace(type=x),), shape=(len(matrix),), weights=matrix[None])


def vectors_for(matrix, x):
    """Random ones, and those that drive each output to its two extremes."""
    extremes = [np.where(sign * matrix > 0, x.high, x.low) for sign in (1, -1)]
    random = np.random.default_rng(1).integers(x.low, x.high + 1, (40, matrix.shape[1]))
    return np.concatenate([*extremes, random]).astype(object)


def assert_exact(matrix, x):
    vectors = vectors_for(matrix, x)
    np.testing.assert_array_equal(graphs.solve(matrix, x).evaluate(vectors), vectors @ matrix.astype(object).T)


@pytest.mark.parametrize("case", CASES)
def test_graph_is_the_matrix(case):
    assert_exact(*CASES[case])


@settings(max_examples=150, deadline=None, derandomize=True)
@given(st.integers(1, 7), st.integers(1, 7), st.sampled_from([1, 3, 40, 1 << 17, 1 << 33]), st.integers(0, 999))
def test_graph_is_any_matrix(rows, columns, largest, seed):
    assert_exact(random_matrix(rows, columns, largest, seed), INT8)


def test_large_matrix_is_solved_in_blocks(monkeypatch):
    monkeypatch.setattr(graphs, "_BLOCK_DIGITS", 60)
    assert_exact(random_matrix(17, 13, 31), INT8)


def test_ranges_are_tight():
    x = IntType(-3, 4)
    graph = graphs.solve(random_matrix(6, 5, 31), x)
    nodes = [graphs.Operand(node) for node in range(len(graph.types))]
    corners = np.array(list(itertools.product((x.low, x.high), repeat=5)))
    values = graphs.AdderGraph(graph.n_in, graph.adders, graph.types, nodes).evaluate(corners)
    assert [IntType.of(column) for column in values.T] == graph.types


def test_outputs_share_adders():
    matrix = random_matrix(16, 16, 31)
    unshared = sum((3 * abs(weight) ^ abs(weight)).bit_count() for weight in matrix.ravel().tolist()) - len(matrix)
    assert len(graphs.solve(matrix, INT8).adders) < 0.65 * unshared


def test_solved_once_and_always_alike():
    layer = layer_of(*CASES["similar_rows"])
    graph, again = graphs.adder_graph(layer), graphs.solve(*CASES["similar_rows"])
    assert graphs.adder_graph(layer) is graph
    assert (graph.adders, graph.outputs) == (again.adders, again.outputs)


def test_missing_solver_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "alkaid.cmvm", None)
    with pytest.raises(ToolError, match=r"distributed_arithmetic needs .*alkaid.*pip install alkaid"):
        graphs.solve(*CASES["signed"])


def literal(codes, width):
    word = sum(int(code) % (1 << width) << place * width for place, code in enumerate(codes))
    return f"{len(codes) * width}'h{word:x}"


def checker(name, pipeline, matrix, x):
    """Verilog that feeds a module whenever `en` is high, and stops the run at a wrong result."""
    vectors, y, latency = vectors_for(matrix, x), pipeline.layer.type, pipeline.latency
    results, count = vectors @ matrix.astype(object).T, len(vectors)
    x_bits, y_bits = matrix.shape[1] * x.width, len(matrix) * y.width
    return f"""
  logic [{x_bits - 1}:0] {name}_x[{count}] = '{{{", ".join(literal(vector, x.width) for vector in vectors)}}};
  logic [{y_bits - 1}:0] {name}_y[{count}] = '{{{", ".join(literal(result, y.width) for result in results)}}};
  wire [{y_bits - 1}:0] {name}_got;
  {name} {name}_unit (.clk, .en, .x({name}_x[fed % {count}]), .y({name}_got));
  always @(posedge clk)
    if (fed >= {latency} && {name}_got != {name}_y[(fed - {latency}) % {count}]) $fatal(1, "{name}");
"""


@needs_verilator
def test_modules_are_exact_and_lint_clean_under_stalls(tmp_path):
    checkers = []
    for (case, (matrix, x)), levels in itertools.product(CASES.items(), (1, 3)):
        name, pipeline = f"{case}_{levels}", AdderPipeline(layer_of(matrix, x), levels)
        (tmp_path / f"{name}.sv").write_text(pipeline.module(name))
        checkers.append(checker(name, pipeline, matrix, x))
    (tmp_path / "bench.sv").write_text(f"""module bench;
  logic clk = 0, en = 0;
  int fed = 0;
  initial forever #1 clk = !clk;
  always @(posedge clk) begin
    en <= $urandom % 3 != 0;
    if (en) fed <= fed + 1;
    if (fed == 200) $finish;
  end
{"".join(checkers)}endmodule
""")
    build = ["verilator", "--binary", "-Wall", "-CFLAGS", "-O0", "-MAKEFLAGS", "OPT_FAST= OPT_GLOBAL=", "bench.sv"]
    for command in (build, [tmp_path / "obj_dir" / "Vbench"]):
        run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert run.returncode == 0, run.stdout[-2000:] + run.stderr[:4000]
    assert "$finish" in run.stdout


# The narrowest native integer that holds the bits, so that the sanitizer sees any reliance on wrapping.
NATIVE_INTEGERS = """
#include <type_traits>
template <int W> using ap_int = std::conditional_t<W <= 8, signed char, std::conditional_t<W <= 16, short,
    std::conditional_t<W <= 32, int, std::conditional_t<W <= 64, long long, __int128>>>>;
template <int W> using ap_uint = ap_int<W + 1>;
"""


def cpp_check(name, matrix, x):
    """A struct with the generated member, and a call that prints its results."""
    layer, vectors = layer_of(matrix, x), vectors_for(matrix, x)
    in_t, out_t = (f"ap_{'' if codes.signed else 'u'}int<{codes.width}>" for codes in (x, layer.type))
    return f"""
struct {name}_config {{
    typedef {in_t} in_t;
    typedef {out_t} out_t;
    static const int n_in = {layer.n_in}, n_out = {layer.n_out};
{adder_graph_members(layer)}}};
const long long {name}_codes[] = {{{", ".join(map(str, vectors.ravel()))}}};
const int {name}_done = print_products<{name}_config>({name}_codes, {len(vectors)});
"""


PRINT_PRODUCTS = """
#include <cstdio>
template <class C> int print_products(const long long *codes, int vectors) {
    while (vectors--) {
        typename C::in_t x[C::n_in];
        typename C::out_t y[C::n_out];
        for (auto &code : x) code = *codes++;
        C::products(x, y);
        for (ap_int<128> sum : y) std::printf("%lld %llu\\n", (long long)(sum >> 64), (unsigned long long)sum);
    }
    return 0;
}
int main() {}
"""


@pytest.mark.parametrize("integers", ["native", "amd"])
def test_cpp_function_is_exact(integers, tmp_path, request):
    cases = {f"case_{name}": case for name, case in CASES.items()}
    if integers == "amd":  # each width costs these headers time, so the larger matrices are left out
        cases = {name: case for name, case in cases.items() if case[0].size <= 30}
        header, flags = "#include <ap_int.h>", ["-isystem", request.getfixturevalue("amd_headers")]
    else:
        header, flags = NATIVE_INTEGERS, ["-fsanitize=signed-integer-overflow,shift-exponent", "-Wextra", "-Werror"]
    checks = [cpp_check(name, *case) for name, case in cases.items()]
    (tmp_path / "check.cpp").write_text("".join([header, PRINT_PRODUCTS, *checks]))
    subprocess.run([*find_compiler(), "-std=c++14", *flags, "check.cpp", "-o", "check"], cwd=tmp_path, check=True)
    run = subprocess.run([tmp_path / "check"], capture_output=True, text=True, check=True)
    got = [(int(high) << 64) + int(low) for high, low in map(str.split, run.stdout.splitlines())]
    expected = [(vectors_for(matrix, x) @ matrix.astype(object).T).ravel() for matrix, x in cases.values()]
    assert (got, run.stderr) == (np.concatenate(expected).tolist(), "")
