"""Time by annotation and by operator, with the GPU work that each launched."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from smmigrate.traces.figures.intervals import (
    Ints,
    merge_sorted,
    microseconds,
    run_starts,
    sort_keys,
    sums,
)
from smmigrate.traces.figures.model import HostRange
from smmigrate.traces.figures.nesting import self_times
from smmigrate.traces.figures.spans import Spans
from smmigrate.traces.figures.table import Table
from smmigrate.traces.figures.threads import Threads

# A launch is paired with every name around it. This bounds the memory that deep nesting takes.
PAIRS_AT_ONCE = 1_000_000


def annotation_table(table: Table, threads: Threads) -> tuple[HostRange, ...]:
    rows = _host_ranges(table.annotations, table, threads, add_nested=True)
    return tuple(sorted(rows, key=lambda row: (-row.total_us, row.name)))


def operator_table(table: Table) -> tuple[HostRange, ...]:
    """An operator often calls another overload of itself, which is the same work."""
    rows = _host_ranges(table.operators, table, None, add_nested=False)
    return tuple(sorted(rows, key=lambda row: (-row.self_us, row.name)))


def _host_ranges(
    ordered: Spans, table: Table, threads: Threads | None, *, add_nested: bool
) -> list[HostRange]:
    """Takes outer_first's order. With `threads`, the loop also owns its helpers' launches."""
    if not len(ordered):
        return []
    names, counts = ordered.names, ordered.counts()
    own = sums(ordered.name, self_times(ordered), len(names))
    longest = np.zeros(len(names), np.int64)
    np.maximum.at(longest, ordered.name, ordered.duration)
    stretches = _without_recursion(ordered)
    summed = ordered if add_nested else stretches
    total = sums(summed.name, summed.duration, len(names))
    gpu, kernels = _launched(stretches, table, threads)
    return [
        HostRange(
            name=names[each],
            count=int(counts[each]),
            total_us=microseconds(total[each]),
            self_us=microseconds(own[each]),
            gpu_us=microseconds(gpu[each]),
            kernels=int(kernels[each]),
            max_us=microseconds(longest[each]),
        )
        for each in np.flatnonzero(counts).tolist()
    ]


def _without_recursion(ordered: Spans) -> Spans:
    """The union of each name on each thread, by name."""
    # numpy sorts 16-bit numbers in linear time.
    narrow = ordered.name.astype(np.min_scalar_type(len(ordered.names)))
    spans = ordered[np.argsort(narrow, kind="stable")]
    first = run_starts(spans.name) | run_starts(spans.track)
    group, start, end = merge_sorted(np.cumsum(first) - 1, spans.start, spans.end)
    return Spans(spans.names, spans.name[first][group], spans.track[first][group], start, end)


def _launched(
    stretches: Spans, table: Table, threads: Threads | None
) -> tuple[NDArray[Any], NDArray[Any]]:
    """By name: the union of the GPU work launched inside it, and the number of kernels."""
    work, names = table.work, len(stretches.names)
    rows, low, high = _launches_inside(stretches, table, threads)
    pairs_so_far = np.cumsum(sums(stretches.name, high - low, names))
    batch = (pairs_so_far // PAIRS_AT_ONCE).astype(np.int64)[stretches.name]
    gpu, kernels = np.zeros(names), np.zeros(names)
    for part in np.split(np.arange(len(batch)), np.flatnonzero(run_starts(batch))[1:]):
        sizes = high[part] - low[part]
        places = np.arange(sizes.sum()) + np.repeat(high[part] - np.cumsum(sizes), sizes)
        pairs = np.repeat(stretches.name[part].astype(np.int64), sizes) << 32 | rows[places]
        pairs.sort(kind="stable")
        pairs = pairs[run_starts(pairs)]
        name, row = pairs >> 32, pairs & 0xFFFFFFFF
        kernels += sums(name, work.kernel[row], names)
        name, start, end = merge_sorted(name, work.spans.start[row], work.spans.end[row])
        gpu += sums(name, end - start, names)
    return gpu, kernels


def _launches_inside(
    stretches: Spans, table: Table, threads: Threads | None
) -> tuple[Ints, Ints, Ints]:
    """Rows of GPU work, and the slice of them that each stretch launched."""
    rows = np.flatnonzero(table.work.launched)
    calls = table.work.launch[rows]
    track, time = table.calls.track[calls], table.calls.start[calls]
    if threads:
        lent = threads.helpers[track]
        rows, time = np.append(rows, rows[lent]), np.append(time, time[lent])
        track = np.append(track, np.full(lent.sum(), threads.loop))
    count = len(rows)
    start, end = sort_keys(
        np.append(track, stretches.track),
        np.append(time, stretches.start),
        np.append(time, stretches.end),
    )
    order = np.argsort(start[:count], kind="stable")
    launches = start[order]
    return rows[order], launches.searchsorted(start[count:]), launches.searchsorted(end[count:])
