"""Wires layers into stages: forks for shared tensors, converters for unequal widths, and the AXI ends."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from hls4ml_q.host.port import Interface, Port
from hls4ml_q.ir.graph import Names
from hls4ml_q.ir.layer_graph import LayerGraph
from hls4ml_q.ir.layers import Folding, Input, Layer, Output
from hls4ml_q.ir.types import IntType
from hls4ml_q.schedule.offers import Catalog, Offer
from hls4ml_q.schedule.plumbing import Fork, Format, Pack, Unpack, converter
from hls4ml_q.schedule.stages import Link, Stage, relinked

Choices = Mapping[Layer, Offer]


@dataclass(frozen=True)
class Edge:
    writer: Layer
    output: int
    reader: Layer
    input: int


class Topology:
    """The layers with their forks, before any folding."""

    def __init__(self, graph: LayerGraph) -> None:
        self.graph = graph
        self._taken = [*(layer.name for layer in graph.layers), *graph.homes]
        names, readers = Names(self._taken), defaultdict(list)
        for layer in graph.layers:
            for position, source in enumerate(layer.inputs):
                readers[source].append((layer, position))
        self.layers: list[Layer] = []
        self.edges: list[Edge] = []
        for layer in graph.layers:
            self.layers.append(writer := layer)
            if layer.output_types:
                self.edges += [Edge(layer, vars(reader)["port"], reader, place) for reader, place in readers[layer]]
                continue
            if (copies := len(readers[layer])) > 1 or (not copies and isinstance(layer, Input)):  # none drains it
                name = names.unique(f"{layer.name}_fork")
                writer = Fork(name=name, inputs=(layer,), shape=layer.shape, range=layer.type, copies=copies)
                self.layers.append(writer)
                self._taken.append(name)
                self.edges.append(Edge(layer, 0, writer, 0))
            self.edges += [Edge(writer, output, *reader) for output, reader in enumerate(readers[layer])]

    def interface(self, choices: Choices, beat_bits: int | None) -> Interface:
        def port(layer: Input | Output) -> Port:
            return replace(layer.port, lanes=choices[layer].implementation.lanes(layer).outputs[0])

        graph = self.graph
        ports = tuple(map(port, graph.inputs)), tuple(map(port, graph.outputs))
        return Interface(*ports, beat_bits, graph.checks, continuous=graph.continuous, guessed=bool(graph.guessed))

    def stages(self, choices: Choices, catalog: Catalog, axi: Interface | None, arrays: bool) -> list[Stage]:
        """With `arrays`, the core's ports are arrays, so inside an AXI top a converter always stands before them."""
        wiring = _Wiring(catalog, Names(self._taken), Names())
        feeds = defaultdict(list)
        for edge in sorted(self.edges, key=lambda edge: edge.input):
            feeds[edge.reader].append(edge)
        if axi:
            *arriving, last_flag = wiring.axi_end(Unpack, "axi_in", axi, []).outputs
        built: dict[Layer, Stage] = {}
        for layer in self.layers:
            taken, sent = choices[layer].implementation.formats(layer)
            links = [built[edge.writer].outputs[edge.output] for edge in feeds[layer]]
            links = [wiring.converted(link, wanted) for link, wanted in zip(links, taken)]
            if axi and isinstance(layer, Input):
                links = [wiring.converted(arriving[self.graph.inputs.index(layer)], sent[0], arrays)]
            tensors: list[Tensor] = [(layer.type, layer.size, None)] * len(sent)
            if layer.output_types:
                tensors = [(codes, size, None) for codes, size in layer.output_types]
            if isinstance(layer, Output):
                tensors = [(_port_type(layer.port), layer.size, layer.port)] if axi else []
            built[layer] = wiring.add(layer, choices[layer], links, tensors)
        if axi:
            assert axi.beat_bits
            leaving = [
                wiring.converted(built[layer].outputs[0], Format(axi.beat_bits // layer.port.slot_bits), arrays)
                for layer in self.graph.outputs
            ]
            wiring.axi_end(Pack, "axi_out", axi, [*leaving, last_flag])
        return _with_readers(wiring.stages)


def _with_readers(stages: list[Stage]) -> list[Stage]:
    return relinked(stages, {link: replace(link, reader=stage.name) for stage in stages for link in stage.inputs})


def widened(stages: list[Stage], factors: Mapping[Link, int], catalog: Catalog) -> tuple[list[Stage], list[str]]:
    """Each of these links becomes so many times as wide, between two width converters. Also names the second ones."""
    links = (link.name for stage in stages for link in stage.outputs)
    wiring, narrowing = _Wiring(catalog, Names(stage.name for stage in stages), Names(links)), []
    for stage in stages:
        inputs = list(stage.inputs)
        for position, link in enumerate(inputs):
            if link in factors:
                wide = wiring.converted(link, Format(link.lanes * factors[link]))
                inputs[position] = wiring.converted(wide, link.format)
                narrowing.append(inputs[position].writer)
        wiring.stages.append(replace(stage, inputs=inputs))
    return _with_readers(wiring.stages), narrowing


def _port_type(port: Port) -> IntType:
    return IntType.of_width(port.width, port.signed)


Tensor = tuple[IntType, int, Port | None]


class _Wiring:
    def __init__(self, catalog: Catalog, names: Names, link_names: Names) -> None:
        self.stages: list[Stage] = []
        self._catalog, self._names, self._link_names = catalog, names, link_names

    def add(
        self,
        layer: Layer,
        offer: Offer,
        inputs: list[Link],
        tensors: list[Tensor],
        core: bool = True,
        formats: Sequence[Format] = (),
    ) -> Stage:
        outputs = []
        for number, ((codes, size, port), sent) in enumerate(
            zip(tensors, formats or offer.implementation.formats(layer)[1])
        ):
            name = self._link_names.unique(layer.name if len(tensors) == 1 else f"{layer.name}_{number}")
            outputs.append(Link(name, codes, size, sent.lanes, layer.name, port=port, row=sent.row))
        figures = offer.latency, offer.resources, core, offer.note, offer.longest_path
        built = padding.layer if (padding := offer.implementation.padding) else layer
        self.stages.append(Stage(built, offer.implementation, inputs, outputs, *figures))
        return self.stages[-1]

    def converted(self, link: Link, wanted: Format, always: bool = False) -> Link:
        if link.format == wanted and not always:
            return link
        name = self._names.unique(f"{link.name}_convert")
        layer = converter(name, link.size, link.type, link.format, wanted)
        (offer,) = self._catalog.offers(layer, Folding())
        return self.add(layer, offer, [link], [(link.type, link.size, link.port)], not link.port, [wanted]).outputs[0]

    def axi_end(self, kind: type[Pack | Unpack], name: str, interface: Interface, inputs: list[Link]) -> Stage:
        assert interface.beat_bits
        ports, flag = interface.inputs if kind is Unpack else interface.outputs, IntType(0, 1)
        shape = (sum(port.size for port in ports),)
        layer = kind(name=self._names.unique(name), shape=shape, range=flag, ports=ports, beat_bits=interface.beat_bits)
        tensors: list[Tensor] = [*((_port_type(port), port.size, port) for port in ports), (flag, 1, None)]
        (offer,) = self._catalog.offers(layer, Folding())
        return self.add(layer, offer, inputs, tensors if kind is Unpack else [], core=False)
