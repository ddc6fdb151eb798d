"""The template's function runs against the sandbox, and feeds a model of CloudWatch's alarms."""

import operator
import re
import time
from collections import defaultdict
from datetime import datetime, timezone
from types import SimpleNamespace

import pytest

from smmigrate.aws.errors import iam_action
from smmigrate.monitor.cloudwatch.settings import FUNCTION, ROLE, Settings
from smmigrate.monitor.cloudwatch.template import template
from smmigrate.sandbox import hooks
from smmigrate.sandbox.seed import readings as invented
from tests.support.past_jobs import add_record

SOURCE, OWN = "/aws/sagemaker/TrainingJobs", "smmigrate/${AWS::StackName}"
USE, MEMORY, DISK = "GPUUtilization", "GPUMemoryUtilization", "DiskUtilization"
ONE, EIGHT = "ml.g5.xlarge", "ml.p4d.24xlarge"
QUERY = re.compile(r'SELECT AVG\((\w+)\) FROM SCHEMA\("(.+)", Host\) GROUP BY Host ORDER BY .+')
COMPARE = {"LessThanThreshold": operator.lt, "GreaterThanThreshold": operator.gt}


class Account:
    def __init__(self, sandbox, monkeypatch):
        self.sandbox, self.resources = sandbox, template(Settings())["Resources"]
        # What each host reports now, and for each period so far all that CloudWatch got.
        self.reporting, self.periods = {}, []
        function = self.resources[FUNCTION]["Properties"]
        for name, value in function["Environment"]["Variables"].items():
            monkeypatch.setenv(name, value if isinstance(value, str) else value["Fn::Sub"])
        self.module = {}
        exec(function["Code"]["ZipFile"], self.module)
        aws = sandbox.aws()
        self.module["boto3"] = SimpleNamespace(client=lambda name, config: aws.client(name)._client)
        monkeypatch.setattr(invented, "readings", self._readings)
        sandbox.hooks.append(self._cloudwatch)

    def start(self, name, kind, status="Training", fields=None, **readings):
        course, now = ((status, 0),), datetime.now(timezone.utc)
        add_record(self.sandbox, name, kind=kind, course=course, created=now, **fields or {})
        self.reporting[f"{name}/algo-1"] = readings

    def wait(self, minutes, *, function_runs=True):
        for _ in range(minutes // 5):
            period = defaultdict(dict)
            self.periods.append(period)
            for host, readings in self.reporting.items():
                for metric, value in readings.items():
                    period[SOURCE, metric][host] = value
            if function_runs:
                self.module["handler"]({}, None)

    def firing(self, name):
        alarm = self.resources[name]["Properties"]
        assert alarm["TreatMissingData"] == "notBreaching"
        query = alarm["Metrics"][0]["Expression"]
        metric, space = QUERY.fullmatch(
            query if isinstance(query, str) else query["Fn::Sub"]
        ).groups()
        breaches = [
            host.partition("/")[0]
            for period in self.periods[-alarm["EvaluationPeriods"] :]
            for host, value in period[space, metric].items()
            if COMPARE[alarm["ComparisonOperator"]](value, alarm["Threshold"])
        ]
        return {job for job in breaches if breaches.count(job) >= alarm["DatapointsToAlarm"]}

    def _readings(self, job, metric, dimension, host):
        minute = int(time.time()) // 60 * 60
        return {minute - 60 * back: self.reporting[host][metric] for back in range(10)}

    def _cloudwatch(self, call, proceed):
        if call.operation == "ListMetrics":
            name = call.params["MetricName"]
            hosts = [host for host, readings in self.reporting.items() if name in readings]
            metric = {"Namespace": SOURCE, "MetricName": name}
            return {
                "Metrics": [metric | {"Dimensions": [{"Name": "Host", "Value": h}]} for h in hosts]
            }
        if call.operation == "PutMetricData":
            assert len(call.params["MetricData"]) <= 1000
            for point in call.params["MetricData"]:
                series = self.periods[-1][call.params["Namespace"], point["MetricName"]]
                series[point["Dimensions"][0]["Value"]] = point["Value"]
            return {}
        return proceed()


@pytest.fixture
def account(sandbox, monkeypatch):
    return Account(sandbox, monkeypatch)


def test_idle_fires_on_small_and_large_hosts_alike_and_resolves(account):
    account.start("small-idle", ONE, **{USE: 3})
    account.start("small-busy", ONE, **{USE: 100})
    account.start("large-one-gpu", EIGHT, **{USE: 100})
    account.start("large-busy", EIGHT, **{USE: 700})
    account.start("downloading", EIGHT, "Downloading", **{USE: 0})
    account.wait(25)
    assert account.firing("IdleGpu") == set()
    account.wait(5)
    assert account.firing("IdleGpu") == {"small-idle", "large-one-gpu"}
    account.reporting["large-one-gpu/algo-1"][USE] = 800
    del account.reporting["small-idle/algo-1"]
    account.wait(15)
    assert account.firing("IdleGpu") == set()


def test_a_missed_run_only_delays_the_alarm(account):
    account.start("idle", ONE, **{USE: 0})
    account.wait(15)
    account.wait(5, function_runs=False)
    account.wait(15)
    assert account.firing("IdleGpu") == {"idle"}


def test_memory_and_disk_fire_only_when_full(account):
    account.start("small-full", ONE, **{MEMORY: 98, DISK: 50})
    account.start("large-empty", EIGHT, **{MEMORY: 98, DISK: 95})
    account.start("large-full", EIGHT, **{MEMORY: 784, DISK: 50})
    account.wait(10)
    assert account.firing("GpuMemory") == {"small-full", "large-full"}
    assert account.firing("Disk") == {"large-empty"}


def test_a_count_in_doubt_raises_no_false_alarm(account):
    kinds = (ONE, EIGHT, "ml.m5.xlarge")
    mixed = {"InstanceGroups": [{"InstanceType": each, "InstanceCount": 1} for each in kinds]}
    account.start("mixed", ONE, fields={"ResourceConfig": mixed}, **{USE: 90, MEMORY: 400})
    account.wait(30)
    assert account.firing("IdleGpu") == account.firing("GpuMemory") == set()


def test_an_unknown_type_fails_the_function_after_the_others_are_published(account):
    account.start("new", "ml.p9.48xlarge", **{USE: 40, MEMORY: 400})
    account.start("known", EIGHT, **{USE: 40, MEMORY: 400})
    account.reporting["deleted/algo-1"] = {USE: 0}
    with pytest.raises(RuntimeError, match=r"^new: unknown instance type[^:]*$"):
        account.wait(5)
    assert account.periods[0][OWN, USE] == {"new/algo-1": 40, "known/algo-1": 5}
    assert account.periods[0][OWN, MEMORY] == {"known/algo-1": 50}


@pytest.mark.parametrize("status", ["InternalError", "Forbidden"])
def test_a_withheld_reading_fails_the_function_after_the_others_are_published(account, status):
    def withhold(call, proceed):
        reply = proceed()
        reply["MetricDataResults"][0].update(StatusCode=status, Values=[], Timestamps=[])
        return reply

    account.start("unread", ONE, **{USE: 0})
    account.start("read", ONE, **{USE: 40})
    account.sandbox.hooks.append(hooks.on("*:GetMetricData", withhold))
    with pytest.raises(RuntimeError, match=f"unread/algo-1: {status}"):
        account.wait(5)
    assert account.periods[0][OWN, USE] == {"read/algo-1": 40}


def test_a_large_cluster_is_read_in_batches_with_just_the_roles_permissions(account):
    account.start("large", EIGHT)
    account.reporting = {f"large/algo-{n}": {USE: 8, MEMORY: 8} for n in range(300)}
    account.sandbox.hooks.insert(0, log := hooks.CallLog())
    account.wait(5)
    assert len(account.periods[0][OWN, USE]) == len(account.periods[0][OWN, MEMORY]) == 300
    policy = account.resources[ROLE]["Properties"]["Policies"][0]["PolicyDocument"]
    allowed = {a for each in policy["Statement"] for a in each["Action"] if "logs:" not in a}
    assert {iam_action(call.service, call.operation) for call in log.calls} == allowed
