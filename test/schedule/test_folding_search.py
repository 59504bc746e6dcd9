"""The folding search against brute force, and the designs that it must find."""

import itertools
import math
import re
from functools import partial

import numpy as np
import pytest
import schedules
from graphs import Graph, lowered, random_model
from schedules import convert, mlp, residual, schedule_of, shared_model, small_part, stage, warnings

from hls4ml_q import ConfigError
from hls4ml_q.backends.cpp.catalog import HlsCatalog
from hls4ml_q.backends.units import Target
from hls4ml_q.converters import load_saved_model
from hls4ml_q.schedule.elimination import minimize
from hls4ml_q.schedule.search import OfferSearch, Prices
from hls4ml_q.schedule.wiring import Topology
from hls4ml_q.technology.device_file import read_devices
from hls4ml_q.technology.resources import TYPICAL_DEVICE, Resources

CATALOG = HlsCatalog(Target(read_devices().families["xc7"], 5))


def measure(topology, choices):
    """Interval and price of the stages as they are really wired, each with FIFOs of two words."""
    stages = topology.stages(choices, CATALOG, None, False)
    fifos = [CATALOG.fifo(link.bits, 2) for stage in stages for link in stage.outputs]
    price = sum([stage.resources for stage in stages] + fifos, Resources()).share(TYPICAL_DEVICE)
    return max(offer.implementation.cycles(layer) for layer, offer in choices.items()), price


def assert_equals_brute_force(model, most=6000):
    """False if the model has more than `most` designs."""
    topology = Topology(lowered(model)[1])
    allowed = {
        layer: [next(CATALOG.offers(layer, folding)) for folding in layer.foldings()] for layer in topology.layers
    }
    if math.prod(map(len, allowed.values())) > most:
        return False
    designs = [measure(topology, dict(zip(allowed, choices))) for choices in itertools.product(*allowed.values())]
    finder = OfferSearch(topology, allowed, Prices(CATALOG, None, CATALOG.limits))
    assert finder.intervals == sorted({cycles for cycles, _ in designs})
    for interval in finder.intervals:
        cycles, price = measure(topology, finder.cheapest(interval))
        assert cycles <= interval
        assert price == pytest.approx(min(price for cycles, price in designs if cycles <= interval), rel=1e-9)
    return True


@pytest.fixture(autouse=True)
def all_offers_are_weighed(request, monkeypatch):
    if "brute_force" in request.node.name:
        monkeypatch.setattr("hls4ml_q.schedule.search._SPARE_MULTIPLIERS", 1 << 30)


@pytest.mark.parametrize("model", [mlp(6, 4, 3), residual(channels=1, side=2)], ids=["chain", "residual"])
def test_search_equals_brute_force(model):
    assert assert_equals_brute_force(model)


def test_search_equals_brute_force_on_random_networks():
    small_enough = (seed for seed in range(200) if assert_equals_brute_force(random_model(seed, steps=3), 400))
    assert len(list(itertools.islice(small_enough, 12))) == 12


def random_factors(rng, sizes, pairs):
    own = [((i,), rng.random(size)) for i, size in enumerate(sizes)]
    return own + [((i, j), rng.random((sizes[i], sizes[j]))) for i, j in pairs]


def total(factors, picked):
    return sum(table[tuple(picked[variable] for variable in variables)] for variables, table in factors)


@pytest.mark.parametrize("seed", range(20))
def test_elimination_is_exact_on_graphs_with_loops(seed):
    rng = np.random.default_rng(seed)
    sizes = rng.integers(1, 4, 6).tolist()
    factors = random_factors(rng, sizes, [sorted(rng.choice(6, 2, replace=False).tolist()) for _ in range(9)])
    best = min(total(factors, picked) for picked in itertools.product(*map(range, sizes)))
    assert total(factors, minimize(sizes, factors)) == pytest.approx(best)


def test_a_graph_too_dense_for_exact_tables_still_gets_a_good_choice():
    rng, sizes = np.random.default_rng(0), [8] * 12
    factors = random_factors(rng, sizes, itertools.combinations(range(12), 2))
    guesses = [total(factors, rng.integers(0, 8, 12)) for _ in range(100)]
    assert total(factors, minimize(sizes, factors)) < min(guesses)


def test_tfc_needs_fewer_multipliers_than_its_published_folding(shared, caplog):
    estimate = convert(shared_model(shared, "TFC_1W1A"), clock_period=10, TargetFPS=1_562_500).estimate()
    assert estimate["IntervalCycles"] <= 64
    assert estimate["Multipliers"] <= 922
    assert not warnings(caplog)


def test_cnv_reaches_its_published_rate_on_a_pynq(shared, caplog):
    estimate = convert(shared_model(shared, "cnv_2w2a"), board="Pynq-Z1", clock_period=10, TargetFPS=3000).estimate()
    assert estimate["FPS"] >= 3000
    assert estimate["Fits"]
    assert not warnings(caplog)


def test_every_reachable_target_is_met_and_a_higher_one_never_costs_fewer_multipliers(caplog):
    model, targets = residual(channels=6, side=6), np.geomspace(1e-3, 4e6, 25)
    estimates = [convert(model, TargetFPS=target).estimate() for target in targets]
    assert all(estimate["FPS"] >= target for estimate, target in zip(estimates, targets))
    multipliers = [estimate["Multipliers"] for estimate in estimates]
    assert multipliers == sorted(multipliers)
    assert multipliers[0] == 1
    assert not warnings(caplog)


@pytest.mark.parametrize(("period", "cycles"), [(10, 64), (3.3, 16), (1 / 3, 32), (7, 128)])
def test_a_target_that_is_exactly_a_designs_rate_gives_that_design(period, cycles, caplog):
    assert schedule_of(mlp(16, 8), clock_period=period, TargetFPS=1e9 / (period * cycles)).interval == cycles
    assert not warnings(caplog)


def test_a_vanishing_target_gives_the_slowest_design():
    assert schedule_of(mlp(16, 8), TargetFPS=1e-305).interval == 128


@pytest.mark.parametrize("luts", [1500, 2500, 6000])
def test_a_target_beyond_the_part_gives_the_fastest_design_that_fits(luts, tmp_path, caplog):
    convert = partial(schedules.convert, Multiplier="lut", PipelineStyle="dataflow")
    model, large = mlp(32, 32, 8), small_part(tmp_path)
    rates = [2e8 / 2**power for power in range(1, 11)]
    fitting = [e for rate in rates if (e := convert(model, TargetFPS=rate, **large).estimate())["LUT"] <= luts]
    estimate = convert(model, TargetFPS=1e8, **small_part(tmp_path, LUT=luts)).estimate()
    assert estimate["Fits"]
    assert estimate["FPS"] == fitting[0]["FPS"] < 1e8
    assert warnings(caplog)[0].startswith(
        f"TargetFPS 100,000,000 is out of reach. The fastest legal design that fits xctiny reaches "
        f"{estimate['FPS']:,.0f} frames a second: layer 'fc0' limits it, at {estimate['IntervalCycles']} cycles a "
    )


@pytest.mark.parametrize(
    ("keywords", "ending"),
    [
        ({}, "'fc0' limits it, at 4 cycles a frame. It is as parallel as its shape and the tool's limits allow."),
        (
            {"MaxWeightWidth": 8},
            "'fc0' limits it, at 64 cycles a frame. It is as parallel as its shape, MaxWeightWidth",
        ),
        ({"layers": {"fc1": {"PE": 1, "SIMD": 1}}}, "'fc1' limits it, at 512 cycles a frame. It is as parallel as its"),
        ({"axi_width": 64}, "'axi_in' limits it, at 8 cycles a frame. The AXI stream carries 64 bits a cycle"),
    ],
)
def test_a_missed_target_names_what_limits_it(keywords, ending, caplog):
    convert(mlp(128, 128, 4), TargetFPS=1e8, **keywords)
    assert ending in warnings(caplog)[0]


def test_a_target_above_the_clock_says_so(caplog):
    assert schedule_of(mlp(4, 2), TargetFPS=1e9).pipelined
    (warning,) = warnings(caplog)
    assert "reaches 200,000,000 frames a second" in warning
    assert warning.endswith("at 1 cycle a frame. Only a shorter ClockPeriod gives more.")


def test_a_model_that_never_fits_keeps_its_target_and_says_what_it_lacks(tmp_path, caplog):
    estimate = convert(mlp(64, 64), TargetFPS=1e6, **small_part(tmp_path, LUT=50)).estimate()
    assert estimate["Fits"] is False
    assert estimate["FPS"] >= 1e6
    (warning,) = warnings(caplog)
    assert warning.startswith(f"By estimate, the design does not fit xctiny: it needs {estimate['LUT']:,} LUT of 50.")
    largest = max(layer["LUT"] for layer in estimate["Layers"])
    assert f"Layer 'fc0' is the largest, with {largest:,} LUT." in warning


def test_without_a_target_a_model_that_never_fits_comes_as_close_as_it_can(tmp_path):
    part = small_part(tmp_path, LUT=50)
    slowest, default = (convert(mlp(64, 64), TargetFPS=target, **part).estimate() for target in (1, None))
    assert default["LUT"] <= 1.1 * slowest["LUT"]


def test_the_core_is_no_faster_than_its_axi_stream():
    schedule = schedule_of(mlp(256, 64), board="Pynq-Z1", TargetFPS=1e8)
    assert schedule.interval == stage(schedule, "axi_in").cycles == stage(schedule, "fc0").cycles == 16


def test_a_target_out_of_reach_names_the_resource_and_the_rate_that_fits(tmp_path, caplog):
    estimate = convert(mlp(64, 64), TargetFPS=1e7, **small_part(tmp_path, LUT=3000, DSP=0)).estimate()
    assert estimate["Fits"]
    warning = warnings(caplog)[0]
    assert f"fits xctiny reaches {estimate['FPS']:,.0f} frames a second" in warning
    assert re.search(r"At [\d,]+ frames a second it needs [\d,]+ LUT of 3,000. Layer 'fc0' is", warning)


def test_what_does_not_fit_names_only_the_settings_that_were_set(tmp_path, caplog):
    convert(mlp(64, 64), **small_part(tmp_path, LUT=50))
    assert re.search(r"No folding takes less than \d+ LUT, so choose a larger part", warnings(caplog)[0])
    caplog.clear()
    convert(mlp(64, 64), layers={"fc0": {"PE": 64}}, **small_part(tmp_path, LUT=50))
    assert "Change or remove your PE, or" in warnings(caplog)[0]


@pytest.mark.parametrize("backend", ["Vitis", "Verilog"])
def test_auto_balances_luts_and_dsps(backend, tmp_path):
    def share(multiplier):
        keywords = {"board": "ZCU104", "backend": backend, "axi_width": 1024, "clock_period": 4}
        estimate = convert(mlp(64, 64, 64, 64, 64, bits=8), TargetFPS=3e7, Multiplier=multiplier, **keywords).estimate()
        return max(estimate[kind] / estimate["Available"][kind] for kind in ("LUT", "DSP"))

    assert share("auto") <= min(share("dsp"), share("lut"))


def test_a_fifo_past_the_limit_is_refused():
    with pytest.raises(ConfigError, match="at most 16,777,216"):
        convert(mlp(4, 4), layers={"fc0": {"FifoDepth": 10**12}})


def test_64_parallel_branches_convert_and_load(tmp_path):
    g = Graph()
    x = g.quant(g.input(8))
    onnx = g.model(g.Concat(*(g.quant(g.dense(x, 4), 4, 0.5) for _ in range(64)), axis=1))
    model = convert(onnx, TargetFPS=1e5, io_type="io_stream")
    model.save(tmp_path / "branches.zip")
    assert load_saved_model(tmp_path / "branches.zip").estimate()["FPS"] == model.estimate()["FPS"] >= 1e5
