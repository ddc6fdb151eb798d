"""Arithmetic on many half-open intervals of whole nanoseconds at once."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]


def microseconds(nanoseconds: Any) -> float:
    return float(nanoseconds) / 1e3


def run_starts(values: Ints) -> Mask:
    """Where each run of equal values begins."""
    first = np.ones(len(values), bool)
    first[1:] = values[1:] != values[:-1]
    return first


def sort_keys(group: Ints, *times: Ints) -> list[Ints]:
    """For each column of times, numbers that compare as (group, time) does."""
    if not len(group):
        return list(times)
    low = min(int(each.min()) for each in times)
    width = max(int(each.max()) for each in times) - low + 1
    if width * (int(group.max()) + 1) >= 2**63:
        distinct = np.unique(np.concatenate(times))
        times = tuple(np.searchsorted(distinct, each) for each in times)
        low, width = 0, len(distinct)
    base = group.astype(np.int64) * width
    return [each - low + base for each in times]


def merge_sorted(group: Ints, start: Ints, end: Ints) -> tuple[Ints, Ints, Ints]:
    """Join the intervals of a group that touch. Rows come, and leave, by group and then start."""
    if not len(group):
        return group, start, end
    start_key, reach = sort_keys(group, start, end)
    np.maximum.accumulate(reach, out=reach)
    first = np.flatnonzero(np.append(True, start_key[1:] > reach[:-1]))
    return group[first], start[first], np.maximum.reduceat(end, first)


def merge(group: Ints, start: Ints, end: Ints) -> tuple[Ints, Ints, Ints]:
    order = np.argsort(sort_keys(group, start)[0], kind="stable")
    return merge_sorted(group[order], start[order], end[order])


def sums(group: Ints, values: Ints | Mask, groups: int) -> NDArray[Any]:
    return np.bincount(group, values, groups)


def union_lengths(group: Ints, start: Ints, end: Ints, groups: int) -> NDArray[Any]:
    group, start, end = merge(group, start, end)
    return sums(group, end - start, groups)


@dataclass(frozen=True)
class Cover:
    """A union of intervals, as stretches in order that do not touch."""

    start: Ints
    end: Ints

    @staticmethod
    def of(start: Ints, end: Ints) -> "Cover":
        if not len(start):
            return Cover(start, end)
        # A union does not depend on which end belongs to which start.
        start, end = np.sort(start, kind="stable"), np.sort(end, kind="stable")
        apart = start[1:] > end[:-1]
        return Cover(start[np.append(True, apart)], end[np.append(apart, True)])

    def __or__(self, other: "Cover") -> "Cover":
        return Cover.of(np.append(self.start, other.start), np.append(self.end, other.end))

    @property
    def total(self) -> int:
        return int(self._covered[-1])

    @cached_property
    def _covered(self) -> Ints:
        return np.append(0, np.cumsum(self.end - self.start))

    def within(self, start: Ints, end: Ints) -> Ints:
        """How much of each interval is covered."""
        if not len(self.start):
            return np.zeros(len(start), np.int64)
        return self._before(end) - self._before(start)

    def overlap(self, other: "Cover") -> int:
        return int(other.within(self.start, self.end).sum())

    def _before(self, time: Ints) -> Ints:
        begun = np.searchsorted(self.start, time, "right")
        still_to_run = np.where(begun > 0, np.maximum(self.end[begun - 1] - time, 0), 0)
        covered: Ints = self._covered[begun] - still_to_run
        return covered
