"""Proves that no node looks ahead along a time axis, and finds the state that each must keep from frame to frame.

A node passes only by what its converter declares, or by a rule here. Any other that meets the time axis is refused.
"""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from hls4ml_q.errors import ModelError
from hls4ml_q.frontend.handlers.spectra import frame_span
from hls4ml_q.frontend.handlers.windows import Span, TransposedSpan, spans, transposed_spans
from hls4ml_q.frontend.registry import Constant, NodeContext, converter_of, has_trait
from hls4ml_q.frontend.traits import Subscripts, Trait
from hls4ml_q.frontend.walk import Walk
from hls4ml_q.ir.graph import Names
from hls4ml_q.ir.ops import Op
from hls4ml_q.ir.source import CONTINUOUS_DOMAIN, LoopStep, SourceGraph, SourceNode
from hls4ml_q.reference import run_node

_WHOLE_SIGNAL = (
    "works along the time axis, so it needs the whole signal. Cut the model before it with the setting Outputs"
)
_INITIAL_STATE = "has an initial state, but a streaming model starts at zero. Export it without one"
_LOST_AXIS = "works along an axis of size 1 that may be time, as a reshape hides which is. Export frames of 2 or more"


class NotCausalError(Exception):
    def __init__(self, node: SourceNode, reason: str) -> None:
        super().__init__(f"node {node.name!r} ({node.op}) {reason}")
        self.node, self.is_specific = node, reason != _WHOLE_SIGNAL


class NotTimeError(NotCausalError):
    """The axis holds channels, features or separate sequences, so nobody can have meant it."""


@dataclass(frozen=True)
class _Time:
    """Where a tensor has its time. In frames of one sample, any of several axes of size 1 may be meant."""

    axes: frozenset[int]
    lead: int = 0  # zeros in front, which stand for earlier frames
    trail: int = 0  # places at the end that have seen padding in the place of later frames
    origin: SourceNode | None = None  # of those

    def on(self, *axes: int) -> _Time:
        return replace(self, axes=frozenset(axes))


class Causality(Walk):
    """Follows one axis of the inputs. A tensor without a `_Time` holds what is known at the end of a frame."""

    def __init__(self, source: SourceGraph, axes: Mapping[str, int]) -> None:
        super().__init__(source)
        self._times = {tensor: _Time(frozenset([axis])) for tensor, axis in axes.items()}
        self._edits: dict[SourceNode, SourceNode] = {}
        # The nodes that keep one. For a window, the attributes of its EarlierSamples; for a recurrent layer, none.
        self.state: dict[SourceNode, dict[str, int]] = {}
        self.is_one_sided = False  # a node was clearly built to look back only

    def prove(self) -> Causality:
        self.run()
        for tensor in self.source.outputs:
            _require_plain(self._times.get(tensor))
        return self

    def edited(self, names: Names) -> SourceGraph:
        nodes = []
        for original in self.source.nodes:
            node = self._edits.get(original, original)
            if past := self.state.get(original):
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
        node = context.node
        if has_trait(node, Trait.RESHAPE):
            return [_through_reshape(context, time)]
        if has_trait(node, Trait.RECURRENT):
            return [self._through_cell(context, time)]
        if node.step:
            return self._through_loop(context, node.step)
        if node.op == "STFT" and 1 in time.axes:
            return [self._through_frames(context, time)]
        if (axis := _sliding_axis(context, time)) is not None:
            through = self._through_window if has_trait(node, Trait.WINDOW) else self._through_transposed_window
            return [through(context, time, axis)]
        if (kept := self._through_rule(context, time)) is not None:
            return kept
        if node.op == "Pad":
            return [self._through_pad(context, time)]
        if node.op in ("Slice", "Gather") and node.inputs[0] in self._times:
            return [self._through_selection(context, time)]
        is_features = not self.state and _weights_span(context, max(time.axes))
        raise (NotTimeError if is_features else NotCausalError)(node, _WHOLE_SIGNAL)

    def _through_rule(self, context: NodeContext, time: _Time) -> list[_Time | None] | None:
        """None unless the node treats each sample by itself, and all alike."""
        node = context.node
        converter = converter_of(node)
        if converter is None or converter.axes is None:
            return None
        subscripts = converter.axes(context)
        timed = {place: self._times[tensor] for place, tensor in enumerate(node.inputs) if tensor in self._times}
        labels = _time_labels(context, subscripts, timed)
        if not labels:
            return None
        _require_same_for_all_samples(context, subscripts, timed, labels)
        if time.lead and (len(timed) > 1 or _run(context, np.zeros(context.shape(0))).any()):
            raise NotCausalError(node, "changes the zeros that pad the time axis. Pad after it instead")
        if len({(own.lead, own.trail) for own in timed.values()}) > 1:
            for own in timed.values():
                _require_plain(own)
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
            raise NotCausalError(node, "must pad the time axis only in front, and with zeros")
        _require_plain(replace(time, lead=0))
        lead, pads[0, axis] = time.lead + int(pads[0, axis]), 0
        self.add_constant(name := f"{node.name}:pads", pads.ravel())
        self._edits[node] = replace(node, inputs=(node.inputs[0], name), attributes={})
        return _Time(frozenset([axis]), lead, 0, node)

    def _through_selection(self, context: NodeContext, time: _Time) -> _Time | None:
        """It may drop the results that looked ahead, or take the last."""
        node, shape, axis = context.node, context.shape(0), max(time.axes)
        steps = np.arange(shape[axis]).reshape([-1 if place == axis else 1 for place in range(len(shape))])
        taken = _run(context, np.broadcast_to(steps, shape))
        kept = np.broadcast_to(steps, shape).take(range(shape[axis] - time.trail), axis)
        if time.trail and np.array_equal(taken, kept):
            self._edits[node] = replace(node, op="Identity", inputs=node.inputs[:1], attributes={})
            return _Time(frozenset([axis]))
        _require_plain(time)
        if (taken != shape[axis] - 1).any():
            raise NotCausalError(node, "selects time steps other than the frame's last")
        return None

    def _through_window(self, context: NodeContext, time: _Time, axis: int) -> _Time:
        node, space = context.node, _space(context)
        _require_plain(replace(time, lead=0))
        every = spans(context, context.shape(0)[space.start : space.stop], _kernel(context))
        span = every[space.index(axis)]
        length, past = span.size - time.lead, time.lead + span.before
        _check_window(context, span, length, past)
        pads = [0 if each is span else getattr(each, side) for side in ("before", "after") for each in every]
        self._edits[node] = replace(node, attributes=node.attributes | {"pads": pads, "auto_pad": "NOTSET"})
        trail = span.outputs(bool(context.attribute("ceil_mode"))) - length // span.stride
        if past:
            self.state[node] = {"axis": axis, "count": past}
            self.is_one_sided |= past > span.after or trail > 0
        return _Time(frozenset([axis]), 0, trail, node)

    def _through_transposed_window(self, context: NodeContext, time: _Time, axis: int) -> _Time:
        """A sample spreads over the results from its own place on, so the last ones reach into the next frame."""
        node = context.node
        _require_plain(replace(time, lead=0))
        every = transposed_spans(context, context.shape(0)[2:], _kernel(context))
        own = every[axis - 2]
        span, length = own.span, own.span.size - time.lead
        results, past = length * span.stride, (span.extent - 1) // span.stride
        if own.cropped != time.lead * span.stride or own.outputs < results:
            remedy = f"Let it crop nothing in front, and keep its first {results} results"
            raise NotCausalError(node, f"shifts or shortens the signal, so its frames do not join. {remedy}")
        every[axis - 2] = TransposedSpan(replace(span, size=length + past), past * span.stride, results)
        attributes = {name: value for name, value in node.attributes.items() if name != "output_shape"}
        attributes["auto_pad"] = "NOTSET"
        attributes["pads"] = [each.cropped for each in every] + [max(each.surplus, 0) for each in every]
        attributes["output_padding"] = [max(-each.surplus, 0) for each in every]
        self._edits[node] = replace(node, attributes=attributes)
        if past:
            self.state[node] = {"axis": axis, "count": past}
            self.is_one_sided = True
        return _Time(frozenset([axis]), 0, own.outputs - results, node)

    def _through_frames(self, context: NodeContext, time: _Time) -> _Time:
        _require_plain(replace(time, lead=0))
        span = frame_span(context)
        _check_window(context, span, span.size - time.lead, time.lead)
        if time.lead:
            self.state[context.node], self.is_one_sided = {"axis": 1, "count": time.lead}, True
        return _Time(frozenset([1]))

    def _through_loop(self, context: NodeContext, step: LoopStep) -> list[_Time | None]:
        """Its last states are known at the end of a frame, and its other results have their steps on axis 0."""
        node = context.node
        for position, (tensor, operand) in enumerate(zip(node.inputs, context.operands)):
            time = self._times.get(tensor)
            if position < step.states:
                if not isinstance(operand, Constant) or operand.value.any():
                    raise NotCausalError(node, _INITIAL_STATE)
            elif isinstance(operand, Op):
                if step.is_shared(position) or time is None or 0 not in time.axes:
                    raise (NotCausalError if self.state else NotTimeError)(node, _WHOLE_SIGNAL)
                _require_plain(time)
            elif operand and not step.is_shared(position) and (operand.value != operand.value[0]).any():
                raise NotCausalError(node, "has a constant that changes along the time axis")
        if step.states:
            self._edits[node] = replace(node, domain=CONTINUOUS_DOMAIN)
            self.state[node], self.is_one_sided = {}, True
        return [None if position < step.states else _Time(frozenset([0])) for position in range(len(node.outputs))]

    def _through_cell(self, context: NodeContext, time: _Time) -> _Time:
        node, quantized = context.node, context.node.op == "QuantLSTMCell"
        axis = int(bool(context.attribute("batch_first" if quantized else "layout")))
        if axis not in time.axes:
            raise (NotCausalError if self.state else NotTimeError)(node, _WHOLE_SIGNAL)
        _require_plain(time)
        if context.attribute("reverse_input") or context.attribute("direction", "forward") != "forward":
            raise NotCausalError(node, "looks ahead, as it runs backward in time. Give it one direction")
        if context.shape(0)[1 - axis] > 1 or not (quantized or context.operand(4) is None):
            raise NotCausalError(node, "has several sequences, or their lengths. Export it for one signal")
        for state in map(context.operand, (1, 2) if quantized else (5, 6)):
            if isinstance(state, Op) or (state and state.value.any()):
                raise NotCausalError(node, _INITIAL_STATE)
        self._edits[node] = replace(node, domain=CONTINUOUS_DOMAIN)
        self.state[node], self.is_one_sided = {}, True
        return _Time(frozenset([axis]))


def _require_plain(time: _Time | None) -> None:
    if time and time.origin and time.trail:
        raise NotCausalError(time.origin, f"looks ahead in its last {time.trail} results. Pad only in front")
    if time and time.origin and time.lead:
        raise NotCausalError(time.origin, "pads the time axis, but no convolution or pool takes the padding")


def _run(context: NodeContext, x: np.ndarray) -> np.ndarray:
    """The node's result, with `x` for its first input."""
    others = [each.value if isinstance(each, Constant) else None for each in context.operands[1:]]
    return run_node(context.node, [x, *others], context.opset)[0]


def _longer(shape: Sequence[int], axis: int) -> list[int]:
    return [size + 1 if place == axis else size for place, size in enumerate(shape)]


def _weights_span(context: NodeContext, axis: int) -> bool:
    """Whether the node's weights fix the size of this axis of its first input, as they do that of the channels."""
    converter = converter_of(context.node)
    has_weights = converter and any(isinstance(context.operand(place), Constant) for place in converter.weights)
    if not has_weights or any(isinstance(each, Op) for each in context.operands[1:]):
        return False
    try:
        _run(context, np.zeros(_longer(context.shape(0), axis)))
    except ModelError:
        return True
    return False


def _through_reshape(context: NodeContext, time: _Time) -> _Time | None:
    old = context.shape(0)
    new = _run(context, np.broadcast_to(np.int8(0), old)).shape
    if context.node.op in ("Squeeze", "Unsqueeze") and (axes := _renumbered(context, time, new)):
        return time.on(*axes)
    wanted = {(math.prod(old[:axis]), old[axis]) for axis in time.axes}
    axes = [axis for axis, size in enumerate(new) if (math.prod(new[:axis]), size) in wanted]
    if not axes and old[min(time.axes)] > 1:
        raise NotCausalError(context.node, _WHOLE_SIGNAL)
    axes = axes or [axis for axis, size in enumerate(new) if size == 1]
    return time.on(*axes) if axes else None


def _renumbered(context: NodeContext, time: _Time, new: Sequence[int]) -> list[int]:
    """Where the time axes are after a node that only adds or removes other axes."""
    axes = []
    for axis in time.axes:
        try:
            longer = _run(context, np.broadcast_to(np.int8(0), _longer(context.shape(0), axis))).shape
        except ModelError:  # it removes this one
            continue
        axes += [place for place in range(len(new)) if list(longer) == _longer(new, place)]
    return axes


def _space(context: NodeContext) -> range:
    """The axes along which a window slides."""
    rank = len(context.shape(0))
    return range(1, rank - 1) if context.channels_last else range(2, rank)


def _kernel(context: NodeContext) -> Sequence[int]:
    space = _space(context)
    return context.attribute("kernel_shape") or context.shape(1)[space.start : space.stop]


def _sliding_axis(context: NodeContext, time: _Time) -> int | None:
    """The time axis, if the node slides a window along it."""
    if not has_trait(context.node, Trait.WINDOW | Trait.TRANSPOSED_WINDOW):
        return None
    kernels = {axis: size for axis, size in zip(_space(context), _kernel(context)) if axis in time.axes}
    if sum(size > 1 for size in kernels.values()) > 1:
        raise NotCausalError(context.node, _LOST_AXIS)
    return max(kernels, key=lambda axis: (kernels[axis], axis), default=None)


def _check_window(context: NodeContext, span: Span, length: int, past: int) -> None:
    """`length` is that of a frame, and `past` counts the zeros in front of it."""
    node, needed = context.node, span.extent - span.stride
    if past < needed:
        remedy = f"Pad its input with {span.extent - 1} zeros in front"
        raise NotCausalError(node, f"looks ahead by {needed - past} samples. {remedy}")
    if past >= span.extent:
        raise NotCausalError(node, f"is padded by {past} samples, and its window takes {span.extent - 1} at most")
    if length % span.stride:
        raise NotCausalError(node, f"has a stride of {span.stride}, which does not divide its frames of {length}")
    if node.op != "Conv" and span.before and not context.attribute("count_include_pad"):
        raise NotCausalError(node, "excludes its padding, but the state starts at zero. Use a Pad before it")


def _labels_by_axis(subscripts: Subscripts, place: int) -> dict[int, Hashable]:
    return dict(enumerate(subscripts.inputs[place])) if place < len(subscripts.inputs) else {}


def _time_labels(context: NodeContext, subscripts: Subscripts, timed: Mapping[int, _Time]) -> set[Hashable]:
    """The labels under which every input has its time, and which reach every output."""
    by_input = [{_labels_by_axis(subscripts, place).get(axis) for axis in own.axes} for place, own in timed.items()]
    shared = set.intersection(*by_input)
    labels = {label for label in shared - {None} if all(label in list(own) for own in subscripts.outputs)}
    if labels and labels != shared and not has_trait(context.node, Trait.POINTWISE):
        place = min(timed)
        others = [axis for axis in timed[place].axes if _labels_by_axis(subscripts, place).get(axis) not in labels]
        if not all(_weights_span(context, axis) for axis in others):
            raise NotCausalError(context.node, _LOST_AXIS)
    return labels


def _require_same_for_all_samples(
    context: NodeContext, subscripts: Subscripts, timed: Mapping[int, _Time], labels: set[Hashable]
) -> None:
    first = min(timed)
    length = context.shape(first)[min(timed[first].axes)]
    for place, operand in enumerate(context.operands):
        axes = [axis for axis, label in _labels_by_axis(subscripts, place).items() if label in labels]
        if isinstance(operand, Op) and place not in timed and length > 1:
            raise NotCausalError(context.node, "looks ahead: it applies one value of a frame to all its samples")
        if isinstance(operand, Op) and place in timed and context.shape(place)[min(timed[place].axes)] != length:
            raise NotCausalError(context.node, "joins signals of different rates")
        if isinstance(operand, Constant) and any(np.ptp(operand.value.astype(float), axis).any() for axis in axes):
            raise NotCausalError(context.node, "has a constant that changes along the time axis")
