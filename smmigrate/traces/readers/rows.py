"""Gather an event table one row at a time."""

from array import array

import numpy as np

from smmigrate.traces.events import NO_CORRELATION, Events, Kind, Track

_COLUMNS = 7


class Rows:
    def __init__(self) -> None:
        self._values = array("q")
        self._names: dict[str, int] = {}
        self.tracks: list[Track] = []

    def __len__(self) -> int:
        return len(self._values) // _COLUMNS

    @property
    def names(self) -> list[str]:
        return list(self._names)

    def new_track(self, label: str, device: int | None = None) -> int:
        self.tracks.append(Track(label, device))
        return len(self.tracks) - 1

    def add(
        self,
        kind: Kind,
        name: str,
        track: int,
        start: int,
        end: int,
        correlation: int = NO_CORRELATION,
        size: int = 0,
    ) -> None:
        """Raises OverflowError or TypeError, and adds nothing, unless each number fits 64 bits."""
        index = self._names.setdefault(name, len(self._names))
        self._values.fromlist([kind, index, track, start, max(end - start, 0), correlation, size])

    def extent(self) -> tuple[int, int]:
        """The first start and the last end."""
        table = np.frombuffer(self._values, np.int64).reshape(-1, _COLUMNS)
        if not len(table):
            return 0, 0
        return int(table[:, 3].min()), int((table[:, 3] + table[:, 4]).max())

    def events(self, origin: int) -> Events:
        table = np.frombuffer(self._values, np.int64).reshape(-1, _COLUMNS)
        kind, name, track, start, duration, correlation, size = table.T
        return Events(
            kind=kind.astype(np.uint8),
            name=name.astype(np.int32),
            track=track.astype(np.int32),
            start=start - origin,
            duration=duration.copy(),
            correlation=correlation.copy(),
            size=size.copy(),
        )
