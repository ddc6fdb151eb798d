"""The times of one side of a comparison, by name."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import pairwise
from statistics import fmean, median

from smmigrate.traces.figures.model import RankFigures

MEAN_STEP = "Mean step time"
MEDIAN_STEP = "Median step time"
STEP_INTERVAL = "Step start to next start"
PACE = "Step or its GPU work"
GPU_COMPUTE = "GPU compute"
GPU_SPAN = "GPU span"
TRACED_TIME = "Traced time"

Times = Mapping[str, float]


def means(
    side: Sequence[RankFigures],
    times: Callable[[RankFigures], Iterable[tuple[str, float]]],
    by_step: bool,
) -> Times:
    parts = sum(len(each.steps) for each in side) if by_step else len(side)
    found: dict[str, float] = defaultdict(float)
    for figures in side:
        for name, time in times(figures):
            found[name] += time / parts
    return found


def kernel_times(figures: RankFigures, by_step: bool) -> list[tuple[str, float]]:
    """Kernels left over from before the first step would weigh more in a shorter trace."""
    in_steps = [(each.name, each.in_steps_us) for each in figures.kernels if each.in_steps_us]
    if by_step and in_steps:
        return in_steps
    return [(each.name, each.total_us) for each in figures.kernels]


def step_summary(side: Sequence[RankFigures]) -> Times:
    steps = [step for each in side for step in each.steps]
    mean = fmean(step.duration_us for step in steps)
    gaps = [
        max(later.start_us - step.start_us - step.duration_us, 0)
        for each in side
        for step, later in pairwise(each.steps)
    ]
    interval = mean + fmean(gaps) if gaps else 0.0
    gpu = fmean(step.gpu_us for step in steps)
    times = {
        MEAN_STEP: mean,
        MEDIAN_STEP: median(step.duration_us for step in steps),
        STEP_INTERVAL: interval,
        PACE: max(mean, interval, gpu),
        "GPU active": gpu,
        GPU_COMPUTE: fmean(step.compute_us for step in steps),
        "Communication": fmean(step.communication_us for step in steps),
        "Data wait": fmean(step.data_wait_us for step in steps),
        "Synchronisation": fmean(step.sync_us for step in steps),
    }
    return {name: time for name, time in times.items() if time}


def trace_summary(side: Sequence[RankFigures]) -> Times:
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

    return means([each for each in side if each.events], times, by_step=False)
