"""ONNX files: damaged ones get one clear error, and exporters' oddities change nothing."""

import contextlib
import gzip

import numpy as np
import onnx
import pytest
from checks import assert_exact, evaluate
from onnx import helper, numpy_helper
from onnx_builder import Graph
from qonnx.core.modelwrapper import ModelWrapper

from hls4ml_q import ConfigError, Error, ModelError, config_from_onnx_model, convert_from_onnx_model
from hls4ml_q.frontend import loading

X = np.random.default_rng(1).integers(-8, 8, (5, 2, 3, 3)) / 4
WEIGHTS = np.random.default_rng(2).integers(-8, 8, (18, 3)) / 8
EXPECTED = np.maximum(X.reshape(5, 18) @ WEIGHTS, 0)


def network(weights=WEIGHTS, scale=0.25, flatten=lambda g, x: g.Flatten(x), opset=20):
    g = Graph(opset=opset)
    with np.errstate(all="ignore"):
        x = flatten(g, g.quant(g.input(2, 3, 3, name="x"), 4, scale, name="quantizer"))
        return g.model(g.Relu(g.MatMul(x, g.quant(weights, 4, 0.125, name="weights"), name="fc"), name="relu"))


def results(model, **keywords):
    """The hardware's results for X, without compiling."""
    graph = convert_from_onnx_model(model, **keywords)._design.graph
    (first,), (last,) = graph.inputs, graph.outputs
    return last.port.decode(graph.evaluate([first.port.encode(X)])[last.name])


def set_shape(model, *dims):
    model.graph.input[0].CopyFrom(helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, dims))
    return model


def with_external_data(folder):
    folder.mkdir()
    onnx.save(network(), folder / "m.onnx", save_as_external_data=True, location="m.data", size_threshold=0)
    return folder / "m.onnx"


WHOLE = network().SerializeToString()
BAD_FILES = {
    "is empty": b"",
    "is truncated or damaged": WHOLE[: len(WHOLE) // 2],
    "is not an ONNX file": b"OnnxModel: m.onnx\n",
    "is a Git LFS pointer.*git lfs pull": b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n",
    "is a zip archive": b"PK\x03\x04rest",
    "is a Keras file": b"\x89HDF\r\n",
    "is compressed with gzip": gzip.compress(WHOLE),
    "is an HTML or XML page": b"<!DOCTYPE html>",
}


@pytest.mark.parametrize("read", [convert_from_onnx_model, config_from_onnx_model])
@pytest.mark.parametrize("message", BAD_FILES)
def test_files_that_are_no_model(tmp_path, message, read):
    (tmp_path / "m.onnx").write_bytes(BAD_FILES[message])
    with pytest.raises(ModelError, match=f"m.onnx {message}"):
        read(tmp_path / "m.onnx")


def test_things_that_are_no_file(tmp_path):
    for model, message in ((tmp_path / "gone.onnx", "No such file"), (tmp_path, "Is a directory"), ([], "found list")):
        with pytest.raises(ModelError, match=message):
            convert_from_onnx_model(model)


def test_no_damaged_byte_gives_a_stray_exception():
    random = np.random.default_rng(0)
    for _ in range(600):
        data = bytearray(WHOLE)
        data[random.integers(len(data))] = random.integers(256)
        with contextlib.suppress(Error):
            config_from_onnx_model(data)


def test_external_data(tmp_path):
    path = with_external_data(tmp_path / "mes modèles")
    np.testing.assert_array_equal(results(path), EXPECTED)
    with pytest.raises(ModelError, match="Pass the model's path"):
        results(path.read_bytes())
    data = path.with_name("m.data")
    data.write_bytes(data.read_bytes()[:-1])
    with pytest.raises(ModelError, match=r"'m\.data', which is truncated"):
        results(path)
    data.unlink()
    with pytest.raises(ModelError, match=r"'m\.data', which is missing. Copy it to .*mes modèles"):
        results(path)


@pytest.mark.parametrize("location", ["../m.data", "{}/m.data", "link"])
def test_external_data_stays_in_the_models_folder(tmp_path, location):
    path = with_external_data(tmp_path / "model")
    path.with_name("m.data").rename(tmp_path / "m.data")
    path.with_name("link").symlink_to(tmp_path / "m.data")
    model = onnx.load(path, load_external_data=False)
    model.graph.initializer[0].external_data[0].value = location.format(tmp_path)
    path.write_bytes(model.SerializeToString())
    with pytest.raises(ModelError, match="outside the model's folder"):
        results(path)


def cycle(model):
    model.graph.node[-2].input[0] = model.graph.node[-1].output[0]


def huge_constant(model):
    model.graph.initializer[0].dims.extend([2**20, 2**20])


def many_nodes(model):
    for _ in range(loading.MAX_NODES):
        model.graph.node.add()


DAMAGE = {
    "cycle, among the nodes fc, relu": cycle,
    "node 'Flatten_1' reads the tensor 'quantizer_out0', which nothing produces": lambda m: m.graph.node.pop(0),
    "already has a source": lambda m: m.graph.node.append(m.graph.node[0]),
    "has no outputs": lambda m: m.graph.ClearField("output"),
    "constant 'c0' is damaged": lambda m: m.graph.initializer[0].dims.append(7),
    "constant 'c0' has 1,099,511,627,776 elements; the limit is 268,435,456": huge_constant,
    "input 'x' has 20,000,000,000 elements; the limit": lambda m: set_shape(m, 1, 2, 10**5, 10**5),
    "100,005 nodes; the limit is 100,000": many_nodes,
}


@pytest.mark.parametrize("message", DAMAGE)
def test_damaged_graphs(message):
    DAMAGE[message](model := network())
    with pytest.raises(ModelError, match=message):
        convert_from_onnx_model(model)


def test_an_output_that_nothing_produces_is_not_dropped():
    g = Graph()
    x = g.input(2)
    model = g.model(g.Relu(x), g.Neg(x), g.Abs(x))
    del model.graph.node[1]
    with pytest.raises(ModelError, match="Neg_1_out0"):
        convert_from_onnx_model(model)


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_weights_that_are_not_finite(value):
    with pytest.raises(ModelError, match=r"node 'weights' \(Quant\): .*NaN"):
        convert_from_onnx_model(network(np.where(WEIGHTS > 0.5, value, WEIGHTS)))


def test_a_zero_scale():
    with pytest.raises(ModelError, match=r"node 'quantizer' \(Quant\): .*scale"):
        convert_from_onnx_model(network(scale=0.0))


def test_a_symbolic_image_size():
    model = set_shape(network(), "batch", 2, "height", "width")
    with pytest.raises(ModelError, match=r"\(batch, 2, height, width\).*input_shape=\(1, 2, 32, 32\)"):
        results(model)
    for shape in ((1, 2, 3, 3), [2, 3, 3], {"x": (1, 2, 3, 3)}, "2x3x3"):
        config = config_from_onnx_model(model, input_shape=shape)
        np.testing.assert_array_equal(results(model, hls_config=config, input_shape=shape), EXPECTED)
    with pytest.raises(ConfigError, match=r"input_shape \(3, 3, 3\) does not fit"):
        results(model, input_shape=(3, 3, 3))
    with pytest.raises(ConfigError, match=r"no input 'xx'\. Did you mean 'x'"):
        results(model, input_shape={"xx": (2, 3, 3)})


def list_constants_as(model, values):
    values.extend(helper.make_tensor_value_info(c.name, c.data_type, c.dims) for c in model.graph.initializer)


def rename(model, *names):
    for node, name in zip(model.graph.node, names):
        node.name = name


def constant_nodes(model):
    model.graph.node.extend(helper.make_node("Constant", [], [c.name], value=c) for c in model.graph.initializer)
    model.graph.ClearField("initializer")


def brevitas_domain(model):
    model.graph.node[0].domain = "onnx.brevitas"
    model.opset_import.pop()


def function(model):
    body, opsets = [helper.make_node("Relu", ["a"], ["b"])], [helper.make_opsetid("", 20)]
    model.functions.append(helper.make_function("torch.nn", "Block", ["a"], ["b"], body, opsets))
    model.opset_import.append(helper.make_opsetid("torch.nn", 1))
    model.graph.node[-1].op_type, model.graph.node[-1].domain = "Block", "torch.nn"


def baked_batch(model):
    set_shape(model, 16, 2, 3, 3).graph.initializer.append(numpy_helper.from_array(np.array([16, -1]), "shape"))
    model.graph.node[1].op_type = "Reshape"
    model.graph.node[1].input.append("shape")


ODDITIES = {
    "symbolic batch": lambda m: set_shape(m, "N", 2, 3, 3),
    "unknown batch": lambda m: set_shape(m, None, 2, 3, 3),
    "batch of -1": lambda m: set_shape(m, -1, 2, 3, 3),
    "batch of 16 in a shape": baked_batch,
    "constants as inputs": lambda m: list_constants_as(m, m.graph.input),
    "constants as outputs": lambda m: list_constants_as(m, m.graph.output),
    "constant nodes": constant_nodes,
    "no names": lambda m: rename(m, *[""] * 5),
    "one name": lambda m: rename(m, "x", "X", "x", "x", "x"),
    "odd names": lambda m: rename(m, "int", "1", "*/ é\n", "层", "a" * 999),
    "nodes out of order": lambda m: m.graph.node.reverse(),
    "an unused node": lambda m: m.graph.node.append(helper.make_node("LSTM", ["x"], ["unused"])),
    "no opset import": lambda m: m.ClearField("opset_import"),
    "brevitas's domain": brevitas_domain,
    "a module as a function": function,
}


@pytest.mark.parametrize("oddity", ODDITIES)
def test_oddities_of_exports(oddity):
    ODDITIES[oddity](model := network())
    before = model.SerializeToString()
    np.testing.assert_array_equal(results(model, hls_config=config_from_onnx_model(model)), EXPECTED)
    assert model.SerializeToString() == before


def flatten_by_shape(g, x):
    return g.Reshape(x, g.Concat(g.Unsqueeze(g.Gather(g.Shape(x), 0), [0]), [-1], axis=0))


@pytest.mark.parametrize(
    "options",
    [
        {"opset": 6},
        {"opset": onnx.defs.onnx_opset_version()},
        {"flatten": flatten_by_shape},
        {"flatten": lambda g, x: g.Clip(g.Flatten(x), None, 9.0)},
    ],
    ids=["oldest opset", "newest opset", "shape arithmetic", "an empty optional input"],
)
def test_ways_to_write_one_graph(options):
    np.testing.assert_array_equal(results(network(**options)), EXPECTED)


@pytest.mark.parametrize("model", [WHOLE, network(), ModelWrapper(network())], ids=["bytes", "proto", "wrapper"])
def test_ways_to_give_a_model(model):
    np.testing.assert_array_equal(results(model), EXPECTED)


@pytest.mark.parametrize("op", ["Add", "Max", "Concat"])
def test_constants_that_repeat_for_each_sample_of_the_export(op):
    g, row = Graph(), np.arange(3) / 4
    x, attributes = g.quant(g.input(3, name="x"), 4, 0.25), {"axis": 1} if op == "Concat" else {}
    model = g.model(g.node(op, g.Expand(row, [1, 3]), x, **attributes))
    wanted = evaluate(model, X[:, 0, 0])
    model.graph.initializer[-1].CopyFrom(numpy_helper.from_array(np.array([4, 3]), model.graph.initializer[-1].name))
    np.testing.assert_array_equal(evaluate(set_shape(model, 4, 3), X[:, 0, 0]), wanted)
    assert_exact(model)
