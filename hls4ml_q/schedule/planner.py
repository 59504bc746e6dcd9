"""The selector: asks the candidate architectures for designs, and takes the one that suits the goal."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from dataclasses import replace

from hls4ml_q.errors import ConfigError
from hls4ml_q.schedule import findings
from hls4ml_q.schedule.candidate import Candidate, Proposal, Rank, Reason
from hls4ml_q.schedule.compliance import verdicts
from hls4ml_q.schedule.goal import Goal
from hls4ml_q.schedule.stages import Schedule

log = logging.getLogger(__name__)


def plan(goal: Goal, candidates: Sequence[Candidate]) -> Schedule:
    """One of the candidates must give a design for every goal. Of two that are as good, the earlier is taken."""
    asked, limit = goal.clock_period, None
    proposal = _selected(goal, candidates)
    while (path := proposal.schedule.longest_path) and not goal.meets_clock(path):
        goal, limit = goal.slowed_for(path), path
        proposal = _selected(goal, candidates)
    if limit:
        findings.warn_of_clock(asked, goal.clock_period, limit)
    findings.warn_of_shortfalls(goal, proposal)
    return replace(proposal.schedule, verdicts=verdicts(goal, proposal.schedule))


def _selected(goal: Goal, candidates: Sequence[Candidate]) -> Proposal:
    return _asked_for(goal, candidates) if goal.style else _best(goal, candidates)[1]


def _asked_for(goal: Goal, candidates: Sequence[Candidate]) -> Proposal:
    (asked,) = (candidate for candidate in candidates if candidate.style == goal.style)
    outcome = asked.plan(goal)
    if not isinstance(outcome, Reason):
        return outcome
    if not goal.handshake:
        raise ConfigError(f"Handshake is false, which needs a fully unrolled pipeline, but {outcome.text}.")
    taken, proposal = _best(goal, [candidate for candidate in candidates if candidate is not asked])
    wish = "TargetLatency needs a fully unrolled pipeline" if goal.latency_ns else f"PipelineStyle is {goal.style}"
    article = "an" if taken.style[0] in "aeiou" else "a"
    log.warning("%s, but the design is %s %s, because %s.", wish, article, taken.style, outcome.text)
    return proposal


def _best(goal: Goal, candidates: Sequence[Candidate]) -> tuple[Candidate, Proposal]:
    """The first rank's smallest design that meets the goal, or else the nearest of all."""
    ranks = [candidate.rank(goal) for candidate in candidates]
    found: list[tuple[Candidate, Proposal]] = []
    for rank in (Rank.PREFERRED, Rank.USUAL, Rank.FALLBACK, Rank.LAST_RESORT):
        if rank is Rank.LAST_RESORT and any(proposal.schedule.fits for _, proposal in found):
            break
        outcomes = [(candidate, candidate.plan(goal)) for candidate, own in zip(candidates, ranks) if own is rank]
        found += [(candidate, outcome) for candidate, outcome in outcomes if isinstance(outcome, Proposal)]
        if good := [each for each in found if rank is Rank.PREFERRED or goal.is_met_by(each[1].schedule)]:
            return min(good, key=lambda each: each[1].schedule.share)
    return min(found, key=lambda each: (goal.distance(each[1].schedule), each[1].schedule.share))
