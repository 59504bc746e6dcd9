"""Small quantized transformers. Their blocks have one structure, and each has weights and scales of its own."""

from random import Random

import numpy as np
from graphs import Graph


def random_transformer(seed, blocks, **given):
    return _Transformer(seed, given).model(blocks)


class _Transformer:
    def __init__(self, seed, given):
        self.g, pick = Graph(seed), Random(seed).choice
        groups = pick([1, 2])
        self.__dict__ |= {
            "tokens": pick([3, 5, 6, 13]),
            "groups": groups,  # of heads, which share their keys and values
            "heads": groups * pick([1, 2, 3]),
            "each": pick([2, 4, 6]),
            "mask": pick([None, "causal", "keys"]),
            "is_rms": pick([True, False]),
            "is_rotary": pick([True, False]),
            "is_gated": pick([True, False]),
            "scales_by_head": pick([True, False]),
            "weight_bits": pick([4, 6, 8]),
            "residual_bits": pick([8, 8, 13]),
            "query_bits": pick([8, 8, 8, 10]),
        } | given
        self.width = self.heads * self.each

    def model(self, blocks):
        g = self.g
        x = self.dense(self.quantized(g.input(self.tokens, 5)), self.width)
        self.hidden = None
        if self.mask == "causal":
            self.hidden = np.triu(np.full((self.tokens, self.tokens), -np.inf), 1)
        elif self.mask == "keys":
            self.hidden = g.Mul(g.quant(g.input(1, 1, self.tokens), 1, 1.0, signed=False), -1e4)
        for _ in range(blocks):
            x = self.quantized(g.Add(x, self.attention(self.norm(x))), 8, self.residual_bits)
            x = self.quantized(g.Add(x, self.feed_forward(self.norm(x))), 8, self.residual_bits)
        return g.model(self.dense(x, 3))

    def quantized(self, x, top=4, bits=8, signed=True):
        return self.g.quant(x, bits, top * self.g.rng.uniform(1, 1.2) / 2 ** (bits - signed), signed=signed)

    def dense(self, x, outputs, bits=8):
        g = self.g
        weights = g.quant(g.rng.normal(size=(x.shape[-1], outputs)) / x.shape[-1] ** 0.5, self.weight_bits)
        return self.quantized(g.MatMul(x, weights), bits=bits)

    def norm(self, x):
        g, gain = self.g, self.g.rng.uniform(0.8, 1.2, self.width)
        if self.is_rms:
            return self.quantized(g.Mul(g.Div(x, g.Sqrt(g.Add(g.ReduceMean(g.Mul(x, x), [-1]), 1e-3))), gain))
        return self.quantized(g.LayerNormalization(x, gain, g.noise(self.width)))

    def split(self, x, count, rotates, bits=8):
        g, shape = self.g, [self.tokens, self.each]
        y = g.Reshape(self.dense(x, count * self.each, bits), [1, self.tokens, count, self.each])
        y = g.Transpose(y, perm=[0, 2, 1, 3])
        if rotates:
            angles = np.tile(np.outer(np.arange(self.tokens), 0.3 ** np.arange(self.each // 2)), 2)
            low, high = g.Split(y, [self.each // 2] * 2, axis=-1, outputs=2)
            turned = g.Concat(g.Neg(high), low, axis=-1)
            y = self.quantized(g.Add(g.Mul(y, np.cos(angles)), g.Mul(turned, np.sin(angles))), bits=bits)
        if count < self.heads:
            y = g.Expand(g.Reshape(y, [1, count, 1, *shape]), [1, count, self.heads // count, *shape])
            y = g.Reshape(y, [1, self.heads, *shape])
        return y

    def attention(self, x):
        g = self.g
        queries = self.split(x, self.heads, self.is_rotary, self.query_bits)
        keys = g.Transpose(self.split(x, self.groups, self.is_rotary), perm=[0, 1, 3, 2])
        scores = self.quantized(g.MatMul(queries, keys), top=8)
        scores = scores if self.hidden is None else g.Add(scores, self.hidden)
        y = g.MatMul(self.quantized(g.Softmax(scores), top=1, signed=False), self.split(x, self.groups, False))
        y = g.Mul(y, g.rng.uniform(0.5, 1.5, (self.heads, 1, 1))) if self.scales_by_head else y
        y = g.Reshape(g.Transpose(y, perm=[0, 2, 1, 3]), [1, self.tokens, self.width])
        return self.dense(self.quantized(y), self.width)

    def feed_forward(self, x):
        g, y = self.g, self.dense(x, 2 * self.width)
        if self.is_gated:
            y = g.Mul(self.quantized(g.Mul(y, g.Sigmoid(y))), self.dense(x, 2 * self.width))
        return self.dense(self.quantized(y if self.is_gated else g.Gelu(y)), self.width)
