"""Random convolutional networks with odd sizes, and the checks of an engine's RTL."""

from random import Random

import numpy as np
import pytest
from checks import convert
from graphs import Graph
from rtl_checks import assert_lint_clean, checked_run


def on_engine(model, folder, **settings):
    """Capitalized settings are the model's, and the others keywords of the conversion."""
    keywords = {key: settings.pop(key) for key in list(settings) if key.islower()}
    keywords |= {} if "part" in keywords or "board" in keywords else {"board": "kv260"}
    config = {"Model": {"PipelineStyle": "engine", **settings}}
    converted = convert(model, folder, config, backend="Verilog", **keywords)
    assert converted.estimate()["PipelineStyle"] == "engine"
    return converted


def assert_runs(model, cycles_within=0.05):
    """Lint, the layer graph's bits with and without stalls, and the estimated cycles."""
    model.write()
    assert_lint_clean(model)
    checked_run(model, 3, stall_seed=1)
    run, estimate = checked_run(model, 3), model.estimate()
    assert run.intervals.max() == pytest.approx(estimate["IntervalCycles"], rel=cycles_within)
    assert run.latencies[0] == pytest.approx(estimate["LatencyCycles"], rel=cycles_within)


class RandomCnn:
    """Only layers that the engine is to run. Each step takes a quantized image and gives one."""

    def __init__(self, seed):
        self.g, self.random = Graph(seed), Random(seed)
        self.bits = self.random.choice([3, 4, 8, 8, 8, 11, 16])

    def model(self, steps):
        g, pick = self.g, self.random.choice
        x = self.conv(self.quantized(g.input(pick([1, 2, 3, 5]), pick([5, 8, 11, 12]), pick([6, 8, 12, 13]))))
        kinds = [self.conv, self.grouped, self.depthwise, self.transposed, self.pool, self.residual, self.excite]
        kinds += [self.split_and_join, self.resize, self.shuffle, self.activated_sum]
        outputs = []
        for kind in self.random.sample(kinds, steps):
            x = kind(x)
            outputs += [x] * (self.random.random() < 0.15)
        last = pick([g.Flatten, lambda y: g.Flatten(self.quantized(g.GlobalAveragePool(y)))])
        return g.model(*outputs, g.dense(last(self.pool(x)), pick([1, 3, 10]), self.weight_bits()))

    def weight_bits(self):
        return self.random.randint(2, min(self.bits, 9))

    def quantized(self, x):
        g, pick = self.g, self.random.choice
        bits, signed = self.random.randint(max(self.bits - 1, 2), self.bits), pick([True, False])
        scale = x.peak / 2 ** (bits - signed) * self.random.uniform(0.5, 1.2)
        scale = pick([scale, scale, 2.0 ** np.round(np.log2(scale))])
        return g.quant(x, bits, scale, zero=pick([0.0, 0.0, 1.0]), signed=signed)

    def activated(self, x):
        g = self.g
        smooth = [g.LeakyRelu, g.Tanh, lambda y: g.Mul(y, g.Sigmoid(y))] if self.bits <= 8 else []
        return self.quantized(self.random.choice([g.Relu, g.Relu, g.Identity, *smooth])(g.batch_norm(x)))

    def window(self, x):
        pick = self.random.choice
        kernel = [min(pick([1, 2, 3, 3, 5]), size) for size in x.shape[2:]]
        dilations = [pick([1, 1, 2]) if 2 * k - 1 <= size else 1 for k, size in zip(kernel, x.shape[2:])]
        strides = [pick([1, 1, 2, 3]) if size > 5 else 1 for size in x.shape[2:]]
        return kernel, {
            "dilations": dilations,
            "strides": strides,
            "pads": [self.random.randrange(k) for k in 2 * kernel],
        }

    def conv(self, x, group=1, channels=None):
        kernel, attributes = self.window(x)
        channels = channels or group * self.random.randint(2, 9)
        return self.activated(self.g.conv(x, channels, kernel, self.weight_bits(), group=group, **attributes))

    def same(self, x, channels=None, group=1):
        kernel = self.random.choice([1, 3, 3] if group == 1 else [3])
        pads = [kernel // 2] * 4
        return self.g.conv(x, channels or x.shape[1], (kernel, kernel), self.weight_bits(), pads=pads, group=group)

    def grouped(self, x):
        groups = self.random.choice([2, 3])
        return self.conv(self.activated(self.same(x, groups * self.random.randint(2, 3))), groups)

    def depthwise(self, x):
        x = self.activated(self.same(x, group=x.shape[1]))
        return self.conv(x, x.shape[1], x.shape[1] * self.random.choice([1, 1, 2]))

    def transposed(self, x):
        kernel = self.random.choice([2, 3, 4])
        weights = self.g.weights(x.shape[1], 3, kernel, kernel, bits=self.weight_bits())
        return self.activated(self.g.ConvTranspose(x, weights, strides=[2, 2], pads=[kernel // 3] * 4))

    def pool(self, x):
        kernel, attributes = self.window(x)
        attributes.pop("dilations")
        if self.random.random() < 0.6:
            return self.g.MaxPool(x, kernel_shape=kernel, **attributes)
        return self.quantized(self.g.AveragePool(x, kernel_shape=kernel, count_include_pad=1, **attributes))

    def residual(self, x):
        return self.quantized(self.g.Add(self.activated(self.same(x)), x))

    def activated_sum(self, x):
        return self.quantized(self.g.Relu(self.g.Add(x, self.same(x))))

    def excite(self, x):
        g = self.g
        gate = self.activated(self.same(self.quantized(g.GlobalAveragePool(x))))
        return self.quantized(g.Mul(x, gate))

    def split_and_join(self, x):
        g, x = self.g, self.activated(self.same(x, 7))
        low, high = g.Split(x, [3, 4], axis=1, outputs=2)
        return self.quantized(g.Concat(high, self.residual(low), x, axis=1))

    def resize(self, x):
        factors = [1.0, 1.0, *(float(self.random.choice([1, 2, 3])) for _ in range(2))]
        return self.conv(self.g.Resize(x, None, factors, mode="nearest"))

    def shuffle(self, x):
        x = self.activated(self.same(x, 8))
        return self.conv(self.g.DepthToSpace(x, blocksize=2, mode=self.random.choice(["DCR", "CRD"])))
