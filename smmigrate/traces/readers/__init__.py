"""Tell a trace's format by its content, and read it into the event table."""

import contextlib
import importlib
import re
from pathlib import Path
from typing import TYPE_CHECKING

from smmigrate.traces.readers.encoding import as_utf8
from smmigrate.traces.readers.opening import NotATrace, open_unpacked

if TYPE_CHECKING:
    from smmigrate.traces.events import Trace

__all__ = ["HEAD_BYTES", "NotATrace", "read_traces", "trace_format"]

_READERS = {"kineto": "kineto", "xplane": "xplane", "nsys": "nsys", "nsys-rep": "nsys"}
HEAD_BYTES = 1 << 18
_VARINT = rb"[\x80-\xff]{0,9}[\x00-\x7f]"
# The first plane: its length, perhaps an id, and a name.
_XPLANE = re.compile(rb"\x0a%b(?:\x08%b)?\x12[\x01-\x7f][ -~]" % (_VARINT, _VARINT))
_JSON_OBJECT = re.compile(rb'\s*\{\s*"')
_KINETO_KEY = re.compile(
    rb'"traceEvents"\s*:\s*\[|"deviceProperties"\s*:\s*\[|"distributedInfo"\s*:\s*\{'
)
_EVENT_ARRAY = re.compile(rb'\s*\[\s*\{.{0,20000}?"ph"\s*:\s*"."', re.DOTALL)
# JAX and TensorFlow write a Chrome trace beside each xplane.pb, with less in it.
_XPLANE_COPY = re.compile(rb'"metadata"\s*:\s*\{\s*"highres-ticks"')


def trace_format(path: Path) -> str | None:
    """kineto, xplane, nsys (an SQLite export) or nsys-rep, from the file's first bytes."""
    with open_unpacked(path) as source:
        head = source.read(HEAD_BYTES)
    if head.startswith(b"SQLite format 3\0"):
        return "nsys" if source.gzipped or _may_be_nsys_export(path) else None
    if head.startswith(b"NVIDIA Tegra Profiler Report"):
        return "nsys-rep"
    if _XPLANE.match(head):
        return "xplane"
    text = b"".join(as_utf8([head]))
    if _JSON_OBJECT.match(text):
        return "kineto" if _KINETO_KEY.search(text) and not _XPLANE_COPY.search(text) else None
    return "kineto" if _EVENT_ARRAY.match(text) else None


def read_traces(path: Path) -> list["Trace"]:
    """One trace for each process that the file holds. Raises NotATrace for any other file."""
    reader = _READERS[trace_format(path) or _last_resort(path)]
    traces: list[Trace] = importlib.import_module(f"{__name__}.{reader}").read(path)
    return traces


def _last_resort(path: Path) -> str:
    with open_unpacked(path) as source:
        text = b"".join(as_utf8([source.read(HEAD_BYTES)]))
    if not text and (source.cut_short or source.damaged):
        raise NotATrace(f"{path} is a gzip file of which nothing can be unpacked. Copy it again.")
    if not text.strip():
        raise NotATrace(
            f"{path} is empty. Check that the profiler was stopped before the job ended."
        )
    if _XPLANE_COPY.search(text):
        raise NotATrace(f"{path} is a viewer's copy of a trace. Give the .xplane.pb beside it.")
    if _JSON_OBJECT.match(text):
        return "kineto"  # Its events may stand after a long header.
    raise NotATrace(
        f"{path} is not a trace. Give a torch.profiler JSON file, an .xplane.pb, or an Nsight "
        "Systems report or SQLite export."
    )


def _may_be_nsys_export(path: Path) -> bool:
    """A job's output can hold other databases, such as MLflow's."""
    import sqlite3

    query = "SELECT 1 FROM sqlite_master WHERE name IN ('StringIds', 'META_DATA_EXPORT')"
    address = f"{path.resolve().as_uri()}?mode=ro&immutable=1"
    try:
        with contextlib.closing(sqlite3.connect(address, uri=True)) as database:
            return database.execute(query).fetchone() is not None
    except sqlite3.Error:
        return True  # The reader says what is wrong with it.
