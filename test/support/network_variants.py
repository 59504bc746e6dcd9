"""Random networks of other kinds than quantized ones whose first axis is the batch."""

import numpy as np
from onnx import helper
from random_network import MODES, STEPS, RandomNetwork


class AnyAxisNetwork(RandomNetwork):
    """For a Graph with a batch. Steps move axis 0 and merge it with others, and some work along it."""

    steps = STEPS + " transpose reshape" * 5

    def suits(self, y):
        return len(y.shape) > 1

    def axis(self, x):
        return 0 if self.chance(4) else super().axis(x)

    def port(self, shape):
        return self.quantizer(self.g.input(*shape))

    def partner(self, x, fits):
        earlier = [y for y in self.seen if len(y.shape) == len(x.shape) and fits(y.shape)]
        return self.pick([*earlier, self.quantizer(self.activation(x))])

    def transpose(self, x):
        return self.g.Transpose(x, perm=self.rng.permutation(len(x.shape)).tolist())

    def reshape(self, x):
        """Merges two neighbouring axes, or splits one."""
        shape, axis = list(x.shape), self.between(0, len(x.shape) - 1)
        if len(shape) > 2 and axis and self.chance(2):
            shape[axis - 1 : axis + 1] = [self.pick([-1, shape[axis - 1] * shape[axis]])]
        else:
            part = self.pick([n for n in range(1, shape[axis] + 1) if shape[axis] % n == 0])
            shape[axis : axis + 1] = [part, shape[axis] // part]
        return self.g.Reshape(x, shape)


class IntegerNetwork(RandomNetwork):
    """Tensors of integer types, whose arithmetic wraps and truncates."""

    steps = "arithmetic arithmetic arithmetic join join reduce matmul activation cast slice transpose gather"
    types = ("int8", "uint8", "int16", "uint16", "int32", "uint32", "int64")

    def suits(self, y):
        return super().suits(y) and y.peak < 2**50

    def port(self, shape):
        x = self.g.input(*shape, dtype=self.pick([*self.types, "bool"]))
        return self.cast(x) if x.sample.dtype == bool else x

    def quantizer(self, x):
        return x

    def cast(self, x):
        return self.g.Cast(x, to=helper.np_dtype_to_tensor_dtype(np.dtype(self.pick(self.types))))

    def whole(self, x, shape):
        """Constants of x's type, and not zero."""
        sign = self.pick([1, -1]) if x.sample.dtype.kind == "i" else 1
        return (sign * self.rng.integers(1, self.pick([4, 100]), shape)).astype(x.sample.dtype)

    def arithmetic(self, x):
        op, constant = self.pick(["Add", "Sub", "Mul", "Div", "Max", "Min"]), self.whole(x, self.channels(x))
        return self.g.node(op, *((x, constant) if op == "Div" or self.chance(2) else (constant, x)))

    def matmul(self, x):
        return self.g.MatMul(x, self.whole(x, (x.shape[-1], self.between(1, 4))))

    def activation(self, x):
        return self.g.node(self.pick(["Abs", "Neg", "Relu"]) if x.sample.dtype.kind == "i" else "Abs", x)

    def partner(self, x, fits):
        earlier = [y for y in self.seen if y.sample.dtype == x.sample.dtype and y.shape == x.shape]
        return self.pick([*earlier, self.g.input(*x.shape[1:], dtype=x.sample.dtype)])


class FloatNetwork(RandomNetwork):
    """No quantizer anywhere, so the compiler has to find every range."""

    steps = "conv dense dense pool global_pool reduce batch_norm arithmetic activation join concat pad"

    def port(self, shape):
        return self.g.input(*shape)

    def quantizer(self, x, modes=MODES):
        return x

    def weights(self, shape, output_axis=0):
        return self.rng.normal(size=shape) / 2

    def best(self, x):
        return x
