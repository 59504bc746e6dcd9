"""A fully unrolled pipeline as C++: the adders, tables and registers that the Verilog backend builds."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial, singledispatchmethod
from itertools import islice

from hls4ml_q.backends.cpp.turns import Block, Signal, Turns
from hls4ml_q.circuit import operations
from hls4ml_q.circuit.bits import HIGH, Word, index_of, inverted, node_of, phase_of, runs
from hls4ml_q.circuit.netlist import Node
from hls4ml_q.circuit.pipeline import Pipeline
from hls4ml_q.ir.layers import Layer

_NATIVE_BITS = 64
_NARROW, _WIDE = "wire", "wide_wire"
_OPERATORS = {ast.BitAnd: "&", ast.BitOr: "|", ast.BitXor: "^"}

Namer = Callable[[Signal], str]


@dataclass(frozen=True)
class SharedFunction:
    name: str
    parameters: list[str]
    statements: list[str]
    latency: int


def whole_layers(pipeline: Pipeline) -> set[str]:
    """The names of those that the circuit leaves to their kernels."""
    found = (node.operation for node in pipeline.timing.nodes.values())
    return {operation.layer.name for operation in found if isinstance(operation, operations.Instance)}


class CircuitCode:
    """`kernels` gives the C++ function of each of `whole_layers`."""

    def __init__(self, pipeline: Pipeline, kernels: Mapping[str, str]) -> None:
        self._timing, self._turns, self._kernels = pipeline.timing, Turns(pipeline), kernels
        self._nodes = pipeline.timing.nodes
        self._numbers = {node: number for number, node in enumerate(self._nodes)}
        self.gates: dict[str, tuple[int, str]] = {}  # by name: the number of operands, and the expression
        self.tables: dict[tuple[int, ...], str] = {}  # the name of each, by its entries
        self.functions: list[SharedFunction] = []
        self.statements: list[str] = []
        for block in self._turns.blocks():
            self.statements += self._calls(block) if block.phases else self._statements(block)
        self.outputs = {
            port: [self._text(None, word, self._variable, _type_for(len(word))) for word in words]
            for port, words in self._timing.outputs.items()
        }

    @property
    def received(self) -> set[str]:
        """The input ports that it reads."""
        found = (node.operation for node in self._nodes.values())
        return {operation.port for operation in found if isinstance(operation, operations.Receive)}

    def literals(self, entries: tuple[int, ...]) -> list[str]:
        kind = self.entry_type(entries)
        return [_constant(entry, kind) if entry >> _NATIVE_BITS - 1 else str(entry) for entry in entries]

    @staticmethod
    def entry_type(entries: tuple[int, ...]) -> str:
        return _type_for(max(entries).bit_length())

    def _type(self, number: int) -> str:
        """Of a node's variable, or of each of a kernel's results."""
        operation, _, width = self._nodes[number]
        return _type_for(operation.layer.type.width if isinstance(operation, operations.Instance) else width)

    def _stem(self, signal: Signal) -> str:
        return f"n{self._numbers[signal.node]}{'_reg' if signal.registered else ''}"

    def _variable(self, signal: Signal) -> str:
        """In the top function."""
        is_shared = len(self._turns.phases[signal.node]) > 1
        return self._stem(signal) + (f"_turn{signal.phase}" if is_shared else "")

    def _parameter(self, signal: Signal) -> str:
        """In a shared function, where phases count from the call's own."""
        return self._stem(signal) + (f"_later{signal.phase}" if signal.phase else "")

    def _statements(self, block: Block) -> Iterator[str]:
        owner = None
        for number in block.nodes:
            if owner != (owner := self._timing.owners[number]):
                yield f"// {owner}"
            for phase in sorted(self._turns.phases[number]):
                own, operation = Signal(number, phase, False), self._nodes[number].operation
                name = partial(self._shifted, 0 if isinstance(operation, operations.TakeTurns) else phase)
                if isinstance(operation, operations.Instance):
                    yield from self._kernel_call(operation.layer, number, self._variable(own), name)
                    continue
                kind = self._type(number)
                yield f"const {kind} {self._variable(own)} = {self._value(number, phase, name, '0')};"
                if (held := own._replace(registered=True)) in self._turns.readers:
                    yield f"const {kind} {self._variable(held)} = {self._registered(number, self._variable(own))};"

    def _shifted(self, phases: int, signal: Signal) -> str:
        return self._variable(signal._replace(phase=signal.phase + phases))

    def _registered(self, number: int, value: str) -> str:
        return f"registered<{self._nodes[number].width}>({value})"

    def _calls(self, block: Block) -> Iterator[str]:
        """The block's logic is one function, and the registers behind it are another."""
        assert block.phases
        inside, owner = set(block.nodes), self._timing.owners[block.nodes[0]]
        read = (signal for number in block.nodes for signal in self._turns.operands(number, 0))
        inputs = list(dict.fromkeys(signal for signal in read if signal.node not in inside))
        sums = {n: each for n in block.nodes if isinstance(each := self._nodes[n].operation, operations.Accumulate)}
        held = [Signal(n, 0, True) for n in block.nodes if self._turns.readers_in_any_phase(Signal(n, 0, True))]
        to_hold = [signal._replace(registered=False) for signal in held]
        outputs, statements = [], []
        for own in (Signal(number, 0, False) for number in block.nodes):
            if leaves := own.node in sums or own in to_hold or self._turns.readers_in_any_phase(own) - inside:
                outputs.append(own)
            value = self._value(own.node, 0, self._parameter, f"{self._stem(own)}_so_far")
            declared = "" if leaves else f"const {self._type(own.node)} "
            statements.append(f"{declared}{self._stem(own)} = {value};")
        operands = [*map(self._declaration, inputs), *(f"{self._type(n)} n{self._numbers[n]}_so_far" for n in sums)]
        latency = self._nodes[block.nodes[0]].operation.latency
        logic = self._function(f"{owner}_logic", operands, outputs, statements, latency)
        if held:
            copies = [
                f"{self._stem(a)} = {_low_bits(self._stem(b), self._nodes[b.node])};" for a, b in zip(held, to_hold)
            ]
            registers = self._function(f"{owner}_registers", list(map(self._declaration, to_hold)), held, copies, 1)

        yield f"// {owner}"
        for phase in block.phases:
            names = partial(map, partial(self._shifted, phase))
            earlier = [self._variable(Signal(n, phase - 1, False)) if phase % sums[n].turns else "0" for n in sums]
            for kind in _NARROW, _WIDE:
                if results := [signal for signal in outputs + held if self._type(signal.node) == kind]:
                    yield f"{kind} {', '.join(names(results))};"
            yield f"{logic}({', '.join([*names(inputs), *earlier, *names(outputs)])});"
            if held:
                yield f"{registers}({', '.join(names(to_hold + held))});"

    def _function(
        self, stem: str, operands: list[str], results: list[Signal], statements: list[str], latency: int
    ) -> str:
        name = f"{stem}{len(self.functions)}"
        parameters = [*operands, *(f"{self._type(signal.node)} &{self._stem(signal)}" for signal in results)]
        self.functions.append(SharedFunction(name, parameters, statements, latency))
        return name

    def _declaration(self, signal: Signal) -> str:
        operation = self._nodes[signal.node].operation
        if isinstance(operation, operations.Instance):
            return f"const {self._type(signal.node)} {self._parameter(signal)}[{operation.layer.size}]"
        return f"{self._type(signal.node)} {self._parameter(signal)}"

    def _kernel_call(self, layer: Layer, number: int, result: str, name: Namer) -> Iterator[str]:
        config, arrays = f"{layer.name}_config", []
        for place, (source, word) in enumerate(zip(layer.inputs, self._nodes[number].operands)):
            kind, width = f"{config}::in{place + 1 if place else ''}_t", source.type.width
            texts = (
                self._text(number, word[at : at + width], name, _type_for(width)) for at in range(0, len(word), width)
            )
            values = ", ".join(f"value_of<{kind}>({text})" for text in texts)
            arrays.append(f"{result}_in{place}")
            yield f"const {kind} {arrays[-1]}[{source.size}] = {{{values}}};"
        arrays.append(f"{result}_out")
        yield f"{config}::out_t {result}_out[{layer.size}];"
        yield f"{self._type(number)} {result}[{layer.size}];"
        yield from (f"#pragma HLS array_partition variable={array} type=complete" for array in (*arrays, result))
        yield f"{self._kernels[layer.name]}<{config}>({', '.join(arrays)});"
        yield f"to_wires<{layer.type.width}>({result}_out, {result});"

    def _text(self, reader: int | None, word: Word, name: Namer, kind: str, turn: int = 0) -> str:
        """An expression of the type `kind`, which needs no further parentheses."""
        parts, place = [], 0
        for run in (piece for whole in runs(word) for piece in self._within_values(whole)):
            if any(run):
                text = self._run_text(reader, run, name, kind, turn)
                parts.append(f"({text} << {place})" if place else text)
            place += len(run)
        if len(parts) > 1:
            return f"({' | '.join(reversed(parts))})"
        return parts[0] if parts else f"{kind}(0)"

    def _within_values(self, run: Word) -> Iterator[Word]:
        """A kernel's results are separate values."""
        operation = self._nodes[node_of(run[0])].operation if run[0] > HIGH else None
        if isinstance(operation, operations.Instance) and run[0] != run[-1]:
            width = operation.layer.type.width
            while len(run) > (rest := width - index_of(run[0]) % width):
                yield run[:rest]
                run = run[rest:]
        yield run

    def _run_text(self, reader: int | None, run: Word, name: Namer, kind: str, turn: int) -> str:
        if (first := run[0]) <= HIGH:
            return _constant(sum(bit << place for place, bit in enumerate(run)), kind)
        operation, _, width = self._nodes[node_of(first)]
        source, low = name(self._turns.signal(reader, node_of(first), phase_of(first), turn)), index_of(first)
        if isinstance(operation, operations.Instance):
            width = operation.layer.type.width
            source, low = f"{source}[{low // width}]", low % width
        conversion = self._type(node_of(first)), kind
        text = f"{_WIDE}({source})" if conversion == (_NARROW, _WIDE) else source
        text = f"~{text}" if first & 1 else text
        if len(run) > 1 and run[-1] == first:
            text = f"copies({text}, {low}, {len(run)})"
        elif len(run) < width or first & 1:
            text = f"bits({text}, {low + len(run) - 1}, {low})"
        return f"{_NARROW}({text})" if conversion == (_WIDE, _NARROW) else text

    def _value(self, number: int, phase: int, name: Namer, sum_so_far: str) -> str:
        node = self._nodes[number]
        kind = _type_for(max([node.width, *map(len, node.operands)]))
        if isinstance(node.operation, operations.TakeTurns):
            return self._text(number, node.operands[phase], name, kind, phase)
        text = partial(self._text, number, name=name, kind=kind)
        if isinstance(node.operation, operations.Accumulate):
            return _low_bits(f"{text(node.operands[0])} + {sum_so_far}", node)
        return self._expression(node.operation, node, text)

    @singledispatchmethod
    def _expression(self, operation: operations.Operation, node: Node, text: Callable[[Word], str]) -> str:
        raise NotImplementedError(operation)

    @_expression.register
    def _receive(self, operation: operations.Receive, node: Node, text: Callable[[Word], str]) -> str:
        return f"wire_of<{_type_for(node.width)}, {node.width}>({operation.port}_port[{operation.element}])"

    @_expression.register
    def _gate(self, operation: operations.Gate, node: Node, text: Callable[[Word], str]) -> str:
        return self._gate_call(operation.name, list(map(text, node.operands)))

    def _gate_call(self, gate: str, operands: list[str]) -> str:
        if gate not in self.gates:
            expression = re.sub(r"\{(\d)\}", r"x\1", operations.GATES[gate])
            self.gates[gate] = len(operands), _in_parentheses(ast.parse(expression, mode="eval").body)[1:-1]
        return f"{gate}_gate({', '.join(operands)})"

    @_expression.register
    def _add(self, operation: operations.Add, node: Node, text: Callable[[Word], str]) -> str:
        """A carry of one makes it a subtraction, so that Vitis builds a single adder."""
        a, *rest = node.operands
        carry = f" + {text(rest.pop())}" if operation.carries_in else ""
        if operation.gate:
            b = self._gate_call(operation.gate, list(map(text, rest)))
            return _low_bits(f"{text(a)} {'- ~' if operation.carry else '+ '}{b}{carry}", node)
        b = f"- {text(inverted(rest[0]))}" if operation.carry else f"+ {text(rest[0])}"
        return _low_bits(f"{text(a)} {b}{carry}", node)

    @_expression.register
    def _logic(self, operation: operations.Logic, node: Node, text: Callable[[Word], str]) -> str:
        texts = (text(word * (node.width // len(word))) for word in node.operands)
        products = [" & ".join(islice(texts, size)) for size in operation.sizes]
        return products[0] if len(products) == 1 else " | ".join(f"({product})" for product in products)

    @_expression.register
    def _table(self, operation: operations.Table, node: Node, text: Callable[[Word], str]) -> str:
        planes, addresses = list(enumerate(operation.planes[: node.width])), range(1 << len(node.operands[0]))
        entries = tuple(sum((plane >> address & 1) << bit for bit, plane in planes) for address in addresses)
        return f"{self.tables.setdefault(entries, f'table{len(self.tables)}')}({text(node.operands[0])})"

    @_expression.register
    def _multiply(self, operation: operations.Multiply, node: Node, text: Callable[[Word], str]) -> str:
        a, b, *addend = node.operands
        product = f"product<{len(a)}, {len(b)}, {operation.registers}>({text(a)}, {text(b)})"
        return _low_bits(" + ".join([product, *map(text, addend)]), node)


def _low_bits(expression: str, node: Node) -> str:
    return f"bits({expression}, {node.width - 1}, 0)"


def _type_for(bits: int) -> str:
    return _WIDE if bits > _NATIVE_BITS else _NARROW


def _constant(value: int, kind: str) -> str:
    high, low = divmod(value, 1 << _NATIVE_BITS)
    return f"({kind}(0x{high:x}) << {_NATIVE_BITS} | 0x{low:x})" if high else f"{kind}(0x{low:x})"


def _in_parentheses(expression: ast.expr) -> str:
    """Compilers warn of bitwise operators that count on their precedence."""
    if not isinstance(expression, ast.BinOp):
        return ast.unparse(expression)
    left, right = map(_in_parentheses, (expression.left, expression.right))
    return f"({left} {_OPERATORS[type(expression.op)]} {right})"
