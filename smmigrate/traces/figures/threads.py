"""Which thread runs the training loop, and which others launch work on its behalf."""

from dataclasses import dataclass

import numpy as np

from smmigrate.traces.events import Trace
from smmigrate.traces.figures.intervals import Mask, sums, union_lengths
from smmigrate.traces.figures.names import AUTOGRAD
from smmigrate.traces.figures.spans import Spans
from smmigrate.traces.figures.table import Table


@dataclass(frozen=True)
class Threads:
    loop: int  # A track.
    helpers: Mask  # By track.
    launchers: Mask  # By track: those that launch kernels.


def find_threads(trace: Trace, table: Table) -> Threads:
    count = len(trace.tracks)

    def holding(spans: Spans) -> Mask:
        return np.bincount(spans.track, minlength=count) > 0

    work, ranges = table.work, table.annotations
    launchers = holding(table.calls[work.launch[work.kernel & work.launched]])
    autograd = holding(table.operators[table.operators.named(AUTOGRAD)])
    # Least important first. In XProf's traces, the loop leaves every launch to other threads.
    signs = (
        np.bincount(table.operators.track, minlength=count),
        union_lengths(ranges.track, ranges.start, ranges.end, count),
        launchers & (trace.format != "xplane"),
        ~(autograd & launchers),
        holding(ranges),
        sums(table.steps.track, table.steps.duration + 1, count),
    )
    loop = int(np.lexsort(signs)[-1])
    # Only Kineto shows which threads are autograd's. There, others with annotations work alone.
    helpers = launchers & (autograd | ~holding(ranges) | (trace.format != "kineto"))
    helpers[loop] = False
    return Threads(loop, helpers, launchers)
