"""What a transformer needs of the search: room for outliers, and widths that are priced for the engine."""

import itertools
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import numpy as np
import pytest
from checks import evaluate
from graphs import Graph

import hls4ml_q
from hls4ml_q.config.settings import Settings
from hls4ml_q.frontend.reader import read_model
from hls4ml_q.quantization import engine_allocation, search, trial
from hls4ml_q.quantization.designs import Quantized
from hls4ml_q.quantization.engine_allocation import EngineAllocator
from hls4ml_q.quantization.equalization import equalize
from hls4ml_q.quantization.network import Network
from hls4ml_q.quantization.rounding import Freedom, Inputs, Scales, activation_grid, sampled
from hls4ml_q.quantization.sensitivity import options_of
from hls4ml_q.reference import Reference
from hls4ml_q.reference.error_function import erf

TOKENS, WIDTH = 8, 16


def encoder(blocks):
    """As in BERT, one hidden channel of the first block is huge on a few tokens, and so is one of its sums."""
    g = Graph()
    x = g.input(TOKENS, WIDTH)

    def dense(x, name, inputs=WIDTH, outputs=WIDTH, first_gain=1):
        weights = g.rng.normal(size=(inputs, outputs)) / inputs**0.5
        weights[:, 0] *= first_gain
        return g.MatMul(x, weights, name=name)

    for n in range(blocks):
        q, k, v = (dense(x, f"{name}{n}") for name in "qkv")
        shares = g.Softmax(g.Mul(g.MatMul(q, g.Transpose(k, perm=[0, 2, 1])), 0.25))
        x = g.Add(x, dense(g.MatMul(shares, v), f"out{n}"), name=f"first_sum{n}")
        x = g.LayerNormalization(x, np.ones(WIDTH), name=f"first_norm{n}")
        hidden = dense(x, f"up{n}", outputs=2 * WIDTH, first_gain=1 if n else 8)
        hidden = g.Gelu(g.Sub(hidden, np.eye(2 * WIDTH)[0] * 12), name=f"gelu{n}")
        x = g.Add(x, dense(hidden, f"down{n}", 2 * WIDTH, first_gain=1 if n else 30), name=f"second_sum{n}")
        x = g.LayerNormalization(x, np.ones(WIDTH), name=f"second_norm{n}")
    return g.model(dense(x, "head"))


def tokens(count, seed=0):
    return np.random.default_rng(seed).normal(size=(count, TOKENS, WIDTH)).astype(np.float32)


@pytest.fixture(scope="module")
def studied():
    source = read_model(encoder(2))[0]
    inputs = {"x0": tokens(60)[:, None]}
    equalize(network := Network(source, Settings({}, source), inputs), inputs)
    return network, options_of(network, Scales.ENGINE, inputs, prunes=False), inputs


def test_only_what_costs_no_cycles_gets_all_the_bits(studied):
    network, _, inputs = studied
    plan = EngineAllocator(*studied, bits_per_frame=1e9).plan(Scales.ENGINE, 0.01)
    bits = {name: choice.bits for name, choice in plan.choices.items()}
    (sums,) = {bits[f"{which}_sum{n}_quant"] for which in ("first", "second") for n in (0, 1)}
    (norms,) = {bits[f"{which}_norm{n}_quant"] for which in ("first", "second") for n in (0, 1)}
    assert sums > 8 >= norms and max(bits[name] for name in (*network.matrices, "k0_quant", "v1_quant")) <= 8
    assert Quantized(network, plan, inputs).distortion < 0.02


def test_the_most_accurate_plan_keeps_to_the_steps_that_the_engine_has(studied):
    plan = EngineAllocator(*studied, bits_per_frame=1e9).plan(Scales.ENGINE, 0)
    assert (plan.choices["gelu0_quant"].bits, plan.choices["first_norm0_quant"].bits) == (10, 16)


def test_a_slow_memory_gets_fewer_bits_of_weights(studied):
    def traffic(bits_per_frame):
        plan = EngineAllocator(*studied, bits_per_frame).plan(Scales.ENGINE, 0.05)
        return sum(matrix.weights.size * plan.choices[name].bits for name, matrix in studied[0].matrices.items())

    assert traffic(1e3) < 0.9 * traffic(1e9)


@pytest.mark.parametrize("seed", range(20))
def test_the_choice_of_widths_is_near_the_best_of_all(seed):
    random = np.random.default_rng(seed)
    ladders = [
        [engine_allocation._Width(n, n * price, error / 4**n) for n in range(3)]
        for price, error in random.lognormal(size=(6, 2))
    ]
    limit = 0.3 * sum(ladder[0].distortion for ladder in ladders)
    good = [each for each in itertools.product(*ladders) if sum(width.distortion for width in each) <= limit]
    chosen = engine_allocation._cheapest(ladders, limit)
    assert tuple(chosen) in good
    assert sum(width.price for width in chosen) <= 1.35 * min(sum(width.price for width in each) for each in good)


@pytest.mark.parametrize("bits", [4, 8, 10])
@pytest.mark.parametrize("spread", [0.5, 3, 20])
def test_a_zero_point_gives_gelu_its_codes_but_no_more_steps_than_that(bits, spread):
    def gelu(x):
        return x * (1 + erf(x / 2**0.5)) / 2

    y = gelu(spread * np.random.default_rng(bits).normal(size=4000))
    ours, symmetric = (activation_grid(sampled(y), y.size, bits, each) for each in (Freedom.ZERO_POINT, Freedom.SCALE))
    assert np.square(ours.nearest(y) - y).sum() < 0.7 * np.square(symmetric.nearest(y) - y).sum()
    assert np.count_nonzero(np.diff(ours.nearest(gelu(np.linspace(-8, 8 * spread, 50_000))))) < 2**bits


@pytest.mark.parametrize(("inputs", "gain", "most"), [(200, 1, 1.05), (8, 0.7, 0.3)])
def test_a_refit_takes_back_a_real_error_and_learns_no_noise(inputs, gain, most):
    random = np.random.default_rng(0)
    weights, exact = random.normal(size=(1, 30, inputs)), random.normal(size=(1, 2000, inputs))
    ours, wanted = gain * exact + 0.05 * random.normal(size=exact.shape), exact @ weights.swapaxes(1, 2)
    refitted = Inputs(ours[:, :300]).refitted(weights, wanted[:, :300])
    after, before = (np.square(ours @ each.swapaxes(1, 2) - wanted)[:, 300:].mean() for each in (refitted, weights))
    assert after < most * before


def test_a_large_model_gets_an_estimate_only_for_its_first_and_its_best_design(tmp_path, monkeypatch):
    monkeypatch.setattr(search, "_LARGE_MODEL", 0)
    model, where = encoder(1), {"board": "kv260", "backend": "Verilog"}
    config = {"Model": {"PipelineStyle": "engine", "TargetFPS": 2e4}}
    with ThreadPoolExecutor(1) as pool, mock.patch.object(trial, "make_design", wraps=trial.make_design) as estimates:
        result = hls4ml_q.quantize(
            model, tokens(200), max_loss=0.08, hls_config=config, output_dir=tmp_path, executor=pool, **where
        )
    assert result.met and estimates.call_count == len(result.points) == 2 and result.before["Area"] is None
    assert "float" in str(result)
    x = tokens(100, seed=1)
    (wanted,) = dict(Reference(read_model(model)[0]).stream([x[:, None]])).values()
    errors = (evaluate(result.model, x) - wanted[:, 0]) / wanted.std((0, 1, 2))
    assert 0.03 < np.sqrt(np.mean(np.square(errors))) < 0.09
