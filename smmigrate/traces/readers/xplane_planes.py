"""A plane of an XSpace, with the ids of its names and statistics looked up."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from smmigrate.traces.readers.xplane_schema import LineMessage, PlaneMessage

Stats = Mapping[str, int | float | str]

# The statistics that are read. Most of a file's are not, and decoding them would double the time.
_WANTED = frozenset(
    (
        *("allocator_name", "bytes_allocated", "compute_cap_major", "compute_cap_minor"),
        *("correlation_id", "device_vendor", "gpu_device_name", "group_id", "hlo_op"),
        *("kernel_details", "memalloc_details", "memcpy_details", "memfree_details"),
        *("memory_residency_details", "memory_size", "memset_details", "profile_start_time"),
        *("step_num", "tf_function_call", "_c", "_p", "_src"),
    )
)


class Span(NamedTuple):
    name: str
    display_name: str
    start: int
    end: int
    stats: Stats


class Line(NamedTuple):
    id: int
    name: str
    spans: Iterator[Span]


class Plane:
    def __init__(self, data: memoryview) -> None:
        self._message = PlaneMessage.FromString(data)
        self.name = text(self._message.name)
        self._strings = {each.key: text(each.value.name) for each in self._message.stat_metadata}
        self._wanted = {key: name for key, name in self._strings.items() if name in _WANTED}
        self.stats = self._stats(self._message.stats)
        self._metadata = {
            key: (text(value.name), text(value.display_name), self._stats(value.stats))
            for key, value in ((each.key, each.value) for each in self._message.event_metadata)
        }

    def lines(self) -> Iterator[Line]:
        for data in self._message.lines:
            line = LineMessage.FromString(data)
            yield Line(line.id, text(line.name), self._spans(line))

    def _spans(self, line: Any) -> Iterator[Span]:
        zero = line.timestamp_ns
        for event in line.events:
            # One with a count of occurrences is a total, and has no place in time.
            if (known := self._metadata.get(event.metadata_id)) and not event.num_occurrences:
                name, display_name, stats = known
                if own := event.stats:
                    stats = stats | self._stats(own)
                start = zero + event.offset_ps // 1000
                yield Span(name, display_name, start, start + event.duration_ps // 1000, stats)

    def _stats(self, stats: Iterable[Any]) -> dict[str, int | float | str]:
        found: dict[str, int | float | str] = {}
        for stat in stats:
            if (name := self._wanted.get(stat.metadata_id)) and (form := stat.WhichOneof("value")):
                value = getattr(stat, form)
                if form == "ref_value":
                    value = self._strings.get(value, "")
                found[name] = text(value) if form == "str_value" else value
        return found


def text(data: bytes | memoryview) -> str:
    return str(data, "utf-8", "replace")


def whole(stats: Stats, name: str) -> int | None:
    """A statistic, if it is a count that the event table can hold."""
    value = stats.get(name)
    return value if isinstance(value, int) and 0 <= value < 1 << 63 else None
