"""The summary of a folder whose design today's compiler would not make again."""

from __future__ import annotations

import html

from hls4ml_q.description import Description
from hls4ml_q.report.estimate import estimate_table
from hls4ml_q.report.summary import Summary

NOTE = "This is the folder as it was written. Its model and configuration now convert to a different design."


def stored_summary(project: Description) -> Summary:
    title = f"{project.name}: {project.backend}, {project.io_type}"
    summary = Summary("\n".join([title, "", estimate_table(project.estimate), NOTE]))
    summary._html = f"<pre>{html.escape(summary)}</pre>"
    return summary
