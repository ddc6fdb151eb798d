"""A report as one HTML file that needs no network."""

from collections.abc import Sequence

from smmigrate.traces.compare import Comparison
from smmigrate.traces.page.timeline import Timeline
from smmigrate.traces.report import Report


def render_page(
    report: Report, timelines: Sequence[Timeline], comparison: Comparison | None = None
) -> str:
    """`timelines` has one for each of `report.ranks`, in the same order."""
    return f"<!doctype html><title>Report</title><p>Ranks: {len(report.ranks)}</p>"
