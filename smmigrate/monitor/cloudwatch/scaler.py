"""Republish each training host's GPU readings as the mean over its GPUs.

SageMaker sums them, and no dimension says over how many. This file is the source of the stack's
Lambda function, so it imports nothing from smmigrate.
"""

import json
import os
import time
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import boto3
from botocore.config import Config
from botocore.exceptions import ClientError

SOURCE = "/aws/sagemaker/TrainingJobs"
USE, MEMORY = "GPUUtilization", "GPUMemoryUtilization"
PERIOD = 300
BATCH = 500


def handler(_event: object, _context: object) -> None:
    config = Config(retries={"mode": "standard", "total_max_attempts": 8})
    cloudwatch = boto3.client("cloudwatch", config=config)
    sagemaker = boto3.client("sagemaker", config=config)
    gpus_by_type = json.loads(os.environ["GPUS_BY_TYPE"])
    jobs, problems = latest_readings(cloudwatch)
    data = []
    for name, readings in jobs.items():
        try:
            job = sagemaker.describe_training_job(TrainingJobName=name)
        except ClientError as error:
            if "not found" not in str(error).lower():
                problems.append(f"{name}: {error}")
            continue
        # GPUs are expected to rest while a job downloads, uploads or waits.
        if job["SecondaryStatus"] != "Training":
            continue
        counts = gpu_counts(job["ResourceConfig"], gpus_by_type)
        if not counts:
            problems.append(f"{name}: unknown instance type. Upgrade smmigrate, and apply again.")
        for host, metric, value in readings:
            # Where the count is in doubt, take the one that cannot raise a false alarm.
            count = min(counts, default=1) if metric == USE else max(counts, default=0)
            if count:
                dimensions = [{"Name": "Host", "Value": host}]
                point = {"Dimensions": dimensions, "Value": value / count, "Unit": "Percent"}
                data.append({"MetricName": metric, **point})
    for batch in batches(data):
        cloudwatch.put_metric_data(Namespace=os.environ["NAMESPACE"], MetricData=batch)
    if problems:
        raise RuntimeError(" ".join(problems))


def latest_readings(cloudwatch: Any) -> tuple[dict[str, list[tuple[str, str, float]]], list[str]]:
    """By job, each host, metric and mean over the last whole period. Then what was withheld."""
    metrics = [
        metric
        for name in (USE, MEMORY)
        for page in cloudwatch.get_paginator("list_metrics").paginate(
            Namespace=SOURCE, MetricName=name, RecentlyActive="PT3H"
        )
        for metric in page["Metrics"]
        if [each["Name"] for each in metric["Dimensions"]] == ["Host"]
    ]
    end = int(time.time()) // 60 * 60 - 60  # The last minute may not have arrived.
    jobs, problems = defaultdict(list), []
    for batch in batches(metrics):
        queries = [
            {"Id": f"m{n}", "MetricStat": {"Metric": each, "Period": PERIOD, "Stat": "Average"}}
            for n, each in enumerate(batch)
        ]
        for page in cloudwatch.get_paginator("get_metric_data").paginate(
            MetricDataQueries=queries, StartTime=end - PERIOD, EndTime=end
        ):
            for result in page["MetricDataResults"]:
                metric = batch[int(result["Id"][1:])]
                host = metric["Dimensions"][0]["Value"]
                # These come in a reply that succeeds, and would pass for a host that has gone.
                if result.get("StatusCode") in ("InternalError", "Forbidden"):
                    problems.append(f"{host}: {result['StatusCode']} from CloudWatch.")
                for value in result["Values"][:1]:
                    jobs[host.partition("/")[0]].append((host, metric["MetricName"], value))
    return jobs, problems


def gpu_counts(resources: dict[str, Any], gpus_by_type: dict[str, int]) -> list[int]:
    """How many GPUs a host of the job may have, if it has any. Empty if that is not known."""
    kind = resources.get("SelectedInstanceType") or resources.get("InstanceType")
    kinds = [kind] if kind else [e["InstanceType"] for e in resources.get("InstanceGroups", ())]
    counts = [gpus_by_type.get(each, 0) for each in kinds if each.startswith(("ml.g", "ml.p"))]
    return counts if all(counts) else []


def batches(items: list[Any]) -> Iterator[list[Any]]:
    return (items[first : first + BATCH] for first in range(0, len(items), BATCH))
