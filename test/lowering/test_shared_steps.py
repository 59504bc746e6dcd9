"""Channels share the steps of a smooth activation, and keep every one of them."""

import numpy as np
import pytest
from checks import assert_exact
from graphs import Graph, lowered

from hls4ml_q.ir.layers import Requantize
from hls4ml_q.ir.shared_steps import side_by_side, stairs_of, through_lines


def silu_layer(channels, seed=0, bits=8):
    g = Graph(seed)
    x = g.batch_norm(g.conv(g.quant(g.input(4, 2, 2), 6), channels, (1, 1), 6))
    return g.model(g.quant(g.Mul(x, g.Sigmoid(x)), bits, name="act"))


def test_many_channels_take_one_table():
    model = silu_layer(48)
    scaled, steps = (layer for layer in lowered(model)[1].layers if isinstance(layer, Requantize))
    assert scaled.segments == 1 and steps.starts.shape[2] == 1 and steps.segments < 256
    assert_exact(model)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("by_lines", [True, False])
def test_shared_steps_give_each_channels_result_for_every_code(seed, by_lines):
    (layer,) = (each for each in lowered(silu_layer(5, seed, bits=3 + seed))[1].layers if isinstance(each, Requantize))
    codes, stairs = layer.inputs[0].type, stairs_of(layer, 256)
    shared = through_lines(stairs, layer.lines, codes) if by_lines else side_by_side(stairs, codes)
    x = np.arange(codes.low, codes.high + 1)[:, None]
    scaled = np.clip((x * shared.multiplier + shared.bias) >> shared.shift, shared.floor, shared.ceiling)
    found = shared.stairs.values[np.searchsorted(shared.stairs.starts, scaled, side="right") - 1]
    np.testing.assert_array_equal(found, layer.evaluate(np.broadcast_to(x, (len(x), layer.size)))[:, :5])
