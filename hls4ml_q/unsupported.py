"""Names of hls4ml's that have no counterpart here, and what to do instead."""

from __future__ import annotations

from collections.abc import Callable
from typing import NoReturn, TypeVar

from hls4ml_q.errors import ConfigError

_Class = TypeVar("_Class", bound=type)

_EXTEND = "layers, templates and converters are not hls4ml's classes. Add an op with hls4ml_q.extend.register_op"
_PASSES = "the passes are fixed. Set precisions and folding in the configuration; FIFO depths are always computed"
_SPLIT = "a design is one IP. Cut it with the setting Outputs or with onnx.utils.extract_model, and convert each part"
_REASONS = {
    "converters": {
        "convert_from_symbolic_expression": "only networks are read. Write the expression as an ONNX graph",
        **{f"register_{source}_layer_handler": _EXTEND for source in ("onnx", "keras_v2", "pytorch")},
    },
    "utils": {
        **dict.fromkeys(["fetch_example_model", "fetch_example_list"], "nothing is downloaded. See example-models/"),
    },
    "model": {
        **dict.fromkeys(["flow", "optimizer"], _PASSES),
        **dict.fromkeys(["to_multi_model_graph", "MultiModelGraph"], _SPLIT),
        **dict.fromkeys(["types", "attributes", "quantizers"], "a precision is text, such as 'fixed<16,6>'"),
        **dict.fromkeys(["graph", "HLSConfig"], "convert_from_onnx_model makes a ModelGraph, and its config"),
    },
    "backends": {
        **dict.fromkeys(["get_backend", "template"], _EXTEND),
        **dict.fromkeys(["get_available_backends", "register_backend"], "use backend='Vitis' or backend='Verilog'"),
    },
    "report": {
        f"{verb}_{tool}_report": "use parse_vivado_report or read_vivado_report, which serve both backends"
        for verb, tools in {"parse": "quartus catapult oneapi libero", "read": "quartus catapult"}.items()
        for tool in tools.split()
    },
}
_REASONS["utils.config"] = _REASONS["utils"]
_WHOLE_MODULES = {"model.layers": _EXTEND, "model.optimizer": _PASSES, "model.flow": _PASSES}

_READ_ONLY = "layers are read-only. Edit the ONNX graph or the configuration, and convert again"
_MEMBERS = {
    "LayerView": {
        "weights": "use get_weights()",
        **dict.fromkeys(["variables", "get_variables", "outputs"], "use get_output_variable()"),
        **dict.fromkeys(["types", "get_layer_precision"], "use the type.precision of get_output_variable()"),
        "attributes": "use get_attr(key)",
        "index": "get_layers() gives the layers in order",
        **dict.fromkeys(
            ["inputs", "get_input_node", "get_input_variable", "get_output_nodes"],
            "utils.plot_model shows how the layers connect",
        ),
        "set_attr": _READ_ONLY,
    },
    "ModelGraph": {
        **dict.fromkeys(["inputs", "outputs"], "use get_input_variables() and get_output_variables()"),
        **dict.fromkeys(["output_vars", "get_layer_output_variable"], "use graph[name].get_output_variable()"),
        **dict.fromkeys(["make_node", "insert_node", "remove_node", "replace_node", "split_node"], _READ_ONLY),
        "apply_flow": _PASSES,
        "serialize": "use save(file_path)",
    },
    "ProjectConfig": {
        "backend": "use get_config_value('Backend')",
        "get_project_dir": "use get_output_dir()",
        **dict.fromkeys(["get_writer_config", "get_layer_config", "get_layer_config_value"], "read the dict `config`"),
        **dict.fromkeys(
            ["get_precision", "get_reuse_factor", "get_strategy"],
            "a model's summary() and estimate() say what is built",
        ),
    },
}


class _MissingMemberError(ConfigError, AttributeError):
    """So that `hasattr` still answers. A module cannot raise it: an import would swallow the message."""


def explain_missing(module: str) -> Callable[[str], NoReturn]:
    """A module's `__getattr__`, so that these names say why they are missing when a script first touches them."""
    path = module.removeprefix("hls4ml_q.")

    def refuse(name: str) -> NoReturn:
        if reason := _REASONS.get(path, {}).get(name) or (not name.startswith("_") and _WHOLE_MODULES.get(path)):
            raise ConfigError(f"hls4ml's {name} is not supported: {reason}.")
        raise AttributeError(f"module {module!r} has no attribute {name!r}")

    return refuse


def explains_missing(cls: _Class) -> _Class:
    """The same for the members of a class that stands in for one of hls4ml's."""
    reasons = _MEMBERS[cls.__name__]

    def refuse(self: object, name: str) -> object:
        if name in reasons:
            raise _MissingMemberError(f"hls4ml's {name} is not supported: {reasons[name]}.")
        return object.__getattribute__(self, name)

    cls.__getattr__ = refuse  # type: ignore[attr-defined]
    return cls
