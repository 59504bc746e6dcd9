"""Chooses how each layer is built, and the streams between the layers."""

from hls4ml_q.schedule.goal import Goal
from hls4ml_q.schedule.planner import plan
from hls4ml_q.schedule.stages import Link, Schedule, Stage

__all__ = ["Goal", "Link", "Schedule", "Stage", "plan"]
