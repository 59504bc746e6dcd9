"""A float model with the places at which it is to be quantized, and a quick way to run it on many samples."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from hls4ml_q.config.settings import Settings
from hls4ml_q.errors import ModelError
from hls4ml_q.frontend.registry import has_trait, weight_positions
from hls4ml_q.frontend.traits import Trait
from hls4ml_q.ir.graph import Names, short_identifier
from hls4ml_q.ir.layer_graph import sample_shape
from hls4ml_q.ir.source import SourceGraph, SourceNode
from hls4ml_q.quantization.matrices import Matrix
from hls4ml_q.quantization.relative_error import RelativeError
from hls4ml_q.quantization.spelled import Function, spelled_functions
from hls4ml_q.reference import Reference, run_node
from hls4ml_q.reference.graph import run_reused_body
from hls4ml_q.reference.masks import Masks
from hls4ml_q.reference.stacks import run_stacked

Values = dict[str, np.ndarray]  # by tensor, with the samples along a first axis

_ENDING = Trait.PROBABILITY | Trait.RANKING
_RECURRENT = ("LSTM", "GRU", "RNN")
_GATES = ("Gelu", "Swish", "Mish", "HardSwish")
_SAMPLES_FOR_MASKS = 16


class Network:
    """Each tensor that is to be quantized passes an Identity, whose name is among `activations`."""

    def __init__(self, source: SourceGraph, settings: Settings, inputs: Values) -> None:
        if forest := next((node for node in source.nodes if node.op == "TreeEnsembleRegressor"), None):
            raise ModelError(
                f"node {forest.name!r} is a decision forest, whose comparisons a quantizer would change. Convert the "
                "model as it is. For smaller hardware, give the node a Precision for its leaves (weight)."
            )
        masks, stacks = Masks(source), [inputs[port.tensor] for port in source.inputs]
        self._masked = masks.carriers([x[:_SAMPLES_FOR_MASKS] for x in stacks])
        self.source, self.names = source, Names([*(n.name for n in source.nodes), *(p.name for p in source.inputs)])
        self.nodes = [node for node in source.nodes if source.varies(node)]
        tensors = {tensor for node in self.nodes for tensor in (*node.inputs, *node.outputs) if tensor}
        self.examples = Reference(source, np.float32).run([np.zeros(port.shape) for port in source.inputs], tensors)
        self.values_per_sample = sum(x.size for name, x in self.examples.items() if name in source.varying)
        self.constants = {name: x for name, x in self.examples.items() if name not in source.varying}
        self.matrices: dict[str, Matrix] = {}  # by node
        self.other_weights: dict[str, tuple[str, int]] = {}  # the node that reads them, and the place among its inputs
        self.activations: list[str] = []
        self.states = {  # the recurrent nodes, by the name of their state
            f"{node.name}_state": node.name
            for node in self.nodes
            if node.op in _RECURRENT and not settings.forced(node.name, "state", by_default=False)
        }
        self.logits = self._scores_of(source.outputs[0])  # a tensor of `source` and of every quantized graph
        self._find_weights(settings)
        self._place_activations(settings)
        self._hidden: Values = {}  # where the scores of `inputs` are masked
        if masked := [tensor for tensor in self.scores if tensor in self._masked]:
            self._hidden = masks.find(stacks, dict(Reference(source, np.float32).stream(stacks, masked)))

    def readers(self, tensor: str) -> list[SourceNode | None]:
        """None stands for whatever else needs it as it is: an output, or a node that takes its shape."""
        others = [tensor] * self.source.outputs.count(tensor)
        others += [node.name for node in self.source.nodes if node.op in ("Shape", "Size") and tensor in node.inputs]
        return [*(node for node in self.nodes if tensor in node.inputs), *[None] * len(others)]

    def producer(self, tensor: str) -> SourceNode | None:
        return next((node for node in self.nodes if tensor in node.outputs), None)

    def varying_inputs(self, node: SourceNode) -> list[str]:
        return [tensor for tensor in dict.fromkeys(node.inputs) if tensor and tensor not in self.constants]

    def is_pointwise(self, node: SourceNode) -> bool:
        return has_trait(node, Trait.POINTWISE) and len(self.varying_inputs(node)) == 1

    def exchange(self, old: SourceNode, *new: SourceNode) -> None:
        self.nodes[(place := self.nodes.index(old)) : place + 1] = new
        for node in new:
            if node.name in self.matrices:
                self.matrices[node.name].node = node

    def step(self, node: SourceNode, values: Mapping[str, np.ndarray], constants: Mapping[str, np.ndarray]) -> Values:
        """The results of a node. `constants` stand in for the network's own."""
        stacked = [tensor in values for tensor in node.inputs]
        inputs = [values.get(tensor, constants.get(tensor, self.constants.get(tensor))) for tensor in node.inputs]
        if node.step:
            return dict(zip(node.outputs, run_reused_body(node, inputs, stacked, self.source.opset, np.float32)))
        run = partial(run_node, node, opset=self.source.opset, dtype=np.float32)
        return dict(zip(node.outputs, run_stacked(node, inputs, stacked, run)))

    def float_step(self, node: SourceNode, values: Values, weights: np.ndarray | None = None) -> Values:
        """With a matrix's present `weights`, unless others are given."""
        if (matrix := self.matrices.get(node.name)) is None:
            return self.step(node, values, {})
        stored = {":w": matrix.as_stored(matrix.weights if weights is None else weights), ":b": matrix.bias.ravel()}
        for part in matrix.rewritten(*stored):
            values = self.step(part, values, stored)
        return values

    def in_order(self, *runs: Values, first: SourceNode | None = None) -> Iterator[SourceNode]:
        """The nodes that the scores need. Once one is done, the tensors that no later one reads leave `runs`."""
        last_reader = {tensor: node for node in self.nodes for tensor in node.inputs}
        for node in self.nodes[self.nodes.index(first) if first else 0 :]:
            yield node
            for tensor in node.inputs:
                for values in runs if last_reader[tensor] is node and tensor not in self.scores else ():
                    values.pop(tensor, None)

    def run(
        self, inputs: Values, visit: Callable[[SourceNode, Values], Values | None], first: SourceNode | None = None
    ) -> list[np.ndarray]:
        """The scores. `visit` sees the tensors before each node, and may give that node's results.

        With `first`, `inputs` are the tensors before that node, and the run goes on from there.
        """
        values = dict(inputs)
        for node in self.in_order(values, first=first):
            values |= visit(node, values) or self.float_step(node, values)
        return [values[tensor] for tensor in self.scores]

    def distortion(self, scores: Sequence[np.ndarray], wanted: Sequence[np.ndarray]) -> float:
        """The squared error as a share of each channel's variance, for the first of the network's samples."""
        total = 0.0
        for tensor, ours, theirs in zip(self.scores, scores, wanted):
            shape = len(theirs), *sample_shape(theirs.shape[1:])
            masked = self._hidden[tensor][: len(theirs)].reshape(shape) if tensor in self._hidden else np.array(False)
            total += np.square(RelativeError(theirs.reshape(shape), masked).of(ours.reshape(shape))).mean()
        return float(total)

    def _endings(self, tensor: str) -> list[SourceNode]:
        """The last nodes before an output, as far as they only squash, rank or relabel scores."""
        nodes: list[SourceNode] = []
        while (node := self.producer(tensor)) and len(inputs := self.varying_inputs(node)) == 1:
            looks_up_labels = node.op == "Gather" and inputs == [node.inputs[1]]
            if not (has_trait(node, _ENDING) or node.op in ("Identity", "Cast", "Reshape") or looks_up_labels):
                break
            nodes.append(node)
            (tensor,) = inputs
        return nodes

    @property
    def ending(self) -> SourceNode | None:
        """The first output's softmax, sigmoid or ranking, which shows that it decides among classes."""
        return next((node for node in self._endings(self.source.outputs[0]) if has_trait(node, _ENDING)), None)

    @property
    def other_heads(self) -> list[int]:
        """The numbers of the outputs that are no other view of the first one's scores."""
        first, *others = map(self._scores_of, self.source.outputs)
        return [number for number, scores in enumerate(others, 1) if scores != first]

    def _scores_of(self, tensor: str) -> str:
        """Logits show an error better than the probabilities that they saturate to."""
        endings = [node for node in self._endings(tensor) if has_trait(node, _ENDING)]
        return endings[-1].inputs[0] if endings else tensor

    def _find_weights(self, settings: Settings) -> None:
        quantized = self._quantized_constants()
        for node in list(self.nodes):
            declared = weight_positions(node)
            places = [p for p, tensor in enumerate(node.inputs) if p in declared and tensor in self.constants]
            places = [p for p in places if node.inputs[p] not in quantized and self._is_float(node.inputs[p])]
            if not places or settings.forced(node.name, "weight"):
                continue
            if matrix := Matrix.of(node, self.constants):
                self.matrices[node.name] = matrix
                self._fold_lines(matrix, settings)
            else:
                suffixes = [""] if len(places) == 1 else [f"_{place}" for place in places]
                self.other_weights |= {
                    node.name + suffix: (node.name, place) for suffix, place in zip(suffixes, places)
                }

    def _is_float(self, tensor: str) -> bool:
        declared = any(port.tensor == tensor and (port.datatype or "int" in port.dtype) for port in self.source.inputs)
        return self.examples[tensor].dtype.kind == "f" and not declared

    def _quantized_constants(self) -> set[str]:
        tensors: set[str] = set()
        for node in self.source.nodes:
            if not self.source.varies(node) and (has_trait(node, Trait.QUANTIZER) or tensors.intersection(node.inputs)):
                tensors.update(node.outputs)
        return tensors

    def _fold_lines(self, matrix: Matrix, settings: Settings) -> None:
        """A bias, scale or batch norm behind a matrix goes into it, unless the configuration names it."""
        while len(readers := self.readers(tensor := matrix.node.outputs[0])) == 1 and (line := readers[0]):
            named = any(
                given.level != "Model"
                for given in settings.given
                if given.owner in (line.name, line.onnx_name, line.op)
            )
            if (
                named
                or line.outputs[0] in self._masked
                or not has_trait(line, Trait.AFFINE)
                or line.inputs.count(tensor) > 1
                or not self.is_pointwise(line)
            ):
                return
            shape = self.examples[tensor].shape
            inputs = [
                np.stack([np.zeros(shape), np.ones(shape)]) if x == tensor else self.constants[x] for x in line.inputs
            ]
            run = partial(run_node, line, opset=self.source.opset)
            (ends,) = run_stacked(line, inputs, [x == tensor for x in line.inputs], run)
            if ends.shape[1:] != shape or not np.isfinite(ends).all():
                return
            ends = np.moveaxis(ends, matrix.channel_axis, 1).reshape(2, matrix.bias.size, -1)
            if np.ptp(ends, axis=2).any():
                return
            offset, gain = (
                ends[0, :, 0].reshape(matrix.bias.shape),
                np.diff(ends[..., 0], axis=0).reshape(matrix.bias.shape),
            )
            matrix.weights, matrix.bias = matrix.weights * gain[..., None], matrix.bias * gain + offset
            self.exchange(line)
            self.exchange(matrix.node, replace(matrix.node, outputs=line.outputs))

    def only_moves(self, node: SourceNode) -> bool:
        """A factor for the whole tensor costs nothing either."""
        if self.varying_inputs(node) != [node.inputs[0]]:
            return False
        scales = (
            node.op in ("Mul", "Div") and node.inputs[1] in self.constants and self.constants[node.inputs[1]].size == 1
        )
        return scales or has_trait(node, Trait.MOVE | Trait.SELECTION)

    def _operands_of_arithmetic(self, functions: Sequence[Function]) -> list[str]:
        """Without their masks. An output that ends in a function counts too."""
        arguments = {node: [function.argument] for function in functions for node in function.nodes}
        operands = [
            tensor
            for node in self.nodes
            for tensor in arguments.get(node) or (self.varying_inputs(node) if self._computes(node) else ())
        ]
        results = {function.nodes[0].outputs[0] for function in functions}
        operands += [y for y in self.source.outputs if self._ends_in_a_function(y) or self._earliest(y) in results]
        return [source for tensor in operands for source in self._before_masks(tensor)]

    def _computes(self, node: SourceNode) -> bool:
        if node.op in _GATES:  # of a quantized value, one table serves all channels
            return True
        return not (has_trait(node, Trait.JOIN | Trait.RANKING) or self.is_pointwise(node) or self.only_moves(node))

    def _place_activations(self, settings: Settings) -> None:
        """Before every product, sum or function of several values, and as early as the data allows."""
        functions = list(spelled_functions(self.nodes, self.constants, self.source.outputs))
        self.spelled = {function.nodes[0].name: function.kind for function in functions}  # by their last nodes
        places = dict.fromkeys(map(self._earliest, filter(self._is_float, self._operands_of_arithmetic(functions))))
        unsettled = [tensor for tensor in places if self._is_float(tensor) and not self._is_settled(tensor, settings)]
        for tensor in unsettled:
            self._add_activation(tensor)
        rounded = {node.outputs[0] for node in self.nodes if node.name in self.activations}
        # A probability's own quantizer lies behind the logits, which cannot show its error.
        probabilities = [tensor for tensor in self.source.outputs if self._earliest(tensor, rounded) in rounded]
        self.scores = list(dict.fromkeys([*map(self._scores_of, self.source.outputs), *probabilities]))
        self.examples = {}

    def _ends_in_a_function(self, tensor: str) -> bool:
        """Without a quantizer, that would be approximate. A sum of products is exact as it is."""
        node = self.producer(self._earliest(tensor))
        return node is not None and self.is_pointwise(node) and not has_trait(node, Trait.AFFINE) and node.op != "Cast"

    def _before_masks(self, tensor: str) -> list[str]:
        """A quantizer's range cannot hold both a mask and real values, so it goes where no mask has joined them."""
        if tensor not in self._masked or not (node := self.producer(tensor)):
            return [tensor]
        if node.op == "Mul" and any(each in self._masked and each in self.constants for each in node.inputs):
            return []  # its other factor is only flags
        return [source for each in self.varying_inputs(node) for source in self._before_masks(each)]

    def _earliest(self, tensor: str, stops: Collection[str] = ()) -> str:
        while tensor not in stops and (node := self.producer(tensor)) and self.only_moves(node):
            tensor = node.inputs[0]
        return tensor

    def _is_settled(self, tensor: str, settings: Settings) -> bool:
        """By a quantizer of the model's, by the user's precision or by a cast of integers, with no sum since."""
        while node := self.producer(tensor):
            if node.op == "Cast" and not self._is_float(node.inputs[0]):
                return True
            if node.op == "Gather" and node.name in self.other_weights:  # rows of a quantized table
                return True
            if has_trait(node, Trait.QUANTIZER) or settings.forced(node.name, "result"):
                return True
            if not (self.is_pointwise(node) or self.only_moves(node)):
                return False
            (tensor,) = self.varying_inputs(node)
        port = next(port for port in self.source.inputs if port.tensor == tensor)
        return bool(settings.forced(port.name, "result"))

    def _add_activation(self, tensor: str) -> None:
        producer = self.producer(tensor)
        owner = producer or next(port for port in self.source.inputs if port.tensor == tensor)
        self.activations.append(name := self.names.unique(short_identifier(f"{owner.name}_quant", self.names.longest)))
        inner = f"{name}:{'float' if producer else 'result'}"

        def renamed(tensors: Sequence[str]) -> tuple[str, ...]:
            return tuple(inner if each == tensor else each for each in tensors)

        if producer:
            quantizer = SourceNode(name, "Identity", (inner,), (tensor,), {})
            self.exchange(producer, replace(producer, outputs=renamed(producer.outputs)), quantizer)
            return
        for reader in filter(None, self.readers(tensor)):
            self.exchange(reader, replace(reader, inputs=renamed(reader.inputs)))
        self.nodes.insert(0, SourceNode(name, "Identity", (tensor,), (inner,), {}))

    def widths_of_tensors(self) -> dict[str, list[str]]:
        """For each tensor, the activations whose widths it has."""
        by_tensor: dict[str, list[str]] = defaultdict(list)
        for node in self.nodes:
            before = list(dict.fromkeys(name for tensor in node.inputs for name in by_tensor[tensor]))
            own = [node.name] if node.name in self.activations else before
            by_tensor.update(dict.fromkeys(filter(None, node.outputs), own))
        return by_tensor

    def feeds(self) -> dict[str, list[str]]:
        """For each node, the activations whose widths its inputs have, or an activation's own name."""
        by_tensor = self.widths_of_tensors()
        return {node.name: by_tensor[next(filter(None, node.outputs), "")] for node in self.nodes}
