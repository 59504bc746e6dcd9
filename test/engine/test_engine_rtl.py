"""An engine's RTL gives the layer graph's bits, in the estimated cycles."""

import numpy as np
from engines import RandomCnn, assert_runs, on_engine
from graphs import random_inputs
from rtl_checks import needs_verilator, quick_compiles  # noqa: F401

pytestmark = needs_verilator


def test_all_tensors_on_the_chip(tmp_path):
    model = on_engine(RandomCnn(7).model(5), tmp_path, EnginePixels=3, EnginePE=4, EngineSIMD=6)
    assert not model._design.schedule.engine.engine.has_tiles
    assert_runs(model)
    x = random_inputs(model._design.graph, 2)
    for simulated, predicted in zip(model.simulate(x), model.predict(x), strict=True):
        np.testing.assert_array_equal(simulated, predicted)
