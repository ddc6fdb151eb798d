"""GPU use and memory over a whole trace, in a fixed number of slices of time."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from smmigrate.traces.events import GPU_KINDS, MemoryUse, Trace
from smmigrate.traces.figures.intervals import Cover

SLICES = 200


@dataclass(frozen=True)
class Trends:
    times_us: list[float]  # The middle of each slice, from the first event.
    busy_pct: dict[int, list[float]]  # By GPU.
    allocated_bytes: dict[int | None, list[int]]  # Each slice's highest, by GPU; None is the host.


def trends(trace: Trace, first: int, length: int) -> Trends:
    if length < SLICES:
        return Trends([], {}, {})
    events = trace.events
    edges = first + np.linspace(0, length, SLICES + 1).astype(np.int64)
    work = np.flatnonzero(np.isin(events.kind, GPU_KINDS))
    devices = np.array([track.device or 0 for track in trace.tracks])[events.track[work]]
    busy = {}
    for device in np.unique(devices).tolist():
        rows = work[devices == device]
        cover = Cover.of(events.start[rows], events.start[rows] + events.duration[rows])
        busy[device] = (
            (100 * cover.within(edges[:-1], edges[1:]) / np.diff(edges)).round(1).tolist()
        )
    return Trends(
        ((edges[:-1] - first + np.diff(edges) / 2) / 1e3).tolist(),
        busy,
        {use.device: _highest(use, edges) for use in trace.memory if len(use.time)},
    )


def _highest(use: MemoryUse, edges: NDArray[np.int64]) -> list[int]:
    """A slice starts with what the last change before it left."""
    times = use.time
    starts = np.maximum(np.searchsorted(times, edges[:-1], "right") - 1, 0)
    ends = [*np.searchsorted(times, edges[1:-1]), len(times)]
    slices = zip(starts, ends, strict=True)
    return [int(use.allocated[start : max(end, start + 1)].max()) for start, end in slices]
