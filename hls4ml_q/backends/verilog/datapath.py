"""A pipelined circuit as one SystemVerilog module."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import singledispatchmethod
from itertools import groupby, islice

from hls4ml_q.circuit import operations
from hls4ml_q.circuit.bits import HIGH, Word, index_of, node_of, phase_of
from hls4ml_q.circuit.pipeline import Pipeline, Tap
from hls4ml_q.ir.layers import Layer
from hls4ml_q.system.templating import render

Shapes = Mapping[str, tuple[int, int]]  # by port: its codes, and the bits of each

_GATES = {None: "{0}", "parity": "{0} ^ {1} ^ {2}", "majority": "{0} & {1} | ({0} | {1}) & {2}"}


@dataclass
class _Section:
    layer: str
    logic: list[str] = field(default_factory=list)
    transfers: list[str] = field(default_factory=list)


def datapath_module(
    pipeline: Pipeline, name: str, title: str, inputs: Shapes, modules: Callable[[Layer], str] = str
) -> str:
    """`modules` names the module of each layer that is an `Instance`."""
    writer, timing = _Writer(pipeline, inputs, modules), pipeline.timing
    sections = [writer.section(*each) for each in groupby(timing.nodes, timing.owners.__getitem__)]
    return render(
        "verilog/datapath.sv.j2",
        name=name,
        title=title,
        latency=pipeline.latency,
        interval=pipeline.interval,
        inputs={port: size * width for port, (size, width) in inputs.items()},
        outputs={port: [writer.text(None, word) for word in words] for port, words in timing.outputs.items()},
        widths={port: len(words[0]) for port, words in timing.outputs.items()},
        counters=[(_counter(*key), *key) for key in sorted(pipeline.counters)],
        sections=sections,
    )


def _counter(start: int, turns: int) -> str:
    return f"turn_of_{turns}_from_{start}"


def _joined(parts: Sequence[str]) -> str:
    return parts[0] if len(parts) == 1 else f"{{{', '.join(parts)}}}"


def _repeated(text: str, count: int) -> str:
    return text if count == 1 else f"{{{count}{{{text}}}}}"


def _runs(word: Word) -> Iterator[Word]:
    """Of constants, of one bit repeated, or of successive bits."""
    start = 0
    while start < len(word):
        end, first = start + 1, word[start]
        step = 2 * (word[end : end + 1] != (first,))
        while end < len(word) and (word[end] <= HIGH if first <= HIGH else word[end] == word[end - 1] + step):
            end += 1
        yield word[start:end]
        start = end


class _Writer:
    def __init__(self, pipeline: Pipeline, inputs: Shapes, modules: Callable[[Layer], str]) -> None:
        self._pipeline, self._nodes, self._inputs, self._modules = pipeline, pipeline.timing.nodes, inputs, modules
        self._numbers = {node: number for number, node in enumerate(self._nodes)}
        self._registers: dict[int, list[Tap]] = defaultdict(list)
        for tap in pipeline.registers:
            self._registers[tap.node].append(tap)

    def _name(self, tap: Tap) -> str:
        suffix = f"_d{tap.depth}" if tap.loaded is None else f"_h{tap.loaded}_{tap.depth}"
        return f"n{self._numbers[tap.node]}{suffix if tap.depth else ''}"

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
        for run in _runs(word):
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
                kept = "(* keep *) " * self._pipeline.ends_shift_register(tap)
                section.logic.append(f"{kept}logic [{high}:{low}] {self._name(tap)};")
                section.transfers.append(
                    f"{'' if load is None else f'if (valid[{load}]) '}{self._name(tap)} <= {earlier};"
                )
        return section

    def _operands(self, node: int) -> list[str]:
        return [self.text(node, word) for word in self._nodes[node].operands]

    def _declared(self, node: int, suffix: str = "") -> str:
        return f"[{self._nodes[node].width - 1}:0] {self._name(Tap(node))}{suffix}"

    def _instantiate(self, node: int, module: str, ports: str, section: _Section, result: str = "y") -> None:
        name = self._name(Tap(node))
        section.logic += [f"logic {self._declared(node)};", f"{module} make_{name} ({ports}, .{result}({name}));"]

    @singledispatchmethod
    def _write(self, operation: operations.Operation, node: int, section: _Section) -> None:
        raise NotImplementedError(operation)

    @_write.register
    def _receive(self, operation: operations.Receive, node: int, section: _Section) -> None:
        start, width = operation.element * self._inputs[operation.port][1], self._nodes[node].width
        section.logic.append(f"wire {self._declared(node)} = {operation.port}_data[{start}+:{width}];")

    @_write.register
    def _add(self, operation: operations.Add, node: int, section: _Section) -> None:
        a, *b = self._operands(node)
        module = f"nnet_add #({self._nodes[node].width}{', 1' * operation.carry})"
        self._instantiate(node, module, f".a({a}), .b({_GATES[operation.gate].format(*b)})", section)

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
        module = f"nnet_table #({bits}, {len(operation.planes)}, {contents})"
        self._instantiate(node, module, f".address({self._operands(node)[0]})", section)

    @_write.register
    def _multiply(self, operation: operations.Multiply, node: int, section: _Section) -> None:
        (a, b, *addend), width, name = self._operands(node), self._nodes[node].width, self._name(Tap(node))
        factors = [f"{width}'($signed({factor}))" for factor in (a, b)]
        value = " + ".join([" * ".join(factors), *(f"$signed({each})" for each in addend)])
        if not operation.registers:
            section.logic.append(f"wire {self._declared(node)} = {value};")
            return
        section.logic.append(f"wire {self._declared(node, '_product')} = {value};")  # synthesis retimes it
        module = f"nnet_delay #({width}, {operation.registers})"
        self._instantiate(node, module, f".clk, .en, .x({name}_product)", section)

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
        ports = f".a({self._operands(node)[0]}), .b({starts} ? '0 : {name}_so_far)"
        self._instantiate(node, f"nnet_add #({self._nodes[node].width})", ports, section)
        section.transfers.append(f"{name}_so_far <= {name};")

    @_write.register
    def _instance(self, operation: operations.Instance, node: int, section: _Section) -> None:
        ports = "".join(f", .in{number}({text})" for number, text in enumerate(self._operands(node)))
        self._instantiate(node, self._modules(operation.layer), f".clk, .rst, .en{ports}", section, "out0")
