"""What a converter may declare about its op. An op that declares nothing is treated with the most caution."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from enum import Flag, auto

Labels = Sequence[Hashable]  # of a tensor's first axes


@dataclass(frozen=True)
class Subscripts:
    """The axes along which a node's elements are independent, labelled as einsum does. See `axis_rules.py`."""

    inputs: Sequence[Labels]  # by position; constants that have such an axis need their labels too
    outputs: Sequence[Labels]  # the last stands for all further outputs
    broadcasts: bool = True  # an input of size 1 along a label serves all its places
    sizes: tuple[int, Labels] | None = None  # a constant input that lists the result's sizes, and its entries' labels


class Trait(Flag):
    NONE = 0
    POINTWISE = auto()  # an element of the result depends on the same element of each input, after broadcasting
    AFFINE = auto()  # with one varying input it scales and shifts, so it may be folded into the weights before it
    QUANTIZER = auto()  # its result is quantized
    RESHAPE = auto()  # it keeps the elements and their order
    MOVE = auto()  # it moves its first input's values or takes maxima of them, and never mixes or drops a channel
    SELECTION = auto()  # its results are some of its first input's values, or padding
    JOIN = auto()  # it lays its inputs side by side
    RANKING = auto()  # it finds the best of some scores
    PROBABILITY = auto()  # it turns scores into probabilities, or their logarithms
    WINDOW = auto()  # it slides a window, through `handlers.windows`, so `Continuous` can give it earlier samples
    TRANSPOSED_WINDOW = auto()  # as WINDOW, with the attributes of a ConvTranspose
    RECURRENT = auto()  # it has a state, which it keeps between frames if `NodeContext.continuous`
