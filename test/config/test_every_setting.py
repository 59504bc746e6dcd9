"""No setting is ignored in silence: two values of a key give two projects, or one is refused or warned of."""

import itertools
import logging

import numpy as np
import pytest
from onnx_builder import Graph

import hls4ml_q
from hls4ml_q.config import schema, values
from hls4ml_q.config.project import CONFIG_FILE
from hls4ml_q.project.contents import project_files

# Values to try, by key. Flags, counts, choices and precisions need none. None leaves the key out.
VALUES = {
    "FormatVersion": [None, 99],
    "OnnxModel": [None, b"no model"],
    "WeightsModel": [None, b"no model"],
    "InputShape": [None, [2, 5, 5]],
    "ProjectName": [None, "other"],
    "Backend": ["Vitis", "Verilog"],
    "Version": [None, "1.1", "1.0.1"],
    "Board": [None, "pynq-z2"],
    "Part": [None, "xc7z020clg400-1"],
    "DeviceFile": [None, "missing.yml"],
    "ClockPeriod": [None, 7],
    "ClockUncertainty": [None, "10%"],
    "AxiWidth": [64, 128],
    "InputData": [None, np.ones((1, 2, 4, 4))],
    "OutputPredictions": [None, np.ones((1, 4))],
    "TargetFPS": [None, 1e5],
    "TargetLatency": [None, 10],  # this model's smallest design is its quickest too, so a looser one changes nothing
    "MaxWeightWidth": [None, 4],
    "InputType": [None, "uint2"],
    "Preprocessing": [None, {"Scale": 0.5}],
    "FifoDepth": [None, 77],
    "Multiplier": ["dsp", "lut"],
    "Strategy": ["Latency", "Resource"],  # adder graphs are the default where they pay
    "Shifts": [None, [3]],
    "TimeAxis": [None, 2],
    "Outputs": [None, ["relu"]],
    "FixedInputs": [None, {"x0": 1}],
}
SECTIONS = {"HLSConfig", "WriterConfig", "Model", "LayerType", "LayerName", "Precision"}
# What they change is no file of the project, so other tests cover them.
ELSEWHERE = {"OutputDir", "WriteTar", "Trace", "Chosen"}
ELSEWHERE |= {"InternalWidth"}  # it changes only approximate layers, and this model has none
PLACES = {
    "": schema.PROJECT_KEYS,
    "WriterConfig": schema.WRITER_KEYS,
    "HLSConfig": schema.HLS_KEYS,
    "HLSConfig.Model": schema.MODEL_KEYS,
    "HLSConfig.Model.Precision": schema.MODEL_ROLES,
    **{f"HLSConfig.{layer}": schema.LAYER_KEYS for layer in ("LayerType.Conv", "LayerName.relu")},
    **{f"HLSConfig.{layer}.Precision": schema.ROLES for layer in ("LayerName.conv", "LayerName.relu")},
}
SETTINGS = [
    (place, key)
    for place, keys in PLACES.items()
    for key, parser in keys.items()
    if key not in SECTIONS | ELSEWHERE and parser is not schema.dropped
]


def values_to_try(place, key):
    parser = PLACES[place][key]
    if isinstance(parser, values.Ignored):
        return [None, "something"]
    if place.endswith("Precision"):
        return [None, "fixed<3,1>"]
    if key not in VALUES and isinstance(parser, values.Choice):
        return parser.names
    tried = VALUES.get(key) or {values.flag: [False, True], values.count: [1, 2]}.get(parser)
    assert tried, f"Add {key} to VALUES in {__file__}, with two values that give different projects."
    return tried


@pytest.fixture(scope="module")
def model():
    g = Graph()
    x = g.Relu(g.conv(g.quant(g.input(2, 4, 4, name="x"), 4, 0.5), 2, (3, 3), name="conv"), name="relu")
    return g.model(g.dense(g.Flatten(g.quant(x, 4, signed=False, name="quantizer")), 4, name="fc"))


def nested(path, value):
    for key in reversed(path):
        value = {key: value}
    return value


@pytest.fixture(scope="module")
def projects():
    return {}


def silent_project(config, key, caplog):
    """None if the setting is refused or warned of."""
    caplog.clear()
    try:
        with caplog.at_level(logging.WARNING):
            files = project_files(hls4ml_q.convert_from_config(config)._design)
    except hls4ml_q.Error:
        return None
    return None if key in caplog.text else {name: data for name, data in files.items() if name != CONFIG_FILE}


@pytest.mark.parametrize("backend", ["Vitis", "Verilog"])
@pytest.mark.parametrize(("place", "key"), SETTINGS)
def test_a_setting_changes_the_project_or_is_refused_or_warned_of(model, backend, place, key, projects, caplog):
    base, path, silent = {"OnnxModel": model, "Backend": backend}, [*filter(None, place.split(".")), key], []
    if backend not in projects:
        projects[backend] = silent_project(base, "no key", caplog)
    for value in values_to_try(place, key):
        if value is None:
            silent.append((value, projects[backend]))
        elif project := silent_project(base | nested(path, value), key, caplog):
            silent.append((value, project))
    for (first, one), (second, other) in itertools.combinations(silent, 2):
        assert one != other, (
            f"{key} gives the same project with {first!r} as with {second!r}. Warn where it has no effect "
            "(hls4ml_q/schedule/compliance.py), or add values that do have one to VALUES."
        )


def by_name(**entries):
    return {"HLSConfig": {"LayerName": entries}}


UNUSED = {
    "AxiStream has no effect: the Verilog backend always": {"Backend": "Verilog", "AxiStream": False},
    "AxiWidth has no effect: the design has no AXI top": {"AxiStream": False, "AxiWidth": 64},
    "ClockUncertainty has no effect": {"Backend": "Verilog", "ClockUncertainty": "1ns"},
    "LayerName: Precision.weight of relu has no effect": by_name(relu={"Precision": {"weight": "int4"}}),
    "LayerName: ReuseFactor of fc has no effect: layer 'fc' has a PE or SIMD": by_name(
        fc={"ReuseFactor": 2, "PE": 1, "SIMD": 1}
    ),
    "LayerName: ReuseFactor of Dense_fc has no effect: HLSConfig.LayerName.fc.ReuseFactor overrides it": by_name(
        fc={"ReuseFactor": 2}, Dense_fc={"ReuseFactor": 4}
    ),
    "LayerName: FifoDepth of x has no effect: layer 'x' has no input FIFO": by_name(x={"FifoDepth": 9}),
    "LayerName: PE of c0 has no effect": by_name(c0={"PE": 2}),
    "LayerName: Precision.default of quantizer_scale has no effect": by_name(quantizer_scale={"Precision": "int4"}),
    "LayerType: PE of MaxPool has no effect": {"HLSConfig": {"LayerType": {"MaxPool": {"PE": 2}}}},
    "Model.Precision.default has no effect: no unquantized": {"HLSConfig": {"Model": {"Precision": "int8"}}},
    "Model.TargetFPS has no effect: ReuseFactor overrides it": {
        "HLSConfig": {"Model": {"ReuseFactor": 1, "TargetFPS": 10}}
    },
    "Model.ReuseFactor has no effect: HLSConfig.LayerName.conv.ReuseFactor overrides it": {
        "HLSConfig": {"Model": {"ReuseFactor": 2}, "LayerName": {name: {"ReuseFactor": 1} for name in ("conv", "fc")}}
    },
}


@pytest.mark.parametrize("warning", UNUSED)
def test_a_setting_without_effect_is_named(model, warning, caplog):
    hls4ml_q.convert_from_config({"OnnxModel": model, **UNUSED[warning]})
    (message,) = caplog.messages
    assert warning in message


def test_a_reuse_factor_on_every_layer_is_meant_for_those_with_weights(model, caplog):
    config = hls4ml_q.config_from_onnx_model(model, default_precision="fixed<16,6>", default_reuse_factor=1)
    for entry in config["LayerName"].values():
        entry.update(ReuseFactor=2, Strategy="Resource", Trace=True)
    hls4ml_q.convert_from_onnx_model(model, hls_config=config)
    assert caplog.messages == []


def test_a_stamp_deletes_no_precision(model):
    config = {"OnnxModel": model, "HLSConfig": {"LayerType": {"Quant": {"Precision": "fixed<3,1>"}}}, "Stamp": "0aBc"}
    assert "forced to fixed<3,1>" in hls4ml_q.convert_from_config(config).summary()
