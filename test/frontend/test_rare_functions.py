"""The rarer elementwise ops. The cases that are exact are in op_cases.py."""

import numpy as np
import onnxruntime
import pytest
from checks import evaluate, verify_lowered
from control_cases import parsed
from graphs import Graph
from op_cases import APPROXIMATE

X = np.random.default_rng(0).integers(-(2**19), 2**19, (40, 3, 4)) / 2**19
FUNCTIONS = APPROXIMATE | {
    **{op: lambda g, x, op=op: g.node(op, x) for op in ("Asin", "Acos")},
    **{op: lambda g, x, op=op: g.node(op, g.Mul(x, 30.0)) for op in ("Atan", "Asinh")},
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_function_of_floats_is_close(name):
    g = Graph()
    x = g.input(3, 4)
    x.sample[:] = X[0]
    model = g.model(FUNCTIONS[name](g, x))
    result = verify_lowered(model, {"Model": {"InputType": "fixed<20,1>"}}, X, tolerance=1e-3)
    assert result.ok, str(result)


def test_a_periodic_function_in_a_users_type():
    g = Graph()
    y = evaluate(g.model(g.Tan(g.input(3, 4))), X, hls_config={"Model": {"Precision": "fixed<40,16>"}})
    np.testing.assert_allclose(y, np.tan(X), atol=1e-3)


def test_a_vector_of_zeros_is_normalized_to_zeros():
    g = Graph()
    model = g.model(g.LpNormalization(g.input(2)))
    x = np.array([[0, 0], [3, -4], [0, 2**-14]])
    np.testing.assert_allclose(evaluate(model, x), [[0, 0], [0.6, -0.8], [0, 1]], atol=1e-3)
    assert verify_lowered(model, x=x).ok


@pytest.mark.parametrize("dtype", ["int8", "uint8"])
@pytest.mark.parametrize("op", ["Mod", "Mod<fmod=1>", "BitwiseAnd", "BitwiseOr", "BitwiseXor"])
def test_two_integer_tensors(op, dtype):
    model = parsed(f"({dtype}[1,500] a, {dtype}[1,500] b) => ({dtype}[1,500] y) {{ y = {op}(a, b) }}")
    a, b = np.random.default_rng(0).integers(1, 256, (2, 1, 500)).astype(dtype)
    (wanted,) = onnxruntime.InferenceSession(model.SerializeToString()).run(None, {"a": a, "b": b})
    np.testing.assert_array_equal(evaluate(model, a, b), wanted)


def test_a_constant_that_is_cast_like_a_tensor_stays_constant():
    model = parsed("""(float[1,3] x, int8[1,3] k) => (int8[1,3] y) {
        top = CastLike(n3, x)  clipped = Clip(x, "", top)  whole = CastLike(clipped, k)  y = Add(whole, k) }""")
    assert evaluate(model, np.array([[-2.5, 1.75, 9]]), np.array([[1, 1, 1]])).tolist() == [[-1, 2, 4]]
