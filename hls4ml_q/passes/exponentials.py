"""An exponential spans more octaves than fixed point holds. Where a logarithm or a quotient follows, it need not."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace

from hls4ml_q.config.settings import Settings
from hls4ml_q.ir import ops
from hls4ml_q.ir.attention_ops import Power
from hls4ml_q.ir.compose import Composer
from hls4ml_q.ir.exponentials import log_sum_exp
from hls4ml_q.ir.ops import Op, OpGraph
from hls4ml_q.ir.palette import Palette
from hls4ml_q.ir.steps import EXPONENTIAL, LOGARITHM, Affine, Smooth


def fuse_exponentials(graph: OpGraph, settings: Settings) -> OpGraph:
    def rule(op: Op, _: Counter[Op]) -> Op | None:
        if x := _argument(op, LOGARITHM):
            return _logarithm_of(Composer(op.node, op.role), x)
        return _as_softmax(op) if isinstance(op, ops.Binary) and op.kind == "mul" else None

    return graph.rewrite(rule)


def _argument(op: Op, function: Smooth) -> Op | None:
    match op:
        case ops.Elementwise(stages=[Palette(entries=[step])]) if step == function:
            return op.inputs[0]
    return None


def _summed_exponentials(op: Op) -> tuple[Op, tuple[int, ...]] | None:
    """Their argument and the axes, if `op` is such a sum."""
    if isinstance(op, ops.Reduce) and op.kind == "sum" and (x := _argument(op.inputs[0], EXPONENTIAL)):
        return x, op.axes
    return None


def _logarithm_of(build: Composer, x: Op) -> Op | None:
    if isinstance(x, ops.Softmax) and not x.logarithm:
        return replace(x, node=build.node, logarithm=True)
    if exponent := _argument(x, EXPONENTIAL):
        return build.elementwise(exponent, Affine())
    if found := _summed_exponentials(x.inputs[0] if isinstance(x, ops.Reshape) else x):
        return build.reshape(log_sum_exp(build, found[0], list(found[1])), x.shape)
    return None


def _as_softmax(product: Op) -> Op | None:
    """exp(x) / sum(exp(x))"""
    powers, share = product.inputs
    share = share.inputs[0] if isinstance(share, ops.Gather) and share.role == "broadcast" else share
    if isinstance(share, Power) and share.exponent == -1 and (found := _summed_exponentials(share.inputs[0])):
        x, axes = found
        if _argument(powers, EXPONENTIAL) is x:
            return Composer(product.node).make(ops.Softmax, [x], x.shape, axes=axes)
    return None
