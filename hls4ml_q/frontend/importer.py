"""From the source graph to the op graph: constants are folded, and every other node goes to its converter."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from hls4ml_q.errors import ModelError
from hls4ml_q.frontend import handlers  # noqa: F401 (they register)
from hls4ml_q.frontend.dtypes import FLOAT, as_integers, result_dtypes
from hls4ml_q.frontend.folding import ConstantFolder
from hls4ml_q.frontend.loading import MAX_TENSOR_SIZE
from hls4ml_q.frontend.plugins import load_plugins
from hls4ml_q.frontend.registry import CONVERTERS, Constant, NodeContext, Unsupported, converter_of
from hls4ml_q.frontend.schemas import type_faults
from hls4ml_q.frontend.stand_ins import stand_ins
from hls4ml_q.ir import ops
from hls4ml_q.ir.ops import Op, OpGraph, Placed
from hls4ml_q.ir.source import SourceGraph, SourceInput, SourceNode

_MAX_LISTED = 100
_GENERIC_REMEDY = (
    "Replace it with supported ops, cut the model before it with the setting Outputs, "
    "or add it with hls4ml_q.extend.register_op"
)
REMEDIES = {
    ("DynamicQuantizeLinear", "DynamicQuantizeMatMul", "DynamicQuantizeLSTM", "MatMulIntegerToFloat", "QAttention"): (
        "Its scales are found at run time. Use static quantization: give the float model and samples to "
        "hls4ml_q.quantize, or to ONNX Runtime's quantize_static"
    ),
    ("EmbedLayerNormalization", "QEmbedLayerNormalization", "SkipLayerNormalization", "FusedConv", "FusedMatMul"): (
        "ONNX Runtime's graph optimizer fused it. Use the model from before that step"
    ),
    (
        "NonZero",
        "Unique",
        "Compress",
    ): "Its result has no fixed size. Cut the model before it with the setting Outputs",
    ("RandomNormalLike", "RandomUniformLike", "Bernoulli", "Multinomial"): (
        "The hardware draws no random numbers. Make them an input, or cut the model before it with the setting Outputs"
    ),
    ("Im2Col", "XnorPopcountMatMul"): "Convert the model as it was exported, before qonnx or FINN lowered it",
}


def import_graph(source: SourceGraph, folded: Mapping[str, Constant] | None = None) -> OpGraph:
    """`folded` has those constants of a loop's body that the graph around it has computed."""
    load_plugins(source.nodes)
    inputs = tuple(map(_input, source.inputs))
    values: dict[str, Op | Constant] = {name: Constant(value) for name, value in source.constants.items()}
    values |= {op.tensor: op for op in inputs}
    values |= folded or {}
    if problems := _convert_nodes(source, values):
        raise ModelError(_listed(problems))
    tensors = {name: Placed(op) for name, op in values.items() if isinstance(op, Op)}
    outputs = tuple(_output(name, tensors[name].op, source.whole_outputs) for name in source.outputs)
    return OpGraph(inputs, outputs, tensors)


def _input(port: SourceInput) -> ops.Input:
    order = tuple(range(len(port.shape)))
    return ops.Input(node=port.name, tensor=port.tensor, shape=port.shape, datatype=port.datatype, order=order)


def _output(tensor: str, op: Op, whole: bool) -> ops.Output:
    order = tuple(range(len(op.shape)))
    return ops.Output(node="", tensor=tensor, inputs=(op,), shape=op.shape, order=order, whole=whole)


def _convert_nodes(source: SourceGraph, values: dict[str, Op | Constant]) -> list[str]:
    """Adds each node's results to `values`. Gives the problem of every node that is refused."""
    dtypes = {name: value.dtype.name for name, value in source.constants.items()}
    dtypes |= {port.tensor: port.dtype for port in source.inputs}
    readers = Counter(tensor for node in source.nodes for tensor in node.inputs)
    convert, problems = NodeConverter(source.opset), []
    for node in source.nodes:
        try:
            if all(tensor in values for tensor in node.inputs if tensor):
                results = convert(node, [values.get(tensor) for tensor in node.inputs], dtypes)
                _require_unread(node, len(results), readers, source.outputs)
                values.update(_typed(node, results, dtypes, source.opset))
            elif source.varies(node):  # it is behind a refused node
                _check_support(node)
        except Unsupported as problem:
            problems.append(f"node {node.name!r} ({node.op}): {problem}.")
            values.update(stand_ins(node, values, source.opset))
        for tensor in node.inputs:  # folded weights are large, so none outlives its last reader
            readers[tensor] -= 1
            if not readers[tensor] and tensor not in source.varying:
                values.pop(tensor, None)
    return problems


def _require_unread(node: SourceNode, built: int, readers: Counter[str], outputs: Sequence[str]) -> None:
    """Nothing may need the node's results beyond those that were built."""
    for tensor in filter(None, node.outputs[built:]):
        if readers[tensor] or tensor in outputs:
            raise Unsupported(f"only its first {built} output can be built. Leave the others unused")


def _listed(problems: Sequence[str]) -> str:
    if len(problems) == 1:
        return problems[0]
    lines = [f"{len(problems)} nodes cannot be converted:", *problems[:_MAX_LISTED]]
    if len(problems) > _MAX_LISTED:
        lines.append(f"and {len(problems) - _MAX_LISTED:,} more.")
    return "\n  ".join(lines)


def _typed(
    node: SourceNode, results: Sequence[Op | Constant], dtypes: dict[str, str], opset: int
) -> Iterator[tuple[str, Op | Constant]]:
    """The results by name, as their types hold them. Those go into `dtypes`."""
    types = result_dtypes(node, dtypes, opset) if isinstance(results[0], Op) else [FLOAT] * len(results)
    for tensor, result, dtype in zip(node.outputs, results, types):
        if tensor:
            dtypes[tensor] = dtype if isinstance(result, Op) else result.value.dtype.name
            yield tensor, as_integers(node, result, dtype) if isinstance(result, Op) else result


class NodeConverter:
    """Converts one graph's nodes, and folds those that are constant."""

    def __init__(self, opset: int) -> None:
        self._opset, self._folder = opset, ConstantFolder(opset)

    def __call__(
        self, node: SourceNode, operands: Sequence[Op | Constant | None], dtypes: Mapping[str, str] | None = None
    ) -> Sequence[Op | Constant]:
        if node.op in ("Shape", "Size") or not any(isinstance(operand, Op) for operand in operands):
            return self._folder.fold(node, operands)
        _check_support(node)
        return _convert(NodeContext(node, operands, self._opset, dtypes))


def _check_support(node: SourceNode) -> None:
    if (converter := converter_of(node)) is None:
        remedy = next((remedy for op_types, remedy in REMEDIES.items() if node.op in op_types), _GENERIC_REMEDY)
        raise Unsupported(f"this op{f' of the domain {node.domain!r}' if node.domain else ''} is unsupported. {remedy}")
    if unknown := sorted(set(node.attributes) - set(converter.attributes)):
        known = ", ".join(converter.attributes) or "none"
        raise Unsupported(f"the attribute {unknown[0]!r} is unsupported. Export it with only these: {known}")


def _convert(context: NodeContext) -> Sequence[Op]:
    try:
        converted = CONVERTERS[context.node.op].convert(context)
    except (TypeError, AttributeError) as problem:
        if (fault := next(type_faults(context), None)) is None:
            raise  # the node is sound, so the fault is the converter's
        raise Unsupported(f"{fault}. Export the model again") from problem
    except (ValueError, IndexError, ZeroDivisionError) as problem:  # NumPy's word on malformed nodes
        shapes = [np.shape(o.value) if isinstance(o, Constant) else o and o.shape for o in context.operands]
        remedy = "Export it again, and convert that file as saved: a graph transformation may have broken it"
        raise Unsupported(f"its inputs {shapes} and attributes do not fit ({problem}). {remedy}") from problem
    results = [converted] if isinstance(converted, Op) else converted
    for result in results:
        if not 0 < result.size <= MAX_TENSOR_SIZE:
            raise Unsupported(f"its result has the shape {result.shape}. It must have 1 to {MAX_TENSOR_SIZE:,} values")
    return results
