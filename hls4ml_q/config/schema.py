"""Every key that a configuration may hold."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from hls4ml_q.config import values
from hls4ml_q.config.values import Ignored, Parser, choice, count, flag, is_auto, matching, positive, section, text
from hls4ml_q.errors import ConfigError, Remedy
from hls4ml_q.ir.types import Precision

CONFIG_FORMAT_VERSION = 3
MAX_SHIFT = 40
MAX_FIFO_DEPTH = 2**24


def _precision(value: Any, where: str) -> str:
    if str(value).count("<") > str(value).count(">") and "," not in str(value):
        raise ConfigError(f"{where}: {value!r} is incomplete. Within {{ }} in YAML, quote it, as in 'fixed<16,6>'.")
    return str(Precision.parse(value, where))


def _default_precision(value: Any, where: str) -> str:
    """It saturates unless it names another mode, which is therefore always spelled out."""
    precision = Precision.parse(_precision(value, where))
    overflow = "SAT" if precision.overflow == "WRAP" and "wrap" not in str(value).lower() else precision.overflow
    return replace(precision, overflow=overflow).with_modes


_TABLES = "tables are sized from the accuracy that the result needs"
ROLES: dict[str, Parser] = {
    **dict.fromkeys(["default", "result", "accum", "weight", "bias", "scale", "state"], _precision),
    "table": Ignored(_TABLES, "fixed<18,8,TRN,WRAP,0>"),
    **dict.fromkeys(["exp_table", "inv_table", "inv_inp", "inp_norm"], Ignored(_TABLES, "fixed<18,8,RND,SAT,0>")),
    "param": Ignored("an activation's parameter is exact"),
}
MODEL_ROLES: dict[str, Parser] = {
    **ROLES,
    **dict.fromkeys(["default", "result", "weight"], _default_precision),
    **dict.fromkeys(["accum", "bias", "scale"], Ignored("it stays exact, unless it is set on a layer or a layer type")),
    "state": Ignored("set it on a recurrent layer or its layer type"),
    "maximum": _precision,
}


def _precisions(roles: Mapping[str, Parser]) -> Parser:
    return lambda value, where: section(roles)(value if isinstance(value, Mapping) else {"default": value}, where)


def _fifo_depth(value: Any, where: str) -> int:
    if (depth := count(value, where)) > MAX_FIFO_DEPTH:
        raise ConfigError(f"{where}: no part holds such a FIFO. Give at most {MAX_FIFO_DEPTH:,}, or leave it out.")
    return depth


def _shifts(value: Any, where: str) -> list[Any]:
    """Nested lists of whole numbers, which broadcast against a tensor."""
    if isinstance(value, list | tuple) and value and isinstance(value[0], list | tuple):
        rows = [_shifts(row, where) for row in value]
        if len({np.shape(row) for row in rows}) == 1:
            return rows
    elif all(shift.is_integer() and 0 <= shift <= MAX_SHIFT for shift in values.numbers_list(value, where)):
        return list(map(int, values.numbers_list(value, where)))
    raise ConfigError(f"{where}: give a whole number from 0 to {MAX_SHIFT} for each channel, as in [0, 12].")


def _input_type(value: Any, where: str) -> str:
    word = str(value).strip().upper()
    return word if word in ("BIPOLAR", "BINARY", "TERNARY") else _precision(value, where)


_SHARED: dict[str, Parser] = {
    "ReuseFactor": count,
    "Strategy": choice(
        "Latency", "Resource", "distributed_arithmetic", da="distributed_arithmetic", ResourceUnrolled="Resource"
    ),
    "Multiplier": choice("auto", "dsp", "lut"),
    "WeightMemory": choice("auto", "lut", "block", "ultra", "external"),
    "ReloadableWeights": flag,
    "ConvImplementation": Ignored("convolutions always use line buffers", "LineBuffer"),
    "Compression": Ignored("zero weights are always left out of an unrolled layer", False),
    "TargetCycles": Ignored("set Model.TargetFPS instead"),
    "TableSize": Ignored(_TABLES, 1024),
}
LAYER_KEYS: dict[str, Parser] = {
    **_SHARED,
    "Precision": _precisions(ROLES),
    "InputType": _input_type,
    "Shifts": _shifts,
    "EqualizeWeights": flag,
    "PE": count,
    "SIMD": count,
    "Pixels": count,
    "ParallelizationFactor": count,
    "FifoDepth": _fifo_depth,
    "Trace": flag,
    "Skip": flag,
    "Algorithm": Ignored("the mode of the Resize node decides", "nearest"),
    "Implementation": Ignored("there is one softmax implementation, which is numerically stable", "stable"),
}
MODEL_KEYS: dict[str, Parser] = {
    **_SHARED,
    "Precision": _precisions(MODEL_ROLES),
    "TargetFPS": positive,
    "TargetLatency": positive,
    "Handshake": flag,
    "MaxWeightWidth": count,
    "InternalWidth": count,
    "InputType": _input_type,
    "Preprocessing": section(dict.fromkeys(["Scale", "Mean", "Std"], values.numbers_list)),
    "TopK": count,
    "Outputs": values.names,
    "FixedInputs": values.arrays_by_name,
    "Continuous": flag,
    "TimeAxis": values.axis_by_name,
    "PipelineStyle": choice("pipeline", "dataflow", "engine"),
    "EnginePE": count,
    "EngineSIMD": count,
    "EnginePixels": count,
    "EngineMemory": count,
    "PipelineInterval": Ignored("set ReuseFactor or TargetFPS instead"),
    "BramFactor": Ignored("set ReloadableWeights or WeightMemory instead", 1000000000),
    "TraceOutput": Ignored("trace() needs no setting", False),
}


def _layers(value: Any, where: str) -> dict[str, Any]:
    entries = values.mapping(value, where).items()
    return {str(name): {} if is_auto(keys) else section(LAYER_KEYS)(keys, f"{where}.{name}") for name, keys in entries}


_PASSES = Ignored("the passes are fixed, and FIFO depths are always computed", [])
HLS_KEYS: dict[str, Parser] = {
    "Model": section(MODEL_KEYS),
    "LayerType": _layers,
    "LayerName": _layers,
    **dict.fromkeys(["Flows", "Optimizers", "SkipOptimizers"], _PASSES),
}
parse_hls_config = section(HLS_KEYS)

_RESERVED = """
alignas alignof always and asm assert assign auto begin bit bool break buf byte case catch cell char class config const
constexpr continue default delete design do double else end enum event exit explicit export extern false final float
for force fork friend function generate goto hls if import initial inline inout input instance int integer interface
join library logic long main module mutable namespace new nnet not operator or output package parameter private program
protected public real ref reg register return sequence short signed sizeof static std string struct switch table task
template this throw time true try type typedef typename union unsigned use using virtual void volatile wait while wire
xor defines parameters weights
"""


def _project_name(value: Any, where: str) -> str:
    advice = "It names a C++ function and a Verilog module: start with a letter, and use letters, digits and single _."
    name = matching(r"[A-Za-z](?:_?[A-Za-z0-9]){0,63}", advice)(value, where)
    if name in _RESERVED.split() or name.startswith(("nnet_", "ap_")):
        raise ConfigError(f"{where}: {name!r} is reserved in C++, Verilog or the project. Try 'my_{name}'.")
    return name


def _shapes(value: Any, where: str) -> Any:
    if isinstance(value, Mapping):
        return {str(name): _shapes(shape, f"{where}.{name}") for name, shape in value.items()}
    sizes = re.split(r"[x,\s]+", value.strip("()[] ")) if isinstance(value, str) else value
    if not isinstance(sizes, list | tuple):
        raise ConfigError(f"{where}: {value!r} is not a shape. Write, for example, [1, 3, 224, 224].")
    return [count(size, where) for size in sizes]


def _beat_bits(value: Any, where: str) -> int:
    if (bits := count(value, where)) not in (widths := [32, 64, 128, 256, 512, 1024]):
        raise ConfigError(f"{where}: a DMA does not take {bits} bits. Choose from {', '.join(map(str, widths))}.")
    return bits


def _as_given(value: Any, where: str) -> Any:
    return value


def dropped(value: Any, where: str) -> None:
    """For hls4ml's own notes in the files that it saves, which no user wrote."""


def parse_backend(value: Any, where: str) -> str:
    if values.fold(value) in ("vivadoaccelerator", "vitisunified"):
        raise ConfigError(f"{where}: {value} is not needed.", Remedy("Use Vitis with a board: {}.", board="pynq-z2"))
    return choice("Vitis", "Verilog", Vivado="Vitis")(value, where)


WRITER_KEYS: dict[str, Parser] = {
    "Namespace": Ignored("everything but the top function is local to the firmware's one source file"),
    "WriteWeightsTxt": Ignored("weights are always text files, which synthesis and emulation share", True),
    "WriteTar": flag,
    "TBOutputStream": Ignored("the test bench prints its verdict and logs its results", "both"),
    "WriteEmulationConstants": Ignored("ports.json describes the ports", False),
}
_IO_TYPE = choice("io_parallel", "io_stream")


def _by_name(parse: Parser) -> Parser:
    return lambda value, where: {
        str(name): parse(entry, f"{where}.{name}") for name, entry in values.mapping(value, where).items()
    }


def _port_pin(value: Any, where: str) -> dict[str, Any]:
    keys: dict[str, Parser] = {"Width": count, "Signed": flag, "Meaning": text}
    if missing := keys.keys() - (pin := section(keys)(value, where)).keys():
        raise ConfigError(f"{where} lacks {', '.join(sorted(missing))}. Delete the entry to have it chosen again.")
    return dict(pin)


CHOSEN_KEYS: dict[str, Parser] = {
    "For": section({"Numbers": text, "Design": text}),
    "IOType": _IO_TYPE,
    "AxiWidth": _beat_bits,
    "Layers": _layers,
    "LongNames": flag,
    "Precisions": _by_name(_by_name(_precision)),
    "Ports": _by_name(_port_pin),
}
PROJECT_KEYS: dict[str, Parser] = {
    "FormatVersion": values.format_version(CONFIG_FORMAT_VERSION),
    "OnnxModel": _as_given,
    "WeightsModel": _as_given,
    "InputShape": _shapes,
    "OutputDir": text,
    "ProjectName": _project_name,
    "Backend": parse_backend,
    "Version": matching(r"\d+(\.\d+){0,2}", "Write a version such as 1.0.0."),
    "Board": text,
    "Part": matching(r"[A-Za-z0-9][\w./-]*", "Write a part such as xc7z020clg400-1."),
    "DeviceFile": text,
    "ClockPeriod": positive,
    "ClockUncertainty": matching(
        r"\d+(\.\d+)?(%|ns)?", "Write a percentage of the period, such as 27%, or nanoseconds."
    ),
    "IOType": _IO_TYPE,
    "AxiStream": flag,
    "AxiWidth": _beat_bits,
    "InputData": _as_given,
    "OutputPredictions": _as_given,
    "HLSConfig": parse_hls_config,
    "Chosen": section(CHOSEN_KEYS),
    "WriterConfig": section(WRITER_KEYS),
    "ProjectDir": Ignored("the tool's project is always <ProjectName>_prj"),
    "MaximumSize": Ignored("the limits of the synthesis tool are built in", 4096),
    **dict.fromkeys(["Stamp", "InputShapes", "OutputShapes"], dropped),
}
