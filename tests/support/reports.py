"""Traces placed in time, and archives of them, for the tests of `smmigrate report`."""

import io
import tarfile
from dataclasses import replace

from smmigrate.traces.events import Kind
from tests.support.traces import annotation, kineto_json, launched, step, training_rows

JANUARY_2025_NS = 1_735_689_600 * 10**9


def trace(rank=None, world_size=None, *, second=0, first_step=2, slower=1, steps=3, collective=1):
    """A Kineto file's content. Its steps take `slower` ms, from `second` into 2025."""
    rows = []
    for row in training_rows(steps):
        row = replace(row, start=row.start * slower, duration=row.duration * slower)
        if row.kind == Kind.STEP:
            row = replace(row, name=f"ProfilerStep#{int(row.name[13:]) - 2 + first_step}")
        if row.name.startswith("nccl"):
            row = replace(row, duration=row.duration * collective)
        rows.append(row)
    base = JANUARY_2025_NS + round(second * 10**9)
    return kineto_json(rows, rank, world_size, baseTimeNanoseconds=base)


def starved_rows():
    """Three steps that are mostly a wait for data."""
    rows = []
    for number, at in enumerate(range(0, 300_000, 100_000)):
        rows += [
            step(number, at, 100_000),
            annotation("enumerate(DataLoader)#_SingleProcessDataLoaderIter.__next__", at, 80_000),
            *launched(
                "k", call_at=at + 80_000, start=at + 80_010, duration=400, correlation=number
            ),
        ]
    return rows


def write_files(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


def archive(*members, mode="w:gz"):
    """Each is a name and its content. Text in place of bytes makes a symbolic link."""
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode=mode) as tar:
        for name, content in members:
            member = tarfile.TarInfo(name)
            if isinstance(content, str):
                member.type, member.linkname, content = tarfile.SYMTYPE, content, b""
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
    return packed.getvalue()
