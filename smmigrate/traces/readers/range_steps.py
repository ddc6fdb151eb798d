"""Pick the training steps out of a program's named ranges."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from smmigrate.traces.events import Kind
from smmigrate.traces.readers.rows import Rows

_STEP = re.compile(
    r"(?:(?:train(?:ing)?|global|profiler|profiled)[ _./-]?)?"
    r"(?:step|iter|iteration|batch(?=.*\d))(?:[ _:#=/-]*(\d{1,18}))?",
    re.I,
)
_MARKER = "ProfilerStep#"
_PHASES = ("forward", "backward")


class Range(NamedTuple):
    name: str
    track: int
    start: int
    end: int
    closed: bool = True


def step_name(number: int) -> str:
    return f"{_MARKER}{number}"


def add_ranges(rows: Rows, ranges: Sequence[Range]) -> None:
    """Add each as a step or an annotation. A step that never ended has no time, and is left out."""
    places = _step_places(ranges)
    steps = [ranges[place] for place in places if ranges[place].closed]
    for number, step in zip(_numbers(steps), steps, strict=True):
        rows.add(Kind.STEP, step_name(number), step.track, step.start, step.end)
    taken = set(places)
    for place, (name, track, start, end, _) in enumerate(ranges):
        if place not in taken and not name.startswith(_MARKER):
            rows.add(Kind.ANNOTATION, name, track, start, end)


def _step_places(ranges: Sequence[Range]) -> list[int]:
    spelt = {name for name in {each.name for each in ranges} if _STEP.fullmatch(name)}
    marked = {name for name in spelt if name.startswith(_MARKER)}
    names = marked or spelt
    places = _outermost(ranges, [place for place, each in enumerate(ranges) if each.name in names])
    return places if marked or _hold_the_phases(ranges, places) else []


def _outermost(ranges: Sequence[Range], places: list[int]) -> list[int]:
    """On the thread that spends longest in them, since a loader's thread may count batches too."""
    spent: Counter[int] = Counter()
    for place in places:
        spent[ranges[place].track] += ranges[place].end - ranges[place].start
    track = max(spent, key=spent.__getitem__, default=None)
    outermost: list[int] = []
    for place in sorted(places, key=lambda each: (ranges[each].start, -ranges[each].end)):
        is_inner = bool(outermost) and ranges[place].end <= ranges[outermost[-1]].end
        if ranges[place].track == track and not is_inner:
            outermost.append(place)
    return outermost


def _hold_the_phases(ranges: Sequence[Range], places: list[int]) -> bool:
    """A "step" that comes after "forward" and "backward", not around them, is the optimizer's."""
    phases = sorted(each.start for each in ranges if each.name.lower() in _PHASES)
    return not phases or any(
        bisect_left(phases, ranges[place].start) < bisect_left(phases, ranges[place].end)
        for place in places
    )


def _numbers(steps: Sequence[Range]) -> Sequence[int]:
    """Their own, unless one has none or they repeat, as they do from one epoch to the next."""
    found = (_STEP.fullmatch(step.name) for step in steps)
    numbers = [int(each[1]) for each in found if each and each[1]]
    return numbers if len(set(numbers)) == len(steps) else range(len(steps))
