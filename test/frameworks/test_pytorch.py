"""PyTorch and Brevitas models convert without an export step, and give what they give in PyTorch."""

import re
import shlex
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from checks import evaluate

import hls4ml_q
from hls4ml_q.converters import export_to_onnx


@pytest.fixture(autouse=True)
def torch():
    torch = pytest.importorskip("torch", reason="install the extra 'frameworks'")
    torch.manual_seed(0)
    return torch


@pytest.fixture
def module(torch):
    def make(forward, **children):
        model = type("Net", (torch.nn.Module,), {"forward": forward})()
        for name, child in children.items():
            model.add_module(name, child)
        return model

    return make


@pytest.fixture
def cnn(torch, module):
    def forward(self, image):
        return self.head(torch.relu(self.norm(self.conv(image))).flatten(1))

    nn = torch.nn
    head = nn.Sequential(nn.Dropout(), nn.Linear(12, 5), nn.Tanh(), nn.Linear(5, 3))
    return module(forward, conv=nn.Conv2d(2, 3, (3, 2)), norm=nn.BatchNorm2d(3), head=head)


def normal(*shape):
    return np.random.default_rng(0).normal(size=shape).astype(np.float32)


def own(torch, model, *inputs):
    return model.eval()(*map(torch.tensor, inputs)).detach().numpy()


def test_an_hls4ml_script_runs_with_the_modules_names(torch, cnn, tmp_path):
    config = hls4ml_q.utils.config_from_pytorch_model(cnn, (2, 4, 3), granularity="name", backend="Vitis")
    assert list(config["LayerName"]) == ["image", "conv", "relu", "flatten", "head_1", "head_2", "head_3"]
    config["LayerName"]["head_1"]["Precision"]["weight"] = "fixed<14,1>"
    model, x = hls4ml_q.converters.convert_from_pytorch_model(cnn, tmp_path, hls_config=config), normal(9, 2, 4, 3)
    assert cnn.training and cnn.head[0].training and not cnn.norm.running_mean.any()
    assert "fixed<14,1>" in model.summary()
    np.testing.assert_allclose(model.predict(x), own(torch, cnn, x), atol=2e-3)


def test_inputs_may_come_with_their_channels_last(torch, cnn, tmp_path):
    x = normal(9, 2, 4, 3)
    config = hls4ml_q.config_from_pytorch_model(
        cnn, (2, 4, 3), channels_last_conversion="internal", calibration_data=np.moveaxis(x, 1, -1)
    )
    model = hls4ml_q.convert_from_pytorch_model(cnn, tmp_path, hls_config=config)
    np.testing.assert_allclose(model.predict(np.moveaxis(x, 1, -1)), own(torch, cnn, x), atol=2e-3)


def test_tokens_a_recurrent_layer_and_a_dict_of_results(torch, module):
    def forward(self, tokens, bias):
        return {"scores": self.gru(self.table(tokens))[0][:, -1] + bias, "nothing": None}

    model = module(forward, table=torch.nn.Embedding(7, 3), gru=torch.nn.GRU(3, 2, batch_first=True))
    proto = export_to_onnx(model, input_shape=[(4,), (2,)], input_dtypes=[torch.int64, np.float32])
    assert [port.name for port in proto.graph.input] == ["tokens", "bias"]
    inputs = np.arange(20).reshape(5, 4) % 7, normal(5, 2)
    wanted = model(*map(torch.tensor, inputs))["scores"].detach()
    np.testing.assert_allclose(evaluate(proto, *inputs), wanted, atol=5e-3)


def test_a_frozen_transformer_keeps_its_padding_mask(torch, module):
    encoder = torch.nn.TransformerEncoder(torch.nn.TransformerEncoderLayer(4, 2, 8, batch_first=True), 1)
    model = module(lambda self, x, padding: self.encoder(x, src_key_padding_mask=padding), encoder=encoder)
    proto = export_to_onnx(model.requires_grad_(False), input_shape=[(5, 4), (5,)], input_dtypes=["float32", "bool"])
    assert [port.name for port in proto.graph.input] == ["x", "padding"] and torch.backends.mha.get_fastpath_enabled()


def test_the_second_exporter_takes_what_the_first_cannot(torch, module, capfd):
    model = module(lambda self, x: torch.special.expit(self.fc(x)).fliplr(), fc=torch.nn.Linear(3, 3))
    proto, x = export_to_onnx(model, input_shape=(3,)), normal(5, 3)
    assert "fc" in {node.name for node in proto.graph.node} and capfd.readouterr().out == ""
    np.testing.assert_allclose(evaluate(proto, x), own(torch, model, x), atol=1e-3)


def test_a_brevitas_model_is_exact(torch, tmp_path):
    qnn = pytest.importorskip("brevitas.nn")
    model = torch.nn.Sequential(
        qnn.QuantIdentity(bit_width=5),
        qnn.QuantLinear(6, 8, weight_bit_width=3),
        qnn.QuantReLU(bit_width=4),
        qnn.QuantLinear(8, 3, weight_bit_width=4),
        qnn.QuantIdentity(return_quant_tensor=True),
    )
    model(torch.tensor(x := normal(50, 6)))  # it learns its scales
    config = hls4ml_q.config_from_pytorch_model(model, (6,), granularity="name")
    assert {"_0", "_1", "_2", "_3", "_4"} <= set(config["LayerName"])
    design = hls4ml_q.convert_from_pytorch_model(model, tmp_path, hls_config=config)
    assert design.verify(x).exact
    np.testing.assert_allclose(design.predict(x), model.eval()(torch.tensor(x)).value.detach(), atol=1e-6)


def test_quantize_takes_a_module_and_tensors(torch, cnn, tmp_path):
    x = normal(200, 2, 4, 3)
    with ThreadPoolExecutor(1) as pool:
        result = hls4ml_q.quantize(cnn, torch.tensor(x), max_loss=0.1, output_dir=tmp_path, executor=pool)
    wanted = own(torch, cnn, x)
    assert result.met and "head_1" in str(result)
    assert np.std(evaluate(result.model, x) - wanted) < 0.12 * wanted.std(0).mean()


def test_a_model_that_branches_on_its_data_is_refused(torch, module):
    model = module(lambda self, x: self.fc(x) if x[0, 0] > 0 else -self.fc(x), fc=torch.nn.Linear(3, 2))
    with pytest.raises(hls4ml_q.ModelError, match=r"With TorchScript: output 0 differs from the model's by \d+%"):
        export_to_onnx(model, input_shape=(3,))


def test_mistakes_are_explained(cnn):
    with pytest.raises(hls4ml_q.ConfigError, match="does not know its input's shape"):
        hls4ml_q.convert_from_pytorch_model(cnn)
    with pytest.raises(hls4ml_q.ModelError, match=r"fails on a batch of one, of float32 \(1, 1, 2, 4, 3\).*no batch"):
        hls4ml_q.convert_from_pytorch_model(cnn, input_shape=(1, 2, 4, 3))
    with pytest.raises(hls4ml_q.ConfigError, match="input_dtypes: 'text' is unknown"):
        hls4ml_q.convert_from_pytorch_model(cnn, input_shape=(2, 4, 3), input_dtypes="text")
    with pytest.raises(hls4ml_q.ModelError, match=r"found a PyTorch model.*convert_from_pytorch_model"):
        hls4ml_q.convert_from_keras_model(cnn)
    with pytest.raises(hls4ml_q.ModelError, match="convert_from_pytorch_model"):
        hls4ml_q.convert_from_onnx_model(cnn)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("kind", ["weights", "TorchScript"])
def test_the_advice_for_a_file_works(torch, cnn, kind, tmp_path):
    path, x = tmp_path / "it's $a net.pt", normal(5, 2, 4, 3)
    if kind == "weights":
        torch.save(cnn.state_dict(), path)
    else:
        torch.jit.trace(cnn.eval(), torch.tensor(x)).save(path)
    with pytest.raises(hls4ml_q.ModelError) as error:
        hls4ml_q.convert_from_pytorch_model(path)
    for line in str(error.value).splitlines()[1:]:
        code = shlex.split(line)[2] if re.match(" *python -c", line) else line.strip()
        exec(code, {"torch": torch, "hls4ml_q": hls4ml_q, "model": cnn, "SHAPE": (2, 4, 3)})
    np.testing.assert_allclose(evaluate(path.with_suffix(".onnx"), x), own(torch, cnn, x), atol=2e-3)
