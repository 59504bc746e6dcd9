"""ONNX's Attention, which is two products of activations with a softmax between them, and constant masks."""

from __future__ import annotations

import math
from dataclasses import replace
from fractions import Fraction
from functools import reduce

import numpy as np

from hls4ml_q.frontend import axis_rules
from hls4ml_q.frontend.handlers.contraction import Term, contract, operand
from hls4ml_q.frontend.handlers.movement import concat
from hls4ml_q.frontend.registry import Constant, NodeContext, Unsupported, converts
from hls4ml_q.ir import ops
from hls4ml_q.ir.compose import Composer
from hls4ml_q.ir.geometry import FILL
from hls4ml_q.ir.ops import Op
from hls4ml_q.ir.palette import Palette, Shape
from hls4ml_q.ir.steps import Affine, Round, Smooth

_LOWEST = float(np.finfo(np.float32).min)  # what hides a score from a softmax
_ATTRIBUTES = (
    "scale is_causal q_num_heads kv_num_heads softcap softmax_precision qk_matmul_output_mode "
    "left_window_size right_window_size"
)

Tensor = Op | Constant


def _shape(x: Tensor) -> Shape:
    return Term(x, ()).shape


def _reshaped(build: Composer, x: Tensor, shape: Shape, order: Shape | None = None) -> Tensor:
    if isinstance(x, Constant):
        return Constant(x.value.reshape(shape).transpose(order or range(len(shape))), x.bits)
    return build.transpose(build.reshape(x, np.broadcast_to(0, x.shape).reshape(shape).shape), order or ())


def _by_head(context: NodeContext, position: int, heads: str) -> Tensor:
    """As `(batch, heads, tokens, features)`."""
    x = operand(context, position)
    if len(shape := _shape(x)) == 4:
        return x
    return _reshaped(context.build, x, (*shape[:2], context.required(heads), -1), (0, 2, 1, 3))


def _with_past(context: NodeContext, position: int, role: str) -> Tensor:
    present = _by_head(context, position, "kv_num_heads")
    if context.operand(position + 3) is None:
        return present
    past = operand(context, position + 3)
    if isinstance(past, Constant) and isinstance(present, Constant):
        return Constant(np.concatenate([past.value, present.value], axis=2))
    joining = NodeContext(replace(context.node, attributes={"axis": 2}), [past, present], context.opset)
    joining.build = context.build.helper(role)
    joined = concat(joining)
    assert isinstance(joined, Op)
    return joined


def _is_boolean(context: NodeContext, position: int) -> bool:
    mask = context.operand(position)
    return mask.value.dtype.kind == "b" if isinstance(mask, Constant) else getattr(mask, "datatype", "") == "BINARY"


class _Mask:
    """All that a node adds to its scores `(batch, heads, queries, keys)`, or hides among them."""

    def __init__(self, context: NodeContext, shape: Shape) -> None:
        self._context, self._build, self._shape = context, context.build.helper("mask"), shape
        self._bias = np.zeros((1, 1, *shape[2:]))
        self._addend: Op | None = None
        self._shown: list[Op] = []  # tensors that are 1 where a score counts, and else 0
        self._read_mask()
        self._read_positions()

    def _hide(self, hidden: np.ndarray) -> None:
        self._bias = np.where(hidden, -np.inf, self._bias)

    def _read_mask(self) -> None:
        mask, keys = self._context.operand(3), self._shape[-1]
        if mask is None:
            return
        given, boolean = _shape(mask)[-1], _is_boolean(self._context, 3)
        places = np.where(np.arange(keys) < given, np.arange(keys), FILL)
        self._hide(places == FILL)
        if isinstance(mask, Op):
            mask = self._build.gather(mask, {len(mask.shape) - 1: places})
            self._shown, self._addend = ([mask], None) if boolean else ([], mask)
        elif boolean:
            self._hide(~mask.value[..., places])
        else:
            self._bias = self._bias + mask.value[..., places]
            self._hide(self._bias <= _LOWEST)

    def _read_positions(self) -> None:
        """A key counts if it lies from `first` to `last` places behind the end of its sequence's keys."""
        context, (batch, _, queries, keys) = self._context, self._shape
        lengths, past = context.operand(6), context.operand(4)
        left, right = (context.attribute(f"{side}_window_size", -1) for side in ("left", "right"))
        right = 0 if context.attribute("is_causal") else right
        own = np.arange(queries)[:, None] - queries
        bounds = [(1, own + right)] * (right >= 0) + [(-1, own - left)] * (left >= 0)
        bounds += [(1, np.array(-1))] * (lengths is not None)
        for sign, bound in bounds:
            room = sign * (bound - np.arange(keys))
            if isinstance(lengths, Op):
                spread = self._build.broadcast(
                    self._build.reshape(lengths, (batch, 1, 1, 1)), (batch, 1, queries, keys)
                )
                lines = Palette.of(room).map(lambda places, sign=sign: Affine(sign, places + 1))  # type: ignore[misc]
                self._shown.append(self._build.elementwise(spread, lines, Round("floor", 0, 1)))
            else:
                ends = lengths.value if lengths else np.array(queries + (_shape(past)[2] if past else 0))
                self._hide(room + sign * ends.reshape(-1, 1, 1, 1) < 0)

    @property
    def hides(self) -> bool:
        return bool(self._shown or np.isneginf(self._bias).any())

    def biased(self, scores: Op) -> Op:
        np.broadcast_to(self._bias, self._shape)
        if np.isnan(self._bias).any() or np.isposinf(self._bias).any():
            raise Unsupported("its mask holds NaN or plus infinity. Check the model, and export it again")
        scores = self._build.binary("add", scores, self._addend) if self._addend else scores
        bias = np.where(np.isneginf(self._bias), 0, self._bias)
        return self._build.elementwise(scores, Palette.of(bias).map(lambda value: Affine(1, value)))

    def softmax(self, scores: Op) -> Op:
        """A query that sees no key gets zeros."""
        build, shown, softmax = self._build, np.isfinite(self._bias), self._context.build.helper("softmax")
        if not self._shown:
            sees = shown.any(-1, keepdims=True)
            scores = build.elementwise(
                scores, Palette.of(sees & ~shown).map(lambda hidden: Affine(1, hidden * Fraction(_LOWEST)))
            )
            shares = softmax.make(ops.Softmax, [scores], scores.shape, axes=(3,))
            return build.elementwise(shares, Palette.of(sees).map(Affine))
        counts = reduce(lambda a, b: build.binary("min", a, b), self._shown)
        counts = build.broadcast(counts, np.broadcast_shapes(counts.shape, shown.shape))
        counts = build.elementwise(counts, Palette.of(shown).map(Affine), Round("floor", 0, 1))
        scores = build.binary("add", scores, build.elementwise(counts, Affine(-Fraction(_LOWEST), Fraction(_LOWEST))))
        shares = softmax.make(ops.Softmax, [scores], scores.shape, axes=(3,))
        return build.binary("mul", shares, build.reduce("max", counts, [3]))


@converts("Attention", attributes=_ATTRIBUTES, axes=axis_rules.attention)
def attention(context: NodeContext) -> list[Op]:
    """With grouped heads, a cache, windows, and masks and lengths that are constant or vary."""
    build, query = context.build, _by_head(context, 0, "q_num_heads")
    key, value = _with_past(context, 1, "keys"), _with_past(context, 2, "values")
    (batch, heads, queries, features), (_, groups, keys, _) = _shape(query), _shape(key)
    if isinstance(query, Constant) and isinstance(key, Constant):
        raise Unsupported("its queries and keys are both constant. Multiply by their softmax with a MatMul instead")

    # The heads of a group share their keys and values, so those are stored once.
    terms = [Term(_reshaped(build, query, (batch, groups, -1, features)), "bgqf"), Term(key, "bgkf")]
    scores = build.reshape(contract(build.helper("scores"), terms, "bgqk"), (batch, heads, queries, keys))
    scaled = capped = build.helper("scale").elementwise(
        scores, Affine(Fraction(context.attribute("scale", 1 / math.sqrt(features))))
    )
    if (cap := Fraction(context.attribute("softcap", 0))) > 0:
        capped = build.helper("cap").elementwise(scaled, Affine(1 / cap), Smooth("tanh"), Affine(cap))
    mask = _Mask(context, scores.shape)
    shares = mask.softmax(biased := mask.biased(capped))
    y = contract(
        build, [Term(_reshaped(build, shares, (batch, groups, -1, keys)), "bgqk"), Term(value, "bgkf")], "bgqf"
    )
    y = build.reshape(y, (batch, heads, queries, y.shape[-1]))
    if len(_shape(operand(context, 0))) == 3:
        y = build.reshape(build.move_axis(y, 1, 2), (batch, queries, heads * y.shape[-1]))

    shown = context.option("qk_matmul_output_mode", 0, 1, 2, 3)
    wanted = [*context.node.outputs, "", "", ""]
    if shown == 2 and wanted[3] and mask.hides:
        raise Unsupported("its masked scores hold minus infinity. Use another qk_matmul_output_mode")
    if any(name and isinstance(x, Constant) for name, x in zip(wanted[1:], (key, value))):
        raise Unsupported("its present_key or present_value is constant. Leave that output out")
    return [y, *(x if isinstance(x, Op) else y for x in (key, value)), (scaled, capped, biased, shares)[shown]]
