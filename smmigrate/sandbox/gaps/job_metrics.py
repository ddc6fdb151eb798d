"""GetMetricData for training jobs, with the retention, rounding and paging that moto lacks."""

from collections import defaultdict
from datetime import datetime, timezone
from statistics import fmean
from typing import Any

from smmigrate.aws.clients import Json
from smmigrate.sandbox import job_status
from smmigrate.sandbox.calls import Call, Refusal
from smmigrate.sandbox.state import AccountState

_NAMESPACE = "/aws/sagemaker/TrainingJobs"
_STATISTICS: dict[str, Any] = {"Average": fmean, "Maximum": max, "SampleCount": len}
_MOST_QUERIES, _MOST_POINTS = 500, 100_800
_DAY = 86400


def get_metric_data(call: Call, account: AccountState) -> Json:
    params, queries = call.params, call.params["MetricDataQueries"]
    start, end = _seconds(params["StartTime"]), _seconds(params["EndTime"])
    if len(queries) > _MOST_QUERIES or start >= end:
        raise Refusal("ValidationError", "Too many queries, or StartTime is not before EndTime.")
    jobs = account.regions[call.region].training_jobs
    first = int(params.get("NextToken", 0))
    last = first + params.get("MaxDatapoints", _MOST_POINTS)
    results, passed = [], 0
    for query in queries:
        points = _points(jobs, query.get("MetricStat", {}), start, end)
        if params.get("ScanBy") != "TimestampAscending":
            points.reverse()
        shown = points[max(first - passed, 0) : max(last - passed, 0)]
        passed += len(points)
        results.append(
            {
                "Id": query["Id"],
                "Timestamps": [datetime.fromtimestamp(at, timezone.utc) for at, _ in shown],
                "Values": [value for _, value in shown],
                "StatusCode": "PartialData" if passed > last else "Complete",
            }
        )
    return {"MetricDataResults": results, **({"NextToken": str(last)} if passed > last else {})}


def _points(jobs: dict[str, Json], stat: Json, start: int, end: int) -> list[tuple[int, float]]:
    # The seed imports the sandbox, which imports this module.
    from smmigrate.sandbox.seed.readings import readings

    metric = stat.get("Metric", {})
    if metric.get("Namespace") != _NAMESPACE or stat["Stat"] not in _STATISTICS:
        raise Refusal("NotImplemented", "The sandbox has only plain statistics of training jobs.")
    now = job_status.now().timestamp()
    finest = 60 if now - start < 15 * _DAY else 300 if now - start < 63 * _DAY else 3600
    start -= start % finest
    dimensions, period = metric.get("Dimensions", ()), stat["Period"]
    job = jobs.get(dimensions[0]["Value"].partition("/")[0]) if len(dimensions) == 1 else None
    if job is None or period % finest:
        return []
    found = readings(job, metric["MetricName"], dimensions[0]["Name"], dimensions[0]["Value"])
    periods = defaultdict(list)
    for at, value in found.items():
        if max(start, now - 455 * _DAY) <= at < end:
            periods[at - (at - start) % period].append(value)
    return [(at, float(_STATISTICS[stat["Stat"]](periods[at]))) for at in sorted(periods)]


def _seconds(time: datetime | float) -> int:
    return int(time.timestamp() if isinstance(time, datetime) else time)


GAPS = {
    "cloudwatch:GetMetricData": get_metric_data,
}
