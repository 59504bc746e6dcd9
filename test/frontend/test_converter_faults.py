"""A damaged node is the model's fault, and is named. A fault in a converter is not blamed on the model."""

from dataclasses import replace

import numpy as np
import pytest
from graphs import Graph
from onnx import helper, numpy_helper
from op_cases import CASES, build

from hls4ml_q import ModelError
from hls4ml_q.frontend.importer import import_graph
from hls4ml_q.frontend.reader import read_model
from hls4ml_q.frontend.registry import CONVERTERS


def imported(model):
    return import_graph(read_model(model)[0])


def test_a_type_error_in_a_converter_is_not_blamed_on_the_model(monkeypatch):
    monkeypatch.setitem(CONVERTERS, "Relu", replace(CONVERTERS["Relu"], convert=lambda context: len(context)))
    g = Graph()
    with pytest.raises(TypeError, match="has no len"):
        imported(g.model(g.Relu(g.input(3))))


def test_an_attribute_of_the_wrong_type_is_named():
    g = Graph()
    model = g.model(g.Softmax(g.input(3)))
    model.graph.node[0].attribute.append(helper.make_attribute("axis", "last"))
    with pytest.raises(ModelError, match="its attribute 'axis' is 'last', but must have the type INT"):
        imported(model)


def damaged(model):
    """The model, with each attribute and integer constant of its last node in turn of a wrong type."""
    node = model.graph.node[-1]
    for attribute in node.attribute:
        for wrong in ("text", [1.5, 2], 3):
            kept = helper.get_attribute_value(attribute)
            attribute.CopyFrom(helper.make_attribute(attribute.name, wrong))
            yield model
            attribute.CopyFrom(helper.make_attribute(attribute.name, kept))
    for constant in model.graph.initializer:
        if constant.name in node.input and (kept := numpy_helper.to_array(constant)).dtype == np.int64:
            constant.CopyFrom(numpy_helper.from_array(kept.astype(np.float32), constant.name))
            yield model
            constant.CopyFrom(numpy_helper.from_array(kept, constant.name))


def test_no_wrong_type_gives_a_stray_exception():
    refusals = 0
    for name in CASES:
        g = Graph()
        for model in damaged(g.model(build(g, name))):
            try:
                imported(model)
            except ModelError:
                refusals += 1
    assert refusals > 100
