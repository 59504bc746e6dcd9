"""A pipelined circuit as one SystemVerilog module."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import singledispatchmethod
from itertools import groupby, islice
from typing import Any, NamedTuple

from hls4ml_q.circuit import operations
from hls4ml_q.circuit.bits import HIGH, Word, index_of, is_inverted, node_of, phase_of, runs
from hls4ml_q.circuit.lane import Lane, Part
from hls4ml_q.circuit.pipeline import Pipeline, Tap
from hls4ml_q.ir.layers import Layer
from hls4ml_q.system.templating import render

Shapes = Mapping[str, tuple[int, int]]  # by port: its codes, and the bits of each

_BOOTH_PORTS = ("once", "twice", "high", "middle", "low")


@dataclass
class _Section:
    layer: str
    logic: list[str] = field(default_factory=list)
    transfers: list[str] = field(default_factory=list)
    kept_transfers: list[str] = field(default_factory=list)  # which synthesis must not pack into a shift register


class _TablePorts(NamedTuple):
    name: str
    bits: int
    index_bits: int
    index_cycle: int
    data_cycle: int


def datapath_module(
    pipeline: Pipeline, name: str, title: str, inputs: Shapes, modules: Callable[[Layer], str] = str
) -> str:
    """An unrolled design. `modules` names the module of each layer that is an `Instance`."""
    ports = {port: (f"{port}_data", *shape) for port, shape in inputs.items()}
    return _Writer(pipeline, ports, modules).module("datapath", name, title=title, interval=pipeline.interval)


def lane_modules(lane: Lane, name_for: Callable[[str], str]) -> dict[str, str]:
    """The text of its parts' modules and, last, of its own, by module. `name_for` names a module after its lane."""
    names: dict[str, str] = {}
    modules = {}

    def add(each: Lane) -> None:
        if each.name in names:
            return
        for part in each.parts:
            add(part)
        name = names[each.name] = name_for(each.name)
        writer = _LaneWriter(each.pipeline, {port: (port, bits, 1) for port, bits in each.inputs.items()}, names.get)
        modules[name] = writer.module("lane", name, tables=writer.tables)

    add(lane)
    return modules


def _counter(start: int, turns: int) -> str:
    return f"turn_of_{turns}_from_{start}"


def _joined(parts: Sequence[str]) -> str:
    return parts[0] if len(parts) == 1 else f"{{{', '.join(parts)}}}"


def _repeated(text: str, count: int) -> str:
    return text if count == 1 else f"{{{count}{{{text}}}}}"


class _Writer:
    def __init__(
        self, pipeline: Pipeline, inputs: Mapping[str, tuple[str, int, int]], modules: Callable[[Any], str | None]
    ) -> None:
        """Each input has its signal, its number of elements and their width."""
        self._pipeline, self._nodes, self._inputs, self._modules = pipeline, pipeline.timing.nodes, inputs, modules
        self._numbers = {node: number for number, node in enumerate(self._nodes)}
        self._registers: dict[int, list[Tap]] = defaultdict(list)
        for tap in pipeline.registers:
            self._registers[tap.node].append(tap)
        self.tables: list[_TablePorts] = []

    def module(self, template: str, name: str, **context: Any) -> str:
        pipeline, timing = self._pipeline, self._pipeline.timing
        return render(
            f"verilog/{template}.sv.j2",
            name=name,
            latency=pipeline.latency,
            inputs={signal: size * width for signal, size, width in self._inputs.values()},
            outputs={port: [self.text(None, word) for word in words] for port, words in timing.outputs.items()},
            widths={port: len(words[0]) for port, words in timing.outputs.items()},
            counters=[(_counter(*key), *key) for key in sorted(pipeline.counters)],
            sections=[self.section(*each) for each in groupby(timing.nodes, timing.owners.__getitem__)],
            **context,
        )

    def _stem(self, node: int) -> str:
        return f"n{self._numbers[node]}"

    def _name(self, tap: Tap) -> str:
        suffix = f"_d{tap.depth}" if tap.loaded is None else f"_h{tap.loaded}_{tap.depth}"
        return self._stem(tap.node) + (suffix if tap.depth else "")

    def _span(self, tap: Tap) -> tuple[int, int]:
        """Its highest and its lowest bit."""
        if not tap.depth:
            return self._nodes[tap.node].width - 1, 0
        mask = self._pipeline.registers[tap]
        return mask.bit_length() - 1, (mask & -mask).bit_length() - 1

    def _slice(self, tap: Tap, high: int, low: int) -> str:
        bits = "" if (high, low) == self._span(tap) else f"[{low}]" if high == low else f"[{high}:{low}]"
        return self._name(tap) + bits

    def text(self, reader: int | None, word: Word, turn: int = 0) -> str:
        parts = []
        for run in runs(word):
            if (first := run[0]) <= HIGH:
                parts.append(f"{len(run)}'h{sum(bit << place for place, bit in enumerate(run)):x}")
                continue
            tap = self._pipeline.tap(reader, node_of(first), phase_of(first), turn)
            bits = "~" * (first & 1) + self._slice(tap, index_of(run[-1]), index_of(first))
            parts.append(_repeated(bits, len(run)) if run[-1] == first else bits)
        return _joined(parts[::-1])

    def section(self, layer: str, nodes: Iterator[int]) -> _Section:
        section = _Section(layer)
        for node in nodes:
            self._write(self._nodes[node].operation, node, section)
            for tap in self._registers[node]:
                high, low = self._span(tap)
                earlier = self._slice(tap._replace(depth=tap.depth - 1), high, low)
                load = None if tap.loaded is None else tap.loaded + (tap.depth - 1) * self._pipeline.interval
                section.logic.append(f"logic [{high}:{low}] {self._name(tap)};")
                transfers = section.kept_transfers if self._pipeline.follows_shift_register(tap) else section.transfers
                transfers.append(f"{'' if load is None else f'if (valid[{load}]) '}{self._name(tap)} <= {earlier};")
        return section

    def _operands(self, node: int) -> list[str]:
        return [self.text(node, word) for word in self._nodes[node].operands]

    def _declared(self, node: int, suffix: str = "") -> str:
        return f"[{self._nodes[node].width - 1}:0] {self._name(Tap(node))}{suffix}"

    def _instantiate(self, node: int, module: str | None, ports: str, section: _Section, result: str = "y") -> None:
        name = self._name(Tap(node))
        section.logic += [f"logic {self._declared(node)};", f"{module} make_{name} ({ports}, .{result}({name}));"]

    @singledispatchmethod
    def _write(self, operation: operations.Operation, node: int, section: _Section) -> None:
        raise NotImplementedError(operation)

    @_write.register
    def _receive(self, operation: operations.Receive, node: int, section: _Section) -> None:
        (signal, _, pitch), width = self._inputs[operation.port], self._nodes[node].width
        section.logic.append(f"wire {self._declared(node)} = {signal}[{operation.element * pitch}+:{width}];")

    @_write.register
    def _read_table(self, operation: operations.ReadTable, node: int, section: _Section) -> None:
        (_, operands, width), cycle, name = self._nodes[node], self._pipeline.cycles[node], operation.table
        self.tables.append(_TablePorts(name, width, sum(map(len, operands)), cycle, cycle + operation.latency))
        section.logic += [f"assign {name}_index = {index};" for index in self._operands(node)]
        section.logic.append(f"wire {self._declared(node)} = {name};")

    @_write.register
    def _gate(self, operation: operations.Gate, node: int, section: _Section) -> None:
        value = self._gated(operation.name, self._operands(node), node, section)
        section.logic.append(f"wire {self._declared(node)} = {value};")

    def _gated(self, gate: str, operands: Sequence[str], node: int, section: _Section) -> str:
        if gate != "booth":
            return operations.GATES[gate].format(*operands)
        row = f"{self._name(Tap(node))}_row"
        ports = "".join(f".{port}({text}), " for port, text in zip(_BOOTH_PORTS, operands))
        section.logic.append(f"logic {self._declared(node, '_row')};")
        section.logic.append(f"nnet_booth #(.BITS({self._nodes[node].width})) make_{row} ({ports}.y({row}));")
        return row

    @_write.register
    def _add(self, operation: operations.Add, node: int, section: _Section) -> None:
        (a, *rest), (_, operands, width) = self._operands(node), self._nodes[node]
        carry = rest.pop() if operation.carries_in else f"1'b{operation.carry}"
        b = self._gated(operation.gate, rest, node, section) if operation.gate else rest[0]
        mostly_inverted = 2 * sum(map(is_inverted, operands[1])) > width
        plain = not (self._pipeline.timing.fabric.family.lut.ternary_adders or mostly_inverted)
        module = f"nnet_add #(.BITS({width}){', .SUBTRACTS(0)' if plain else ''})"
        self._instantiate(node, module, f".a({a}), .b({b}), .carry({carry})", section)

    @_write.register
    def _logic(self, operation: operations.Logic, node: int, section: _Section) -> None:
        _, operands, width = self._nodes[node]
        texts = (_repeated(self.text(node, word), width // len(word)) for word in operands)
        products = [" & ".join(islice(texts, size)) for size in operation.sizes]
        section.logic.append(f"wire {self._declared(node)} = {' | '.join(products)};")

    @_write.register
    def _table(self, operation: operations.Table, node: int, section: _Section) -> None:
        bits = len(self._nodes[node].operands[0])
        places = (int(f"{place:0{bits}b}"[::-1], 2) for place in reversed(range(1 << bits)))
        text = "".join(str(plane >> place & 1) for place in places for plane in reversed(operation.planes))
        size = 1 << bits
        contents = _joined([f"{size}'h{int(text[at : at + size], 2):x}" for at in range(0, len(text), size)])
        module = f"nnet_table #(.ADDRESS_BITS({bits}), .BITS({len(operation.planes)}), .CONTENTS({contents}))"
        self._instantiate(node, module, f".address({self._operands(node)[0]})", section)

    @_write.register
    def _multiply(self, operation: operations.Multiply, node: int, section: _Section) -> None:
        self._products(node, 1, section)

    @_write.register
    def _registered_product(self, operation: operations.RegisteredProduct, node: int, section: _Section) -> None:
        (_, (left, right), width), (a, b) = self._nodes[node], self._operands(node)
        module = f"nnet_ecp5_multiply #(.A_BITS({len(left)}), .B_BITS({len(right)}), .Y_BITS({width}))"
        self._instantiate(node, module, f".clk, .en, .a({a}), .b({b})", section)

    @_write.register
    def _multiply_chain(self, operation: operations.MultiplyChain, node: int, section: _Section) -> None:
        self._products(node, operation.products, section)

    def _products(self, node: int, count: int, section: _Section) -> None:
        """Its operands are pairs of factors, and then any addend."""
        (operation, operands, width), texts = self._nodes[node], self._operands(node)
        a, b = (_joined(texts[side : 2 * count : 2][::-1]) for side in (0, 1))
        addend = next(iter(texts[2 * count :]), "'0")
        parameters = {
            "TERMS": count,
            "A_BITS": len(operands[0]),
            "B_BITS": len(operands[1]),
            "Y_BITS": width,
            "LATENCY": operation.latency,
        }
        module = f"nnet_multiply #({', '.join(f'.{name}({value})' for name, value in parameters.items())})"
        self._instantiate(node, module, f".clk, .en, .a({a}), .b({b}), .addend({addend})", section)

    @_write.register
    def _take_turns(self, operation: operations.TakeTurns, node: int, section: _Section) -> None:
        words = self._nodes[node].operands
        counter = _counter(self._pipeline.cycles[node], len(words))
        choices = [self.text(node, word, turn) for turn, word in enumerate(words)]
        for bit in range((len(words) - 1).bit_length()):
            pairs = (choices[start : start + 2] for start in range(0, len(choices), 2))
            choices = [f"({counter}[{bit}] ? {pair[1]} : {pair[0]})" if pair[1:] else pair[0] for pair in pairs]
        section.logic.append(f"wire {self._declared(node)} = {choices[0][1:-1]};")

    @_write.register
    def _accumulate(self, operation: operations.Accumulate, node: int, section: _Section) -> None:
        name, cycle = self._name(Tap(node)), self._pipeline.cycles[node]
        starts = " || ".join(f"valid[{cycle + each * operation.turns}]" for each in range(operation.rounds))
        section.logic.append(f"logic {self._declared(node, '_so_far')};")
        ports = f".a({self._operands(node)[0]}), .b({starts} ? '0 : {name}_so_far), .carry(1'b0)"
        self._instantiate(node, f"nnet_add #(.BITS({self._nodes[node].width}))", ports, section)
        section.transfers.append(f"{name}_so_far <= {name};")

    @_write.register
    def _instance(self, operation: operations.Instance, node: int, section: _Section) -> None:
        ports = "".join(f", .in{number}({text})" for number, text in enumerate(self._operands(node)))
        self._instantiate(node, self._modules(operation.layer), f".clk, .rst, .en{ports}", section, "out0")

    @_write.register
    def _part(self, operation: Part, node: int, section: _Section) -> None:
        name, lane = self._name(Tap(node)), operation.lane
        ports, start = [f".{port}({text})" for port, text in zip(lane.inputs, self._operands(node))], 0
        for port, words in lane.pipeline.timing.outputs.items():
            bits = sum(map(len, words))
            ports.append(f".{port}({name}[{start}+:{bits}])")
            start += bits
        section.logic.append(f"logic {self._declared(node)};")
        section.logic.append(f"{self._modules(lane.name)} make_{name} (.clk, .en, {', '.join(ports)});")


class _LaneWriter(_Writer):
    def _stem(self, node: int) -> str:
        """A lane's sections have names of our own, which suit its signals too."""
        return f"{self._pipeline.timing.owners[node]}_{self._numbers[node]}"
