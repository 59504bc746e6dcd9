"""Carries masks, infinities and NaN through the op graph as flags beside the values, until an op resolves them."""

from hls4ml_q.passes.marks.split import Mark, Split
from hls4ml_q.passes.marks.walk import Source, carry_marks

__all__ = ["Mark", "Source", "Split", "carry_marks"]
