"""What the selector asks of an architecture."""

from __future__ import annotations

from dataclasses import dataclass
from enum import IntEnum
from typing import Protocol

from hls4ml_q.schedule.goal import Goal
from hls4ml_q.schedule.stages import Schedule
from hls4ml_q.technology.resources import Resources


class Rank(IntEnum):
    """When a candidate is tried, unless `PipelineStyle` names one."""

    PREFERRED = 0  # first, and any design that it gives is taken
    USUAL = 1  # of these, the smallest design that meets the goal is taken
    FALLBACK = 2  # likewise, but only if no design so far meets the goal
    LAST_RESORT = 3  # only if no design so far fits
    NEVER = 4


@dataclass(frozen=True)
class Reason:
    """Why a candidate gives no design, as a clause that follows "because"."""

    text: str


@dataclass(frozen=True)
class Proposal:
    """A candidate's design: one that meets the goal, or else its nearest."""

    schedule: Schedule
    rate_limit: str  # why it is no faster and what would help, for the warning of a missed TargetFPS
    least: Resources | None = None  # of each kind, in any design that the candidate tried


class Candidate(Protocol):
    @property
    def style(self) -> str:
        """Its value of `PipelineStyle`."""

    def rank(self, goal: Goal) -> Rank:
        """This must be quick."""

    def plan(self, goal: Goal) -> Proposal | Reason: ...
