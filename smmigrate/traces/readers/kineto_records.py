"""The parts of a Kineto event that are decoded. msgspec skips the rest without building it."""

import functools
import json
import operator
import re
from typing import Any

import msgspec
from msgspec import Raw, Struct, field

Scalar = int | float | str | None
_NO_TIME = Raw(b"null")


class Record(Struct, tag_field="ph", gc=False):
    pass


class SpanArgs(Struct, frozen=True, gc=False):
    correlation: Scalar = -1
    device: Scalar = None
    copied: Scalar = field(default=0, name="bytes")
    size: Scalar = 0  # ROCm gives a copy's size on the call that asks for it.


class Span(Record, tag="X"):
    cat: str | None = None
    name: str = ""
    pid: Scalar = None
    tid: Scalar = None
    ts: Raw = _NO_TIME  # A float would round it.
    dur: float = -1.0
    args: SpanArgs = SpanArgs()


class MemoryArgs(Struct, frozen=True, gc=False):
    device_type: Scalar = field(default=0, name="Device Type")
    device: Scalar = field(default=-1, name="Device Id")
    change: Scalar = field(default=0, name="Bytes")
    allocated: Scalar = field(default=-1, name="Total Allocated")
    reserved: Scalar = field(default=0, name="Total Reserved")


class Instant(Record, tag="i"):
    name: str = ""
    ts: Raw = _NO_TIME
    args: MemoryArgs = MemoryArgs()


class LabelArgs(Struct, frozen=True, gc=False):
    name: Scalar = None


class Label(Record, tag="M"):
    name: str = ""
    pid: Scalar = None
    tid: Scalar = None
    args: LabelArgs = LabelArgs()


# The other phases of Chrome's trace format: flows, counters and so on.
_UNUSED = [
    msgspec.defstruct("Unused", [], bases=(Record,), tag=phase)
    for phase in "sftBEICbneSTpFPNODVvRc()"
]
_ANY_RECORD: Any = functools.reduce(operator.or_, [Span, Instant, Label, *_UNUSED])
_DECODER = msgspec.json.Decoder(list[_ANY_RECORD], strict=False)

_EVENT_KEYS = ("ph", "cat", "name", "pid", "tid", "ts", "dur")
_ARG_KEYS = (*SpanArgs.__struct_encode_fields__, *MemoryArgs.__struct_encode_fields__)
# A quote ends a string only where the next key, or the end of an object, follows it.
_FIELD = re.compile(
    rf'"({"|".join(_EVENT_KEYS + _ARG_KEYS)})"\s*:\s*'
    r'("[^"\\]*(?:\\.[^"\\]*)*"|".{0,20000}?"|-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][-+]?\d+)?)'
    r'(?=\s*(?:,\s*"[^"\\]{1,80}"\s*:|\}\s*(?:[,}]|\Z)))',
    re.DOTALL | re.ASCII,
)
_MAX_SALVAGED_FIELDS = 100


def decode(array: bytes) -> list[Record] | None:
    """The events of a JSON array, or None if any part of it is wrong."""
    try:
        records: list[Record] = _DECODER.decode(array)
    except (msgspec.DecodeError, RecursionError):
        return None
    return records


def salvage(event: bytes) -> list[Record] | None:
    """Pick the fields out of one event that is not valid JSON, as Kineto escapes few names."""
    fields: dict[str, Raw] = {}
    args: dict[str, Raw] = {}
    matches = _FIELD.finditer(event.decode(errors="replace"))
    for _, match in zip(range(_MAX_SALVAGED_FIELDS), matches, strict=False):
        key, value = match.groups()
        holder = fields if key in _EVENT_KEYS and key not in fields else args
        holder.setdefault(key, Raw(_valid_string(value) if value[0] == '"' else value.encode()))
    if "name" not in fields:
        return None
    return decode(msgspec.json.encode([{**fields, "args": args}]))


def _valid_string(quoted: str) -> bytes:
    try:
        text = json.loads(quoted, strict=False)
    except ValueError:
        text = quoted[1:-1]  # It was never escaped, so each character stands for itself.
    # Half of a surrogate pair cannot be encoded.
    return msgspec.json.encode(text.encode(errors="replace").decode())
