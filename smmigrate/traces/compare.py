"""What got slower or faster since a baseline, and the gate that --fail-over sets."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import fmean, median

from smmigrate.errors import UserError
from smmigrate.traces import text_units
from smmigrate.traces.figures.model import RankFigures, percent
from smmigrate.traces.report import Report

MEAN_STEP = "Mean step time"
MEDIAN_STEP = "Median step time"
STEP_INTERVAL = "Step start to next start"
GPU_COMPUTE = "GPU compute"
GPU_SPAN = "GPU span"
TRACED_TIME = "Traced time"

Times = Mapping[str, float]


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
    warnings = _warnings(now, before)
    if by_step:
        now, before = stepped

    def table(times: Callable[[RankFigures], Iterable[tuple[str, float]]]) -> tuple[Change, ...]:
        changes = _changes(_means(before, times, by_step), _means(now, times, by_step))
        return tuple(sorted(changes, key=lambda each: (-abs(each.change_us), each.name)))

    summarise = _step_summary if by_step else _trace_summary
    summary = _without_repeats(_changes(summarise(before), summarise(now)))
    # A trace with steps holds a chosen number of them, so its whole length says nothing.
    unlike = (any(stepped) and not by_step) or _have_gpu(now) != _have_gpu(before)
    return Comparison(
        basis="step" if by_step else "trace",
        summary=summary,
        gated=() if unlike else _gated(summary),
        steps=_paired_steps(before, now) if by_step else (),
        annotations=table(lambda each: ((row.name, row.total_us) for row in each.annotations)),
        kernels=table(lambda each: _kernel_times(each, by_step)),
        operators=table(lambda each: ((row.name, row.self_us) for row in each.operators)),
        warnings=warnings,
    )


def gate(comparison: Comparison, limit_pct: float) -> Gate:
    """Raises UserError when nothing is comparable, so that such a gate never passes."""
    if not comparison.gated:
        why = " ".join(comparison.warnings) or "One of the traces holds no timed events."
        raise UserError(
            f"--fail-over has nothing to compare. {why} Record both runs in the same way."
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
    """Where each step starts as the last one ends, the interval is just the step time."""
    by_name = {each.name: each for each in summary}
    if interval := by_name.get(STEP_INTERVAL):
        mean = by_name.get(MEAN_STEP, Change(MEAN_STEP, None, None))
        sides = (interval.baseline_us, mean.baseline_us), (interval.current_us, mean.current_us)
        if all((whole or 0) <= 1.01 * (step or 0) for whole, step in sides):
            del by_name[STEP_INTERVAL]
    return tuple(by_name.values())


def _gated(summary: Sequence[Change]) -> tuple[Change, ...]:
    timed = {each.name: each for each in summary if each.baseline_us and each.current_us}
    # A GPU's span leaves out the profiler's own start and stop, so it is the steadier.
    whole = GPU_SPAN if GPU_SPAN in timed else TRACED_TIME
    names = (MEAN_STEP, MEDIAN_STEP, STEP_INTERVAL, whole, GPU_COMPUTE)
    return tuple(timed[name] for name in names if name in timed)


def _changes(before: Times, now: Times) -> tuple[Change, ...]:
    return tuple(Change(name, before.get(name), now.get(name)) for name in {**now, **before})


def _means(
    side: Sequence[RankFigures],
    times: Callable[[RankFigures], Iterable[tuple[str, float]]],
    by_step: bool,
) -> Times:
    parts = sum(len(each.steps) for each in side) if by_step else len(side)
    means: dict[str, float] = defaultdict(float)
    for figures in side:
        for name, time in times(figures):
            means[name] += time / parts
    return means


def _kernel_times(figures: RankFigures, by_step: bool) -> list[tuple[str, float]]:
    """Kernels left over from before the first step would weigh more in a shorter trace."""
    in_steps = [(each.name, each.in_steps_us) for each in figures.kernels if each.in_steps_us]
    if by_step and in_steps:
        return in_steps
    return [(each.name, each.total_us) for each in figures.kernels]


def _step_summary(side: Sequence[RankFigures]) -> Times:
    steps = [step for each in side for step in each.steps]
    mean = fmean(step.duration_us for step in steps)
    gaps = [
        max(later.start_us - step.start_us - step.duration_us, 0)
        for each in side
        for step, later in pairwise(each.steps)
    ]
    times = {
        MEAN_STEP: mean,
        MEDIAN_STEP: median(step.duration_us for step in steps),
        STEP_INTERVAL: mean + fmean(gaps) if gaps else 0.0,
        "GPU active": fmean(step.gpu_us for step in steps),
        GPU_COMPUTE: fmean(step.compute_us for step in steps),
        "Communication": fmean(step.communication_us for step in steps),
        "Data wait": fmean(step.data_wait_us for step in steps),
        "Synchronisation": fmean(step.sync_us for step in steps),
    }
    return {name: time for name, time in times.items() if time}


def _trace_summary(side: Sequence[RankFigures]) -> Times:
    def times(figures: RankFigures) -> Iterable[tuple[str, float]]:
        yield TRACED_TIME, figures.duration_us
        if figures.gpu:
            yield GPU_SPAN, figures.gpu.span_us
            yield "GPU active", figures.gpu.active_us
            yield GPU_COMPUTE, figures.gpu.compute_us
        if figures.communication:
            yield "Communication", figures.communication.total_us
        if figures.data_wait:
            yield "Data wait", figures.data_wait.total_us
        if figures.syncs:
            yield "Synchronisation", figures.syncs.total_us

    return _means([each for each in side if each.events], times, by_step=False)


def _paired_steps(before: Sequence[RankFigures], now: Sequence[RankFigures]) -> tuple[Change, ...]:
    def nth(side: Sequence[RankFigures], index: int) -> float:
        return fmean(each.steps[index].duration_us for each in side if index < len(each.steps))

    longest = max((each.steps for each in now), key=len)
    shared = longest[: max(len(each.steps) for each in before)]
    return tuple(
        Change(step.name, nth(before, index), nth(now, index)) for index, step in enumerate(shared)
    )


def _have_gpu(side: Sequence[RankFigures]) -> bool:
    return any(each.gpu for each in side)


def _warnings(now: Sequence[RankFigures], before: Sequence[RankFigures]) -> tuple[str, ...]:
    def only(in_now: bool, what: str) -> str:
        return f"Only the {'current trace' if in_now else 'baseline'} has {what}"

    def gpus(side: Sequence[RankFigures]) -> str:
        return ", ".join(sorted({gpu.name for each in side for gpu in each.devices if gpu.name}))

    if not all(any(each.events for each in side) for side in (now, before)):
        return ("One of the traces holds no events.",)
    warnings = []
    steps_now, steps_before = (any(each.steps for each in side) for side in (now, before))
    if steps_now != steps_before:
        warnings.append(f"{only(steps_now, 'steps')}, so the times may cover different work.")
    elif not steps_now:
        warnings.append(
            "Neither trace has steps, so whole traces are compared, whatever they hold."
        )
    elif not all(each.steps for each in (*now, *before)):
        warnings.append("Ranks without steps are left out of the comparison.")
    if _have_gpu(now) != _have_gpu(before):
        warnings.append(f"{only(_have_gpu(now), 'GPU activity')}.")
    elif gpus(now) and gpus(before) and gpus(now) != gpus(before):
        warnings.append(f"The baseline ran on {gpus(before)}, and this trace on {gpus(now)}.")
    return tuple(warnings)
