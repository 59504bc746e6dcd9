"""Adds an ONNX op, with a hardware layer of its own, from outside this package."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import partial
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from hls4ml_q.errors import ConfigError, ModelError
from hls4ml_q.frontend.registry import CONVERTERS, Constant, Converter, NodeContext, Unsupported
from hls4ml_q.frontend.traits import Subscripts
from hls4ml_q.ir.layers import Folding, Lanes, Layer, Timing
from hls4ml_q.ir.ops import Op
from hls4ml_q.ir.palette import Palette, Shape
from hls4ml_q.ir.source import SourceNode
from hls4ml_q.ir.steps import Affine
from hls4ml_q.ir.types import IntType
from hls4ml_q.lowering.builder import Builder
from hls4ml_q.lowering.rules import lower_op, origin_of
from hls4ml_q.lowering.values import Value
from hls4ml_q.reference import run_node
from hls4ml_q.reference.call import USER_OPS
from hls4ml_q.system.templating import USER_HEADERS, USER_TEMPLATES, package_folder

__all__ = ["Codes", "Folding", "IntType", "Lanes", "Layer", "Node", "Timing", "register_op"]

# These are built in, but have no file of that name.
_RESERVED_KINDS = ("input", "output", "fork", "convert", "convert_rows", "pack", "unpack")


@dataclass(frozen=True)
class Codes:
    """A quantized input that is not constant. Its real values are `scale` times its integer values."""

    shape: Shape
    type: IntType
    scale: Fraction


class Node:
    """The ONNX node that a converter receives. An input is `Codes`, a constant array, or None if it is absent."""

    def __init__(self, op: _UserOp, builder: Builder, values: list[Value]) -> None:
        self._op, self._builder, self._values = op, builder, values
        codes = (Codes(x.shape, x.type, Fraction(x.lines.entries[0].gain)) for x in values)
        self.attributes: Mapping[str, Any] = op.source.attributes
        self.inputs: tuple[Any, ...] = op.operands(codes)
        self.shape: Shape = op.shape

    def build(self, scale: Fraction | float, approximation: str | None = None, **fields: Any) -> object:
        """The layer with these fields, for the converter to return. Real values are `scale` times its outputs."""
        op, unquantized = self._op, any(x.unquantized for x in self._values)
        layer = self._builder.add(op.layer, origin_of(op, approximation), self._values, shape=op.shape, **fields)
        line = Affine(Fraction(np.asarray(scale).item()))
        return Value(layer, op.shape, unquantized=unquantized, grown=True).meaning_lines(Palette.uniform(line))


def register_op(
    op_type: str,
    *,
    layer: type[Layer],
    converter: Callable[[Node], object],
    template: str | os.PathLike[str],
    header: str | os.PathLike[str],
    reference: Callable[..., np.ndarray] | None = None,
    attributes: Iterable[str] = (),
    channels_last: bool = False,
    per_sample: bool = False,
    verilog_template: str | os.PathLike[str] | None = None,
) -> None:
    """Make ONNX nodes of this type, in any domain, convertible, in place of a built-in op or an earlier call.

    `template`, `header` and `verilog_template` are paths. `reference(*inputs, **attributes)` gives the op's real
    values; an op of the ONNX standard needs none. A node with other attributes than `attributes` is refused.
    `per_sample` promises that the op treats the elements of axis 0 independently and alike, so it can be a batch.
    """
    kind = _checked_kind(layer)
    header_text, templates = _read(header, "header"), {f"cpp/layers/{kind}.h.j2": _read(template, "template")}
    if verilog_template is not None:
        templates[f"verilog/layers/{kind}.sv.j2"] = _read(verilog_template, "verilog_template")

    USER_HEADERS[f"nnet_{kind}.h"] = header_text
    USER_TEMPLATES.update(templates)
    USER_OPS.pop(op_type, None)
    if reference:
        USER_OPS[op_type] = lambda call, *inputs: np.asarray(reference(*inputs, **call.node.attributes))
    convert = partial(_import, channels_last=channels_last, layer=layer, converter=converter)
    names = attributes.split() if isinstance(attributes, str) else attributes
    axes = _by_sample if per_sample else None
    CONVERTERS[op_type] = Converter(convert, tuple(names), notes="", any_domain=True, axes=axes)


def _by_sample(context: NodeContext) -> Subscripts:
    return Subscripts(["n" * isinstance(operand, Op) for operand in context.operands], ["n"])


def _checked_kind(layer: type[Layer]) -> str:
    if not (isinstance(layer, type) and issubclass(layer, Layer) and "__dataclass_fields__" in vars(layer)):
        raise ConfigError(
            "register_op: layer must be a subclass of Layer, with @dataclass(frozen=True, eq=False, ...)."
        )
    if layer.__eq__ is not object.__eq__:
        raise ConfigError(f"register_op: give {layer.__name__} @dataclass(eq=False), as layers differ by identity.")
    if not re.fullmatch("[a-z][a-z0-9_]*", kind := str(getattr(layer, "kind", ""))):
        raise ConfigError(f"register_op: {layer.__name__}.kind names its C++ kernel. Set it, as in kind = 'my_op'.")
    template = package_folder("templates") / f"cpp/layers/{kind}.h.j2"
    header = package_folder("nnet_utils") / f"nnet_{kind}.h"
    if kind in _RESERVED_KINDS or template.exists() or header.exists():
        raise ConfigError(f"register_op: the kind {kind!r} is built in. Try 'my_{kind}'.")
    return kind


def _read(path: str | os.PathLike[str], argument: str) -> str:
    try:
        text = Path(path).read_text("utf-8-sig")
        if argument != "header":
            jinja2.Environment().parse(text)
    except (OSError, UnicodeError) as problem:
        reason = getattr(problem, "strerror", "it is not UTF-8")
        raise ConfigError(f"register_op: cannot read the {argument} {str(path)!r}: {reason}. Give its path.") from None
    except jinja2.TemplateSyntaxError as problem:
        raise ConfigError(f"{path}, line {problem.lineno}: not a Jinja template: {problem.message}") from None
    return text


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class _UserOp(Op):
    source: SourceNode
    opset: int
    constants: Mapping[int, np.ndarray | None]  # by their place among the node's inputs
    channels_last: bool
    layer: type[Layer]
    converter: Callable[[Node], object]

    def operands(self, varying: Iterable[Any]) -> tuple[Any, ...]:
        rest = iter(varying)
        return tuple(self.constants[i] if i in self.constants else next(rest) for i in range(len(self.source.inputs)))

    def evaluate(self, *inputs: np.ndarray) -> np.ndarray:
        def moved(x: np.ndarray, source: int, destination: int) -> np.ndarray:
            return np.moveaxis(x, source, destination) if self.channels_last and x.ndim > 2 else x

        return moved(run_node(self.source, self.operands(moved(x, -1, 1) for x in inputs), self.opset)[0], 1, -1)


def _import(context: NodeContext, channels_last: bool, **registered: Any) -> Op:
    def moved(x: Op, source: int, destination: int) -> Op:
        return context.build.move_axis(x, source, destination) if channels_last and len(x.shape) > 2 else x

    inputs = [moved(x, 1, -1) for x in context.operands if isinstance(x, Op)]
    constants = {i: x and x.value for i, x in enumerate(context.operands) if x is None or isinstance(x, Constant)}
    fields = {"source": context.node, "opset": context.opset, "constants": constants, "channels_last": channels_last}
    op = context.build.make(_UserOp, inputs, (), **fields, **registered)
    try:
        shape = op.evaluate(*(np.zeros(x.shape) for x in inputs)).shape
    except ModelError as problem:
        raise Unsupported(
            f"its shape is unknown: {problem.__cause__}. Check the `reference` of register_op"
        ) from problem
    return moved(replace(op, shape=shape), -1, 1)


@lower_op.register
def _lower(op: _UserOp, builder: Builder, *inputs: Value) -> Value:
    values = [builder.on_grid([builder.sized(x)], range(len(x.shape)), through_zero=True)[0] for x in inputs]
    where = f"node {op.node!r} ({op.source.op})"
    try:
        result = op.converter(Node(op, builder, values))
    except ModelError as problem:
        raise ModelError(f"{where}: {problem}") from problem
    if not isinstance(result, Value):
        raise ConfigError(f"{where}: its converter returned {type(result).__name__}. Return node.build(...).")
    return result
