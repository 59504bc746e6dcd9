"""Loop and Scan in one form, with the work that is the same in every step taken out."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from hls4ml_q.frontend.control.scope import Scope, body_of, refusal, renamed
from hls4ml_q.ir.source import SourceNode


@dataclass(frozen=True)
class Carried:
    """A value that each step hands to the next."""

    initial: str
    previous: str
    next: str
    output: str = ""  # takes its last value


@dataclass(frozen=True)
class Collected:
    """A value of which every step's is kept."""

    value: str
    output: str
    axis: int = 0  # of the steps, in the output
    reverse: bool = False
    appended_to: str = ""  # if set, the output is this sequence with an item more for each step


@dataclass
class Loop:
    """Its nodes have the names of the graph around them, and read that graph's tensors directly."""

    node: SourceNode
    iteration: str
    limit: str  # the most steps; "" if there is no such number
    starts: str  # whether the first step runs
    continues: str  # whether another step follows this one
    nodes: list[SourceNode]
    carried: list[Carried]
    collected: list[Collected] = field(default_factory=list)

    def rename(self, names: Mapping[str, str]) -> None:
        self.nodes = [renamed(node, names) for node in self.nodes]
        self.continues = names.get(self.continues, self.continues)
        self.carried = [replace(each, next=names.get(each.next, each.next)) for each in self.carried]
        self.collected = [replace(each, value=names.get(each.value, each.value)) for each in self.collected]

    @property
    def results(self) -> list[str]:
        """Of one step."""
        return [*(each.next for each in self.carried), *(each.value for each in self.collected)]

    @property
    def own_tensors(self) -> set[str]:
        """Those that differ from step to step."""
        made = {tensor for node in self.nodes for tensor in node.outputs if tensor}
        return {self.iteration, *(each.previous for each in self.carried), *made}


def read_loop(scope: Scope, node: SourceNode) -> Loop:
    scope.require(node, node.inputs)
    loop = _from_loop(scope, node) if node.op == "Loop" else _from_scan(scope, node)
    _drop_identities(loop)
    _drop_unchanged(scope, loop)
    _collect_appended(scope, loop)
    _hoist(scope, loop)
    return loop


def _from_loop(scope: Scope, node: SourceNode) -> Loop:
    body = body_of(node, "body")
    limit, starts, *given = (*node.inputs, "", "")[: max(len(node.inputs), 2)]
    count = len(given) - body.captured
    if not 0 <= count <= len(node.outputs) < len(body.outputs):
        raise refusal(node, "its inputs and outputs do not fit those of its body. Export the model again")
    true = scope.add_constant(f"{node.name}:true", np.array(True))  # the condition, as any step that runs sees it
    iteration, previous = f"{node.name}:iteration", [f"{node.name}:carried:{number}" for number in range(count)]
    nodes, (continues, *results) = scope.copy(node, body, [iteration, true, *previous, *given[count:]])
    carried = [Carried(*tensors) for tensors in zip(given, previous, results, node.outputs)]
    collected = [Collected(*tensors) for tensors in zip(results[count:], node.outputs[count:])]
    return Loop(node, iteration, limit, starts or true, continues if starts else true, nodes, carried, collected)


def _from_scan(scope: Scope, node: SourceNode) -> Loop:
    body, attributes, scanned = body_of(node, "body"), node.attributes, node.attributes.get("num_scan_inputs", 0)
    count = len(node.inputs) - body.captured - scanned
    if scope.source.opset < 9:
        raise refusal(node, "before opset 9 it has a batch axis and lengths of its own. Export it with a later opset")
    if scanned < 1 or not 0 <= count <= len(node.outputs) <= len(body.outputs):
        raise refusal(node, "its inputs and outputs do not fit those of its body. Export the model again")

    def option(name: str, number: int) -> int:
        return int(dict(enumerate(attributes.get(name) or ())).get(number, 0))

    sequences = node.inputs[count : count + scanned]
    lengths = {_length(scope, node, x, option("scan_input_axes", number)) for number, x in enumerate(sequences)}
    if len(lengths) > 1:
        raise refusal(node, f"its sequences have the lengths {sorted(lengths)}. Check the inputs' shapes")
    steps, own, iteration, items = lengths.pop(), scope.definition(node), f"{node.name}:iteration", []
    for number, x in enumerate(sequences):
        backward = option("scan_input_directions", number)
        index = own.add("Sub", np.array(steps - 1), iteration, role="index") if backward else iteration
        items.append(own.add("Gather", x, index, role="item", axis=option("scan_input_axes", number)))
    scope.take_constants(own)

    previous = [f"{node.name}:carried:{number}" for number in range(count)]
    nodes, results = scope.copy(node, body, [*previous, *items, *node.inputs[count + scanned :]])
    carried = [Carried(*tensors) for tensors in zip(node.inputs, previous, results, node.outputs)]
    collected = [
        Collected(*tensors, option("scan_output_axes", number), bool(option("scan_output_directions", number)))
        for number, tensors in enumerate(zip(results[count:], node.outputs[count:]))
    ]
    true = scope.add_constant(f"{node.name}:true", np.array(True))
    limit = scope.add_constant(f"{node.name}:steps", np.array(steps))
    return Loop(node, iteration, limit, true, true, [*own.nodes, *nodes], carried, collected)


def _length(scope: Scope, node: SourceNode, tensor: str, axis: int) -> int:
    shape = scope.shape(tensor) if tensor in scope.values else ()
    if not -len(shape) <= axis < len(shape):
        raise refusal(node, f"its input {tensor!r} has no axis {axis} to scan. Export the model again")
    return shape[axis]


def _drop_identities(loop: Loop) -> None:
    sources: dict[str, str] = {}
    for node in loop.nodes:
        if node.op == "Identity" and node.inputs:
            sources[node.outputs[0]] = sources.get(node.inputs[0], node.inputs[0])
    loop.nodes = [node for node in loop.nodes if node.outputs[0] not in sources]
    loop.rename(sources)


def _drop_unchanged(scope: Scope, loop: Loop) -> None:
    """TensorFlow carries even the weights from step to step."""
    unchanged = [each for each in loop.carried if each.next == each.previous]
    for each in unchanged:
        scope.bind(loop.node, each.initial, each.output)
    loop.carried = [each for each in loop.carried if each.next != each.previous]
    loop.rename({each.previous: each.initial for each in unchanged})


def _collect_appended(scope: Scope, loop: Loop) -> None:
    """PyTorch appends each step's result to a sequence. One that the steps do nothing else with is no state."""
    readers = Counter([*loop.results, *(tensor for node in loop.nodes for tensor in node.inputs)])
    appends = {node.outputs[0]: node for node in loop.nodes if node.op == "SequenceInsert"}
    for each in list(loop.carried):
        append = appends.get(each.next)
        if append is None or readers[each.previous] > 1 or readers[each.next] > 1:
            continue
        inputs = [tensor for tensor in append.inputs if tensor]
        if len(inputs) == 2 and inputs[0] == each.previous and each.initial in scope.lists:
            loop.carried.remove(each)
            loop.nodes.remove(append)
            loop.collected.append(Collected(inputs[1], each.output, appended_to=each.initial))


def _hoist(scope: Scope, loop: Loop) -> None:
    changing, before, within = {loop.iteration, *(each.previous for each in loop.carried)}, [], []
    for node in loop.nodes:
        if changing.isdisjoint(node.inputs):
            before.append(node)
        else:
            within.append(node)
            changing.update(filter(None, node.outputs))
    loop.nodes = within
    scope.read.update([loop.continues, *loop.results, *(tensor for node in within for tensor in node.inputs)])
    scope.visit_all(before)
