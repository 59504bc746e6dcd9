"""What must hold of a graph after each pass. conftest.py has every conversion in the tests checked so."""

import functools
from collections import Counter

from hls4ml_q.ir import layers, ops
from hls4ml_q.ir.layer_graph import LayerGraph


def _has_the_shape_of_its_inputs(op, shapes):
    match op:
        case ops.Elementwise() | ops.BatchNorm() | ops.Softmax() | ops.Binary():
            return set(shapes) == {op.shape}
        case ops.Reshape() | ops.Output():
            return op.size == op.inputs[0].size
        case ops.Transpose():
            return op.shape == tuple(shapes[0][axis] for axis in op.order)
        case ops.Concat():
            return op.size == sum(source.size for source in op.inputs)
        case ops.Dense():
            return op.size * op.weights.shape[2] == op.inputs[0].size * op.weights.shape[1]
    return True


def _op_faults(graph):
    for op in graph.ops:
        shapes, where = [source.shape for source in op.inputs], f"{type(op).__name__} {op.node!r}"
        if isinstance(op, ops.Input) != (op in graph.inputs) or isinstance(op, ops.Output) != (op in graph.outputs):
            yield f"{where} is not among the graph's ports"
        if not _has_the_shape_of_its_inputs(op, shapes):
            yield f"{where} cannot make the shape {op.shape} of {shapes}"
    for tensor, placed in graph.tensors.items():
        if placed.view is not None and placed.view.size != placed.op.size:
            yield f"the tensor {tensor!r} lies outside its op"


def _layer_faults(graph):
    names = Counter(layer.name.lower() for layer in graph.layers)
    yield from (f"{count} layers are called {name!r}" for name, count in names.items() if count > 1)
    for layer in graph.layers:
        if isinstance(layer, layers.Input) != (layer in graph.inputs):
            yield f"layer {layer.name!r} is not among the graph's inputs"
        if layer.type.low > layer.type.high:
            yield f"layer {layer.name!r} has an empty range"
        if isinstance(layer, layers.MatVec) and layer.size * layer.n_in != layer.inputs[0].size * layer.n_out:
            yield f"layer {layer.name!r} does not fit its input"


def _port_sizes(graph):
    return [[port.size for port in side] for side in (graph.inputs, graph.outputs)]


def checked(run_pass):
    """The same pass, which fails under its own name if it leaves a broken graph."""

    @functools.wraps(run_pass)
    def run(before, *arguments):
        after = run_pass(before, *arguments)
        faults = list((_layer_faults if isinstance(after, LayerGraph) else _op_faults)(after))
        if _port_sizes(after) != _port_sizes(before):
            faults.append(f"the ports' sizes were {_port_sizes(before)}, and are {_port_sizes(after)}")
        if faults:
            raise AssertionError(f"after the pass {run_pass.__name__}, {'; '.join(faults)}:\n{after}")
        return after

    return run
