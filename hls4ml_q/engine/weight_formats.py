"""How weights lie in the program. Each layer's take the narrowest of a few widths, whatever the multipliers' is."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from functools import lru_cache

from hls4ml_q.engine.lanes import Products
from hls4ml_q.engine.operations import Network
from hls4ml_q.ir.geometry import divisors

_MOST_WIDTHS = 3
_WORTHWHILE = 0.9  # of the weights' bits, which a further width must undercut
_NEARLY_AS_FEW = 1.03  # beats, for which narrower logic is preferred
_MOST_ROWS = 24


def _narrowest(widths: list[int], bits: int) -> int:
    return min(width for width in widths if width >= bits)


@lru_cache(maxsize=16)
def weight_widths(network: Network, products: Products) -> dict[int, int]:
    """The widths that are worth their logic, each with the number of weights that take it."""
    counts: Counter[int] = Counter()
    for each in (each for each in network.passes if not each.matrix):
        counts[products.stored_bits(each.weight_type)] += each.weights.size

    def total(widths: list[int]) -> int:
        return sum(_narrowest(widths, bits) * count for bits, count in counts.items())

    widths = [max(counts, default=products.weight_bits)]
    while len(widths) < _MOST_WIDTHS:
        more = min(([*widths, bits] for bits in counts), key=total, default=widths)
        if total(more) >= _WORTHWHILE * total(widths):
            break
        widths = more
    return {
        width: sum(count for bits, count in counts.items() if _narrowest(widths, bits) == width)
        for width in sorted(widths)
    }


@dataclass(frozen=True)
class WeightFormats:
    """A beat is unpacked onto `places` weights of the array's width. Weight `k` of a word comes from `k % places`."""

    widths: tuple[int, ...]
    per_beat: tuple[int, ...]  # for each width. It divides `places`
    places: int
    word: int  # weights

    @classmethod
    @lru_cache(maxsize=256)
    def of(cls, weights: tuple[tuple[int, int], ...], beat_bits: int, pe: int, simd: int) -> WeightFormats:
        """For so many weights of each width."""
        counts, options = dict(weights), []
        for rows in {*range(1, min(pe, _MOST_ROWS) + 1), pe}:
            fitting = (max(n for n in divisors(rows * simd) if n * width <= beat_bits) for width in counts)
            options.append(cls(tuple(counts), tuple(fitting), rows * simd, pe * simd))
        totals = {each: sum(beats * count for beats, count in zip(each.beats, counts.values())) for each in options}
        near = (each for each in options if totals[each] <= _NEARLY_AS_FEW * min(totals.values()))
        return min(near, key=lambda each: each.places)

    @property
    def beats(self) -> list[int]:
        """Of a word, for each width."""
        return [-(-self.word // count) for count in self.per_beat]

    def number_for(self, bits: int) -> int:
        return self.widths.index(_narrowest(list(self.widths), bits))
