"""A GPU's plane: the work on its streams, and the host calls that launched it."""

import re

from smmigrate.traces.events import NO_CORRELATION, Device, Kind
from smmigrate.traces.readers.copy_names import UNKNOWN, copy_name, set_name
from smmigrate.traces.readers.rows import Rows
from smmigrate.traces.readers.xplane_planes import Line, Plane, Span, whole

_COPY = re.compile(r"Memcpy(?:([HDP])(?:2|to)([HDP]))?", re.I)
_API = re.compile(r"((?:cu|cuda|hip)[A-Z][A-Za-z0-9]*)(?:_v\d+|_pt[sd][sz])*(?: \(.*)?")
_DETAIL = re.compile(r"(\w+):(\w{1,18})\b")
_NOT_WORK = {"memalloc_details", "memfree_details", "memory_residency_details"}
_CALLS = {"MemoryAlloc": "cuMemAlloc", "MemoryFree": "cuMemFree", "Memset": "cuMemset"}


def describe_device(plane: Plane, index: int) -> Device:
    major, minor = whole(plane.stats, "compute_cap_major"), whole(plane.stats, "compute_cap_minor")
    vendor = str(plane.stats.get("device_vendor", ""))
    return Device(
        index,
        str(plane.stats.get("gpu_device_name") or f"{vendor} GPU".strip()),
        whole(plane.stats, "memory_size"),
        # AMD fills these in too, on a scale of its own.
        (major, minor or 0) if major and vendor != "AMD" else None,
    )


def is_stream(line: Line) -> bool:
    """The other lines, such as "XLA Ops" and "Steps", show the same time again."""
    return line.name.startswith("Stream #")


def add_stream(rows: Rows, line: Line, device: int) -> None:
    track = rows.new_track(f"GPU {device} stream {line.id}", device)
    for span in line.spans:
        if _NOT_WORK.isdisjoint(span.stats):
            kind, name, size = _work(span)
            rows.add(kind, name, track, span.start, span.end, correlation(span), size)


def correlation(span: Span) -> int:
    found = whole(span.stats, "correlation_id")
    return NO_CORRELATION if found is None else found


def call_name(span: Span) -> str:
    """CUDA's launches are recorded under the name of what they launch, not their own."""
    if named := _API.fullmatch(span.name):
        return named[1]
    if "kernel_details" not in span.stats and _COPY.match(span.name):
        suffix = "Async" if _details(span, "memcpy_details").get("async") == "1" else ""
        return f"cuMemcpy{_direction(span.name) or ''}{suffix}"
    return _CALLS.get(span.name, "cuLaunchKernel")


def _work(span: Span) -> tuple[Kind, str, int]:
    if "kernel_details" in span.stats:
        return Kind.KERNEL, span.name, 0
    if "memcpy_details" in span.stats or _COPY.match(span.name):
        details = _details(span, "memcpy_details")
        ends = (details.get(end, "").capitalize() for end in ("kind_src", "kind_dst"))
        return Kind.MEMCPY, copy_name(_direction(span.name) or UNKNOWN, *ends), _size(details)
    if "memset_details" in span.stats or span.name == "Memset":
        details = _details(span, "memset_details")
        return Kind.MEMSET, set_name(details.get("kind", "").capitalize()), _size(details)
    return Kind.KERNEL, span.name, 0


def _direction(name: str) -> str | None:
    found = _COPY.match(name)
    return f"{found[1].upper()}to{found[2].upper()}" if found and found[1] else None


def _details(span: Span, stat: str) -> dict[str, str]:
    return dict(_DETAIL.findall(str(span.stats.get(stat, ""))))


def _size(details: dict[str, str]) -> int:
    size = details.get("size") or details.get("num_bytes", "")
    return int(size) if size.isdecimal() else 0
