"""A project's report as one web page, which needs no other file, script or network."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from hls4ml_q._version import __version__
from hls4ml_q.backends.base import Design
from hls4ml_q.backends.vendor.findings import findings
from hls4ml_q.backends.vendor.results import parse_vivado_report
from hls4ml_q.description import Description
from hls4ml_q.errors import ProjectError
from hls4ml_q.project.linking import link, matching_design
from hls4ml_q.report.diagram import arrange
from hls4ml_q.report.estimate import shown_kinds
from hls4ml_q.report.stored import stored_summary
from hls4ml_q.report.summary import layer_sources, stage_rows
from hls4ml_q.report.vendor_print import figure_columns, figure_names
from hls4ml_q.schedule.estimate import estimate
from hls4ml_q.system.files import replacing
from hls4ml_q.system.templating import render

_BOX_SIZE = (168, 36)
_BOX_CHARACTERS = 22


def write_html_report(project_dir: str | os.PathLike[str], to_file: str | os.PathLike[str] | None = None) -> Path:
    """Write the page of a project folder, by default as its `report.html`, and return the page's path.

    It shows the graph, types, exactness, cycles by layer, resources against the device, and build results. It needs no
    script, other file or network.
    """
    project = link(Path(project_dir))
    page = render_page(project.description, matching_design(project), parse_vivado_report(Path(project_dir)))
    path = Path(project_dir, "report.html") if to_file is None else Path(to_file)
    with replacing(path, ProjectError) as file:
        file.write(page.encode())
    return path


def render_page(project: Description, design: Design | None, results: Mapping[str, Any] | None) -> str:
    """`results` is what `parse_vivado_report` gives. Without the design, the page shows no layers."""
    figures = estimate(design.schedule) if design else project.estimate
    return render(
        "report/page.html.j2",
        name=project.name,
        project=project,
        estimate=figures,
        kinds=shown_kinds(figures),
        rows=stage_rows(design) if design else [],
        stored_layers=None if design else stored_summary(project),
        diagram=design and arrange(layer_sources(design), _BOX_SIZE),
        shortened=_shortened,
        results=results,
        figures=figure_names(figures),
        columns=dict(figure_columns(results or {})),
        findings=findings(results or {}),
        version=__version__,
    )


def _shortened(name: str) -> str:
    """Exporters' long names have their place in front, and ours their role at the end."""
    return name if len(name) <= _BOX_CHARACTERS else f"{name[: _BOX_CHARACTERS - 8]}…{name[-7:]}"
