"""Designs for the serial boards that are small enough to route in seconds, and their drivers."""

import contextlib
import json

import serial
from graphs import Graph

from hls4ml_q import convert_from_onnx_model
from hls4ml_q.backends.open_flow.virtual_board import simulated_board
from hls4ml_q.host.serial_board import SerialAccelerator

INPUTS = 12
OWN_BOARD = """
Boards:
  Mine:
    Part: iCE40UP5K-SG48
    Oscillator: {Pin: 20, Frequency: 16}
    Uart: {Rx: 6, Tx: 9}
    Flash: {Select: 16, Clock: 15, Data: [14, 17], Bytes: 0x100000, Offset: 0x20000}
"""


def small_mlp(seed=1):
    g = Graph(seed)
    hidden = g.dense(g.quant(g.input(INPUTS), 8), 8, name="first")
    return g.model(g.dense(g.quant(g.Relu(hidden), 3, signed=False), 4, name="last"))


def written(folder, board, source=None, layers=None, **settings):
    keywords = {key: settings.pop(key) for key in list(settings) if key.islower()}
    config = {"Model": {"TargetFPS": 1e4, "PipelineStyle": "dataflow", **settings}, "LayerName": layers or {}}
    model = convert_from_onnx_model(source or small_mlp(), folder, hls_config=config, board=board, **keywords)
    model.write()
    return model


@contextlib.contextmanager
def virtual_port(model):
    with simulated_board(model._project.description) as board, serial.Serial(board.port) as port:
        yield port


def accelerator(model, port, timeout=60):
    folder = model._design.folder / "driver"
    return SerialAccelerator(port, folder, json.loads((folder / "link.json").read_text()), timeout)
