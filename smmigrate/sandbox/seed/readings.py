"""Invented CloudWatch readings, worked out from a job's record when they are asked for."""

import zlib
from collections.abc import Iterator

from smmigrate.aws.clients import Json
from smmigrate.aws.gpus import instance
from smmigrate.sandbox import job_status

# These wait on their data loader for most of the time.
_STARVED = "segmenter"
_WARM_UP_MINUTES = 3
_CHECKPOINT_EVERY = 25
_EVALUATE_EVERY = 5


def readings(job: Json, metric: str, dimension: str, value: str) -> dict[int, float]:
    """By the start of each minute. A job that was launched here has only what it really logged."""
    launched = "has_capacity" in job.get(job_status.PRIVATE, {})
    if dimension == "TrainingJobName":
        return _own(job, metric, launched)
    resources = job["ResourceConfig"]
    hardware = instance(resources.get("InstanceType", ""))
    hosts = [f"algo-{number + 1}" for number in range(resources.get("InstanceCount", 1))]
    if launched or not hardware or value.partition("/")[2] not in hosts:
        return {}
    units = {
        "GPUUtilization": hardware.gpus,
        "GPUMemoryUtilization": hardware.gpus,
        "CPUUtilization": hardware.vcpus,
        "MemoryUtilization": 1,
        "DiskUtilization": 1,
    }.get(metric)
    if not units:
        return {}
    return {
        at: units * _percent(job, metric, minute, zlib.crc32(f"{value}{metric}{minute}".encode()))
        for at, minute in _minutes(job)
    }


def _minutes(job: Json) -> Iterator[tuple[int, int]]:
    """Each minute of training, with its number since the latest start."""
    for phase in job.get("SecondaryStatusTransitions", ()):
        if phase["Status"] == "Training":
            start, end = phase["StartTime"], phase.get("EndTime") or job_status.now()
            times = range(int(start.timestamp()) // 60 * 60 + 60, int(end.timestamp()), 60)
            yield from ((at, minute) for minute, at in enumerate(times))


def _percent(job: Json, metric: str, minute: int, noise: int) -> float:
    reason, jitter = job.get("FailureReason", ""), noise % 600 / 100
    starved = job["TrainingJobName"].startswith(_STARVED)
    paused = minute < _WARM_UP_MINUTES or minute % _CHECKPOINT_EVERY == 0
    if metric == "GPUUtilization":
        return jitter / 2 if paused else 4 + 4 * jitter if starved else 88 + jitter
    if metric == "GPUMemoryUtilization":
        return min(2 + 35 * minute, 99 if "out of memory" in reason else 41 if starved else 78)
    if metric == "CPUUtilization":
        return (93 if starved else 12 if paused else 30) + jitter
    if metric == "MemoryUtilization":
        return min(10 + 8 * minute, 98 if "more memory" in reason else 42) + jitter / 6
    return 99 if "No space left" in reason else min(18 + 4 * (minute // _CHECKPOINT_EVERY), 70)


def _own(job: Json, metric: str, launched: bool) -> dict[int, float]:
    """A curve that ends at the final value: falling for a loss, and otherwise rising."""
    final = next((e for e in job.get("FinalMetricDataList", ()) if e["MetricName"] == metric), None)
    if final is None:
        return {}
    times = [] if launched else [at for at, n in _minutes(job) if n and n % _EVALUATE_EVERY == 0]
    points = {}
    for number, at in enumerate(times, 1):
        done = number / (len(times) + 1)
        points[at] = final["Value"] * (1 + 2 * (1 - done) ** 3 if "loss" in metric else done)
    return points | {int(final["Timestamp"].timestamp()) // 60 * 60: final["Value"]}
