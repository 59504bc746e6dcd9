"""Models with control flow, in ONNX's text form. `WEIGHTS` are their constants."""

import numpy as np
import onnx
from onnx import numpy_helper

_RNG = np.random.default_rng(0)
WEIGHTS = {
    name: _RNG.normal(scale=0.5, size=shape).astype(np.float32)
    for name, shape in {"w": (3, 4), "r": (4, 4), "w4": (7, 16), "start": (1, 4)}.items()
}
WEIGHTS |= {"zeros": np.zeros((1, 4), np.float32), "yes": np.array(True), "zero": np.array(0, np.int8)}
WEIGHTS |= {f"n{number}": np.array(number) for number in (0, 1, 3, 10)}
WEIGHTS |= {name: np.float32(value) for name, value in {"half": 0.5, "one": 1, "step": 1 / 16, "far": 6}.items()}
WEIGHTS |= {"wq": np.rint(WEIGHTS["w"] * 4) / 4, "rq": np.rint(WEIGHTS["r"] * 4) / 4}


def parsed(text, **constants):
    model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 20]> case {text}')
    used = {name: value for name, value in (WEIGHTS | constants).items() if name in _words(text)}
    model.graph.initializer.extend(numpy_helper.from_array(np.asarray(value), name) for name, value in used.items())
    return model


def _words(text):
    return set("".join(letter if letter.isalnum() else " " for letter in text).split())


# Their bodies are built once.
CELLS = {
    "a loop that indexes the graph around it": """(float[1,10,3] x) => (float[1,4] y, float[10,1,4] all) {
        y, all = Loop(n10, yes, start) <body = b(int64 i, bool go, float[1,4] h)
            => (bool on, float[1,4] next, float[1,4] shown) {
            on = Identity(go)  item = Gather<axis=1>(x, i)  a = MatMul(item, w)  b = MatMul(h, r)  s = Add(a, b)
            next = Tanh(s)  shown = Mul(next, a) }> }""",
    "an LSTM with its gates side by side, backward": """(float[1,10,3] x) => (float[1,4] c, float[1,10,4] y) {
        h, c, y = Scan(zeros, start, x) <num_scan_inputs=1, scan_input_axes=[1], scan_input_directions=[1],
            scan_output_axes=[1], scan_output_directions=[1],
            body = b(float[1,4] h0, float[1,4] c0, float[1,3] item)
            => (float[1,4] h1, float[1,4] c1, float[1,4] shown) {
            both = Concat<axis=1>(item, h0)  z = MatMul(both, w4)  zi, zf, zc, zo = Split<axis=1, num_outputs=4>(z)
            i = Sigmoid(zi)  f = Sigmoid(zf)  g = Tanh(zc)  o = Sigmoid(zo)  kept = Mul(f, c0)  new = Mul(i, g)
            c1 = Add(kept, new)  t = Tanh(c1)  h1 = Mul(o, t)  shown = Identity(h1) }> }""",
    "a trip count from the data": """(float[1,10,3] x) => (float[1,4] y) {
        size = Abs(x)  peak = ReduceMax<keepdims=0>(size)  many = Mul(peak, peak)  count = Cast<to=7>(many)
        most = Min(count, n10)
        y = Loop(most, yes, zeros) <body = b(int64 i, bool go, float[1,4] h) => (bool on, float[1,4] next) {
            on = Identity(go)  item = Gather<axis=1>(x, i)  a = MatMul(item, w)  b = MatMul(h, r)  s = Add(a, b)
            next = Tanh(s) }> }""",
    "results appended to a sequence": """(float[1,10,3] x) => (float[1,10,4] y) {
        none = SequenceEmpty()  items = SplitToSequence<axis=1, keepdims=0>(x)  count = SequenceLength(items)
        last, list = Loop(count, yes, zeros, none) <body = b(int64 i, bool go, float[1,4] h, seq(float[1,4]) old)
            => (bool on, float[1,4] next, seq(float[1,4]) longer) {
            on = Identity(go)  item = SequenceAt(items, i)  a = MatMul(item, w)  b = MatMul(h, r)  s = Add(a, b)
            next = Sigmoid(s)  longer = SequenceInsert(old, next) }>
        y = ConcatFromSequence<axis=1, new_axis=1>(list) }""",
    "a quantized state": """(float[1,10,3] x) => (float[1,10,4] y) {
        codes = QuantizeLinear(x, step, zero)  xq = DequantizeLinear(codes, step, zero)
        h, y = Scan(zeros, xq) <num_scan_inputs=1, scan_input_axes=[1], scan_output_axes=[1],
            body = b(float[1,4] h0, float[1,3] item) => (float[1,4] h1, float[1,4] shown) {
            a = MatMul(item, wq)  b = MatMul(h0, rq)  s = Add(a, b)  t = Relu(s)
            q = QuantizeLinear(t, step, zero)  h1 = DequantizeLinear(q, step, zero)  shown = Identity(h1) }> }""",
    "a condition from the data": """(float[1,10,3] x) => (float[1,3] y) {
        first = Gather<axis=1>(x, n0)
        y = Loop(n10, yes, first) <body = b(int64 i, bool go, float[1,3] sum) => (bool on, float[1,3] next) {
            item = Gather<axis=1>(x, i)  size = Abs(item)  next = Add(sum, size)  total = ReduceSum<keepdims=0>(next)
            on = Less(total, far) }> }""",
}
OTHERS = {
    "a body that is no cell": """(float[1,10,3] x) => (float[1,10,3] y) {
        y = Loop(n3, yes, x) <body = b(int64 i, bool go, float[1,10,3] h) => (bool on, float[1,10,3] next) {
            on = Identity(go)  top = ReduceMax(h)  less = Mul(top, half)  next = Sub(h, less) }> }""",
    "a choice within a loop": """(float[1,10,3] x) => (float[1,3] y) {
        first = Gather<axis=1>(x, n0)
        y = Loop(n3, yes, first) <body = b(int64 i, bool go, float[1,3] h) => (bool on, float[1,3] next) {
            on = Identity(go)  item = Gather<axis=1>(x, i)  top = ReduceMax<keepdims=0>(item)
            large = Greater(top, half)
            next = If(large) <then_branch = t() => (float[1,3] a) { a = Add(h, item) },
                              else_branch = e() => (float[1,3] a) { a = Neg(h) }> }> }""",
    "a loop within a loop": """(float[1,10,3] x) => (float[1,3] y) {
        first = Gather<axis=1>(x, n0)
        y = Loop(n3, yes, first) <body = b(int64 i, bool go, float[1,3] h) => (bool on, float[1,3] next) {
            on = Identity(go)
            next = Loop(i, yes, h) <body = c(int64 j, bool again, float[1,3] g) => (bool more, float[1,3] sum) {
                more = Identity(again)  k = Add(i, j)  item = Gather<axis=1>(x, k)  sum = Add(g, item) }> }> }""",
    "sequence ops": """(float[1,10,3] x) => (float[1,10,3] y, float[1,3,3] z) {
        parts = SplitToSequence<axis=1>(x, n3)  z = SequenceAt(parts, n1)  fewer = SequenceErase(parts, n1)
        moved = SequenceInsert(fewer, z, n0)
        mapped = SequenceMap(moved) <body = b(float[1,?,3] part) => (float[1,?,3] a) { a = Relu(part) }>
        y = ConcatFromSequence<axis=1>(mapped) }""",
}
