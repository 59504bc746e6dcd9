"""A small use of every op. Each case takes a Graph and a quantized image (1, 4, 5, 6), and returns a tensor."""

import numpy as np
from onnx import TensorProto, helper

IMAGE = (4, 5, 6)
MODES = ["ROUND", "FLOOR", "CEIL", "UP", "DOWN", "HALF_UP", "HALF_DOWN"]
PER_CHANNEL = np.reshape([0.11, 0.07, 0.3, 0.19], (4, 1, 1))
COORDINATES = ["half_pixel", "asymmetric", "align_corners", "pytorch_half_pixel", "half_pixel_symmetric"]
NEAREST = ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"]
COMPARISONS = ["Greater", "GreaterOrEqual", "Less", "LessOrEqual", "Equal"]
FLOATS = [(4, 3), (5, 2), (3, 2), (2, 1)]
ACTIVATIONS = (
    "Relu Abs Neg LeakyRelu Sigmoid Tanh HardSigmoid HardSwish Elu Selu Gelu Softplus Softsign Erf Sign Round Floor "
    "Ceil Identity Dropout Mish Exp Sin Cos Celu Atan Asinh Swish"
)


def line(g, x):
    return g.Reshape(x, [1, 4, 30])


def other(g, x):
    """A second tensor of the same shape, with another scale and a zero point."""
    return g.quant(g.batch_norm(x), 5, zero=3, signed=False)


def qcdq(g, x, scale, zero, clip=None):
    codes = g.QuantizeLinear(x, scale, zero)
    return g.DequantizeLinear(g.Clip(codes, *np.array(clip, zero.dtype)) if clip else codes, scale, zero)


def excite(g, x):
    gate = g.Sigmoid(g.conv(g.quant(g.GlobalAveragePool(x), 6), 4, (1, 1)))
    return g.Mul(x, g.quant(gate, 4, signed=False))


def integers(g, x):
    return g.quant(x, 4, 1.0, signed=False)


def positive(g, x):
    return g.Add(g.Abs(x), 0.25)


def as_bytes(g, x, to=TensorProto.INT8):
    return g.Cast(g.Mul(x, 24.0), to=to)


def shifted(g, x, direction):
    return g.BitShift(as_bytes(g, g.Abs(x), TensorProto.UINT8), np.uint8([0, 1, 2, 3, 7, 8]), direction=direction)


def volume(g, x):
    return g.Reshape(x, [1, 2, 3, 4, 5])


def dyadic(g, x):
    """A second tensor on the same grid, so that some elements are equal."""
    return g.quant(g.Slice(x, [-1], [-99], [3], [-1]), 4, 0.25)


def float_quant(g, x, exponent, mantissa, scale, mode="ROUND"):
    form = exponent, mantissa, 2 ** (exponent - 1) - 1, 1e9
    return g.FloatQuant(x, scale, *map(float, form), rounding_mode=mode)


def typed(values, name):
    return np.asarray(values).astype(helper.tensor_dtype_to_np_dtype(getattr(TensorProto, name)))


def blocked(g, x, name):
    scale, zero = g.rng.uniform(0.2, 0.6, (1, 4, 5, 2)), typed(g.rng.integers(0, 2, (1, 4, 5, 2)), name)
    return g.DequantizeLinear(g.QuantizeLinear(x, scale, zero, axis=3, block_size=4), scale, zero, axis=3, block_size=4)


def scatter(g, x, data, reduction):
    indices = g.rng.integers(-5, 5, x.shape)
    return g.ScatterElements(data, indices, g.quant(x, 4, 0.5), axis=2, reduction=reduction)


def resize(g, x, coordinates, **attributes):
    return g.Resize(x, None, None, [1, 4, 8, 4], coordinate_transformation_mode=coordinates, **attributes)


CASES = {
    **{op: lambda g, x, op=op: g.quant(g.node(op, g.batch_norm(x)), 6) for op in ACTIVATIONS.split()},
    **{f"Quant {mode}": lambda g, x, mode=mode: g.quant(x, 4, 0.25, mode=mode) for mode in MODES},
    "Quant per channel": lambda g, x: g.quant(x, 4, PER_CHANNEL, np.reshape([0, 1, 5, 2], (4, 1, 1)), signed=False),
    "Quant narrow": lambda g, x: g.quant(x, 3, 0.21, narrow=True),
    "Quant of 1 bit": lambda g, x: g.quant(x, 1, 0.3),
    "Quant of 32 bits": lambda g, x: g.quant(g.conv(x, 2, (2, 2)), 32),
    "IntQuant": lambda g, x: g.IntQuant(x, 0.3, 1.0, 3.0, signed=0, narrow=1),
    "BipolarQuant": lambda g, x: g.conv(g.BipolarQuant(x, 0.7), 2, (3, 3), pads=[1] * 4),
    "Trunc of five inputs": lambda g, x: g.Trunc(x, 0.125, 0.0, 6.0, 4.0, rounding_mode="FLOOR"),
    "Trunc of six inputs": lambda g, x: g.Trunc(x, 0.125, 0.0, 6.0, 0.5, 3.0, rounding_mode="ROUND"),
    "QDQ": lambda g, x: qcdq(g, x, 0.013, np.uint8(100)),
    "QDQ per axis": lambda g, x: qcdq(g, x, PER_CHANNEL.ravel(), np.int8([1, -3, 0, 7])),
    "QCDQ": lambda g, x: qcdq(g, x, 0.3, np.int8(0), (-3, 3)),
    "MultiThreshold": lambda g, x: g.MultiThreshold(x, np.sort(4 * g.noise(4, 7)), out_scale=2.0, out_bias=-7.0),
    "QuantAvgPool2d": lambda g, x: g.QuantAvgPool2d(integers(g, x), kernel=2, stride=2, ibits=4, obits=4, signed=0),
    "Cast": lambda g, x: g.Cast(g.Cast(x, to=3), to=1),
    "Clip": lambda g, x: g.quant(g.Clip(x, -0.4, 1.1), 5),
    "PRelu": lambda g, x: g.quant(g.PRelu(x, PER_CHANNEL - 0.1), 6),
    "Gelu by tanh": lambda g, x: g.quant(g.Gelu(x, approximate="tanh"), 6),
    "SiLU as a product": lambda g, x: g.quant(g.Mul(x, g.Sigmoid(x)), 6),
    **{f"{op} constant": lambda g, x, op=op: g.node(op, x, -PER_CHANNEL) for op in ("Add", "Sub", "Mul", "Div")},
    **{f"Pow {n}": lambda g, x, n=n: g.Pow(other(g, x), float(n)) for n in (0, 1, 2, 3, 7)},
    "Pow by element": lambda g, x: g.Pow(x, np.float32([0, 1, 2, 3, 4, 1])),
    "Pow of a fraction": lambda g, x: g.quant(g.Pow(g.Abs(x), 0.3), 7),
    "Pow of a constant": lambda g, x: g.quant(g.Pow(2.0, x), 7),
    **{op: lambda g, x, op=op: g.quant(g.node(op, positive(g, x)), 8) for op in ("Log", "Sqrt", "Reciprocal")},
    **{op: lambda g, x, op=op: g.quant(g.node(op, g.Mul(x, 0.25)), 7) for op in ("Asin", "Acos")},
    "Shrink": lambda g, x: g.Shrink(x, bias=0.125),
    "Shrink softly": lambda g, x: g.Shrink(x, lambd=0.25, bias=0.25),
    **{f"Mod {fmod}": lambda g, x, fmod=fmod: g.Mod(x, np.float32([0.75, -0.5] * 3), fmod=fmod) for fmod in (0, 1)},
    **{f"BitShift {way}": lambda g, x, way=way: shifted(g, x, way) for way in ("LEFT", "RIGHT")},
    **{
        f"Bitwise{op}": lambda g, x, op=op: g.node(f"Bitwise{op}", as_bytes(g, x), np.int8([-16, 15, 6] * 2))
        for op in ("And", "Or", "Xor")
    },
    "BitwiseNot": lambda g, x: g.BitwiseNot(as_bytes(g, x)),
    "Trilu": lambda g, x: g.Add(g.Trilu(x), g.Trilu(x, np.int64(-1), upper=0)),
    "IsNaN": lambda g, x: g.Where(g.IsNaN(x), np.float32(1), x),
    "IsInf": lambda g, x: g.Where(g.IsInf(g.Where(g.Less(x, np.float32(0)), np.float32(-np.inf), x)), np.float32(1), x),
    "ThresholdedRelu": lambda g, x: g.ThresholdedRelu(x, alpha=-0.5),
    "Sin of many periods": lambda g, x: g.quant(g.Sin(g.Mul(x, 1000.3)), 6),
    **{op: lambda g, x, op=op: g.node(op, x, dyadic(g, x)) for op in COMPARISONS},
    **{f"{op} constant": lambda g, x, op=op: g.node(op, 0.5, x) for op in COMPARISONS},
    **{
        op: lambda g, x, op=op: g.node(op, g.Less(x, 1.0), g.Not(g.Less(dyadic(g, x), 0.0)))
        for op in ("And", "Or", "Xor")
    },
    "Where by a tensor": lambda g, x: g.Where(g.Greater(x, PER_CHANNEL), dyadic(g, x), g.Neg(x)),
    **{
        f"FloatQuant E{e}M{m}": lambda g, x, e=e, m=m: float_quant(g, g.conv(x, 2, (2, 2)), e, m, 0.37)
        for e, m in FLOATS
    },
    "FloatQuant down": lambda g, x: float_quant(g, x, 3, 2, PER_CHANNEL, "FLOOR"),
    "FloatQuant of weights": lambda g, x: g.MatMul(x, float_quant(g, g.noise(6, 3), 4, 3, 0.003)),
    "Cast to float16": lambda g, x: g.Cast(g.Cast(g.conv(x, 2, (2, 2), bits=12), to=TensorProto.FLOAT16), to=1),
    **{f"QDQ by block to {name}": lambda g, x, name=name: blocked(g, x, name) for name in ("INT4", "UINT4", "UINT8")},
    **{f"Reduce{op}": lambda g, x, op=op: g.node(f"Reduce{op}", x, [2]) for op in ("Prod", "L1", "SumSquare")},
    "ReduceL2": lambda g, x: g.quant(g.ReduceL2(x, [1]), 7),
    "ReduceLogSum": lambda g, x: g.quant(g.ReduceLogSum(positive(g, x), [1]), 7),
    "CumSum": lambda g, x: g.CumSum(g.CumSum(x, np.array(2)), np.array(-1), exclusive=1, reverse=1),
    "GatherElements": lambda g, x: g.GatherElements(x, g.rng.integers(-5, 5, (1, 3, 7, 6)), axis=2),
    "GatherND": lambda g, x: g.GatherND(x, [[[3, 1], [0, -1], [3, 1]]], batch_dims=1),
    **{f"ScatterElements {how}": lambda g, x, how=how: scatter(g, x, x, how) for how in ("none", "add", "mul", "max")},
    "ScatterElements into zeros": lambda g, x: scatter(g, x, np.zeros(x.shape), "add"),
    "ScatterElements into a constant": lambda g, x: scatter(g, x, np.rint(8 * g.noise(*x.shape)), "min"),
    "ReverseSequence": lambda g, x: g.ReverseSequence(x, [3] * x.shape[0], batch_axis=0, time_axis=1),
    "ScatterND": lambda g, x: g.ScatterND(x, [[0, 1, 2], [0, 3, 0]], g.noise(2, 6)),
    "Conv 3-D": lambda g, x: g.conv(volume(g, x), 3, (2, 3, 2), strides=[1, 2, 1], pads=[1, 1, 0, 0, 1, 1]),
    "Conv 3-D grouped": lambda g, x: g.conv(g.Tile(volume(g, x), [1, 2, 1, 1, 1]), 2, (2, 2, 3), group=2),
    "Conv 3-D depthwise": lambda g, x: g.conv(volume(g, other(g, x)), 2, (3, 2, 2), group=2, auto_pad="SAME_UPPER"),
    "ConvTranspose 3-D": lambda g, x: g.ConvTranspose(volume(g, x), g.weights(2, 1, 2, 1, 2), strides=[2, 1, 1]),
    **{
        f"{op} 3-D": lambda g, x, op=op: g.node(op, volume(g, x), kernel_shape=[2, 2, 3], pads=[1, 0, 1, 0, 1, 0])
        for op in ("MaxPool", "AveragePool")
    },
    "Resize cubic": lambda g, x: g.Resize(x, None, [1.0, 1.0, 2.0, 0.5], mode="cubic"),
    "Resize antialiased": lambda g, x: g.Resize(x, None, [1.0, 1.0, 1.0, 0.5], mode="linear", antialias=1),
    "Sub from a constant": lambda g, x: g.Sub(g.noise(5, 6), x),
    **{op: lambda g, x, op=op: g.node(op, x, other(g, x)) for op in ("Add", "Sub", "Mul", "Max", "Min", "Sum", "Mean")},
    **{
        f"{op} broadcast": lambda g, x, op=op: g.node(op, g.ReduceMax(x, [2]), g.ReduceMin(other(g, x), [1, 3]))
        for op in ("Add", "Sub", "Mul", "Max", "Min")
    },
    "Add and requantize": lambda g, x: g.quant(g.Add(x, other(g, x)), 6),
    "squeeze and excite": excite,
    "MatMul on four axes": lambda g, x: g.MatMul(x, g.weights(6, 3)),
    "MatMul from the left": lambda g, x: g.MatMul(g.weights(2, 5), x),
    "MatMul by a vector": lambda g, x: g.MatMul(x, g.weights(6)),
    "Gemm": lambda g, x: g.Gemm(g.Flatten(x), g.weights(120, 3), g.noise(3), alpha=0.5, beta=-2.0),
    "Gemm transposed": lambda g, x: g.dense(g.Flatten(x), 5),
    "Conv": lambda g, x: g.conv(x, 3, (3, 2), strides=[2, 1], dilations=[1, 2], pads=[1, 0, 2, 1]),
    "Conv 1-D": lambda g, x: g.conv(line(g, x), 2, (3,), strides=[2], dilations=[3], pads=[4, 0]),
    "Conv grouped": lambda g, x: g.conv(x, 6, (2, 2), group=2, auto_pad="SAME_LOWER"),
    "Conv depthwise": lambda g, x: g.conv(x, 4, (3, 3), group=4, auto_pad="SAME_UPPER", strides=[2, 2]),
    "Conv padded at a zero point": lambda g, x: g.conv(other(g, x), 2, (3, 3), pads=[1] * 4),
    "Conv padded behind an offset": lambda g, x: g.quant(g.conv(g.Add(x, PER_CHANNEL), 2, (3, 3), pads=[1] * 4), 5),
    "ConvTranspose": lambda g, x: g.ConvTranspose(x, g.weights(4, 2, 3, 2), strides=[2, 2], output_padding=[1, 0]),
    "ConvTranspose with gaps": lambda g, x: g.ConvTranspose(
        line(g, x), g.weights(4, 1, 1), strides=[3], group=2, auto_pad="SAME_UPPER"
    ),
    "MaxPool": lambda g, x: g.MaxPool(x, kernel_shape=[2, 3], strides=[2, 2], pads=[0, 1, 0, 0], ceil_mode=1),
    "MaxPool behind negative gains": lambda g, x: g.quant(g.MaxPool(g.batch_norm(x), kernel_shape=[2, 2]), 5),
    "MaxPoolNHWC": lambda g, x: g.MaxPoolNHWC(x, kernel_shape=[2, 2], strides=[2, 2], pads=[0] * 4),
    **{
        f"AveragePool counting {pads} pads": lambda g, x, pads=pads: g.quant(
            g.AveragePool(x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4, ceil_mode=1, count_include_pad=pads), 6
        )
        for pads in (0, 1)
    },
    **{op: lambda g, x, op=op: g.node(op, x) for op in ("GlobalAveragePool", "GlobalMaxPool")},
    **{f"Reduce{op}": lambda g, x, op=op: g.node(f"Reduce{op}", x, [1, 3]) for op in ("Sum", "Mean", "Max", "Min")},
    **{
        f"Resize {mode} {nearest}": lambda g, x, mode=mode, nearest=nearest: resize(g, x, mode, nearest_mode=nearest)
        for mode, nearest in zip(COORDINATES, NEAREST * 2)
    },
    "Resize by scales": lambda g, x: g.Resize(x, None, [1.0, 1.0, 2.0, 1.5]),
    "Resize cropping": lambda g, x: g.Resize(
        x,
        [0, 0, 0.25, -0.25, 1, 1, 1, 0.75],
        None,
        [1, 4, 4, 5],
        coordinate_transformation_mode="tf_crop_and_resize",
        extrapolation_value=0.5,
    ),
    "Resize linear": lambda g, x: resize(g, x, "half_pixel", mode="linear"),
    "Resize linear to the corners": lambda g, x: resize(g, x, "align_corners", mode="linear"),
    **{
        f"DepthToSpace {m}": lambda g, x, m=m: g.DepthToSpace(g.Concat(x, g.Neg(x), axis=1), blocksize=2, mode=m)
        for m in ("DCR", "CRD")
    },
    "SpaceToDepth": lambda g, x: g.SpaceToDepth(g.Slice(x, [1], [5], [2]), blocksize=2),
    **{
        f"Pad {mode}": lambda g, x, mode=mode: g.Pad(x, [0, 1, 2, 0, 0, 0, 1, 2], 0.3, mode=mode)
        for mode in ("constant", "edge", "reflect", "wrap")
    },
    "Slice": lambda g, x: g.Slice(x, [1, -1], [3, -99], [1, 3], [1, -2]),
    "Split": lambda g, x: g.Sub(*g.Split(x, axis=3, num_outputs=2, outputs=2)),
    "Gather": lambda g, x: g.Gather(x, [[3, 0], [-1, 1]], axis=2),
    "Tile": lambda g, x: g.Tile(x, [1, 2, 1, 3]),
    "Expand": lambda g, x: g.Expand(g.GlobalMaxPool(x), [1, 4, 2, 3]),
    **{f"Concat on {a}": lambda g, x, a=a: g.Concat(x, other(g, x), x, g.noise(*x.shape), axis=a) for a in (1, 2, -1)},
    **{
        f"Transpose {p}": lambda g, x, p=p: g.Flatten(g.Transpose(x, perm=[0, *map(int, p)]))
        for p in ("132", "213", "231", "312", "321")
    },
    "Squeeze and Unsqueeze": lambda g, x: g.Unsqueeze(g.Squeeze(g.GlobalMaxPool(x), [2, 3]), [1]),
    "Reshape by its own shape": lambda g, x: g.Reshape(x, g.Concat(g.Gather(g.Shape(x), [0, 2]), [-1], axis=0)),
    "TopK indices": lambda g, x: g.TopK(x, [3], outputs=2)[1],
    "TopK smallest values": lambda g, x: g.TopK(g.Mul(x, -0.3), [2], axis=1, largest=0, outputs=2)[0],
    "ArgMax": lambda g, x: g.ArgMax(g.Relu(x), axis=1, keepdims=0),
    "ArgMin from the end": lambda g, x: g.ArgMin(g.Mul(x, PER_CHANNEL), axis=1, select_last_index=1),
}

# They are made of several approximate layers. Each takes a Graph and a tensor with values from -1 to 1.
APPROXIMATE = {
    **{op: lambda g, x, op=op: g.node(op, g.Mul(x, 5.0)) for op in ("Sinh", "Cosh")},
    **{op: lambda g, x, op=op: g.node(op, g.Mul(x, 0.99)) for op in ("Tan", "Atanh")},
    "Acosh": lambda g, x: g.Acosh(g.Add(g.Mul(x, 8.0), 9.0)),
    **{op: lambda g, x, op=op: g.node(op, g.Mul(x, 4.0), g.Neg(x)) for op in ("SwiGLU", "GeGLU")},
    "LpNormalization": lambda g, x: g.Add(g.LpNormalization(x), g.LpNormalization(x, p=1, axis=1)),
}


def build(g, name):
    """The case's output, behind an input of its own."""
    return CASES[name](g, g.quant(g.input(*IMAGE), 6, 0.125))
