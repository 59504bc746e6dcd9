"""Grows one random quantized network in a Graph."""

import math

import numpy as np
from forests import add_forest
from onnx_builder import Tensor

from hls4ml_q.errors import ModelError

MAX_SIZE = 400  # elements in a tensor
MODES = ["ROUND"] * 4 + ["FLOOR", "CEIL", "UP", "DOWN", "HALF_UP", "HALF_DOWN"]
SMOOTH = ["Sigmoid", "Tanh", "HardSwish", "Elu", "Selu", "Gelu", "Softplus", "Softsign", "Erf", "Exp", "Sin", "Celu"]
SMOOTH += ["Atan", "Asinh", "Swish"]
COORDINATES = ["half_pixel", "asymmetric", "align_corners", "pytorch_half_pixel", "half_pixel_symmetric"]
STEPS = (
    "conv conv conv conv_transpose dense dense matmul pool pool global_pool reduce resize batch_norm arithmetic "
    "arithmetic activation activation smooth join join excite concat concat pad slice split transpose reshape "
    "shuffle_space gather trunc softmax attention norm cell positive choice scatter minifloat volume "
    "scan branch lookup spectrum remainder forest"
)


class RandomNetwork:
    """Each step takes a tensor and returns the next, or None if it does not apply. `random` is a random.Random."""

    steps = STEPS

    def __init__(self, graph, random):
        self.g, self.pick, self.between = graph, random.choice, random.randint
        self.g.rng = self.rng = np.random.default_rng(random.getrandbits(32))
        self.dyadic = self.chance(3)  # power-of-two scales and constants, which make ties common
        self.seen = []

    def grow(self, steps):
        """The network's outputs."""
        x = self.port([self.between(1, 7) for _ in range(self.pick([1, 2, 2, 3, 3, 3, 3]))])
        for _ in range(self.between(1, steps)):
            self.seen.append(x)
            x = self.step(x)
            x = self.quantizer(x) if self.chance(2) else x
        outputs = [self.best(x)] if self.chance(6) else [x]
        return [*outputs, self.pick(self.seen)] if self.seen[0] is not x and self.chance(4) else outputs

    def step(self, x):
        inputs = len(self.g.inputs)
        for _ in range(8):
            try:
                y = getattr(self, self.pick(self.steps.split()))(x)
            except ModelError:  # such as a window that is larger than its input
                y = None
            if y and 0 < y.sample.size <= MAX_SIZE and self.suits(y) and np.isfinite(y.sample).all():
                return y
            del self.g.inputs[inputs:]
        return self.activation(x)

    def suits(self, y):
        return y.shape[0] == 1

    def chance(self, one_in):
        return self.between(1, one_in) == one_in

    def numbers(self, shape, size=1.0):
        values = self.rng.normal(size=shape) * size
        step = 2.0 ** math.frexp(size / 8)[1]
        return np.rint(values / step) * step if self.dyadic else values

    def scales(self, shape, size):
        values = size * self.rng.uniform(0.6, 1.5, shape)
        return 2.0 ** np.rint(np.log2(values)) if self.dyadic else values

    def channels(self, x):
        """The shape of a parameter: per tensor, or per channel."""
        return (x.shape[1], *[1] * (len(x.shape) - 2)) if self.chance(3) else ()

    def port(self, shape):
        if self.chance(5):
            x = self.g.input(*shape, datatype=self.pick(["UINT2", "INT3", "BIPOLAR", "TERNARY", "BINARY"]))
            return self.g.Mul(x, self.scales((), 1))
        x = self.g.input(*shape)
        return self.quantizer(self.pick([self.arithmetic, self.transpose, self.pad])(x) if self.chance(6) else x)

    def quantizer(self, x, modes=MODES):
        g, shape = self.g, self.channels(x)
        kind = self.between(0, 11)
        if kind == 9 and modes is MODES:
            return g.BipolarQuant(x, self.scales(shape, x.peak)) if self.chance(2) else g.Sign(x)
        if kind == 10:
            thresholds = self.numbers((x.shape[1] if shape else 1, self.pick([1, 3, 7, 20])), x.peak / 2)
            thresholds = thresholds if modes is MODES else thresholds + x.peak / 77
            return g.MultiThreshold(x, thresholds, out_scale=0.5, out_bias=-1.0, data_layout="NCHW")
        if kind == 11:
            scale, zero = self.scales(shape[:1], x.peak / 100), self.rng.integers(-9, 9, shape[:1], np.int8)
            codes = g.QuantizeLinear(x, scale, zero)
            codes = g.Clip(codes, np.int8(-31), np.int8(self.between(0, 90))) if self.chance(2) else codes
            return g.DequantizeLinear(codes, scale, zero)
        bits, signed = self.pick([2, 2, 3, 4, 4, 5, 8, 8, 12, 16]), not self.chance(3)
        zero = self.rng.integers(-2 * signed, 3, shape) if self.chance(3) else 0
        scale = self.scales(shape, x.peak / 2 ** (bits - signed))
        return g.quant(x, bits, scale, zero, signed, self.chance(3), self.pick(modes))

    def weights(self, shape, output_axis=0):
        per_output = [size if axis == output_axis else 1 for axis, size in enumerate(shape)]
        bits, values = self.pick([1, 2, 2, 3, 4, 4, 8, 12]), self.rng.normal(size=shape) / 2
        scale = self.scales(per_output if self.chance(2) else (), 2.0 ** (1 - bits))
        if bits == 1:
            return self.g.BipolarQuant(values, scale)
        return self.g.quant(values, bits, scale, self.between(0, 1) * self.chance(4), narrow=self.chance(2))

    def window(self, x, pool=False):
        space = x.shape[2:]
        kernel = [self.between(1, min(size + 1, 4)) for size in space]
        attributes = {"kernel_shape": kernel, "strides": [self.pick([1, 1, 2, 3]) for _ in space]}
        if self.chance(5):
            return attributes | {"auto_pad": self.pick(["SAME_UPPER", "SAME_LOWER", "VALID"])}
        pads = [self.between(0, taps - pool) for taps in kernel * 2]
        dilations = [self.pick([1, 1, 2]) if size > 1 else 1 for size in space]
        return attributes | {"pads": pads, "dilations": dilations}

    def convolution(self, x, transposed):
        groups = self.pick([1, *(n for n in range(1, x.shape[1] + 1) if x.shape[1] % n == 0)])
        attributes, each = self.window(x, pool=transposed), self.between(1, 4 if groups == 1 else 2)
        shape = (x.shape[1], each) if transposed else (groups * each, x.shape[1] // groups)
        weights = self.weights((*shape, *attributes["kernel_shape"]), int(transposed))
        bias = self.numbers(groups * each, x.peak / 2) if self.chance(2) else None
        return self.g.node("ConvTranspose" if transposed else "Conv", x, weights, bias, group=groups, **attributes)

    def conv(self, x):
        return self.convolution(x, False) if len(x.shape) in (3, 4) else None

    def conv_transpose(self, x):
        return self.convolution(x, True) if len(x.shape) in (3, 4) else None

    def dense(self, x):
        x, outputs, transposed = self.g.Flatten(x), self.between(1, 12), self.between(0, 1)
        weights = self.weights((x.shape[1], outputs)[:: -1 if transposed else 1], 1 - transposed)
        return self.g.Gemm(x, weights, self.numbers(outputs), transB=transposed, alpha=self.pick([1.0, 1.0, -0.5]))

    def matmul(self, x):
        if len(x.shape) > 2 and self.chance(3):
            return self.g.MatMul(self.weights((self.between(1, 6), x.shape[-2])), x)
        return self.g.MatMul(x, self.weights((x.shape[-1], self.between(1, 6)), 1))

    def pool(self, x):
        if len(x.shape) not in (3, 4):
            return None
        attributes = self.window(x, pool=True)
        attributes["ceil_mode"] = int("pads" in attributes and self.chance(2))
        if self.chance(2):
            return self.g.MaxPool(x, **attributes)
        return self.g.AveragePool(x, count_include_pad=self.between(0, 1), **attributes)

    def global_pool(self, x):
        return self.g.node(self.pick(["GlobalAveragePool", "GlobalMaxPool"]), x) if len(x.shape) > 2 else None

    def axis(self, x):
        return self.between(1, len(x.shape) - 1)

    def reduce(self, x):
        axes = sorted({self.axis(x), self.axis(x)})
        keepdims = int(len(axes) == len(x.shape) - 1 or self.chance(2))
        return self.g.node("Reduce" + self.pick(["Sum", "Mean", "Max", "Min"]), x, axes, keepdims=keepdims)

    def resize(self, x):
        if len(x.shape) < 3:
            return None
        attributes = {"coordinate_transformation_mode": self.pick(COORDINATES), "mode": self.pick(["linear", "cubic"])}
        if not self.chance(3):
            nearest = self.pick(["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"])
            attributes |= {"mode": "nearest", "nearest_mode": nearest}
        if self.chance(2):
            return self.g.Resize(
                x, None, None, [*x.shape[:2], *(self.between(1, 8) for _ in x.shape[2:])], **attributes
            )
        return self.g.Resize(x, None, [1, 1, *(self.pick([0.5, 1.0, 1.5, 2.0]) for _ in x.shape[2:])], **attributes)

    def batch_norm(self, x):
        gamma, beta, mean = (self.numbers(x.shape[1], size) for size in (1, 0.5, x.peak / 4))
        epsilon = 0.0 if self.dyadic else 1e-5
        return self.g.BatchNormalization(x, gamma, beta, mean, self.scales(x.shape[1], x.peak) ** 2, epsilon=epsilon)

    def arithmetic(self, x):
        op = self.pick(["Add", "Sub", "Mul", "Div", "Max", "Min"])
        shape = [self.pick([1, size]) for size in x.shape] if self.chance(4) else self.channels(x)
        if op == "Div":
            return self.g.Div(x, self.scales(shape, 2) * self.pick([1, -1]))
        constant = self.numbers(shape, 1 if op == "Mul" else x.peak / 2)
        return self.g.node(op, *self.pick([(x, constant), (constant, x)]))

    def activation(self, x):
        op = self.pick(["Relu", "Relu", "Relu", "Clip", "LeakyRelu", "PRelu", "HardSigmoid", "Abs", "Neg", "Floor"])
        if op == "Clip":
            return self.g.Clip(x, *np.sort(self.numbers(2, x.peak / 2)))
        return self.g.PRelu(x, self.numbers(self.channels(x), 0.5)) if op == "PRelu" else self.g.node(op, x)

    def smooth(self, x):
        x = self.g.Mul(x, self.scales((), 3 / x.peak))
        y = self.g.Mul(x, self.g.Sigmoid(x)) if self.chance(8) else self.g.node(self.pick(SMOOTH), x)
        # Where such a function nears its limit, float64 cannot say on which side of a step at the limit it is.
        return y if self.chance(6) else self.quantizer(y, modes=["ROUND", "HALF_UP"])

    def partner(self, x, fits):
        """Another tensor whose shape `fits`: an earlier one, a new input, or a branch."""
        earlier = [y for y in self.seen if y is not x and len(y.shape) == len(x.shape) and fits(y.shape)]
        if earlier and not self.chance(4):
            return self.pick(earlier)
        if self.chance(4):
            return self.quantizer(self.g.input(*x.shape[1:]))
        branch = self.g.MatMul(x, self.weights((x.shape[-1],) * 2, 1)) if self.chance(2) else self.activation(x)
        return self.quantizer(branch) if self.chance(2) else branch

    def join(self, x):
        y = self.partner(x, lambda shape: all(1 in (a, b) or a == b for a, b in zip(shape, x.shape)))
        return self.g.node(self.pick(["Add", "Add", "Add", "Sub", "Mul", "Max", "Min"]), *self.pick([(x, y), (y, x)]))

    def excite(self, x):
        if len(x.shape) not in (3, 4):
            return None
        squeezed = self.quantizer(self.g.GlobalAveragePool(x))
        gate = self.g.Conv(squeezed, self.weights((x.shape[1], *squeezed.shape[1:])))
        return self.g.Mul(x, self.quantizer(self.g.HardSigmoid(gate)))

    def concat(self, x):
        axis = self.axis(x)

        def fits(shape):
            return np.array_equal(np.delete(shape, axis), np.delete(x.shape, axis))

        parts = [x, *(self.partner(x, fits) for _ in range(self.pick([1, 1, 2, 3])))]
        parts += [self.numbers(x.shape, x.peak)] * self.chance(8)
        return self.g.Concat(*parts[:: self.pick([1, -1])], axis=axis)

    def pad(self, x):
        mode = self.pick(["constant", "constant", "edge", "reflect", "wrap"])
        pads = [self.between(0, min(size - 1, 2)) * self.chance(2) for size in x.shape * 2]
        return self.g.Pad(x, pads, self.numbers((), x.peak) if self.chance(2) else None, mode=mode)

    def slice(self, x):
        axis, step = self.axis(x), self.pick([1, 1, 2, -1, -2])
        start, end = sorted(self.between(0, x.shape[axis]) for _ in range(2))
        return self.g.Slice(x, *([[start], [end + 1]] if step > 0 else [[end], [-99]]), [axis], [step])

    def split(self, x):
        if x.shape[axis := self.axis(x)] < 2:
            return None
        cut = self.between(1, x.shape[axis] - 1)
        first, second = self.g.Split(x, [cut, x.shape[axis] - cut], axis=axis, outputs=2)
        return self.g.Concat(self.activation(second), first, axis=axis)

    def transpose(self, x):
        return self.g.Transpose(x, perm=[0, *(1 + self.rng.permutation(len(x.shape) - 1)).tolist()])

    def reshape(self, x):
        shape, rest = [1], x.sample.size
        for _ in range(self.between(0, 2)):
            shape.append(self.pick([n for n in range(1, rest + 1) if rest % n == 0]))
            rest //= shape[-1]
        return self.g.Reshape(x, [*shape, -1])

    def shuffle_space(self, x):
        if len(x.shape) == 4 and x.shape[1] % 4 == 0:
            return self.g.DepthToSpace(x, blocksize=2, mode=self.pick(["DCR", "CRD"]))
        even = len(x.shape) == 4 and x.shape[2] % 2 == x.shape[3] % 2 == 0
        return self.g.SpaceToDepth(x, blocksize=2) if even else None

    def gather(self, x):
        axis = self.axis(x)
        return self.g.Gather(x, self.rng.integers(-x.shape[axis], x.shape[axis], self.between(1, 5)), axis=axis)

    def trunc(self, x):
        scale, mode = np.float32(self.scales((), x.peak / 128)), self.pick(MODES)
        x, output = self.g.quant(x, 8, scale), self.pick([(5.0,), (scale * 4, 5.0)])
        return self.g.Trunc(x, scale, 0.0, 8.0, *output, rounding_mode=mode)

    def softmax(self, x):
        return self.g.Softmax(x, axis=self.axis(x)) if self.chance(2) else None

    def attention(self, x):
        if len(x.shape) < 3:
            return None
        keys = self.quantizer(self.g.MatMul(x, self.weights((x.shape[-1],) * 2, 1)))
        return self.g.Einsum(self.quantizer(x), keys, equation="...qf,...kf->...qk")

    def norm(self, x):
        op, scale = self.pick(["LayerNormalization", "ReduceL1", "ReduceSumSquare"]), self.numbers(x.shape[-1])
        return self.g.node(op, self.quantizer(x), scale if op[0] == "L" else [self.axis(x)])

    def cell(self, x):
        if len(x.shape) != 3 or self.chance(2):
            return None
        (op, gates), units = self.pick([("RNN", 1), ("GRU", 3), ("LSTM", 4)]), self.between(1, 3)
        weights = [self.weights((1, gates * units, size), 1) for size in (x.shape[2], units)]
        y = self.g.node(op, self.quantizer(x), *weights, layout=1, direction=self.pick(["forward", "reverse"]))
        return self.g.Squeeze(y, [2])

    def positive(self, x):
        x = self.g.Add(self.g.Abs(x), self.scales((), x.peak / 8))
        return self.quantizer(self.g.node(self.pick(["Log", "Sqrt", "Reciprocal"]), x), modes=["ROUND", "HALF_UP"])

    def choice(self, x):
        y = self.partner(x, lambda shape: shape == x.shape)
        test = self.g.node(self.pick(["Greater", "LessOrEqual", "Equal"]), x, y if self.chance(2) else self.numbers(()))
        return self.g.Where(self.g.Not(test) if self.chance(3) else test, x, y if self.chance(2) else self.numbers(()))

    def scatter(self, x):
        axis = self.axis(x)
        indices = self.rng.integers(0, x.shape[axis], x.shape)
        if self.chance(3):
            return self.g.GatherElements(x, indices, axis=axis)
        data = self.pick([self.activation(x), np.zeros(x.shape)])
        return self.g.ScatterElements(data, indices, x, axis=axis, reduction=self.pick(["add", "max", "min"]))

    def minifloat(self, x):
        exponent, mantissa = self.pick([(4, 3), (3, 2), (2, 3), (2, 1)])
        scale = self.scales((), x.peak / 2 ** (2 ** (exponent - 1)))
        return self.g.FloatQuant(x, scale, float(exponent), float(mantissa), 2.0 ** (exponent - 1) - 1, 1e9)

    def volume(self, x):
        if len(x.shape) != 4:
            return None
        y = self.convolution(self.g.Unsqueeze(x, [1]), False)
        return self.g.Reshape(y, [y.shape[0], -1, *y.shape[3:]])

    def forest(self, x):
        if x.shape[0] != 1:
            return None
        vectors = self.chance(2)
        aggregate = self.pick(["SUM", "AVERAGE", "MIN", "MAX"]) if vectors else "SUM"
        shape = {"trees": self.between(1, 7), "depth": self.between(1, 4), "targets": self.between(1, 3)}
        return add_forest(self.g, self.g.Flatten(self.quantizer(x)), aggregate=aggregate, vectors=vectors, **shape)

    def scan(self, x):
        """A quantized cell along any axis."""
        g, axis = self.g, self.axis(x)
        if len(x.shape) < 3 or x.shape[axis] < 2:
            return None
        x, backward, scale = self.quantizer(x), self.between(0, 1), self.scales((), x.peak / 4)
        items = np.moveaxis(x.sample, axis, 0)[:: -1 if backward else 1]
        weights = self.weights((items.shape[-1],) * 2, 1) if self.chance(2) else None
        start, states = len(g.nodes), [np.zeros(items.shape[1:])]
        for values in items:  # the same body each time, which yields the next sample
            state, item = Tensor(f"state{start}", states[-1]), Tensor(f"item{start}", values)
            y = g.quant(g.Add(item, g.MatMul(state, weights) if weights else g.Neg(state)), 4, scale)
            body = g.subgraph(start, [state, item], [y, g.Identity(y)])
            states.append(y.sample)
        order = {"scan_input_axes": [axis], "scan_output_axes": [axis], "scan_input_directions": [backward]}
        operands, samples = [g.constant(states[0]), x], [states[-1], np.stack(states[1:], axis)]
        return self.pick(g.control("Scan", operands, samples, body=body, num_scan_inputs=1, **order))

    def branch(self, x):
        g, results, bodies = self.g, [], {}
        test = g.Greater(g.ReduceSum(self.quantizer(x), keepdims=0), x.peak / 77)
        for side in ("else_branch", "then_branch"):
            start = len(g.nodes)
            results.append(self.quantizer(self.activation(x)))
            bodies[side] = g.subgraph(start, [], results[-1:])
        return g.control("If", [test], [results[int(test.sample)].sample], **bodies)[0]

    def lookup(self, x):
        """By indices that the model computes."""
        axis = self.axis(x)
        return self.g.GatherElements(self.activation(x), self.g.ArgMax(self.quantizer(x), axis=axis), axis=axis)

    def spectrum(self, x):
        if len(x.shape) > 3:
            return None
        signal, length = self.g.Unsqueeze(x, [-1]), self.pick([2, 4, 5, 6])
        return self.g.DFT(signal, length, self.axis(x), onesided=self.between(0, 1))

    def remainder(self, x):
        scale = self.scales((), x.peak / 16)
        return self.g.Mod(self.g.quant(x, 5, scale), np.float32(scale) * self.pick([2, 4, -8]), fmod=self.between(0, 1))

    def boxes(self, scores):
        corners = self.quantizer(self.g.input(scores.shape[2], 4))
        limits = [self.between(1, 3)], [self.pick([0.0, 0.1, 0.5])]
        return self.g.NonMaxSuppression(corners, self.quantizer(scores), *limits)

    def best(self, x):
        if len(x.shape) == 3 and self.g.batch == x.shape[0] == 1 and x.sample.dtype.kind == "f" and self.chance(2):
            return self.boxes(x)
        axis = self.axis(x)
        if self.chance(2):
            return self.g.node(self.pick(["ArgMax", "ArgMin"]), x, axis=axis, select_last_index=self.between(0, 1))
        k = self.between(1, min(x.shape[axis], 4))
        return self.pick(self.g.TopK(x, [k], axis=axis, largest=self.between(0, 1), outputs=2))
