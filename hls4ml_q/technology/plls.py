"""The clocks that the PLLs of the open tools' families can make from a board's oscillator."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache

Span = tuple[float, float]


@dataclass(frozen=True)
class PllSetting:
    """The output's frequency, and the dividers of the input, of the feedback and of the VCO."""

    mhz: float
    reference: int = 0
    feedback: int = 0
    output: int = 0

    @property
    def period(self) -> float:
        return 1000 / self.mhz

    @property
    def is_bypassed(self) -> bool:
        """The oscillator is the clock."""
        return not self.reference


@dataclass(frozen=True)
class Pll:
    """Its limits, in MHz."""

    references: range
    feedbacks: range
    outputs: Sequence[int]
    detector: Span  # of the phase detector, which sees the input behind its divider
    vco: Span
    clock: Span
    feeds_back_output: bool = False  # the feedback is taken behind the output's divider, and not from the VCO

    def _settings(self, oscillator_mhz: float) -> Iterator[PllSetting]:
        for reference in self.references:
            if _within(detector := oscillator_mhz / reference, self.detector):
                for feedback in self.feedbacks:
                    for output in self.outputs:
                        vco = detector * feedback * (output if self.feeds_back_output else 1)
                        if _within(vco, self.vco) and _within(vco / output, self.clock):
                            yield PllSetting(vco / output, reference, feedback, output)


def _within(mhz: float, span: Span) -> bool:
    return span[0] <= mhz <= span[1]


@cache
def clocks(pll: Pll, oscillator_mhz: float) -> list[PllSetting]:
    """One setting for each frequency, slowest first. The least reference divider gives the least jitter."""
    by_frequency: dict[float, PllSetting] = {}
    for setting in (PllSetting(oscillator_mhz), *pll._settings(oscillator_mhz)):
        by_frequency.setdefault(round(setting.mhz, 6), setting)
    return sorted(by_frequency.values(), key=lambda setting: setting.mhz)


_GOWIN_OUTPUTS = (2, 4, 8, 16, 32, 48, 64, 80, 96, 112, 128)
ICE40_PLL = Pll(range(1, 17), range(1, 129), (2, 4, 8, 16, 32, 64), (10, 133), (533, 1066), (16, 275))
ECP5_PLL = Pll(range(1, 129), range(1, 129), range(1, 129), (10, 400), (400, 800), (3.125, 400))
GW1N_PLL = Pll(range(1, 65), range(1, 65), _GOWIN_OUTPUTS, (3, 400), (400, 1200), (3.125, 600), True)
GW2A_PLL = Pll(range(1, 65), range(1, 65), _GOWIN_OUTPUTS, (3, 500), (500, 1250), (3.90625, 625), True)
