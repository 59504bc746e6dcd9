"""Decides what one sample is. Axis 0 is a batch only if every node is proven to keep its samples apart."""

from __future__ import annotations

import logging
import math
from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from hls4ml_q.errors import ModelError
from hls4ml_q.frontend.axis_rules import first_axis
from hls4ml_q.frontend.importer import import_graph
from hls4ml_q.frontend.registry import Constant, NodeContext, Unsupported, converter_of, has_trait
from hls4ml_q.frontend.stand_ins import stand_in
from hls4ml_q.frontend.traits import Subscripts, Trait
from hls4ml_q.frontend.walk import NotAdaptedError, Walk, resolve_control_flow
from hls4ml_q.ir.ops import Op
from hls4ml_q.ir.palette import Shape
from hls4ml_q.ir.source import Batch, LoopStep, Place, SourceGraph, SourceNode
from hls4ml_q.reference import Reference, run_node

log = logging.getLogger(__name__)

OPEN = 0  # the size of a first axis that the file leaves open
_TRIAL_SIZE = 13  # for such an axis


class _UnprovenError(NotAdaptedError):
    def __init__(self, node: SourceNode, reason: str) -> None:
        super().__init__(f"node {node.name!r} ({node.op}) {reason}")


class _UnknownOpError(_UnprovenError):
    pass


def for_one_sample(saved: SourceGraph) -> SourceGraph:
    """The function of one sample, from the graph with its inputs' shapes as the file has them."""
    open_ports = [port.tensor for port in saved.inputs if port.shape[:1] == (OPEN,)]
    # A scalar input belongs to the file's whole batch, so that a batch of a fixed size stays one sample.
    sizes = {port.shape[0] if port.shape else 1 for port in saved.inputs} - {OPEN}
    if len(sizes) == 1 and (size := max(sizes)) > 1 and any(len(port.shape) > 1 for port in saved.inputs):
        try:
            return _Proof(saved, size, [port.tensor for port in saved.inputs]).run()
        except _UnprovenError as problem:
            log.info("Axis 0 is not a batch axis, as %s. Each input's whole tensor is one sample.", problem)
    if open_ports:
        _check_open_axis(saved, open_ports)
    elif len({port.shape[:1] for port in saved.inputs}) > 1:
        saved = replace(saved, whole_outputs=True)
    return resolve_control_flow(_with_first_axis(saved, open_ports, 1))


def _with_first_axis(source: SourceGraph, ports: Collection[str], size: int) -> SourceGraph:
    inputs = (replace(p, shape=(size, *p.shape[1:])) if p.tensor in ports else p for p in source.inputs)
    return replace(source, inputs=tuple(inputs))


def _check_open_axis(saved: SourceGraph, ports: Sequence[str]) -> None:
    """An open axis gets the size 1. That is wrong if the graph works along it, as on a set of points."""
    try:
        _Proof(saved, _TRIAL_SIZE, ports).run()
    except ModelError:
        return  # its control flow allows one sample only, or is refused for that too
    except _UnprovenError as problem:
        if isinstance(problem, _UnknownOpError) and _independent_in_a_trial(saved, ports):
            return
        try:
            import_graph(resolve_control_flow(_with_first_axis(saved, ports, _TRIAL_SIZE)))
        except ModelError:
            return  # the file's constants allow one sample only
        example = next((8, *port.shape[1:]) for port in saved.inputs if port.tensor == ports[0])
        raise ModelError(
            f"input {ports[0]!r} has a dynamic axis 0 that is not a batch: {problem}. Hardware needs a fixed size. "
            f"Give it, for example input_shape={example} (InputShape in YAML, --input-shape on the command line)."
        ) from None


def _independent_in_a_trial(saved: SourceGraph, ports: Sequence[str]) -> bool:
    """Whether random samples give the same values together as one by one."""
    random, count = np.random.default_rng(0), 5
    together = resolve_control_flow(_with_first_axis(saved, ports, count))
    inputs = {
        port.tensor: random.normal(size=port.shape) if "float" in port.dtype else random.integers(0, 2, port.shape)
        for port in together.inputs
    }

    def values(reference: Reference, rows: slice) -> np.ndarray:
        results = reference.run([x[rows] if tensor in ports else x for tensor, x in inputs.items()])
        return np.concatenate([results[tensor].astype(float).ravel() for tensor in saved.outputs])

    try:
        single = Reference(resolve_control_flow(_with_first_axis(saved, ports, 1)))
        apart = np.concatenate([values(single, slice(row, row + 1)) for row in range(count)])
        whole = values(Reference(together), slice(None))
    except ModelError:
        return False
    # Sorted, as the outputs may have their batch on any axis.
    return whole.size == apart.size and np.allclose(np.sort(whole), np.sort(apart), equal_nan=True)


class _Proof(Walk):
    """Follows the batch through the graph, and gives each node the constants that it needs for one sample."""

    def __init__(self, saved: SourceGraph, size: int, ports: Collection[str]) -> None:
        super().__init__(_with_first_axis(saved, ports, 1))
        self._size = size
        self._places = dict.fromkeys(ports, Place(0))
        self._originals: dict[str, str] = {}

    def run(self) -> SourceGraph:
        source = super().run()
        largest = max(math.prod(self.shape(tensor)) for tensor in self._places if tensor in self.values)
        return replace(source, batch=Batch(self._size, self._places, self._originals, largest // self._size))

    def adapt(self, node: SourceNode) -> SourceNode:
        if self._places.keys().isdisjoint(node.inputs):
            return node
        try:
            if node.op in ("Shape", "Size"):
                return self._with_constants(node, {0: _no_data(self.shape(node.inputs[0]))})
            if node.step:
                self._prove_body(node, node.step)
            follow = self._through_reshape if has_trait(node, Trait.RESHAPE) else self._through_rule
            return self._with_constants(node, follow(node))
        except (Unsupported, ModelError, ValueError, IndexError, TypeError) as problem:
            raise _UnprovenError(node, f"cannot be followed ({problem})") from None

    def shape(self, tensor: str) -> Shape:
        """In the file as saved."""
        value, place = self.values[tensor], self._places.get(tensor)
        shape = value.shape if isinstance(value, Op) else value.value.shape
        return tuple(size * (self._size if place and axis == place.axis else 1) for axis, size in enumerate(shape))

    def _prove_body(self, node: SourceNode, step: LoopStep) -> None:
        """A loop that fails this is unrolled, and then followed node by node."""
        body = step.graph([*map(self.shape, node.inputs)], [*map(self.constant, node.inputs)], self.source.opset)
        given = list(enumerate(zip(step.body.inputs, node.inputs)))
        ports = [name for position, (name, tensor) in given if position < step.states or tensor in self._places]
        if any(port.shape[:1] != (self._size,) for port in body.inputs if port.tensor in ports):
            raise _UnprovenError(node, "has a state or a sequence that does not start with the batch axis")
        batch = _Proof(body, self._size, ports).run().batch
        if not batch or batch.originals or any(batch.places.get(tensor) != Place(0) for tensor in body.outputs):
            raise _UnprovenError(node, "has a body that moves the batch axis, or names its size")

    def _with_constants(self, node: SourceNode, constants: Mapping[int, np.ndarray]) -> SourceNode:
        inputs = [*node.inputs, *[""] * (max(constants, default=0) + 1 - len(node.inputs))]
        for position, value in constants.items():
            name = f"{node.name}:one_sample:{position}"
            self._originals[name], inputs[position] = inputs[position], name
            self.add_constant(name, value)
        return replace(node, inputs=tuple(inputs))

    def _through_reshape(self, node: SourceNode) -> dict[int, np.ndarray]:
        """The elements keep their order, so the batch keeps the number of blocks before it."""
        old, place = self.shape(node.inputs[0]), self._places[node.inputs[0]]
        given = NodeContext(node, self.operands(node), self.source.opset).optional(1)
        new = run_node(node, [_no_data(old), given], self.source.opset)[0].shape
        blocks = math.prod(old[: place.axis]) * place.blocks
        for axis, size in enumerate(new):
            within, rest = divmod(blocks, math.prod(new[:axis]))
            if not rest and size % (within * self._size) == 0:
                break
        else:
            raise _UnprovenError(node, "spreads the samples over several axes")
        self._places[node.outputs[0]] = Place(axis, within)
        if node.op == "Reshape":
            fits_any_batch = given is not None and given[axis] == -1 and 0 not in given
            return {} if fits_any_batch else {1: np.array([*new[:axis], size // self._size, *new[axis + 1 :]])}
        if node.op == "Squeeze" and given is None and not node.attributes.get("axes"):
            if 1 not in old:
                raise _UnprovenError(node, "would drop the axis of a batch of one")
            return {1: np.flatnonzero(np.equal(old, 1))}
        return {}

    def _through_rule(self, node: SourceNode) -> dict[int, np.ndarray]:
        converter = converter_of(node)
        rule = converter.axes if converter else first_axis  # an op without a converter is refused anyway
        if rule is None:
            raise _UnknownOpError(node, "is not known to treat the batch's elements independently")
        saved = [
            stand_in(node.name, tensor, self.shape(tensor)) if isinstance(value, Op) else value
            for tensor, value in zip(node.inputs, self.operands(node))
        ]
        context = NodeContext(node, saved, self.source.opset)
        subscripts = rule(context)
        label, blocks, length = self._batch_label(node, subscripts)
        for position, tensor in enumerate(node.outputs):
            own = list(subscripts.outputs[min(position, len(subscripts.outputs) - 1)])
            if own.count(label) != 1:
                raise _UnprovenError(node, "works along it")
            self._places[tensor] = Place(own.index(label), blocks)

        cut = partial(self._one_sample_of, node, blocks=blocks, length=length)
        constants = {}
        for position, (tensor, labels) in enumerate(zip(node.inputs, subscripts.inputs)):
            if tensor and tensor not in self._places and label in list(labels):
                axis = list(labels).index(label)
                if context.shape(position)[axis] != 1 or not subscripts.broadcasts:
                    constants[position] = cut(self.values[tensor], axis)
        if subscripts.sizes and label in subscripts.sizes[1]:
            position, labels = subscripts.sizes
            if (sizes := context.constant(position).copy())[entry := list(labels).index(label)] == length:
                sizes[entry] //= self._size
                constants[position] = sizes
        self._places.pop("", None)
        return constants

    def _batch_label(self, node: SourceNode, subscripts: Subscripts) -> tuple[Hashable, int, int]:
        """The label under which all inputs have the batch, the blocks before it on that axis, and the axis's length."""
        found = set()
        for position, tensor in enumerate(node.inputs):
            if place := self._places.get(tensor):
                labels = list(subscripts.inputs[position]) if position < len(subscripts.inputs) else []
                label = labels[place.axis] if place.axis < len(labels) else None
                if label is None or labels.count(label) > 1:
                    raise _UnprovenError(node, "works along it")
                found.add((label, place.blocks, self.shape(tensor)[place.axis]))
        if len(found) > 1:
            raise _UnprovenError(node, "pairs different samples")
        return found.pop()

    def _one_sample_of(self, node: SourceNode, value: Op | Constant, axis: int, blocks: int, length: int) -> np.ndarray:
        """Exporters repeat a constant for each sample, as in `zeros_like` or for a class token."""
        if isinstance(value, Constant) and value.value.shape[axis] == length:
            samples = Place(axis, blocks).split(value.value, self._size)
            if (samples == samples[0]).all():
                return samples[0].copy()
        raise _UnprovenError(node, "treats the elements along that axis differently")


def _no_data(shape: Shape) -> np.ndarray:
    return np.broadcast_to(np.int8(0), shape)
