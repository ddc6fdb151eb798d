"""Small traces for tests, as Trace objects or as Kineto files. Times are in microseconds.

rows = [step(1, 0, 100), *launched("gemm", call_at=5, start=10, duration=20, correlation=1)]
make_trace(rows, rank=0)
write_kineto(tmp_path / "rank0.json.gz", rows, rank=0)
"""

import gzip
import json
from dataclasses import dataclass

import numpy as np

from smmigrate.traces.events import GPU_KINDS, NO_CORRELATION, Events, Kind, Trace, Track

PID = 4000
CATEGORIES = {
    Kind.KERNEL: "kernel",
    Kind.MEMCPY: "gpu_memcpy",
    Kind.MEMSET: "gpu_memset",
    Kind.API_CALL: "cuda_runtime",
    Kind.OPERATOR: "cpu_op",
    Kind.ANNOTATION: "user_annotation",
    Kind.STEP: "user_annotation",
    Kind.PYTHON_CALL: "python_function",
}


@dataclass(frozen=True)
class Row:
    kind: Kind
    name: str
    start: float
    duration: float
    correlation: int = NO_CORRELATION
    size: int = 0
    thread: int = 1  # Of a host event.
    device: int = 0  # Of GPU work, as is the stream.
    stream: int = 7

    @property
    def track(self):
        if self.kind in GPU_KINDS:
            return Track(f"GPU {self.device} stream {self.stream}", self.device)
        return Track(f"thread {self.thread}")


def kernel(name, start, duration, **more):
    return Row(Kind.KERNEL, name, start, duration, **more)


def memcpy(start, duration, name="Memcpy HtoD (Pageable -> Device)", **more):
    return Row(Kind.MEMCPY, name, start, duration, **more)


def call(name, start, duration, **more):
    return Row(Kind.API_CALL, name, start, duration, **more)


def operator(name, start, duration, **more):
    return Row(Kind.OPERATOR, name, start, duration, **more)


def annotation(name, start, duration, **more):
    return Row(Kind.ANNOTATION, name, start, duration, **more)


def step(number, start, duration, **more):
    return Row(Kind.STEP, f"ProfilerStep#{number}", start, duration, **more)


def launched(name, *, call_at, start, duration, correlation, **more):
    """A cudaLaunchKernel of 2 us, and its kernel."""
    return [
        call("cudaLaunchKernel", call_at, 2, correlation=correlation, **more),
        kernel(name, start, duration, correlation=correlation, **more),
    ]


def training_rows(steps=3, kernel_us=300):
    """Steps of 1,000 us, each with a wait for data, a copy, two kernels and an all-reduce."""
    rows = []
    for number in range(steps):
        at, ids = number * 1000, number * 10
        rows += [
            step(number + 2, at, 1000),
            annotation("enumerate(DataLoader)#_SingleProcessDataLoaderIter.__next__", at, 100),
            call("cudaMemcpyAsync", at + 100, 20, correlation=ids + 1),
            memcpy(at + 105, 10, correlation=ids + 1, size=4096),
            annotation("forward", at + 120, 80),
            operator("aten::mm", at + 125, 20),
            *launched(
                "sgemm", call_at=at + 130, start=at + 140, duration=kernel_us, correlation=ids + 2
            ),
            annotation("backward", at + 200, 200),
            *launched(
                "relu",
                call_at=at + 210,
                start=at + 140 + kernel_us,
                duration=100,
                correlation=ids + 3,
            ),
            *launched(
                "ncclDevKernel_AllReduce",
                call_at=at + 300,
                start=at + 500,
                duration=200,
                correlation=ids + 4,
                stream=20,
            ),
            call("cudaStreamSynchronize", at + 400, 300, correlation=ids + 5),
        ]
    return rows


def make_trace(rows, **fields):
    """`fields` are Trace's own: rank, devices, memory and so on."""
    names = list(dict.fromkeys(row.name for row in rows))
    tracks = list(dict.fromkeys(row.track for row in rows))
    name_ids = {name: index for index, name in enumerate(names)}
    events = Events(
        kind=np.array([row.kind for row in rows], np.uint8),
        name=np.array([name_ids[row.name] for row in rows], np.int32),
        track=np.array([tracks.index(row.track) for row in rows], np.int32),
        start=np.array([round(row.start * 1000) for row in rows], np.int64),
        duration=np.array([round(row.duration * 1000) for row in rows], np.int64),
        correlation=np.array([row.correlation for row in rows], np.int64),
        size=np.array([row.size for row in rows], np.int64),
    )
    return Trace(**{"format": "kineto", **fields}, events=events, names=names, tracks=tracks)


def kineto_event(row):
    on_gpu = row.kind in GPU_KINDS
    args = {"device": row.device, "stream": row.stream} if on_gpu else {}
    if row.correlation != NO_CORRELATION:
        args["correlation"] = row.correlation
    if row.size:
        args["bytes"] = row.size
    return {
        "ph": "X",
        "cat": CATEGORIES[row.kind],
        "name": row.name,
        "pid": row.device if on_gpu else PID,
        "tid": row.stream if on_gpu else row.thread,
        "ts": row.start,
        "dur": row.duration,
        "args": args,
    }


def kineto_json(rows, rank=None, world_size=None, **header):
    """A row may also be a dict, which is written as it is."""
    document = {"schemaVersion": 1, **header}
    if rank is not None:
        document["distributedInfo"] = {"rank": rank, "world_size": world_size or rank + 1}
    document["traceEvents"] = [row if isinstance(row, dict) else kineto_event(row) for row in rows]
    return json.dumps(document, indent=1).encode()


def write_kineto(path, rows, **header):
    """Gzipped if the name ends in .gz."""
    data = kineto_json(rows, **header)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(gzip.compress(data) if path.suffix == ".gz" else data)
    return path


def table_rows(trace):
    """(kind, name, track, start, duration, correlation, size) of each row, sorted, in ns."""
    events = trace.events
    rows = zip(
        map(Kind, events.kind.tolist()),
        [trace.names[index] for index in events.name.tolist()],
        [trace.tracks[index] for index in events.track.tolist()],
        events.start.tolist(),
        events.duration.tolist(),
        events.correlation.tolist(),
        events.size.tolist(),
        strict=True,
    )
    return sorted(rows, key=lambda row: (*row[:2], row[2].label, *row[3:]))
