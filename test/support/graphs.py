"""Models for tests: `Graph` builds one by hand, and `random_model` draws one."""

from random import Random

import numpy as np
from hypothesis import strategies
from onnx_builder import Graph
from random_network import RandomNetwork

from hls4ml_q.config.schema import parse_hls_config
from hls4ml_q.config.settings import Settings
from hls4ml_q.frontend.importer import import_graph
from hls4ml_q.frontend.reader import read_configured
from hls4ml_q.frontend.registry import CONVERTERS
from hls4ml_q.frontend.surgery import apply_settings
from hls4ml_q.lowering import optimize
from hls4ml_q.schedule.limits import MODEST

__all__ = ["Graph", "lowered", "models", "random_foldings", "random_inputs", "random_model"]


def _grown(randoms, steps):
    graph = Graph()
    return graph.model(*(y for random in randoms for y in RandomNetwork(graph, random).grow(steps)))


def random_model(*seeds, steps=5):
    """One independent network for each seed, side by side, so that they share the cost of a compile."""
    return _grown(map(Random, seeds), steps)


def models(steps=5):
    """A Hypothesis strategy of the same networks, which shrinks a failing one."""
    return strategies.randoms(use_true_random=False).map(lambda random: _grown([random], steps))


def lowered(model, hls_config=None, built=None):
    """The source graph as configured, and its layer graph."""
    hls_config = parse_hls_config(hls_config or {}, "HLSConfig")
    source, _ = read_configured({"OnnxModel": model, "HLSConfig": hls_config})
    source = apply_settings(source, Settings(hls_config, source, CONVERTERS))
    return source, optimize(import_graph(source), Settings(hls_config, source, CONVERTERS), built)


def random_foldings(model, seed):
    """An `hls_config` that gives every layer a random legal folding and kind of multiplier."""
    random, entries = Random(seed), {}
    for layer in lowered(model)[1].layers:
        if legal := [folding for folding in layer.foldings() if not MODEST.passed_by(layer, folding)]:
            folding = random.choice(legal)
            entries[layer.name] = {knob: getattr(folding, knob.lower()) for knob in layer.knobs}
            entries[layer.name] |= {"Pixels": folding.pixels} if folding.pixels > 1 else {}
            entries[layer.name] |= {"Multiplier": random.choice(["dsp", "lut"])} if layer.multipliers(folding) else {}
    return {"LayerName": entries}


def random_inputs(graph, count=8, seed=0):
    """For each input of a layer graph, real values that it carries without loss. The first two are extremes."""
    rng, inputs = np.random.default_rng(seed), []
    for layer in graph.inputs:
        spread = 1 if layer.port.quantizes or layer.approximation else layer.type.magnitude * np.max(layer.port.scale)
        x = rng.normal(scale=spread, size=(count, *layer.port.shape))
        x[:2] = np.sign(x[:2]) * 8 * spread
        inputs.append(x.astype(np.float32) if layer.port.quantizes else layer.port.decode(layer.port.encode(x)))
    return inputs
