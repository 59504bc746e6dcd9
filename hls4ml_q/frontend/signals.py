"""Makes a model of a frame the model of an endless signal, once it is proven that no node looks ahead."""

from __future__ import annotations

import logging
import math
from dataclasses import dataclass, replace

import numpy as np

from hls4ml_q.errors import ModelError
from hls4ml_q.frontend.handlers.windows import spans
from hls4ml_q.frontend.importer import import_graph
from hls4ml_q.frontend.registry import Constant, NodeContext, converter_of, has_trait
from hls4ml_q.frontend.traits import Trait
from hls4ml_q.frontend.walk import Walk
from hls4ml_q.ir.graph import Names
from hls4ml_q.ir.ops import Op
from hls4ml_q.ir.source import CONTINUOUS_DOMAIN, SourceGraph, SourceNode
from hls4ml_q.reference import run_node

log = logging.getLogger(__name__)

_WHOLE_FRAME = "works along the time axis, so it needs the whole signal"


class _NotCausalError(Exception):
    def __init__(self, node: SourceNode, reason: str) -> None:
        super().__init__(f"node {node.name!r} ({node.op}) {reason}")
        self.node = node


@dataclass(frozen=True)
class _Time:
    """Where a tensor has its time. In frames of one sample, any of several axes of size 1 may be meant."""

    axes: frozenset[int]
    lead: int = 0  # zeros in front, which stand for earlier frames
    trail: int = 0  # places at the end that have seen padding in the place of later frames
    origin: SourceNode | None = None  # of those

    def on(self, *axes: int) -> _Time:
        return replace(self, axes=frozenset(axes))


def as_endless(source: SourceGraph, names: Names) -> SourceGraph:
    """Time is the axis of the inputs along which the model is causal, and has a memory."""
    import_graph(source)  # its errors come first
    problems = []
    for axis in range(len(source.inputs[0].shape)):
        try:
            if (proof := _Causality(source, axis)).prove():
                return proof.edited(names)
        except _NotCausalError as problem:
            problems.append(problem)
    remembers = any(has_trait(node, Trait.WINDOW | Trait.RECURRENT) and source.varies(node) for node in source.nodes)
    if not remembers or not problems:
        log.warning("HLSConfig.Model.Continuous has no effect: no layer looks back in time.")
        return source
    likeliest = max(problems, key=lambda each: (_WHOLE_FRAME not in str(each), source.nodes.index(each.node)))
    raise ModelError(f"Continuous is set, but {likeliest}.")


class _Causality(Walk):
    """Follows one axis of the inputs. A tensor without a `_Time` holds what is known at the end of a frame."""

    def __init__(self, source: SourceGraph, axis: int) -> None:
        super().__init__(source)
        self._times = {port.tensor: _Time(frozenset([axis])) for port in source.inputs if axis < len(port.shape)}
        self._edits: dict[SourceNode, SourceNode] = {}
        self._pasts: dict[SourceNode, dict[str, int]] = {}  # the attributes of a window's EarlierSamples

    def prove(self) -> bool:
        """Whether any node has a memory."""
        self.run()
        for tensor in self.source.outputs:
            self._require_plain(self._times.get(tensor))
        return bool(self._pasts) or any(has_trait(node, Trait.RECURRENT) for node in self._edits)

    def edited(self, names: Names) -> SourceGraph:
        nodes = []
        for original in self.source.nodes:
            node = self._edits.get(original, original)
            if past := self._pasts.get(original):
                name = names.unique(f"{node.name}_past")
                nodes.append(
                    SourceNode(name, "EarlierSamples", node.inputs[:1], (f"{name}:result",), past, CONTINUOUS_DOMAIN)
                )
                node = replace(node, inputs=(*nodes[-1].outputs, *node.inputs[1:]))
            nodes.append(node)
        return replace(self.source, nodes=tuple(nodes), constants=self._constants, batch=None)

    def adapt(self, node: SourceNode) -> SourceNode:
        if node.op not in ("Shape", "Size") and not self._times.keys().isdisjoint(node.inputs):
            context = NodeContext(node, self.operands(node), self.source.opset)
            times = self._follow(context, next(self._times[tensor] for tensor in node.inputs if tensor in self._times))
            self._times |= {tensor: time for tensor, time in zip(node.outputs, times) if tensor and time}
        return node

    def _follow(self, context: NodeContext, time: _Time) -> list[_Time | None]:
        op = context.node.op
        if has_trait(context.node, Trait.RESHAPE):
            return [self._through_reshape(context, time)]
        if has_trait(context.node, Trait.RECURRENT):
            return [self._through_cell(context, time)]
        if has_trait(context.node, Trait.WINDOW):
            space = range(2 - context.channels_last, len(context.shape(0)) - context.channels_last)
            if axes := sorted(time.axes.intersection(space)):
                return [self._through_window(context, time, axes[-1], space)]
        if (kept := self._through_rule(context, time)) is not None:
            return kept
        if op == "Pad":
            return [self._through_pad(context, time)]
        if op in ("Slice", "Gather") and context.node.inputs[0] in self._times:
            return [self._through_selection(context, time)]
        raise _NotCausalError(context.node, _WHOLE_FRAME)

    def _require_plain(self, time: _Time | None) -> None:
        if time and time.origin and time.trail:
            raise _NotCausalError(time.origin, f"looks ahead in its last {time.trail} results. Pad only in front")
        if time and time.origin and time.lead:
            raise _NotCausalError(time.origin, "pads the time axis, but no convolution or pool takes the padding")

    def _run(self, context: NodeContext, x: np.ndarray) -> np.ndarray:
        """The node's result, with `x` for its first input."""
        others = [each.value if isinstance(each, Constant) else None for each in context.operands[1:]]
        return run_node(context.node, [x, *others], context.opset)[0]

    def _through_reshape(self, context: NodeContext, time: _Time) -> _Time | None:
        old = context.shape(0)
        new = self._run(context, np.broadcast_to(np.int8(0), old)).shape
        wanted = {(math.prod(old[:axis]), old[axis]) for axis in time.axes}
        axes = [axis for axis, size in enumerate(new) if (math.prod(new[:axis]), size) in wanted]
        if not axes and old[min(time.axes)] > 1:
            raise _NotCausalError(context.node, _WHOLE_FRAME)
        axes = axes or [axis for axis, size in enumerate(new) if size == 1]
        return time.on(*axes) if axes else None

    def _through_rule(self, context: NodeContext, time: _Time) -> list[_Time | None] | None:
        """None unless the node treats each sample by itself, and all alike."""
        node = context.node
        converter = converter_of(node)
        if converter is None or converter.axes is None:
            return None
        subscripts = converter.axes(context)
        inputs = [dict(enumerate(labels)) for labels in subscripts.inputs] + [{}] * len(node.inputs)
        timed = {place: self._times[tensor] for place, tensor in enumerate(node.inputs) if tensor in self._times}
        labels = set.intersection(*({inputs[place].get(axis) for axis in own.axes} for place, own in timed.items()))
        labels = {label for label in labels - {None} if all(label in list(own) for own in subscripts.outputs)}
        if not labels:
            return None
        length = context.shape(first := min(timed))[min(timed[first].axes)]
        for place, operand in enumerate(context.operands):
            axes = [axis for axis, label in inputs[place].items() if label in labels]
            if isinstance(operand, Op) and place not in timed and length > 1:
                raise _NotCausalError(node, "looks ahead: it applies one value of a frame to all its samples")
            if isinstance(operand, Constant) and any(np.ptp(operand.value.astype(float), axis).any() for axis in axes):
                raise _NotCausalError(node, "has a constant that changes along the time axis")
        if time.lead and (len(timed) > 1 or self._run(context, np.zeros(context.shape(0))).any()):
            raise _NotCausalError(node, "changes the zeros that pad the time axis. Pad after it instead")
        if len({own.trail for own in timed.values()}) > 1:
            self._require_plain(max(timed.values(), key=lambda own: own.trail))
        outputs = [*subscripts.outputs, *[subscripts.outputs[-1]] * len(node.outputs)]
        return [time.on(*(axis for axis, label in enumerate(own) if label in labels)) for own in outputs]

    def _through_pad(self, context: NodeContext, time: _Time) -> _Time:
        node, axis, rank = context.node, max(time.axes), len(context.shape(0))
        given, axes, value = (
            context.constant(1, "pads").reshape(2, -1),
            context.optional(3),
            context.optional(2, "value"),
        )
        pads = np.zeros((2, rank), np.int64)
        pads[:, slice(None) if axes is None else axes] = given
        if pads[1, axis] or pads[0, axis] < 0 or context.attribute("mode", "constant") != "constant" or np.any(value):
            raise _NotCausalError(node, "must pad the time axis only in front, and with zeros")
        self._require_plain(replace(time, lead=0))
        lead, pads[0, axis] = time.lead + int(pads[0, axis]), 0
        self.add_constant(name := f"{node.name}:pads", pads.ravel())
        self._edits[node] = replace(node, inputs=(node.inputs[0], name), attributes={})
        return _Time(frozenset([axis]), lead, 0, node)

    def _through_selection(self, context: NodeContext, time: _Time) -> _Time | None:
        """It may drop the results that looked ahead, or take the last."""
        node, shape, axis = context.node, context.shape(0), max(time.axes)
        steps = np.arange(shape[axis]).reshape([-1 if place == axis else 1 for place in range(len(shape))])
        taken = self._run(context, np.broadcast_to(steps, shape))
        kept = np.broadcast_to(steps, shape).take(range(shape[axis] - time.trail), axis)
        if time.trail and np.array_equal(taken, kept):
            self._edits[node] = replace(node, op="Identity", inputs=node.inputs[:1], attributes={})
            return _Time(frozenset([axis]))
        self._require_plain(time)
        if (taken != shape[axis] - 1).any():
            raise _NotCausalError(node, "selects time steps other than the frame's last")
        return None

    def _through_window(self, context: NodeContext, time: _Time, axis: int, space: range) -> _Time:
        node, shape = context.node, context.shape(0)
        self._require_plain(replace(time, lead=0))
        kernel = context.attribute("kernel_shape") or context.shape(1)[space.start : space.stop]
        every = spans(context, shape[space.start : space.stop], kernel)
        span, length = every[space.index(axis)], shape[axis] - time.lead
        past, needed = time.lead + span.before, span.extent - span.stride
        if past < needed:
            remedy = f"Pad its input with {span.extent - 1} zeros in front"
            raise _NotCausalError(node, f"looks ahead by {needed - past} samples. {remedy}")
        if past >= span.extent:
            raise _NotCausalError(node, f"is padded by {past} samples, and its window takes {span.extent - 1} at most")
        if length % span.stride:
            raise _NotCausalError(node, f"has a stride of {span.stride}, which does not divide its frames of {length}")
        if node.op != "Conv" and span.before and not context.attribute("count_include_pad"):
            raise _NotCausalError(node, "excludes its padding, but the state starts at zero. Use a Pad before it")
        pads = [0 if each is span else getattr(each, side) for side in ("before", "after") for each in every]
        self._edits[node] = replace(node, attributes=node.attributes | {"pads": pads, "auto_pad": "NOTSET"})
        if past:
            self._pasts[node] = {"axis": axis, "count": past}
        trail = span.outputs(bool(context.attribute("ceil_mode"))) - length // span.stride
        return _Time(frozenset([axis]), 0, trail, node)

    def _through_cell(self, context: NodeContext, time: _Time) -> _Time:
        node, quantized = context.node, context.node.op == "QuantLSTMCell"
        axis = int(bool(context.attribute("batch_first" if quantized else "layout")))
        if axis not in time.axes:
            raise _NotCausalError(node, _WHOLE_FRAME)
        self._require_plain(time)
        if context.attribute("reverse_input") or context.attribute("direction", "forward") != "forward":
            raise _NotCausalError(node, "looks ahead, as it runs backward in time. Give it one direction")
        if context.shape(0)[1 - axis] > 1 or not (quantized or context.operand(4) is None):
            raise _NotCausalError(node, "has several sequences, or their lengths. Export it for one signal")
        for state in map(context.operand, (1, 2) if quantized else (5, 6)):
            if isinstance(state, Op) or (state and state.value.any()):
                raise _NotCausalError(
                    node, "has an initial state, but a streaming model starts at zero. Export it without one"
                )
        self._edits[node] = replace(node, domain=CONTINUOUS_DOMAIN)
        return _Time(frozenset([axis]))
