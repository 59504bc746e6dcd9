"""Float models whose values differ in size by up to a million, and `predict` for them without a compile."""

import numpy as np
import onnxruntime
from graphs import lowered
from onnx_builder import Graph

import hls4ml_q
from hls4ml_q.api.verification.guard import Guard
from hls4ml_q.samples.batches import encode

LOWEST = float(np.finfo(np.float32).min)


def predicted(model, inputs, hls_config=None):
    """The first output from the layer graph, with every error that `predict` raises."""
    source, graph = lowered(model, hls_config)

    def codes_of(batches, _=None):
        return graph.evaluate([encode(layer.port, x) for layer, x in zip(graph.inputs, batches)], keep_all=True)

    codes = codes_of(inputs)
    for check in graph.checks:
        if check.number and codes[check.tensor].any():
            raise hls4ml_q.errors.RangeError(check.finding())
    if graph.guessed:
        Guard(source, graph, codes_of, 0.01).check(inputs)
    return graph.outputs[0].port.decode(codes[graph.outputs[0].name])


def calibrated(model, inputs):
    return hls4ml_q.config_from_onnx_model(model, calibration_data=list(inputs))


def by_onnx_runtime(model, inputs):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    names = [port.name for port in session.get_inputs()]
    rows = [session.run(None, {name: x[None] for name, x in zip(names, sample)})[0][0] for sample in zip(*inputs)]
    return np.array(rows, float)


def worst_share(found, wanted):
    """The largest error as a share of its channel's spread. A masked value must be the mask, nearly."""
    found, wanted = (y.reshape(-1, y.shape[-1]) for y in (found, wanted))
    masked = np.isin(wanted, np.float32([-1e4, -1e9, LOWEST, -np.inf]))
    np.testing.assert_allclose(found[masked], wanted[masked], rtol=0.01)
    real = np.ma.masked_array(wanted, masked)
    spreads = np.ma.where(real.ptp(0) > 0, real.ptp(0), np.abs(real).max(0)).filled(1)
    errors = np.abs(np.where(masked, 0, found) - real.filled(0))
    return float((errors / np.where(spreads > 0, spreads, 1)).max())


class _Drawn:
    """Each tensor comes with the size of each of its channels, so that the next weights can undo that."""

    TOKENS = 3

    def __init__(self, seed):
        self.g, self.rng = Graph(seed), np.random.default_rng(seed)
        self.sizes = self._sizes(int(self.rng.integers(2, 5))) if self.rng.random() < 0.5 else np.ones(3)
        self.x = self.g.input(self.TOKENS, len(self.sizes))
        self.data = [(self.rng.normal(size=(60, *self.x.shape[1:])) * self.sizes).astype(np.float32)]

    def _sizes(self, count):
        return 10.0 ** self.rng.uniform(-3, 3, count)

    def _flags(self, *shape):
        """The first along the longest axis is always set."""
        flags = self.rng.random((60, *shape)) > 0.3
        np.moveaxis(flags, 1 + np.argmax(shape), 0)[0] = True
        self.data.append(flags)
        return self.g.input(*shape, dtype=np.bool_)

    def _level(self):
        return np.float32(self.rng.choice([-1e4, -1e9, LOWEST, -np.inf]))

    def mixed(self, sizes):
        """Sums in which every input counts."""
        weights = self.rng.normal(size=(len(self.sizes), len(sizes))) / np.sqrt(len(self.sizes))
        return self.g.Add(
            self.g.MatMul(self.x, weights * sizes / self.sizes[:, None]), self.g.noise(len(sizes)) * sizes
        )

    def dense(self):
        sizes = self._sizes(int(self.rng.integers(2, 6)))
        self.x, self.sizes = self.mixed(sizes), sizes

    def activation(self):
        op, sizes = self.rng.choice(["LeakyRelu", "Abs", "Tanh", "Gelu", "Softplus", "Sigmoid"]), np.ones(4)
        if op not in ("Softplus", "Sigmoid"):
            sizes = self._sizes(4) if op in ("LeakyRelu", "Abs") else np.minimum(self._sizes(4), 1)
        self.x, self.sizes = self.g.node(op, self.mixed(sizes)), sizes

    def scaled(self):
        gains = self._sizes(len(self.sizes)) / self.sizes
        self.x, self.sizes = self.g.Mul(self.x, gains), self.sizes * gains

    def residual(self):
        self.x = self.g.Add(self.x, self.mixed(self.sizes))

    def product(self):
        self.x = self.g.Mul(self.x, self.mixed(np.ones(len(self.sizes))))

    def logarithm(self):
        g, kind = self.g, self.rng.integers(3)
        if kind == 0:
            positive = g.Add(g.MatMul(g.Mul(self.x, self.x), self.rng.uniform(0.1, 1, (len(self.sizes), 3))), 1e-10)
        elif kind == 1:
            positive = g.Softplus(self.mixed(np.full(3, 4.0)))
        else:
            positive = g.Add(g.Softmax(self.mixed(np.full(3, 4.0))), 1e-9)
        self.x, self.sizes = g.Log(positive), np.full(3, 4.0)

    def division(self):
        g, sizes = self.g, self._sizes(len(self.sizes))
        divisor = self.mixed(sizes)
        divisor = g.Sqrt(g.Add(g.Mul(divisor, divisor), sizes**2 / 10))
        self.x, self.sizes = g.Div(self.x, divisor), self.sizes / sizes

    def norm(self):
        self.x = self.mixed(np.full(4, self._sizes(1)[0]))
        self.sizes = self._sizes(4)
        self.x = self.g.LayerNormalization(self.x, self.sizes, self.g.noise(4) * self.sizes, epsilon=1e-12)

    def attention(self):
        g, queries = self.g, self.mixed(np.ones(2))
        scores = g.MatMul(queries, g.Transpose(self.mixed(np.ones(2)), perm=[0, 2, 1]))
        mask = g.Where(self._flags(1, self.TOKENS), np.float32(0), self._level())
        self.x = g.MatMul(g.Softmax(g.Add(scores, mask)), self.x)

    def model(self):
        g, ending = self.g, self.rng.integers(4)
        self.dense()
        if ending == 0:
            return g.model(g.Where(self._flags(self.TOKENS, 1), self.x, np.float32(self.rng.choice([-1e9, LOWEST]))))
        if ending == 1:
            return g.model(g.ReduceMax(g.Where(self._flags(self.TOKENS, 1), self.x, np.float32(LOWEST)), [1]))
        return g.model(self.x)


STEPS = ("dense", "activation", "scaled", "residual", "product", "logarithm", "division", "norm", "attention")


def uneven_model(seed):
    """A model and its data."""
    drawn = _Drawn(seed)
    for step in drawn.rng.choice(STEPS, drawn.rng.integers(1, 5)):
        getattr(drawn, step)()
    return drawn.model(), drawn.data
