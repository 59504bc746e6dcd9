"""NonMaxSuppression, against ONNX Runtime."""

import numpy as np
import onnxruntime
import pytest
from checks import convert, numpy_trace, verify_lowered
from graphs import Graph, lowered
from rtl_checks import assert_sound, needs_verilator, quick_compiles  # noqa: F401 (a fixture)

from hls4ml_q import ModelError

BOXES = 12


def quantized(g, x, scale):
    return g.DequantizeLinear(g.QuantizeLinear(x, scale, np.int8(0)), scale, np.int8(0))


def detector(g, classes=1, most=4, overlap=0.3, least=0.25, boxes=BOXES, **attributes):
    corners, scores = quantized(g, g.input(boxes, 4), 0.125), quantized(g, g.input(classes, boxes), 0.25)
    limits = [most], [overlap], None if least is None else [least]
    return corners, scores, g.NonMaxSuppression(corners, scores, *limits, name="nms", **attributes)


def both(g, *outputs, exact=True):
    """For each sample, our outputs and ONNX Runtime's."""
    model = g.model(*outputs)
    for output in model.graph.output:
        output.type.tensor_type.ClearField("shape")
    x = [g.rng.normal(size=(20, *port.shape[1:])).astype(np.float32) for port in g.inputs]
    session = onnxruntime.InferenceSession(model.SerializeToString())
    theirs = [session.run(None, {"x0": boxes[None], "x1": scores[None]}) for boxes, scores in zip(*x)]
    result = verify_lowered(model, x=x)
    assert result.ok and result.exact == exact, str(result)
    return list(zip(zip(*numpy_trace(lowered(model)[1])(x)[0]), theirs))


def padded(rows, count, fill):
    return np.concatenate([rows, np.full((count - len(rows), *rows.shape[1:]), fill)])


FORMS = {
    "one class": {},
    "three classes": {"classes": 3},
    "centres": {"center_point_box": 1, "overlap": 0.125},
    "no limits": {"most": 2**63 - 1, "least": None, "overlap": 0.0},
    "many rows": {"classes": 7, "most": BOXES, "overlap": 0.5},
}


@pytest.mark.parametrize("form", FORMS)
def test_selection_follows_onnx_runtime(form):
    g = Graph()
    results = both(g, detector(g, **FORMS[form])[2])
    for (ours,), (theirs,) in results:
        np.testing.assert_array_equal(ours, padded(theirs, len(ours), -1))
    assert len({len(theirs) for _, (theirs,) in results}) > 1


def test_outputs_behind_it_are_cleared_in_unused_rows():
    g = Graph()
    corners, scores, rows = detector(g, classes=2, least=1.0)
    kept = g.Slice(g.Squeeze(g.Gather(rows, [2], axis=1), [1]), [0], [5], [0])
    for ours, theirs in both(g, kept, g.Gather(g.Squeeze(corners, [0]), kept), g.GatherND(scores, rows)):
        for y, wanted, fill in zip(ours, theirs, (-1, 0, 0)):
            np.testing.assert_array_equal(y, padded(wanted, len(y), fill))


def test_float_boxes_in_a_layer_with_the_nodes_name():
    g = Graph()
    boxes = g.MatMul(g.input(BOXES, 4), np.eye(4) + g.noise(4, 4))
    rows = g.NonMaxSuppression(boxes, g.Sigmoid(g.input(2, BOXES)), [3], [0.1], [0.6], center_point_box=1, name="nms")
    for (ours,), (theirs,) in both(g, rows, exact=False):
        np.testing.assert_array_equal(ours, padded(theirs, len(ours), -1))
    assert [layer.name for layer in lowered(g.model(rows))[1].layers if layer.kind == "suppress"] == ["nms"]


ACROSS = {
    "sum": lambda g, picked: g.ReduceSum(picked),
    "all but the last": lambda g, picked: g.Slice(picked, [0], [-1], [0]),
    "count": lambda g, picked: g.Div(picked, g.Cast(g.Shape(picked), to=1)),
}


@pytest.mark.parametrize("name", ACROSS)
def test_a_node_that_unused_rows_would_change_is_refused(name):
    g = Graph()
    _, scores, rows = detector(g)
    with pytest.raises(ModelError, match="boxes that node 'nms' selects"):
        lowered(g.model(ACROSS[name](g, g.GatherND(scores, rows))))


@needs_verilator
def test_foldings_in_rtl(tmp_path):
    g = Graph()
    corners, scores, first = detector(g, classes=2, most=3, overlap=0.1, boxes=8)
    others = {f"simd{simd}": simd for simd in (2, 8)}
    rows = [g.NonMaxSuppression(corners, scores, [simd], [0.25], name=name) for name, simd in others.items()]
    config = {"LayerName": {name: {"SIMD": simd} for name, simd in {"nms": 1, **others}.items()}}
    assert_sound(convert(g.model(first, *rows), tmp_path, config, backend="Verilog", io_type="io_stream"))
