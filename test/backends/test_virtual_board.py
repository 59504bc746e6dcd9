"""The serial driver against the simulated top of a board, on a good line and on a bad one."""

import dataclasses
import shutil
from unittest import mock

import numpy as np
import pytest
from graphs import Graph
from loaded import retrained
from small_boards import INPUTS, OWN_BOARD, accelerator, small_mlp, virtual_port, written

from hls4ml_q.backends.open_flow import boards
from hls4ml_q.host import serial_link
from hls4ml_q.host.driving import read_image
from hls4ml_q.host.serial_board import boot_image

pytestmark = pytest.mark.skipif(not shutil.which("verilator"), reason="install verilator")

X = np.random.default_rng(0).normal(size=(300, INPUTS)).astype(np.float32)


class Line:
    """Stands between the driver and a port. `sending` and `receiving` may change the bytes that pass."""

    def __init__(self, port, sending=bytes, receiving=bytes):
        self.port, self.sending, self.receiving, self.name = port, sending, receiving, port.name
        self.sent = 0
        port.timeout = 0.002

    @property
    def in_waiting(self):
        return self.port.in_waiting

    def write(self, data):
        self.sent += len(data)
        self.port.write(self.sending(data))

    def read(self, count):
        return self.receiving(self.port.read(count))


def noise(seed, bytes_between_faults):
    """It loses, damages and repeats bytes, and makes flags and escapes of them."""
    rng = np.random.default_rng(seed)

    def disturbed(data):
        pieces = [bytes([byte]) for byte in data]
        for place in np.flatnonzero(rng.random(len(data)) < 1 / bytes_between_faults):
            flipped = bytes([data[place] ^ 1 << rng.integers(8)])
            pieces[place] = [b"", flipped, 2 * pieces[place], b"\x7e", b"\x7d"][rng.integers(5)]
        return b"".join(pieces)

    return disturbed


@pytest.fixture(scope="module")
def reloadable(tmp_path_factory):
    """With one layer in SPRAM. It takes a frame more slowly than the simulated UART brings one."""
    source, layers = Graph(3), {"first": {"WeightMemory": "ultra"}}
    hidden = source.dense(source.quant(source.input(INPUTS), 8), 64, name="first")
    model = source.model(source.dense(source.quant(source.Relu(hidden), 3, signed=False), 4, name="last"))
    return written(tmp_path_factory.mktemp("board"), "icebreaker", model, layers, ReloadableWeights=True)


def test_the_design_loads_itself_from_the_flash_with_no_host(reloadable):
    image = read_image(reloadable._design.folder / "weights.bin")
    with virtual_port(reloadable) as port:
        line = Line(port)
        board = accelerator(reloadable, line)
        assert line.sent < len(image.records)
        np.testing.assert_array_equal(board.predict(X), reloadable.predict(X))


def test_a_busy_design_refuses_data_and_loses_none(reloadable):
    with virtual_port(reloadable) as port:
        board, flags = accelerator(reloadable, port), []
        request = board._link._request

        def recorded(command, data=b""):
            reply = request(command, data)
            flags.append(reply[0] & 1 or not data)
            return reply

        board._link._request = recorded
        np.testing.assert_array_equal(board.predict(np.tile(X, (4, 1))), np.tile(reloadable.predict(X), (4, 1)))
    assert not all(flags)


def test_a_noisy_line_gives_retries_and_the_same_results(reloadable):
    with virtual_port(reloadable) as port, mock.patch.object(serial_link, "_LEAST_PATIENCE", 0.02):
        board = accelerator(reloadable, Line(port, noise(1, 1500), noise(2, 400)))
        np.testing.assert_array_equal(board.predict(X), reloadable.predict(X))
    assert board.retries > 3


def test_a_request_that_arrives_twice_counts_once(reloadable):
    with virtual_port(reloadable) as port:
        line, lost = Line(port), set()
        board = accelerator(reloadable, line)
        reply = board._link._reply

        def every_other(header, *times):
            found = reply(header, *times)
            lost.symmetric_difference_update({"lost"})
            return None if lost else found

        board._link._reply = every_other
        np.testing.assert_array_equal(board.predict(X), reloadable.predict(X))


def test_a_cut_line_is_an_error_and_the_next_call_works(reloadable):
    with virtual_port(reloadable) as port:
        line = Line(port)
        board = accelerator(reloadable, line)
        cut_at, board._link._timeout = line.sent + 700, 0.3
        line.sending = lambda data: data[: max(cut_at - line.sent + len(data), 0)]
        with pytest.raises(TimeoutError, match="no intact reply came from /dev/"):
            board.predict(X)
        line.sending, board._link._timeout = bytes, 60
        np.testing.assert_array_equal(board.predict(X[:5]), reloadable.predict(X[:5]))


def test_a_board_that_lost_its_power_is_an_error_and_the_next_call_works(reloadable):
    with virtual_port(reloadable) as port, virtual_port(reloadable) as restarted:
        line = Line(port)
        board = accelerator(reloadable, line)
        line.port, restarted.timeout = restarted, port.timeout
        with pytest.raises(RuntimeError, match="lost its power"):
            board.predict(X[:5])
        np.testing.assert_array_equal(board.predict(X[:5]), reloadable.predict(X[:5]))


@pytest.mark.parametrize("fault", ["erased", "one bit", "another design"])
def test_a_wrong_flash_starts_nothing_and_the_driver_sends_its_own_weights(reloadable, fault):
    def wrong(image):
        if fault == "another design":
            return boot_image(dataclasses.replace(image, identity=image.identity + 1))
        right = boot_image(image)
        return b"\xff" if fault == "erased" else right[:40] + bytes([right[40] ^ 4]) + right[41:]

    with mock.patch.object(boards, "boot_image", wrong), virtual_port(reloadable) as port:
        link = serial_link.Link(port, 115_200, 60)
        link.reset()
        assert link.loaded().failed
        link._timeout = 0.2
        with pytest.raises(TimeoutError):
            link.transfer(bytes(INPUTS), 1)
        np.testing.assert_array_equal(accelerator(reloadable, port).predict(X[:5]), reloadable.predict(X[:5]))


def test_new_weights_go_through_the_uart_on_a_board_without_a_flash(tmp_path):
    model = written(tmp_path, "upduino", ReloadableWeights=True)
    with virtual_port(model) as port:
        board, before = accelerator(model, port), model.predict(X)
        np.testing.assert_array_equal(board.predict(X), before)
        (tmp_path / "cut.bin").write_bytes((tmp_path / "weights.bin").read_bytes()[:-1])
        with pytest.raises(ValueError, match="truncated"):
            board.load_weights(tmp_path / "cut.bin")
        board.load_weights(model.load_weights(retrained(small_mlp())))
        board.reset()
        np.testing.assert_array_equal(board.predict(X), model.predict(X))
    assert not np.array_equal(model.predict(X), before)


@pytest.mark.parametrize(("name", "period"), [("icebreaker", None), ("ulx3s-25f", 10)])
def test_external_weights_are_read_from_the_flash_in_each_frame(tmp_path, name, period):
    layers = {layer: {"WeightMemory": "external"} for layer in ("first", "last")}
    model = written(tmp_path, name, layers=layers, ReloadableWeights=True, clock_period=period)
    assert model.estimate()["FPS"] == model.estimate()["BoardLimits"]["Flash"]
    with virtual_port(model) as port:
        board = accelerator(model, port)
        np.testing.assert_array_equal(board.predict(X[:20]), before := model.predict(X[:20]))
        with pytest.raises(RuntimeError, match=r"flash holds other weights.*hls4ml-q program"):
            board.load_weights(model.load_weights(retrained(small_mlp())))
        np.testing.assert_array_equal(board.predict(X[:20]), before)


def test_a_flash_with_one_lane_on_a_board_of_the_users(tmp_path):
    (devices := tmp_path / "devices.yml").write_text(OWN_BOARD)
    model = written(tmp_path / "project", "mine", layers={"first": {"WeightMemory": "external"}}, device_file=devices)
    with virtual_port(model) as port:
        np.testing.assert_array_equal(accelerator(model, port).predict(X[:5]), model.predict(X[:5]))


def test_an_overflow_and_another_design_are_errors(tmp_path, reloadable):
    g = Graph()
    hidden = g.Relu(g.MatMul(g.input(32, name="x"), weights := g.noise(32, 8) / 4), name="hidden")
    model, x = written(tmp_path, "tang-nano-20k", g.model(g.MatMul(hidden, g.noise(8, 2)))), g.noise(3, 32)
    with virtual_port(model) as port:
        with pytest.raises(RuntimeError, match=r"the board holds the design \w{16}, and this driver is for"):
            accelerator(reloadable, port)
        board = accelerator(model, port)
        with pytest.raises(ValueError, match=r"layer 'hidden' overflows.*calibrate"):
            board.predict(127 * np.sign(weights[:, 0]))
        np.testing.assert_array_equal(board.predict(x), model.predict(x))
