"""verify() finds what differs, names the layer, and tells faults from float32's ties."""

import re
from dataclasses import replace

import numpy as np
import pytest
from checks import ACCEPTANCE_MODELS, convert, verify_lowered
from graphs import Graph, lowered

from hls4ml_q import ConfigError, DataError
from hls4ml_q.api.verification import verify


def network(bits=4):
    """With `bits=None` it is a float model."""
    g = Graph()
    x = g.input(12, name="x")
    for name in ("first", "second"):
        x = g.Relu(g.dense(g.quant(x, 6) if bits else x, 9, bits, name=name), name=f"{name}_relu")
    return g.model(g.dense(g.quant(x, 6) if bits else x, 4, bits, name="third"))


def forced(name, **precisions):
    return {"LayerName": {name: {"Precision": precisions}}}


def test_an_exact_model(tmp_path):
    result = convert(network(), tmp_path, {"LayerName": {"first": {"Trace": True}}}).verify()
    assert result and result.exact and result.first_mismatch is None and result.max_error < 1e-12
    assert str(result) == "OK: the firmware equals the model on 16 samples."


@pytest.mark.parametrize("path", ACCEPTANCE_MODELS, ids=lambda path: path.stem)
def test_acceptance_models_on_their_vectors(path):
    with np.load(path.with_suffix(".npz")) as vectors:
        result = verify_lowered(path, x=[vectors[key][:4] for key in sorted(vectors) if key[0] == "x"])
    assert result.ok, str(result)


@pytest.mark.parametrize(("bits", "io_type"), [(4, "io_parallel"), (4, "io_stream"), (None, "io_stream")])
def test_one_corrupted_weight_names_its_layer(bits, io_type, tmp_path):
    model = convert(network(bits), tmp_path, io_type=io_type)
    model.write()
    place = int(re.search(r"second_kernel, (\d+),", (tmp_path / "emulator/steps.h").read_text())[1])
    constants = bytearray((path := tmp_path / "emulator/constants.bin").read_bytes())
    constants[place] ^= 1
    path.write_bytes(constants)
    result = model.verify()
    assert not result and result.first_mismatch == "second"
    assert "weights or its code in the project folder were most likely changed" in str(result)

    model.write()
    model.compile()
    assert model.verify(np.ones((1, 12)))


def test_a_fault_of_the_compiler_is_found_by_the_reference():
    source, graph = lowered(network())
    wrong = graph.rewrite(lambda layer, _: replace(layer, weights=-layer.weights) if layer.name == "second" else None)
    result = verify(source, wrong)
    assert result.first_mismatch == "second" and "fault of hls4ml_q" in result.cause and result.max_error > 0


def test_a_tie_that_is_rounded_the_wrong_way_is_a_fault():
    def halving(mode):
        g = Graph()
        return lowered(g.model(g.quant(g.input(8, datatype="INT8"), 8, 6.0, mode=mode, name="halve")))

    (source, _), (_, graph) = halving("ROUND"), halving("HALF_UP")
    assert verify(source, graph).first_mismatch == "halve"


@pytest.mark.parametrize("overflow", ["WRAP", "SAT"])
def test_a_forced_precision_that_overflows(overflow):
    result = verify_lowered(network(), forced("second", result=f"fixed<16,-1,TRN,{overflow}>"))
    assert not result and result.first_mismatch == "second_result"
    advice = re.search(r"overflows .* Give 'second' a Precision with (\d+) integer bits", result.cause)
    assert verify_lowered(network(), forced("second", result=f"fixed<24,{advice[1]}>"))


def test_a_default_precision_that_overflows():
    x = np.random.default_rng(0).choice([-31, 31], (20, 12))
    result = verify_lowered(network(None), {"Model": {"Precision": "fixed<16,6>"}}, x)
    assert result.first_mismatch == "first_relu" and "it overflows (unquantized activation" in result.cause


def test_a_precision_that_is_too_coarse():
    result = verify_lowered(network(None), forced("second", weight="fixed<3,1>"))
    assert result.first_mismatch == "second" and "weights forced to fixed<3,1>" in result.cause
    assert verify_lowered(network(None), forced("second", weight="fixed<3,1>"), np.ones((1, 12)), tolerance=100)


def test_a_coarse_input_is_blamed_and_not_the_weights_behind_it():
    g = Graph()
    model = g.model(g.MatMul(g.input(2, name="x"), [[0.0013, 0.0007], [31.1, -17.3]], name="dense"))
    x = np.random.default_rng(0).uniform(-1, 1, (20, 2)) * [4000, 0.1]
    result = verify_lowered(model, forced("x", result="fixed<16,14>"), x)
    assert result.first_mismatch == "x" and "its error reaches 'dense_out0'" in result.cause


def test_drawn_samples_do_not_pass_a_model_of_unknown_range():
    result = verify_lowered(network(None))
    assert not result and result.first_mismatch is None and str(result).startswith("UNDECIDED")
    assert verify_lowered(network(None), x=np.ones((1, 12)))


def test_an_overflow_is_a_mismatch_however_little_it_changes():
    g = Graph()
    model = g.model(g.Relu(g.input(2, datatype="INT8"), name="relu"))
    config = forced("relu", result="ufixed<6,6,TRN,SAT>")
    assert verify_lowered(model, config, [[63, -5]])
    assert "overflows in sample 1" in verify_lowered(model, config, [[63, 0], [64, 0]], tolerance=1).cause


def test_data_that_does_not_fit_the_declared_type():
    result = verify_lowered(network(), {"Model": {"InputType": "uint8"}}, np.full((1, 12), 0.25))
    assert result.first_mismatch == "x" and "does not fit its declared type, uint8" in result.cause


def test_float32_crossing_a_step_is_no_fault():
    g = Graph()
    model = g.model(g.quant(g.Mul(g.input(1, datatype="INT8"), 0.7), 8, 1.0, mode="FLOOR", name="floor"))
    result = verify_lowered(model, x=[[3], [10], [11]])  # float32's 0.7 is less than 0.7, yet times 10 it rounds to 7
    assert result.ok and result.float32_ties == {1: "floor"}
    assert "This is not a hardware error" in str(result)


def test_a_value_that_is_all_but_on_a_step_is_no_fault():
    g = Graph()
    model = g.model(g.quant(g.Sigmoid(g.input(1, datatype="INT6")), 4, 0.125, mode="CEIL"))
    assert verify_lowered(model, x=[[-30], [0]])


def test_the_last_quantizer_may_turn_a_small_error_into_one_step():
    g = Graph()
    model = g.model(g.quant(g.Softmax(g.quant(g.input(10), 8, 0.004)), 8, 1 / 255, signed=False))
    x = g.noise(2000, 10)
    result = verify_lowered(model, x=x)
    assert result.ok and result.max_error == pytest.approx(1 / 255)
    assert not verify_lowered(model, x=x, tolerance=1e-6)


def test_one_step_behind_a_large_error_is_a_mismatch():
    g = Graph()
    model = g.model(g.BipolarQuant(g.dense(g.input(12), 9, None, name="dense"), 1.0))
    assert verify_lowered(model, forced("dense", weight="fixed<3,1>")).first_mismatch == "dense"


def test_an_approximate_ranking_may_swap_classes_that_score_alike():
    g = Graph()
    model = g.model(g.ArgMax(g.input(3), axis=1, keepdims=0))
    assert verify_lowered(model, x=[[1, 0, 1 + 1e-7]])
    assert not verify_lowered(model, x=[[200, 0, 300]])


@pytest.mark.parametrize("quantizer", ["Quant", "QuantizeLinear", "MultiThreshold"])
def test_drawn_inputs_reach_the_extremes_behind_a_normalization(quantizer):
    g, seen = Graph(), []
    x = g.Sub(g.Div(g.input(6), -255.0), g.noise(6))
    operands = {"Quant": (0.1, 2.0, 3.0), "QuantizeLinear": (0.1, np.uint8(9)), "MultiThreshold": ([[0.1, 0.5, 2]],)}
    source, graph = lowered(g.model(g.node(quantizer, x, *operands[quantizer])))

    def firmware(batches, layers):
        seen.append(graph.inputs[0].port.encode(batches[0]))
        return graph.evaluate(seen[-1:], keep_all=True)

    assert verify(source, graph, firmware)
    codes, limits = seen[0], graph.inputs[0].type
    assert (codes == limits.low).all(axis=1).any() and (codes == limits.high).all(axis=1).any()


def test_bad_arguments():
    for x, words in [(np.zeros((0, 12)), "no samples"), (np.zeros((2, 5)), "shape"), (np.full((1, 12), np.nan), "nan")]:
        with pytest.raises(DataError, match=words):
            verify_lowered(network(), x=x)
    for tolerance in (-1, "some", float("nan")):
        with pytest.raises(ConfigError, match="tolerance"):
            verify_lowered(network(), tolerance=tolerance)
