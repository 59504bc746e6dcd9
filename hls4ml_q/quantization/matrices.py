"""A layer's weights as matrices `[group, output, input]`, and its input as their rows."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from hls4ml_q.ir.source import SourceNode
from hls4ml_q.reference.call import TIE_WIDTH, Call
from hls4ml_q.reference.windows import window_axes, windows

_MOST_ROWS = 1 << 13


@dataclass(eq=False)
class Matrix:
    """Of a Conv, or of a Gemm or MatMul with constant weights on the right."""

    node: SourceNode
    weights: np.ndarray
    bias: np.ndarray  # [group, output]
    kernel: tuple[int, ...] = ()

    @classmethod
    def of(cls, node: SourceNode, constants: Mapping[str, np.ndarray]) -> Matrix | None:
        x, weights, bias = (constants.get(tensor) for tensor in (*node.inputs, "", "")[:3])
        if node.op not in ("Conv", "Gemm", "MatMul") or node.domain or x is not None or weights is None:
            return None
        if (bias is None and any(node.inputs[2:])) or node.attributes.get("transA"):
            return None
        bias = np.zeros(1) if bias is None else bias.astype(float) * node.attributes.get("beta", 1)
        if node.op == "Conv":
            matrices = weights.reshape(node.attributes.get("group", 1), -1, weights[0].size)
        elif weights.ndim == 2 and bias.size == np.atleast_1d(bias).shape[-1]:
            matrices = node.attributes.get("alpha", 1) * (weights if node.attributes.get("transB") else weights.T)[None]
        else:
            return None
        bias = np.broadcast_to(bias.ravel(), matrices[..., 0].size).reshape(matrices.shape[:2])
        return cls(node, matrices.astype(float), bias.copy(), weights.shape[2:])

    @property
    def channel_axis(self) -> int:
        """Of its input and its result, counted from the end."""
        return -1 - len(self.kernel)

    def rows(self, stack: np.ndarray) -> np.ndarray:
        """`[group, row, input]` of a stack of inputs. Of many rows it takes a sample, the same for each such stack."""
        groups, _, inputs = self.weights.shape
        x = stack.reshape(-1, *stack.shape[self.channel_axis :])
        if self.kernel:
            call = Call(self.node, 0, False, x.dtype, TIE_WIDTH)
            x = np.moveaxis(windows(x, window_axes(call, x.shape[2:], self.kernel)), 1, self.channel_axis)
        places = x.shape[: self.channel_axis]
        count = int(np.prod(places))
        chosen = np.sort(np.random.default_rng(0).choice(count, min(count, _MOST_ROWS), replace=False))
        return x[np.unravel_index(chosen, places)].reshape(-1, groups, inputs).swapaxes(0, 1).astype(float)

    def as_stored(self, values: np.ndarray) -> np.ndarray:
        """Weights, or something for each output or for all, in the layout of the node that `rewritten` gives."""
        rows = values.reshape(-1, values.shape[-1]).astype(np.float32)
        if self.kernel:
            return rows.reshape(len(rows), -1, *(self.kernel if rows.shape[1] > 1 else [1] * len(self.kernel)))
        return rows.T if self.node.op == "MatMul" else rows

    def rewritten(self, weights: str, bias: str) -> list[SourceNode]:
        """With the tensors of these names for its own."""
        node, x = self.node, self.node.inputs[0]
        if node.op != "MatMul":
            attributes = node.attributes if self.kernel else {"transB": 1}
            return [replace(node, inputs=(x, weights, bias), attributes=attributes)]
        product = replace(node, inputs=(x, weights), outputs=(f"{bias}_sums",))
        return [product, SourceNode(bias, "Add", (*product.outputs, bias), node.outputs, {})]
