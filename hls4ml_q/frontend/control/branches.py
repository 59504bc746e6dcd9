"""If: the branch that a constant condition takes, or both branches and a choice between their results."""

from __future__ import annotations

import math

from hls4ml_q.frontend.control.scope import Scope, body_of, refusal, scalar
from hls4ml_q.ir.source import SourceNode


def expand_if(scope: Scope, node: SourceNode) -> None:
    condition, *outer = node.inputs or ("",)
    scope.require(node, [condition])
    branches = body_of(node, "then_branch"), body_of(node, "else_branch")
    if condition not in scope.values or math.prod(scope.shape(condition)) != 1:
        raise refusal(node, "its condition must be a single value. Use Where to choose by element")
    if any(len(branch.outputs) != len(node.outputs) for branch in branches):
        raise refusal(node, "a branch has the wrong number of outputs. Export the model again")

    if (known := scope.constant(condition)) is not None:
        results = scope.inline(node, branches[0] if known.all() else branches[1], outer)
    else:
        pairs = zip(*(scope.inline(node, branch, outer) for branch in branches), node.outputs)
        results = [_chosen(scope, node, a, b) if output in scope.read else a for a, b, output in pairs]
    for result, output in zip(results, node.outputs):
        scope.bind(node, result, output)


def _chosen(scope: Scope, node: SourceNode, if_true: str, if_false: str) -> str:
    scope.require(node, [if_true, if_false])
    if if_true in scope.lists or if_false in scope.lists:
        raise refusal(node, "its condition depends on the data, so its results must be tensors. Use ConcatFromSequence")
    shapes = scope.shape(if_true), scope.shape(if_false)
    if shapes[0] != shapes[1]:
        raise refusal(
            node,
            f"its condition depends on the data, and its branches give the shapes {shapes[0]} and {shapes[1]}. "
            "Hardware has one size, so pad them to the same shape, or make the condition constant with FixedInputs",
        )
    own = scope.definition(node)
    result = own.add("Where", scalar(own, node.inputs[0], "condition"), if_true, if_false, role="choice")
    scope.take(own)
    return result
