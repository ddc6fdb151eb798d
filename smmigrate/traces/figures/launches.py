"""How long kernels took to start: the cost of a launch, apart from time in a queue."""

import numpy as np

from smmigrate.traces.figures.intervals import Ints, microseconds
from smmigrate.traces.figures.model import Delays, Launches
from smmigrate.traces.figures.table import Table


def launches(table: Table) -> Launches | None:
    work = table.work
    if not work.kernel.any():
        return None
    rows = work.kernel & work.launched
    kernels, device = work.spans[rows], work.device[rows]
    returned = table.calls.end[work.launch[rows]]
    delay = kernels.start - returned
    # A kernel was queued if other work on its device finished while it waited.
    queued = np.zeros(len(kernels), bool)
    for index in work.devices:
        own = device == index
        ends = np.sort(work.spans.end[work.device == index], kind="stable")
        finished = ends.searchsorted(kernels.start[own], "right")
        finished -= ends.searchsorted(returned[own], "right")
        queued[own] = finished > (kernels.duration[own] == 0)
    launching = np.zeros(len(table.calls), bool)
    launching[work.launch[rows]] = True
    return Launches(
        kernels=int(work.kernel.sum()),
        without_launch=int(work.kernel.sum()) - len(kernels),
        started_early=int((delay < 0).sum()),
        calls=int(launching.sum()),
        call_us=microseconds(table.calls.duration[launching].sum()),
        median_kernel_us=microseconds(np.median(work.spans.duration[work.kernel])),
        delay=_delays(delay),
        latency=_delays(delay[~queued]),
        queueing=_delays(delay[queued]),
    )


def _delays(delay: Ints) -> Delays | None:
    if not len(delay):
        return None
    return Delays(len(delay), *map(microseconds, np.percentile(delay.clip(0), [50, 95, 100])))
