"""Converts a loop whose body is reused into a recurrence."""

from __future__ import annotations

from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from hls4ml_q.errors import ModelError
from hls4ml_q.frontend.control.cell_parts import CellParts
from hls4ml_q.frontend.handlers.cells import Cell, like
from hls4ml_q.frontend.importer import import_graph
from hls4ml_q.frontend.registry import Constant, NodeContext, Unsupported, converts
from hls4ml_q.frontend.traits import Labels, Subscripts
from hls4ml_q.ir import ops
from hls4ml_q.ir.ops import Op, OpGraph
from hls4ml_q.ir.recurrent_ops import Grid
from hls4ml_q.ir.source import LoopStep
from hls4ml_q.ir.steps import Affine, Round
from hls4ml_q.ir.types import IntType

_SHORT_LOOP = 8  # steps; without weights, so few cost little when unrolled, and no state is rounded


def _step_of(context: NodeContext) -> LoopStep:
    if (step := context.node.step) is None:
        raise Unsupported("its body cannot be read. Export the model again")
    return step


def _axes(context: NodeContext) -> Subscripts:
    """These hold only for a body that keeps the places of its own first axis apart, which `batch.py` proves."""
    step = _step_of(context)
    inputs: list[Labels] = []
    for position, operand in enumerate(context.operands):
        if position < step.states:
            inputs.append(["n"])
        elif isinstance(operand, Op):
            inputs.append(["n"] if step.is_shared(position) else [None, "n"])
        else:
            inputs.append([])
    return Subscripts(inputs, [*[["n"]] * step.states, [None, "n"]], broadcasts=False)


@converts("Loop", "Scan", attributes="step", axes=_axes)
def reused_body(context: NodeContext) -> list[Op]:
    """With a fixed or bounded trip count. A recurrent cell is built once, and any other body is unrolled."""
    step, body = _step_of(context), _body(context)
    ports = {op.tensor: op for op in body.inputs}
    states = [ports[name] for name in step.body.inputs[: step.states]]
    results = [output.inputs[0] for output in body.outputs]
    if any(state.shape != result.shape for state, result in zip(states, results)):
        raise Unsupported("a carried value changes its shape")
    if step.count <= _SHORT_LOOP and not any(isinstance(op, ops.Dense) for op in body.ops):
        raise Unsupported("it is short, and has no weights")

    sequences = _sequences(context, ports)
    clock = context.build.reshape(first := next(iter(sequences.values())), (1, step.count, first.size // step.count))
    cell = Cell(context.build, clock, max((state.size for state in states), default=1), continuous=context.continuous)
    parts = CellParts(cell, sequences)
    if not states:
        return [parts.over_time(result) for result in results]
    initial = [_initial(context, parts, position) for position in range(step.states)]
    for state, given in zip(states, initial):
        parts.add_state(state, given)
    updates = [parts.update(state, result) for state, result in zip(states, results)]
    for position, (previous, value) in enumerate(updates):
        cell.update(previous, value, _grid(value, initial[position], context.integers(position)))
    return _outputs(parts, [value for _, value in updates], states, results[step.states :])


def _body(context: NodeContext) -> OpGraph:
    step, positions = _step_of(context), range(len(context.operands))
    values = [operand.value if isinstance(operand, Constant) else None for operand in context.operands]
    source = step.graph([*map(context.shape, positions)], values, context.opset, [*map(context.dtype, positions)])
    given = zip(step.body.inputs, context.operands)
    constants = {name: value for name, value in given if name in source.constants and isinstance(value, Constant)}
    if not source.varying.issuperset(source.outputs):
        raise Unsupported("a result of its body is a constant")
    try:
        return import_graph(source, constants)
    except ModelError as problem:
        raise Unsupported(str(problem)) from None


def _sequences(context: NodeContext, ports: dict[str, ops.Input]) -> dict[Op, Op]:
    """For each input of the body that is no state, its values in all steps. There is at least one entry."""
    step, build = _step_of(context), context.build.helper("steps")
    sequences: dict[Op, Op] = {}
    given = list(enumerate(zip(step.body.inputs, context.operands)))
    for _, (name, operand) in given[step.states :]:
        if isinstance(operand, Op):
            sequences[ports[name]] = build.broadcast(operand, (step.count, *ports[name].shape))
    # Constants need a tensor to arrive with.
    varying = next(iter(sequences.values()), None) or next(x for x in context.operands if isinstance(x, Op))
    one_value = build.gather(build.reshape(varying, [varying.size]), {0: np.zeros(1, int)})
    for position, (name, operand) in given[step.states :]:
        if isinstance(operand, Constant) and not step.is_shared(position):
            sequences[ports[name]] = like(build, build.broadcast(one_value, context.shape(position)), operand.value)
    return sequences or {one_value: build.broadcast(one_value, (step.count,))}


def _initial(context: NodeContext, parts: CellParts, position: int) -> Op | np.ndarray:
    """As `(1, units)`."""
    operand, build = context.operand(position), context.build.helper("initial")
    if isinstance(operand, Op):
        return build.gather(build.reshape(operand, (1, operand.size)), {1: parts.filled(np.arange(operand.size))})
    values = context.constant(position).astype(float).reshape(1, -1)
    return values[:, parts.filled(np.arange(values.size))]


def _grid(value: Op, initial: Op | np.ndarray, integers: IntType | None) -> Grid | None:
    """The values of a state whose every step ends in one quantizer, if it starts from one of them too."""
    line = Affine()
    while isinstance(value, ops.Elementwise):
        for stage in reversed(value.stages):
            match stage.entries:
                case [Affine() as earlier]:
                    line = earlier.then(line)
                case [Round(low=int(low), high=int(high))] if line.gain and not line.bias % line.gain:
                    ends = [Fraction(line.exact(code)) for code in (low, high)]
                    return _holding(abs(Fraction(line.gain)), ends, initial, integers)
                case _:
                    return None
        value = value.inputs[0]
    return None


def _holding(scale: Fraction, ends: list[Fraction], initial: Op | np.ndarray, integers: IntType | None) -> Grid | None:
    if isinstance(initial, np.ndarray):
        ends += map(Fraction, np.unique(initial).tolist())
    elif integers and scale == 1:
        ends += [Fraction(integers.low), Fraction(integers.high)]
    else:
        return None
    if any(end % scale for end in ends):
        return None
    codes = [0, *(end // scale for end in ends)]
    return Grid(scale, IntType(min(codes), max(codes)))


def _outputs(parts: CellParts, updates: list[Op], states: Sequence[Op], collected: list[Op]) -> list[Op]:
    """The last of each state, then all steps of each collected value."""
    build, count = parts.cell.build, parts.cell.x.shape[1]
    pieces = {op: parts.whole(op) for op in collected if parts.is_recurrent(op)}
    wanted = list(dict.fromkeys([*updates, *(piece for each in pieces.values() for piece in each)]))
    results = dict(zip(wanted, parts.run(wanted)))

    def shaped(x: Op, size: int, shape: tuple[int, ...]) -> Op:
        return build.reshape(build.helper("result").gather(x, {2: np.arange(size)}), shape)

    outputs = [shaped(results[value][1], state.size, state.shape) for value, state in zip(updates, states)]
    for op in collected:
        if op in pieces:
            joined = build.helper("joined").concat([results[piece][0] for piece in pieces[op]], 2)
            outputs.append(shaped(joined, op.size, (count, *op.shape)))
        else:
            outputs.append(parts.over_time(op))
    return outputs
