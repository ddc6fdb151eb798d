"""What got slower or faster since a baseline, and the gate that --fail-over sets."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean

from smmigrate.errors import UserError
from smmigrate.traces import text_units
from smmigrate.traces.compare_limits import doubts, obstacles
from smmigrate.traces.compare_times import (
    GPU_COMPUTE,
    GPU_SPAN,
    MEAN_STEP,
    MEDIAN_STEP,
    PACE,
    STEP_INTERVAL,
    TRACED_TIME,
    Times,
    kernel_times,
    means,
    step_summary,
    trace_summary,
)
from smmigrate.traces.figures.model import RankFigures, percent
from smmigrate.traces.report import Report


@dataclass(frozen=True)
class Change:
    name: str
    baseline_us: float | None  # None where that side does not have it.
    current_us: float | None

    @property
    def change_us(self) -> float:
        return (self.current_us or 0.0) - (self.baseline_us or 0.0)

    @property
    def change_pct(self) -> float | None:
        if self.baseline_us is None or self.current_us is None:
            return None
        return percent(self.change_us, self.baseline_us)


@dataclass(frozen=True)
class Comparison:
    """Times are those of a mean rank. Annotations, kernels and operators: largest change first."""

    basis: str  # What each time is for: one "step", or the whole "trace".
    summary: tuple[Change, ...]  # Step time, GPU time, data wait and so on.
    gated: tuple[Change, ...]  # Those of the summary that --fail-over looks at.
    steps: tuple[Change, ...]  # Paired in order, under the current trace's names.
    annotations: tuple[Change, ...]
    kernels: tuple[Change, ...]
    operators: tuple[Change, ...]
    warnings: tuple[str, ...]


@dataclass(frozen=True)
class Gate:
    limit_pct: float
    exceeded: tuple[Change, ...]
    message: str  # One sentence, whether it passed or not.

    @property
    def passed(self) -> bool:
        return not self.exceeded


def compare(report: Report, baseline: Report) -> Comparison:
    now, before = ([rank.figures for rank in each.ranks] for each in (report, baseline))
    stepped = [[each for each in side if each.steps] for side in (now, before)]
    by_step = all(stepped)
    unlike = tuple(obstacles(now, before))
    warnings = (*unlike, *doubts(now, before))
    if by_step:
        now, before = stepped

    def table(times: Callable[[RankFigures], Iterable[tuple[str, float]]]) -> tuple[Change, ...]:
        changes = _changes(means(before, times, by_step), means(now, times, by_step))
        return tuple(sorted(changes, key=lambda each: (-abs(each.change_us), each.name)))

    summarise = step_summary if by_step else trace_summary
    summary = _without_repeats(_changes(summarise(before), summarise(now)))
    return Comparison(
        basis="step" if by_step else "trace",
        summary=summary,
        gated=() if unlike else _gated(summary),
        steps=_paired_steps(before, now) if by_step else (),
        annotations=table(lambda each: ((row.name, row.total_us) for row in each.annotations)),
        kernels=table(lambda each: kernel_times(each, by_step)),
        operators=table(lambda each: ((row.name, row.self_us) for row in each.operators)),
        warnings=warnings,
    )


def gate(comparison: Comparison, limit_pct: float) -> Gate:
    """Raises UserError when nothing is comparable, so that such a gate never passes."""
    if not comparison.gated:
        why = " ".join(comparison.warnings) or "One of the traces holds no timed events."
        raise UserError(
            f"--fail-over has nothing to compare. {why} Record both runs whole and alike."
        )
    exceeded = tuple(each for each in comparison.gated if not _growth(each) <= limit_pct)
    changes = "; ".join(
        f"{each.name} {_growth(each):+.1f}% "
        f"({text_units.time(each.baseline_us)} to {text_units.time(each.current_us)})"
        for each in exceeded or comparison.gated
    )
    verdict = "Over" if exceeded else "Within"
    return Gate(limit_pct, exceeded, f"{verdict} the limit of {limit_pct:g}%: {changes}.")


def _growth(change: Change) -> float:
    # Rounded, so that the last bit of a float cannot tip an exact limit.
    return round(change.change_pct or 0.0, 6)


def _without_repeats(summary: Sequence[Change]) -> tuple[Change, ...]:
    """The interval and the pace are left out where they only repeat the step time."""
    by_name = {each.name: each for each in summary}
    for name, shorter in ((PACE, (MEAN_STEP, STEP_INTERVAL)), (STEP_INTERVAL, (MEAN_STEP,))):
        if longer := by_name.get(name):
            others = [by_name[each] for each in shorter if each in by_name]
            before = max((each.baseline_us or 0 for each in others), default=0)
            now = max((each.current_us or 0 for each in others), default=0)
            if (longer.baseline_us or 0) <= 1.01 * before and (
                longer.current_us or 0
            ) <= 1.01 * now:
                del by_name[name]
    return tuple(by_name.values())


def _gated(summary: Sequence[Change]) -> tuple[Change, ...]:
    timed = {each.name: each for each in summary if each.baseline_us and each.current_us}
    # A GPU's span leaves out the profiler's own start and stop, so it is the steadier.
    whole = GPU_SPAN if GPU_SPAN in timed else TRACED_TIME
    # A host that runs ahead ends its steps early, by as much as the GPU's queue had room for.
    steps = (PACE,) if PACE in timed else (MEAN_STEP, MEDIAN_STEP, STEP_INTERVAL)
    names = (*steps, whole, GPU_COMPUTE)
    return tuple(timed[name] for name in names if name in timed)


def _changes(before: Times, now: Times) -> tuple[Change, ...]:
    return tuple(Change(name, before.get(name), now.get(name)) for name in {**now, **before})


def _paired_steps(before: Sequence[RankFigures], now: Sequence[RankFigures]) -> tuple[Change, ...]:
    def nth(side: Sequence[RankFigures], index: int) -> float:
        return fmean(each.steps[index].duration_us for each in side if index < len(each.steps))

    longest = max((each.steps for each in now), key=len)
    shared = longest[: max(len(each.steps) for each in before)]
    return tuple(
        Change(step.name, nth(before, index), nth(now, index)) for index, step in enumerate(shared)
    )
