"""Scripts and YAML files of hls4ml's users, with hls4ml itself as the reference."""

import logging
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx_builder import Graph
from qonnx.core.modelwrapper import ModelWrapper
from qonnx.core.onnx_exec import execute_onnx
from qonnx.transformation.channels_last import ConvertToChannelsLastAndClean
from qonnx.transformation.gemm_to_matmul import GemmToMatMul
from qonnx.util.cleanup import cleanup_model

import hls4ml_q
from hls4ml_q import unsupported
from hls4ml_q.cli import main
from hls4ml_q.ir.types import Precision

pytestmark = pytest.mark.filterwarnings("ignore:The GemmToMatMul")
X = (np.random.default_rng(0).integers(-8, 8, (4, 6, 6, 2)) / 4).astype(np.float32)
# hls4ml needs every attribute written out.
WINDOW = {"kernel_shape": [3, 3], "strides": [1, 1], "pads": [0] * 4, "dilations": [1, 1], "group": 1}
POOL = {"kernel_shape": [2, 2], "strides": [2, 2], "pads": [0] * 4}


@pytest.fixture(scope="module")
def hls4ml():
    return pytest.importorskip("hls4ml")


def prepared(model):
    """What hls4ml asks of its users before it reads a model."""
    model = cleanup_model(ModelWrapper(model)).transform(ConvertToChannelsLastAndClean(make_input_channels_last=True))
    return cleanup_model(model.transform(GemmToMatMul()))


@pytest.fixture(scope="module")
def cnn():
    g = Graph(opset=13)
    x = g.quant(g.input(2, 6, 6), 4, 0.25)
    x = g.quant(g.Relu(g.Conv(x, g.quant(g.noise(4, 2, 3, 3), 4, 0.125), **WINDOW)), 4, 0.25, signed=False)
    x = g.Flatten(g.MaxPool(x, **POOL))
    return prepared(g.model(g.MatMul(x, g.quant(g.noise(16, 3), 4, 0.125))))


@pytest.fixture(scope="module")
def expected(cnn):
    return np.concatenate([execute_onnx(cnn, {"global_in": x[None]})["global_out"] for x in X])


def script(hls4ml, model, folder):
    """It gets either package, and cannot tell which."""
    config = hls4ml.utils.config.config_from_onnx_model(
        model, granularity="name", backend="Vitis", default_precision="fixed<32,16>", default_reuse_factor=1
    )
    config["Model"]["Strategy"] = "Resource"
    config["LayerName"]["MatMul_0"]["ReuseFactor"] = 4
    config["LayerName"]["MatMul_0"]["Precision"]["accum"] = "ap_fixed<32,16>"
    config["LayerName"]["Relu_0"]["TableSize"] = 2048
    for layer in config["LayerName"]:
        config["LayerName"][layer]["Trace"] = True
    hls_model = hls4ml.converters.convert_from_onnx_model(
        model,
        output_dir=str(folder),
        project_name="cnn",
        io_type="io_stream",
        backend="Vivado",
        part="xcu250-figd2104-2L-e",
        clock_period=4,
        hls_config=config,
    )
    hls_model.compile()
    matrices = [layer for layer in hls_model.get_layers() if layer.class_name in ("Conv2D", "Dense")]
    dense = hls_model.graph[matrices[-1].name]
    facts = {
        "ports": [
            (tuple(port.shape), port.size())
            for port in (*hls_model.get_input_variables(), *hls_model.get_output_variables())
        ],
        "classes": [layer.class_name for layer in matrices],
        "dense": [dense.get_attr(key) for key in ("n_in", "n_out", "reuse_factor", "no such key")],
        "result": tuple(dense.get_output_variable().shape),
        "weights": [next(iter(layer.get_weights())).data.size for layer in matrices],
        "config": (hls_model.config.get_project_name(), hls_model.config.get_config_value("ClockPeriod")),
        "report": hls4ml.report.parse_vivado_report(hls_model.config.get_output_dir()),
    }
    return hls_model, facts


def test_a_script_gives_the_same_with_either_package(hls4ml, cnn, expected, tmp_path):
    theirs, their_facts = script(hls4ml, cnn, tmp_path / "theirs")
    ours, our_facts = script(hls4ml_q, cnn, tmp_path / "ours")
    assert our_facts == their_facts
    predictions, trace = ours.trace(X)
    np.testing.assert_array_equal(predictions, theirs.predict(X))
    np.testing.assert_array_equal(predictions, expected)
    for name, values in trace.items():
        assert values.shape == (len(X), *ours.graph[name].get_output_variable().shape)


@pytest.mark.parametrize("granularity", ["model", "type", "name"])
def test_a_yaml_file_that_hls4ml_wrote(hls4ml, cnn, expected, granularity, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    cnn.save("cnn.onnx")
    np.save("x.npy", X)
    config = hls4ml.utils.config_from_onnx_model(cnn, granularity, "Vitis")
    options = {"backend": "Vitis", "io_type": "io_stream", "input_data_tb": "x.npy", "output_dir": "prj"}
    hls4ml.converters.convert_from_onnx_model("cnn.onnx", hls_config=config, **options).write()
    Path("prj").rename("theirs")
    capsys.readouterr()
    assert main(["convert", "-c", "theirs/hls4ml_config.yml"]) == 0
    assert capsys.readouterr().err == ""
    assert main(["predict", "prj", "-o", "y.npy"]) == 0
    np.testing.assert_array_equal(np.load("y.npy"), expected)


@pytest.mark.parametrize("granularity", ["model", "type", "name"])
def test_hls4mls_notes_on_quantizers_force_nothing(hls4ml, granularity):
    """With scales that are no powers of two, it saves the types of codes under the quantizers' names."""
    model = prepared(str(Path(__file__).parents[2] / "example-models" / "digits_mlp.onnx"))
    config = hls4ml.utils.config_from_onnx_model(model, granularity, "Vitis")
    theirs = hls4ml.converters.convert_from_onnx_model(model, hls_config=config, backend="Vitis")
    assert "Every layer is exact" in hls4ml_q.convert_from_config(theirs.config.config).summary()


def paths(config):
    return {(key, *rest) for key, value in config.items() for rest in (paths(value) if type(value) is dict else [()])}


@pytest.mark.parametrize("granularity", ["model", "type", "name"])
def test_generated_configs_hold_every_key_of_hls4mls(hls4ml, granularity, caplog):
    g = Graph(opset=13)
    x = g.LeakyRelu(g.batch_norm(g.conv(g.quant(g.input(2, 6, 6)), 4, (3, 3), **WINDOW)), alpha=0.25)
    x = g.Resize(g.MaxPool(x, **POOL), np.zeros(0), [1.0, 1.0, 2.0, 2.0], mode="nearest")
    x = g.dense(g.Flatten(x), 3)  # before any fork, on which qonnx's change of layout never ends
    x = g.Sigmoid(g.Concat(x, g.Elu(x, alpha=1.0), axis=1))
    model = prepared(g.model(g.Softmax(g.Add(x, g.Tanh(x)), axis=-1)))
    theirs = hls4ml.utils.config_from_onnx_model(model, granularity, "Vitis")
    assert paths(theirs) - paths(hls4ml_q.utils.config_from_onnx_model(model, granularity, "Vitis")) == set()
    hls4ml_q.convert_from_onnx_model(model, hls_config=theirs)
    assert not [record for record in caplog.records if "ignored" in record.message]


def test_keys_without_effect_say_why(cnn, caplog):
    model = {"TargetCycles": 9, "BramFactor": 0, "ConvImplementation": "Encoded", "Compression": True}
    roles = dict.fromkeys(["accum", "bias", "scale", "table"], "fixed<8,4>")
    passes = {"Flows": ["vitis:fifo_depth_optimization"], "SkipOptimizers": ["fuse"]}
    config = {"Model": {**model, "Precision": roles}, **passes}
    with caplog.at_level(logging.WARNING):
        hls4ml_q.convert_from_onnx_model(cnn, hls_config=config, namespace="n", write_weights_txt=False, part=None)
    ignored = {message.partition(" is ignored: ")[0].rpartition(".")[2] for message in caplog.messages}
    assert ignored == {*model, *roles, *passes, "Namespace", "WriteWeightsTxt"}


@pytest.mark.parametrize("keywords", [{}, {"part": "xc7z020clg400-1", "io_type": "io_stream", "write_tar": True}])
def test_a_top_level_config_holds_every_key_of_hls4mls(hls4ml, cnn, keywords, caplog):
    theirs = hls4ml.utils.config.create_config(backend="Vitis", **keywords)
    assert set(theirs) <= set(hls4ml_q.utils.config.create_config(backend="Vitis", **keywords))
    config = hls4ml_q.convert_from_config({**theirs, "OnnxModel": cnn}).config
    for key in ("OutputDir", "ProjectName", "Version", "Part", "ClockPeriod", "ClockUncertainty", "IOType"):
        assert config.get_config_value(key) == theirs[key]
    assert not [message for message in caplog.messages if "ignored" in message]


def test_hls4mls_names_for_inputs_and_constants_with_dots_and_digits(hls4ml):
    g = Graph(opset=13)
    model = g.model(g.MatMul(g.MatMul(g.input(3, name="0"), g.noise(3, 3), name="a"), g.noise(3, 2), name="b"))
    for node, constant, name in zip(model.graph.node, model.graph.initializer, ("fc.weight", "12")):
        node.input[1] = constant.name = name
        model.graph.value_info.append(onnx.helper.make_tensor_value_info(name, constant.data_type, constant.dims))
    model = onnx.shape_inference.infer_shapes(model)
    config = hls4ml.utils.config_from_onnx_model(model, "name", "Vitis")
    first, *constants = (name for name in config["LayerName"] if name not in ("a", "b"))
    for width, name in enumerate([first, *constants], 5):
        config["LayerName"][name]["Precision"]["result"] = f"fixed<{width},3>"
    summary = hls4ml_q.convert_from_onnx_model(model, hls_config=config).summary()
    assert "input forced to fixed<5,3>" in summary
    assert "a is approximate: weights forced to fixed<6,3>" in summary
    assert "b is approximate: weights forced to fixed<7,3>" in summary


@pytest.mark.parametrize(
    "text",
    [
        *("ap_fixed<16,6>", "ufixed<8, -2>", "ap_ufixed<8,10,AP_RND_CONV,AP_SAT_SYM,0>", "fixed<9,3,RND_MIN_INF>"),
        *("ap_int<12>", "uint<1>", "ac_int<7>", "ac_int<7,false>"),
        *("ac_fixed<8,2>", "ac_fixed<8,2,false>", "ac_fixed<8,2,true,AC_TRN_ZERO,AC_SAT_ZERO>"),
    ],
)
def test_a_precision_means_what_it_does_in_hls4ml(hls4ml, text):
    theirs, ours = hls4ml.backends.get_backend("Vitis").convert_precision_string(text), Precision.parse(text)
    modes = theirs.rounding_mode.name, theirs.saturation_mode.name
    assert ours == Precision(theirs.width, theirs.integer, theirs.signed, *modes) == Precision.parse(theirs)


@pytest.mark.parametrize("text", ["float", "double", "half", "bfloat16", "ap_float<16,5>", "ac_std_float<32,8>"])
def test_floating_point_is_refused(cnn, text):
    with pytest.raises(hls4ml_q.ConfigError, match="the hardware has no floating point"):
        hls4ml_q.utils.config_from_onnx_model(cnn, default_precision=text)


def test_the_keywords_of_build_and_that_nothing_is_printed(cnn, tmp_path, caplog, capfd):
    model = hls4ml_q.convert_from_onnx_model(cnn, tmp_path, bit_exact=True, io_type="io_stream")
    report = model.build(reset=True, csim=True, synth=False, cosim=False, export=False, vsynth=False, fifo_opt=True)
    assert len(report["CSimResults"]) == 4
    assert "fifo_opt is ignored: FIFO depths are always computed" in caplog.text
    assert capfd.readouterr().out == ""
    with pytest.raises(hls4ml_q.ConfigError, match=r"unknown keyword 'co_sim'\. Did you mean 'cosim'"):
        model.build(co_sim=True)


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("utils.fetch_example_model", "example-models"),
        ("converters.register_onnx_layer_handler", "register_op"),
        ("model.layers.register_layer", "register_op"),
        ("backends.get_backend", "register_op"),
        ("model.optimizer.get_optimizer", "passes are fixed"),
        ("model.flow.register_flow", "passes are fixed"),
        ("model.to_multi_model_graph", "convert each part"),
        ("model.layers.Dense", "register_op"),
        ("backends.get_available_backends", "backend='Vitis' or backend='Verilog'"),
        ("report.parse_quartus_report", "parse_vivado_report"),
    ],
)
def test_what_is_not_supported_says_why(name, advice):
    with pytest.raises(hls4ml_q.Error, match=f"is not supported: .*{advice}"):
        eval(f"hls4ml_q.{name}")


@pytest.mark.parametrize("statement", ["from {}.optimizer import OptimizerPass", "from {}.flow import register_flow"])
def test_an_import_of_what_is_not_supported_says_why(statement):
    with pytest.raises(hls4ml_q.Error, match="passes are fixed"):
        exec(statement.format("hls4ml_q.model"))


def test_members_that_only_hls4ml_has_say_what_to_use(hls4ml, cnn):
    config = hls4ml.utils.config_from_onnx_model(cnn, "name", "Vitis")
    theirs = hls4ml.converters.convert_from_onnx_model(cnn, hls_config=config, backend="Vitis")
    ours = hls4ml_q.convert_from_onnx_model(cnn)
    layer = ours.graph["MatMul_0"]
    for mine, original in ((ours, theirs), (ours.config, theirs.config), (layer, theirs.graph["Dense_MatMul_0"])):
        for name in unsupported._MEMBERS[type(mine).__name__]:
            assert hasattr(original, name) and not hasattr(mine, name)
    with pytest.raises(hls4ml_q.Error, match=r"weights is not supported: use get_weights\(\)"):
        layer.weights["weight"]
    with pytest.raises(hls4ml_q.Error, match=r"has no 'bias'.*next layer"):
        layer.get_weights("bias")
    with pytest.raises(AttributeError, match="has no attribute 'nonsense'"):
        ours.nonsense()


def test_names_under_model():
    assert hls4ml_q.model.ModelGraph is hls4ml_q.ModelGraph
    assert hls4ml_q.model.profiling.numerical is hls4ml_q.profiling.numerical
    assert not hasattr(hls4ml_q.model, "nonsense")


def test_weights_are_read_only_codes():
    g, codes = Graph(), np.array([[1, -2], [3, 0], [-4, 1]])
    model = g.model(g.MatMul(g.quant(g.input(3), 6, 0.25), g.quant(codes * 0.3, 3, 0.3)))
    converted = hls4ml_q.convert_from_onnx_model(model)
    (weights,), (x,) = converted.get_weight_variables(), converted.get_input_variables()
    assert weights.data.tolist() == codes.tolist()
    assert (str(weights.type.precision), str(x.type.precision)) == ("fixed<3,3>", "fixed<6,4>")
    with pytest.raises(ValueError, match="read-only"):
        weights.data[0, 0] = 0
