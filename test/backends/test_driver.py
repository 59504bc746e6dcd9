"""The deployed driver, against a stand-in for PYNQ whose DMA feeds the compiled AXI top."""

import dataclasses
import functools
import importlib.util
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
import pytest
from embeddings import looked_up
from graphs import Graph
from loaded import cnn, retrained
from vendor_tools import STAND_INS, VendorTools

from hls4ml_q.converters import convert_from_onnx_model
from hls4ml_q.host.image import WeightImage
from hls4ml_q.host.stages import apply_stages

EXAMPLES = Path(__file__).parents[2] / "example-models"


@dataclass
class Deployment:
    model: object
    project: Path
    folder: Path

    @property
    def frame_bytes(self):
        interface = self.model._design.schedule.interface
        return max(interface.frame_bytes(ports) for ports in (interface.inputs, interface.outputs))


@pytest.fixture(scope="module")
def deploy(tmp_path_factory):
    @functools.cache
    def deploy(path, external=None, **keywords):
        if external:
            layers = {external: {"WeightMemory": "external"}}
            keywords["hls_config"] = {"Model": {"ReloadableWeights": True, "TargetFPS": 1e4}, "LayerName": layers}
        root = tmp_path_factory.mktemp("driver")
        project = root / "project"
        model = convert_from_onnx_model(str(path), output_dir=str(project), project_name="net", **keywords)
        with pytest.MonkeyPatch.context() as monkeypatch:
            VendorTools(root, monkeypatch, root / "bench").install("vitis-run", "vivado")
            report = model.build(csim=False, bitfile=True)
        sources = [STAND_INS / "dma.cpp", "firmware/net.cpp", "firmware/net_axi.cpp"]
        flags = ["-std=c++14", "-shared", "-fPIC", "-fno-gnu-unique", "-Ifirmware", "-Ifirmware/nnet_utils/cpu"]
        flags += [f"-DLAYOUT={external}_fetched_layout"] * bool(external)
        subprocess.run(["g++", *flags, *sources, "-o", "dma.so"], cwd=project, check=True)
        return Deployment(model, project, Path(shutil.copytree(report["Deployment"], root / "on the board")))

    return deploy


def load_module(path):
    spec = importlib.util.spec_from_file_location(path.stem, path)
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return module


@pytest.fixture
def pynq(monkeypatch):
    monkeypatch.setenv("XILINX_XRT", "/usr")
    monkeypatch.setitem(sys.modules, "pynq", module := load_module(STAND_INS / "pynq.py"))
    return module


@pytest.fixture
def start(pynq, monkeypatch):
    def start(deployment, **keywords):
        monkeypatch.setenv("STAND_IN_PROJECT", str(deployment.project))
        monkeypatch.syspath_prepend(deployment.folder)
        return load_module(deployment.folder / "driver.py").Accelerator(**keywords)

    return start


@pytest.fixture
def digits(deploy):
    return deploy(EXAMPLES / "digits_mlp.onnx", board="pynq-z2")


@pytest.fixture
def frames(digits):
    [port] = digits.model._design.schedule.interface.inputs
    return np.random.default_rng(0).random((5, *port.shape), np.float32)


def assert_same(got, expected):
    assert type(got) is type(expected)
    for left, right in zip(*(side if isinstance(side, list) else [side] for side in (got, expected)), strict=True):
        np.testing.assert_array_equal(left, right, strict=True)


@pytest.mark.parametrize(
    ("name", "outputs", "keywords"),
    [
        ("mobilenet_uint8", 1, {"board": "zcu104"}),
        ("small/pool_edges", 3, {"board": "pynq-z2", "io_type": "io_stream"}),
        ("small/pool_edges", 3, {"board": "kv260", "io_type": "io_parallel", "axi_width": 256}),
    ],
)
def test_the_driver_gives_predicts_results(shared, deploy, start, pynq, name, outputs, keywords):
    deployment = deploy(shared / "models" / f"{name}.onnx", **keywords)
    with np.load(shared / "models" / f"{name}.npz") as data:
        x = data["x0"][:3]
    expected = deployment.model.predict(x)
    ports = expected if outputs > 1 else [expected]
    assert len(ports) == outputs and not any(np.array_equal(port[0], port[1]) for port in ports)

    pynq.board.dma_limit = 3 * deployment.frame_bytes - 1
    accelerator = start(deployment)
    for frame in (0, 1, 0):
        assert_same(accelerator.predict(x[frame]), deployment.model.predict(x[frame]))
    one = pynq.board.sent[0]
    assert_same(accelerator.predict(x), expected)
    assert pynq.board.sent == [one, one, one, 2 * one, one]
    assert (pynq.board.loads, pynq.board.bytes_held) == (1, 0)


def test_buffers_are_bounded_and_a_frame_must_fit_the_dma(digits, frames, start, pynq):
    expected = digits.model.predict(frames.astype(float))
    assert_same(start(digits, buffer_bytes=1).predict(frames.astype(float)), expected)
    assert len(pynq.board.sent) == len(frames)
    pynq.board.dma_limit = digits.frame_bytes - 1
    with pytest.raises(ValueError, match="the DMA moves at most"):
        start(digits).predict(frames)


@pytest.mark.parametrize(
    ("fault", "error", "words"),
    [
        ("no TLAST", TimeoutError, "did not finish its output"),
        ("early TLAST", RuntimeError, "the IP sent"),
        ("bus error", RuntimeError, "sendchannel halted on a slave error"),
        ("write error", RuntimeError, "recvchannel halted on a bad address"),
        ("Ctrl-C", KeyboardInterrupt, None),
    ],
)
def test_a_fault_raises_and_the_next_call_starts_clean(digits, frames, start, pynq, fault, error, words):
    accelerator = start(digits, timeout=0.01)
    pynq.board.fault = fault
    with pytest.raises(error, match=words):
        accelerator.predict(frames[:2])
    pynq.board.fault = None
    assert_same(accelerator.predict(frames[2:]), digits.model.predict(frames[2:]))
    assert pynq.board.bytes_held == 0


def test_a_dma_that_does_not_stop_is_not_reprogrammed(digits, frames, start, pynq):
    accelerator = start(digits, timeout=0.01)
    pynq.board.fault = "stuck"
    with pytest.raises(RuntimeError, match=r"does not finish its bursts.*Restart the board"):
        accelerator.predict(frames)
    assert pynq.board.loads == 1


def test_the_clock_stays_within_what_timing_was_closed_for(digits, start, pynq):
    (digits.folder / "clock_hz.txt").write_text("187500000\n")
    try:
        with pytest.warns(UserWarning, match="gives 166.7 MHz, not 187.5 MHz"):
            assert start(digits).clock_mhz == pynq.Clocks.fclk0_mhz == 1000 / 6  # 200 MHz is nearer
        assert pynq.board.started_mhz == [1000 / 6]
    finally:
        shutil.copy(digits.project / "deploy/clock_hz.txt", digits.folder)


def test_bad_input_never_reaches_the_dma(digits, frames, start, pynq):
    accelerator = start(digits)
    for bad, words in [(frames[..., 1:], "has the shape"), (frames * np.nan, "not finite"), (frames * 1j, "real")]:
        with pytest.raises(ValueError, match=words):
            accelerator.predict(bad)
    assert pynq.board.sent == []


def test_the_command_needs_only_its_folder(digits, frames, tmp_path, monkeypatch):
    (tmp_path / "hls4ml_q.py").write_text("raise ImportError('a board does not have it')")
    shutil.copy(STAND_INS / "pynq.py", tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.delenv("XILINX_XRT", raising=False)  # as after sudo
    monkeypatch.setenv("STAND_IN_PROJECT", str(digits.project))
    np.save(tmp_path / "x.npy", frames)

    def run(folder, name):
        command = [sys.executable, folder / "driver.py", name, "-o", "y.npy"]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    assert run(digits.folder, "x.npy").returncode == 0
    assert_same(np.load(tmp_path / "y.npy"), digits.model.predict(frames))
    assert run(digits.folder, "absent.npy").stderr.startswith("error: ")
    assert "Copy the folder deploy/" in run(digits.project / "driver", "x.npy").stderr
    (tmp_path / "pynq.py").write_text("raise ImportError('No module named pynq')")
    assert "source /etc/profile.d/pynq_venv.sh" in run(digits.folder, "x.npy").stderr


@pytest.mark.parametrize("bits", [31, 32])
def test_a_wrapping_input_needs_no_integers_of_more_than_32_bits(bits):
    """NumPy's default integer on a Pynq-Z2 has 32."""
    low, high = np.int32(-(2 ** (bits - 1))), np.int32(2 ** (bits - 1) - 1)
    stage = {"op": "round", "mode": "floor", "zero": 0, "low": low, "high": high, "overflow": "wrap"}
    assert apply_stages([stage], [5, 2 ** (bits - 1), -(2**bits) - 3]).tolist() == [5, low, -3]


@pytest.mark.parametrize("fault", [None, "no TLAST"])
def test_an_overflow_of_a_guessed_type_is_an_error(deploy, start, pynq, tmp_path, fault):
    g = Graph()
    hidden = g.Relu(g.MatMul(g.input(32, name="x"), weights := g.noise(32, 8) / 4), name="hidden")
    onnx.save(g.model(g.MatMul(hidden, g.noise(8, 2))), tmp_path / "floats.onnx")
    deployment = deploy(tmp_path / "floats.onnx", board="pynq-z2")
    accelerator, x = start(deployment, timeout=0.01), g.noise(3, 32)
    np.testing.assert_array_equal(accelerator.predict(x), deployment.model.predict(x))
    with pytest.raises(ValueError, match=r"input 'x' overflows in sample 0.*calibrate"):
        accelerator.predict(np.full(32, 200))
    pynq.board.fault = fault  # the reload after it clears the flag
    with pytest.raises(ValueError, match=r"layer 'hidden' overflows.*calibrate"):
        accelerator.predict(127 * np.sign(weights[:, 0]))
    assert pynq.board.loads == 2


def test_the_driver_loads_the_image_and_later_ones_and_refuses_others_unwritten(deploy, start, pynq, tmp_path):
    onnx.save(cnn(), tmp_path / "first.onnx")
    deployment = deploy(tmp_path / "first.onnx", "last", board="kv260")
    model, x = deployment.model, np.random.default_rng(0).normal(size=(3, 2, 6, 4))
    accelerator = start(deployment)
    assert_same(accelerator.predict(x), first := model.predict(x))

    image = model.load_weights(retrained(cnn()))
    data, writes = image.read_bytes(), pynq.board.writes
    foreign = dataclasses.replace(WeightImage.from_bytes(data), identity=1).to_bytes()
    for content, cause in ((data[:-9], "truncated or damaged"), (foreign, "is for the design 0000000000000001")):
        (tmp_path / "bad.bin").write_bytes(content)
        with pytest.raises(ValueError, match=cause):
            accelerator.load_weights(tmp_path / "bad.bin")
    assert pynq.board.writes == writes
    assert_same(accelerator.predict(x), first)

    pynq.board.most_bytes_held = 0
    accelerator.load_weights(image)
    assert pynq.board.most_bytes_held == 0  # no second buffer
    assert_same(accelerator.predict(x), model.predict(x))
    assert not np.array_equal(model.predict(x), first) and len(pynq.board.memory) == 1


def test_the_driver_places_a_table_and_refuses_an_index_outside_it(deploy, start, tmp_path):
    g = Graph()
    onnx.save(g.model(looked_up(g, 300, 20, 1)), tmp_path / "table.onnx")
    deployment, x = deploy(tmp_path / "table.onnx", "words", board="kv260"), np.array([[0], [299], [-7]])
    accelerator = start(deployment)
    assert_same(accelerator.predict(x), deployment.model.predict(x))
    with pytest.raises(ValueError, match="index outside its table"):
        accelerator.predict(np.array([[300]]))
