"""Models that start with embeddings."""

from random import Random

import numpy as np
from onnx_builder import Graph, Tensor
from random_network import RandomNetwork


def indices(g, rows, *shape):
    g.input(*shape, dtype=np.int32)
    g.inputs[-1] = Tensor(g.inputs[-1].name, g.rng.integers(rows, size=(1, *shape), dtype=np.int32))
    return g.inputs[-1]


def looked_up(g, rows, columns, tokens, bits=8, name="words"):
    return g.Gather(g.weights(rows, columns, bits=bits), indices(g, rows, tokens), name=name)


def encoder(rows=70, columns=20, tokens=5):
    """As BERT starts: a word's, a position's and a segment's rows are added. Two dense layers follow."""
    g = Graph(3)
    x = g.Add(looked_up(g, rows, columns, tokens), looked_up(g, 9, columns, tokens, 5, "positions"))
    x = g.quant(g.Add(x, looked_up(g, 2, columns, tokens, 3, "segments")), 6)
    x = g.quant(g.Relu(g.MatMul(x, g.weights(columns, 8), name="first")), 6)
    return g.model(g.MatMul(x, g.weights(8, 3), name="last"))


class _WithTables(RandomNetwork):
    """Each network starts with an embedding, at indices that it computes."""

    def port(self, shape):
        g, rows = self.g, self.between(2, 40)
        scores = self.quantizer(g.input(self.between(1, 5), rows))
        table = self.weights((rows, self.between(1, 40)), self.between(0, 1))
        return g.Gather(table, g.ArgMax(scores, axis=2, keepdims=0), name=f"table{len(g.nodes)}")


def random_with_tables(*seeds):
    g = Graph()
    return g.model(*(y for seed in seeds for y in _WithTables(g, Random(seed)).grow(3)))


def random_tokens(model, count, seed=0):
    """For each input. The first sample names each table's first row, and the second its last."""
    rng, samples = np.random.default_rng(seed), []
    for layer in model._design.graph.inputs:
        x = rng.integers(layer.type.low + 1, layer.type.high, (count, *layer.port.shape))
        x[0], x[1] = 0, -1
        samples.append(x)
    return samples


def with_positions(seed=0):
    """As a vision transformer adds its position embedding. The gains differ by seed, and some outputs saturate."""
    g = Graph(seed)
    x = g.quant(g.input(86, 48), 8, scale=1 / 32)
    x = g.Mul(x, g.rng.choice([-1.3, 0.6, 1.1], 48 if seed % 2 else 1))
    return g.model(g.quant(g.Add(x, g.noise(86, 48)), 8, scale=g.rng.uniform(0.02, 0.08)))
