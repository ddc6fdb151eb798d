"""From a trace's event table to its figures."""

from smmigrate.traces.events import Trace
from smmigrate.traces.figures.model import RankFigures


def measure(trace: Trace) -> RankFigures:
    return RankFigures(trace.format, "unknown", len(trace.events), 0.0, 0.0)
