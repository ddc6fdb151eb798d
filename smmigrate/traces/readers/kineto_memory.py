"""Gather a Kineto trace's `[memory]` events into one series for each device."""

import numpy as np
from numpy.typing import NDArray

from smmigrate.traces.events import MemoryUse
from smmigrate.traces.readers.columns import Column
from smmigrate.traces.readers.kineto_numbers import NO_TIME, timestamps, whole_numbers
from smmigrate.traces.readers.kineto_records import Instant

_HOST = -1


class MemoryEvents:
    def __init__(self) -> None:
        self._series: dict[int, _Series] = {}

    def add(self, instants: list[Instant]) -> None:
        events = [each for each in instants if each.name == "[memory]"]
        if not events:
            return
        args = [event.args for event in events]
        time = timestamps([event.ts for event in events])
        on_host = whole_numbers([each.device_type for each in args], 0) == 0
        device = np.where(on_host, _HOST, whole_numbers([each.device for each in args], _HOST))
        allocated = whole_numbers([each.allocated for each in args], -1)
        reserved = whole_numbers([each.reserved for each in args], 0)
        has_total = allocated >= 0
        amount = allocated
        if not has_total.all():
            amount = np.where(has_total, allocated, whole_numbers([a.change for a in args], 0))
        for index in set(device.tolist()):
            rows = (device == index) & (time != NO_TIME)
            if rows.any():
                series = self._series.setdefault(index, _Series())
                series.time.extend(time[rows])
                series.amount.extend(amount[rows])
                series.reserved.extend(reserved[rows])
                series.has_total.extend(has_total[rows])

    def finish(self, origin: int) -> list[MemoryUse]:
        return [
            self._series[index].finish(None if index < 0 else index, origin)
            for index in sorted(self._series)
        ]


class _Series:
    def __init__(self) -> None:
        self.time = Column(np.int64)
        self.amount = Column(np.int64)  # The total held, or else the change.
        self.reserved = Column(np.int64)
        self.has_total = Column(np.bool_)

    def finish(self, device: int | None, origin: int) -> MemoryUse:
        time, has_total = self.time.finish(), self.has_total.finish()
        order = np.argsort(time, kind="stable")
        if not has_total.any():
            held = _least_held(self.amount.finish()[order])
            return MemoryUse(device, time[order] - origin, held, lower_bound=True)
        order = order[has_total[order]]
        reserved = self.reserved.finish()[order]
        allocated = self.amount.finish()[order]
        return MemoryUse(
            device, time[order] - origin, allocated, reserved if reserved.any() else None
        )


def _least_held(changes: NDArray[np.int64]) -> NDArray[np.int64]:
    """What was held before the recording is unknown, but is at least what is freed unmatched."""
    held = np.cumsum(changes)
    return held - min(int(held.min()), 0)
