import base64
import json
import pickle
import zlib

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from smmigrate.traces.events import Kind, MemoryUse
from smmigrate.traces.page.packing import pack_columns
from smmigrate.traces.page.timeline import timeline
from tests.support.traces import Row, call, kernel, launched, make_trace, step, training_rows


def unpack_columns(packed, length):
    data, columns = zlib.decompress(base64.b64decode(packed)), []
    while data:
        size = data[0] * length
        digits, data = data[1 : 1 + size], data[1 + size :]
        columns.append([int.from_bytes(digits[row::length], "little") for row in range(length)])
    return columns


def events_of(drawn):
    """Each event's kind, name, start and duration in microseconds, and its launch's start."""
    labels = json.loads(zlib.decompress(base64.b64decode(drawn.labels)))
    kinds, names, _, gaps, durations, _, launches = unpack_columns(drawn.columns, drawn.events)
    starts = (np.cumsum(gaps) / 1e3).tolist()
    return [
        (
            labels["kinds"][str(kinds[row])],
            labels["names"][names[row]],
            starts[row],
            durations[row] / 1e3,
            starts[launches[row] - 1] if launches[row] else None,
        )
        for row in range(drawn.events)
    ]


@given(st.lists(st.tuples(st.integers(0, 300), st.integers(0, 2**63 - 1)), min_size=1, max_size=9))
def test_columns_come_back_as_they_were(rows):
    columns = [list(column) for column in zip(*rows, strict=True)]
    assert unpack_columns(pack_columns(map(np.array, columns)), len(rows)) == columns


def test_events_are_in_order_from_the_first_and_point_to_their_launches():
    rows = [
        kernel("second", 1030, 5, correlation=7),
        kernel("ncclKernel_AllReduce", 1020, 5, correlation=7),
        kernel("launched earlier", 1040, 5, correlation=3),
        kernel("no id", 1050, 5),
        call("no id", 1001, 1),
        call("cudaGraphLaunch", 1010, 2, correlation=7),
        call("first", 1000, 1),
        step(1, 1000, 100),
    ]
    drawn = pickle.loads(pickle.dumps(timeline(make_trace(rows))))
    assert events_of(drawn) == [
        ("STEP", "ProfilerStep#1", 0, 100, None),
        ("API_CALL", "first", 0, 1, None),
        ("API_CALL", "no id", 1, 1, None),
        ("API_CALL", "cudaGraphLaunch", 10, 2, None),
        ("COMMUNICATION", "ncclKernel_AllReduce", 20, 5, 10),
        ("KERNEL", "second", 30, 5, 10),
        ("KERNEL", "launched earlier", 40, 5, None),
        ("KERNEL", "no id", 50, 5, None),
    ]


def test_python_calls_go_first_and_only_past_the_limit():
    rows = [*training_rows(), Row(Kind.PYTHON_CALL, "train.py(3): main", 0, 3000)]
    assert timeline(make_trace(rows), len(rows)).events == len(rows)
    drawn = timeline(make_trace(rows), len(rows) - 1)
    assert (drawn.python_calls_left_out, drawn.later_events_left_out) == (1, 0)
    assert drawn.complete_us == drawn.duration_us == 3000


def test_past_the_limit_the_start_stays_with_its_late_kernels_and_the_steps():
    rows = [step(0, 0, 500), step(1, 500, 500)]
    for n in range(100):
        rows += launched(f"k{n}", call_at=10 * n, start=5000 + n, duration=1, correlation=n)
    drawn = timeline(make_trace(rows), 22)
    events = events_of(drawn)
    assert (drawn.events, drawn.later_events_left_out, drawn.complete_us) == (22, 180, 100)
    assert [event[2] for event in events if event[0] == "STEP"] == [0, 500]
    assert [(event[1], event[4]) for event in events if event[0] == "KERNEL"] == [
        (f"k{n}", 10 * n) for n in range(10)
    ]


def test_the_limit_holds_when_everything_starts_at_once():
    assert timeline(make_trace([step(n, 0, 1) for n in range(50)]), 20).events == 20


def test_trends_cover_the_whole_trace_and_count_overlapping_streams_once():
    rows = [
        kernel("a", 1000, 100),
        kernel("b", 1050, 50.5, stream=8),
        kernel("c", 1199, 1, device=1),
    ]
    times = np.array([1_000_000, 1_010_200, 1_010_400, 1_020_000])
    memory = [MemoryUse(0, times, np.array([5, 900, 7, 1]))]
    trends = timeline(make_trace(rows, memory=memory), max_events=1).trends
    assert trends.times_us[:2] == [0.5, 1.5]
    assert trends.busy_pct == {0: [100] * 100 + [50] + [0] * 99, 1: [0] * 199 + [100]}
    assert trends.allocated_bytes == {0: [5] * 10 + [900] + [7] * 9 + [1] * 180}
