"""Put the figures of several ranks together."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import astuple, replace
from statistics import fmean, median
from typing import Any, TypeVar

from smmigrate.traces.figures.model import (
    GpuTime,
    HostRange,
    Kernel,
    Precision,
    StepTimes,
    TensorCores,
    Transfer,
    percent,
)
from smmigrate.traces.ranks import Overall, Rank, Straggler

Row = TypeVar("Row", Kernel, HostRange, Transfer, Precision)

_HOST_RANGE_RULES: dict[str, Callable[..., Any]] = {
    "self_us": sum,
    "gpu_us": sum,
    "kernels": sum,
    "max_us": max,
}


def combine(ranks: Sequence[Rank]) -> Overall:
    figures = [rank.figures for rank in ranks]
    gpus = [astuple(each.gpu) for each in figures if each.gpu]
    cores = [astuple(each.tensor_cores) for each in figures if each.tensor_cores]
    collectives = [each.communication for each in figures if each.communication]
    peaks = [peak for each in figures for peak in each.peak_memory if peak.device is not None]
    operators = _merged((each.operators for each in figures), **_HOST_RANGE_RULES)
    return Overall(
        duration_us=_mean(each.duration_us for each in figures) or 0.0,
        cpu_active_us=_mean(each.cpu_active_us for each in figures) or 0.0,
        gpu=GpuTime(*map(fmean, zip(*gpus, strict=True))) if gpus else None,
        step_times=StepTimes.of(tuple(step for each in figures for step in each.steps)),
        data_wait_us=_mean(each.data_wait.total_us for each in figures if each.data_wait),
        sync_us=_mean(each.syncs.total_us for each in figures if each.syncs),
        communication_us=_mean(each.total_us for each in collectives),
        overlap_pct=percent(
            sum(each.overlap_us for each in collectives), sum(each.total_us for each in collectives)
        ),
        straggler=_straggler(ranks),
        peak_gpu_memory_bytes=max((peak.allocated_bytes for peak in peaks), default=None),
        kernels=_merged(
            (each.kernels for each in figures), min_us=min, max_us=max, in_steps_us=sum
        ),
        annotations=_merged((each.annotations for each in figures), **_HOST_RANGE_RULES),
        operators=tuple(sorted(operators, key=lambda row: -row.self_us)),
        transfers=_merged((each.transfers for each in figures), bytes=sum, exposed_us=sum),
        precisions=_merged(each.precisions for each in figures),
        tensor_cores=TensorCores(*map(sum, zip(*cores, strict=True))) if cores else None,
    )


def _mean(values: Iterable[float]) -> float | None:
    listed = list(values)
    return fmean(listed) if listed else None


def _merged(tables: Iterable[Sequence[Row]], **rules: Callable[..., Any]) -> tuple[Row, ...]:
    """One row for each name, with its count and time summed and other fields as `rules` say."""
    rules = {"count": sum, "total_us": sum, **rules}
    by_name: dict[str, list[Row]] = defaultdict(list)
    for table in tables:
        for row in table:
            by_name[row.name].append(row)

    def merge(rows: list[Row]) -> Row:
        if len(rows) == 1:
            return rows[0]
        fields = {key: rule(getattr(row, key) for row in rows) for key, rule in rules.items()}
        return replace(rows[0], **fields)

    return tuple(sorted(map(merge, by_name.values()), key=lambda row: (-row.total_us, row.name)))


def _straggler(ranks: Sequence[Rank]) -> Straggler | None:
    """Times are scaled to a common number of steps, since a rank may have recorded fewer."""
    by_rank: dict[int, list[Rank]] = defaultdict(list)
    for rank in ranks:
        # One that lost its later collectives would seem to have waited least.
        if rank.figures.communication and not rank.figures.incomplete:
            by_rank[rank.rank].append(rank)
    if len(by_rank) < 2:
        return None
    every = [each.figures for traces in by_rank.values() for each in traces]
    if len({each.communication.on_host for each in every if each.communication}) > 1:
        return None
    stepped = all(each.steps for each in every)
    length = fmean(len(each.steps) for each in every) if stepped else 1.0
    times = {
        number: length
        * fmean(
            each.figures.communication.total_us / (len(each.figures.steps) if stepped else 1)
            for each in traces
            if each.figures.communication
        )
        for number, traces in by_rank.items()
    }
    least = min(times, key=times.__getitem__)
    others = median(time for number, time in times.items() if number != least)
    return Straggler(least, times[least], others) if others > times[least] else None
