"""Convert, compile and predict, beside hls4ml and ONNX Runtime on the same network.

    python benchmarks/emulation.py MODEL.onnx [MODEL.onnx ...] [--without-hls4ml] [--engine FPS] [--state PRECISION]

hls4ml gets the model as its manual asks: cleaned, channels-last, with MatMul for Gemm; that is not timed.
It uses io_stream for convolutions and io_parallel otherwise. Our speed does not depend on that choice.
ONNX Runtime gets the network in float32, with its weights quantized beforehand and no other quantizer, and runs it at
whichever of several batch sizes is fastest. Each tool has a process of its own, and rates are the best of five runs.
Rates on one thread are by CPU time. For the speed-up with two, runs on one and two threads alternate by the wall clock,
because the two cores of a virtual machine are at times one real core.
"""

from __future__ import annotations

import argparse
import contextlib
import io
import logging
import math
import multiprocessing
import os
import resource
import tempfile
import time
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from onnx import GraphProto, NodeProto, load
from onnx.helper import make_node, tensor_dtype_to_np_dtype
from onnx.reference import ReferenceEvaluator
from qonnx.core.modelwrapper import ModelWrapper
from qonnx.custom_op.registry import getCustomOp
from qonnx.transformation.channels_last import ConvertToChannelsLastAndClean
from qonnx.transformation.gemm_to_matmul import GemmToMatMul
from qonnx.util.cleanup import cleanup_model
from tabulate import tabulate

RUNS = 5
SECONDS_A_RUN = 0.25
LONGEST_CALL = 1  # seconds, for which a batch is still tried
MAX_VALUES = 1 << 26
TOKENS = 1000  # that an integer input is drawn from
QUANTIZERS = ("Quant", "IntQuant", "BipolarQuant", "Trunc", "QuantizeLinear", "DequantizeLinear")


def seconds(predict: Callable[[np.ndarray], object], x: np.ndarray, clock: Callable[[], float]) -> float:
    start = clock()
    predict(x)
    return clock() - start


def cpu_seconds() -> float:
    """Of this process and the compilers that it has run."""
    return sum(os.times()[:4])


@dataclass(frozen=True)
class Input:
    shape: Sequence[int]
    dtype: np.dtype

    @classmethod
    def of(cls, graph: GraphProto) -> Input:
        constants = {constant.name for constant in graph.initializer}
        tensor = next(port for port in graph.input if port.name not in constants).type.tensor_type
        return cls([axis.dim_value for axis in tensor.shape.dim[1:]], tensor_dtype_to_np_dtype(tensor.elem_type))

    def frames(self, count: int) -> np.ndarray:
        random, shape = np.random.default_rng(0), (count, *self.shape)
        is_real = self.dtype.kind == "f"
        return random.random(shape, np.float32) if is_real else random.integers(0, TOKENS, shape, self.dtype)


def rates(
    port: Input, *predictors: Callable[[np.ndarray], object], clock: Callable[[], float] = time.process_time
) -> list[float]:
    """Frames a second of each, on one batch that takes long enough to time."""
    x = port.frames(2)
    while seconds(predictors[0], x, clock) < SECONDS_A_RUN / 2 and x.size < MAX_VALUES:
        x = port.frames(2 * len(x))
    runs = [[seconds(predict, x, clock) for predict in predictors] for _ in range(RUNS)]
    return list(len(x) / np.min(runs, axis=0))


def ours(path: Path, engine: float | None, state: str | None) -> dict[str, float]:
    import hls4ml_q

    config, target = {"Model": {}}, {"io_type": "io_stream"}
    if engine:
        config["Model"] = {"TargetFPS": engine}
        target = {"backend": "Verilog", "board": "kv260", "clock_period": 4}
    if state:
        config["LayerType"] = {"GRU": {"Precision": {"state": state}}}
    with tempfile.TemporaryDirectory() as folder:
        start = cpu_seconds()
        model = hls4ml_q.convert_from_onnx_model(path, hls_config=config, output_dir=folder, **target)
        model.compile()
        setup = cpu_seconds() - start
    port = Input.of(load(path).graph)
    values = max(math.prod(each.shape) for each in (port, *model.get_output_variables()))
    model.predict(port.frames(min(1000, MAX_VALUES // 16 // values)))
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    on_one, on_two = (lambda x: model.predict(x, 1)), (lambda x: model.predict(x, 2))
    one, two = rates(port, on_one, on_two, clock=time.perf_counter)
    return {"setup": setup, "rate": rates(port, on_one)[0], "two threads": two / one, "megabytes": megabytes}


def theirs(path: Path) -> dict[str, float]:
    import hls4ml

    onnx = cleanup_model(ModelWrapper(str(path)))
    onnx = onnx.transform(ConvertToChannelsLastAndClean(make_input_channels_last=True))
    onnx = cleanup_model(onnx.transform(GemmToMatMul()))
    io_type = "io_stream" if onnx.get_nodes_by_op_type("Conv") else "io_parallel"
    _, most = resource.getrlimit(resource.RLIMIT_STACK)
    resource.setrlimit(resource.RLIMIT_STACK, (most, most))  # its kernels keep whole matrices on the stack
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()):
        start = cpu_seconds()
        config = hls4ml.utils.config_from_onnx_model(onnx, granularity="name", backend="Vitis")
        model = hls4ml.converters.convert_from_onnx_model(
            onnx, hls_config=config, output_dir=folder, backend="Vitis", io_type=io_type
        )
        model.compile()
        return {"setup": cpu_seconds() - start, "rate": rates(Input.of(onnx.graph), model.predict)[0]}


def plain_lstm(cell: NodeProto, model: ModelWrapper) -> list[NodeProto]:
    """ONNX's LSTM for Brevitas's cell, with the batch first and from states of zero."""
    name = cell.output[0]
    constants = [model.get_initializer(tensor) for tensor in cell.input[3:15]]
    # Brevitas's gates are input, forget, cell and output.
    w, r, b = (np.concatenate([constants[first + gate] for gate in (0, 3, 1, 2)])[None] for first in (0, 4, 8))
    for suffix, values in ("w", w), ("r", r), ("b", np.concatenate([b, 0 * b], 1)), ("axis", np.array([1])):
        model.set_initializer(f"{name}_{suffix}", values)
    return [
        make_node("Transpose", cell.input[:1], [f"{name}_x"], perm=[1, 0, 2]),
        make_node("LSTM", [f"{name}_{suffix}" for suffix in "xwrb"], [f"{name}_y"], hidden_size=r.shape[-1]),
        make_node("Squeeze", [f"{name}_y", f"{name}_axis"], [f"{name}_steps"]),
        make_node("Transpose", [f"{name}_steps"], [name], perm=[1, 0, 2]),
    ]


def in_floats(path: Path) -> ModelWrapper:
    """With quantized weights, no other quantizer, and no shape but the inputs'."""
    proto = load(path)
    proto.graph.ClearField("value_info")
    model, nodes = ModelWrapper(proto), []
    for node in model.graph.node:
        if node.op_type == "QuantLSTMCell":
            nodes += plain_lstm(node, model)
        elif node.op_type not in QUANTIZERS:
            nodes.append(node)
        elif model.get_initializer(node.input[0]) is None:
            nodes.append(make_node("Identity", node.input[:1], node.output))
        elif node.op_type.endswith("Linear"):
            values = {name: model.get_initializer(name) for name in node.input}
            model.set_initializer(node.output[0], ReferenceEvaluator(node).run(None, values)[0])
        else:
            values = {name: model.get_initializer(name) for name in node.input}
            getCustomOp(node).execute_node(values, model.graph)
            model.set_initializer(node.output[0], values[node.output[0]].astype(np.float32))
    model.graph.ClearField("node")
    model.graph.node.extend(nodes)
    model.graph.ClearField("value_info")
    for output in model.graph.output:
        output.type.tensor_type.ClearField("shape")
    return model


def with_open_batch(sizes: list[int]) -> np.ndarray:
    """The target of a Reshape that was exported for one sample. PyTorch's attention has the batch in axis 1."""
    axis = sizes.index(1) if 1 in sizes else 1
    return np.array([*sizes[:axis], 0 if -1 in sizes else -1, *sizes[axis + 1 :]])


def runtime(path: Path) -> dict[str, float]:
    import onnxruntime
    from onnxruntime.capi.onnxruntime_pybind11_state import Fail

    model = in_floats(path)
    port = Input.of(model.graph)
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = "N"
    for node in model.get_nodes_by_op_type("Reshape"):
        if (sizes := model.get_initializer(node.input[1])) is not None:
            model.set_initializer(node.input[1], with_open_batch(sizes.tolist()))
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    session = onnxruntime.InferenceSession(model.model.SerializeToString(), options)

    def rate_at(size: int) -> float:
        feed = {session.get_inputs()[0].name: port.frames(size)}
        return size * rates(Input([1], np.dtype(float)), lambda calls: [session.run(None, feed) for _ in calls])[0]

    best = rate_at(1)
    with contextlib.suppress(Fail):  # a constant such as a class token fixes the batch
        best = max([best, *(rate_at(size) for size in (16, 256) if size / best < LONGEST_CALL)])
    return {"rate": best}


def quietly(tool: Callable[[Path], dict[str, float]], path: Path) -> dict[str, float]:
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    return tool(path)


def measure(tool: Callable[[Path], dict[str, float]], path: Path) -> dict[str, float]:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(quietly, tool, path).result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", nargs="+", type=Path)
    parser.add_argument("--without-hls4ml", action="store_true", help="for models that it cannot convert")
    parser.add_argument("--engine", type=float, metavar="FPS", help="convert for this rate on a KV260 at 250 MHz")
    parser.add_argument("--state", metavar="PRECISION", help="of a GRU's state, such as 'fixed<8,1>'")
    arguments = parser.parse_args()
    for path in arguments.models:
        us = measure(partial(ours, engine=arguments.engine, state=arguments.state), path)
        them = None if arguments.without_hls4ml else measure(theirs, path)
        rows = [
            ("predict, one thread, frames a second", us["rate"]),
            ("two threads / one", us["two threads"]),
            ("predict / ONNX Runtime", us["rate"] / measure(runtime, path)["rate"]),
            ("convert and compile, CPU seconds", us["setup"]),
            ("peak memory with up to 1,000 frames, MB", us["megabytes"]),
        ]
        if them:
            rows.append(("predict / hls4ml", us["rate"] / them["rate"]))
            rows.append(("convert and compile / hls4ml", us["setup"] / them["setup"]))
        print(tabulate(rows, (path.stem, ""), floatfmt=",.2f"), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
