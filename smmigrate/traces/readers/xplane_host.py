"""The host's plane: steps, annotations, operators, Python calls, launches and memory."""

import re
from collections import defaultdict
from collections.abc import Collection

import numpy as np

from smmigrate.traces.events import Kind, MemoryUse
from smmigrate.traces.readers import xplane_internals as internals
from smmigrate.traces.readers.range_steps import Range, add_ranges, step_name
from smmigrate.traces.readers.rows import Rows
from smmigrate.traces.readers.xplane_gpu import call_name, correlation
from smmigrate.traces.readers.xplane_planes import Line, Span, whole

_GPU_ALLOCATOR = re.compile(r"gpu_(?!host)\D*(\d{1,6})", re.I)
_HOST_ALLOCATOR = re.compile(r"host|cpu", re.I)


class Host:
    def __init__(self, rows: Rows) -> None:
        self._rows = rows
        self._ranges: list[Range] = []
        self._last_operators: dict[str, Range] = {}
        self._is_marked = False
        # TensorFlow gives everything that one call of a graph led to the same group id.
        self._groups: dict[int, Range] = {}
        self._allocations: list[tuple[int, str, int]] = []

    def add_thread(self, line: Line) -> None:
        track: int | None = None
        users_own: list[Range] = []
        frameworks: list[tuple[int, int]] = []
        is_users = not internals.is_runtime_thread(line.name)
        for span in line.spans:
            if track is None:
                track = self._rows.new_track(line.name or f"thread {line.id}")
            if span.name.startswith("$"):
                self._rows.add(Kind.PYTHON_CALL, span.name[1:], track, span.start, span.end)
            elif self._add_if_known(span, track) or not is_users or internals.is_internal(span):
                # A tf.function that runs eagerly, and a step, hold the user's own ranges.
                if "step_num" not in span.stats and span.stats.get("tf_function_call") != "eager":
                    frameworks.append((span.start, span.end))
            else:
                users_own.append(Range(span.name, track, span.start, span.end))
        self._ranges += _outside(users_own, frameworks)

    def add_steps_and_annotations(self, step_groups: Collection[int]) -> None:
        """Without markers, the groups that a device's "Steps" line names are the steps."""
        groups = [] if self._is_marked else [self._groups.get(group) for group in step_groups]
        add_ranges(self._rows, [*self._ranges, *filter(None, groups)])

    def memory(self, origin: int) -> list[MemoryUse]:
        """A device can have several allocators, and holds what they do together."""
        held: dict[int | None, dict[str, int]] = defaultdict(dict)
        changes: dict[int | None, list[tuple[int, int]]] = defaultdict(list)
        for time, allocator, size in sorted(self._allocations, key=lambda each: each[0]):
            on_gpu = _GPU_ALLOCATOR.match(allocator)
            if on_gpu or _HOST_ALLOCATOR.search(allocator):
                device = int(on_gpu[1]) if on_gpu else None
                held[device][allocator] = size
                changes[device].append((time - origin, sum(held[device].values())))
        tables = {device: np.array(each, np.int64) for device, each in changes.items()}
        return [MemoryUse(device, table[:, 0], table[:, 1]) for device, table in tables.items()]

    def _add_if_known(self, span: Span, track: int) -> bool:
        stats, start, end = span.stats, span.start, span.end
        if (group := whole(stats, "group_id")) is not None:
            self._extend_group(Range(step_name(group), track, start, end), group)
        if (number := whole(stats, "step_num")) is not None:
            self._is_marked = True
            self._ranges.append(Range(step_name(number), track, start, end))
        elif "correlation_id" in stats:
            self._rows.add(Kind.API_CALL, call_name(span), track, start, end, correlation(span))
        elif (size := whole(stats, "bytes_allocated")) is not None:
            self._allocations.append((start, str(stats.get("allocator_name")), size))
        elif operator := internals.operator_name(span):
            self._add_operator(Range(operator, track, start, end))
        else:
            return False
        return True

    def _add_operator(self, operator: Range) -> None:
        """Once, where two layers of the runtime each record the same call."""
        name, track, start, end, _ = operator
        last = self._last_operators.get(name)
        if not (last and last.track == track and last.start <= start and end <= last.end):
            self._last_operators[name] = operator
            self._rows.add(Kind.OPERATOR, name, track, start, end)

    def _extend_group(self, part: Range, group: int) -> None:
        known = self._groups.get(group, part)
        first = part if part.start < known.start else known
        self._groups[group] = first._replace(end=max(known.end, part.end))


def _outside(ranges: list[Range], covers: list[tuple[int, int]]) -> list[Range]:
    """The ranges that lie within none of the covers."""
    if not ranges or not covers:
        return ranges
    starts, ends = np.array(sorted(covers), np.int64).T
    furthest = np.maximum.accumulate(ends)
    before = np.searchsorted(starts, [each.start for each in ranges], side="right")
    within = (before > 0) & (furthest[before - 1] >= [each.end for each in ranges])
    return [each for each, is_within in zip(ranges, within, strict=True) if not is_within]
