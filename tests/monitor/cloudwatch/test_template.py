import json
import re
import subprocess

import pytest
import yaml
from click.testing import CliRunner
from moto.events.models import EventPattern

from smmigrate.cli.main import main
from smmigrate.monitor.cloudwatch.settings import FUNCTION, Settings
from smmigrate.monitor.cloudwatch.template import template
from tests.support.tools import tool

TOPIC = "arn:aws:sns:us-east-1:123456789012:alerts"
ODD_EMAIL = "o'brien+$HOME`x`#1@example.com"


def printed(*arguments):
    return CliRunner().invoke(main, ["monitor", "cloudwatch", *arguments], catch_exceptions=False)


def test_cfn_lint_passes_on_each_shape(tmp_path):
    shapes = [["--email", ODD_EMAIL], ["--topic-arn", TOPIC, "--gpus-per-host", "8"]]
    files = [tmp_path / f"{number}.yaml" for number in range(len(shapes))]
    for file, arguments in zip(files, shapes, strict=True):
        file.write_text(printed(*arguments).stdout)
    # I3042 objects to the ARN that the user gave.
    line = [tool("cfn-lint"), "--include-checks", "I", "--ignore-checks", "I3042", "-t", *files]
    linted = subprocess.run(line, capture_output=True, text=True)
    assert linted.returncode == 0, linted.stdout + linted.stderr


def test_yaml_and_json_hold_the_same_template_and_an_address_stays_text():
    document = json.loads(printed("--email", ODD_EMAIL, "--format", "json").stdout)["template"]
    result = printed("--email", ODD_EMAIL)
    assert yaml.safe_load(result.stdout) == document
    assert not any(isinstance(each, yaml.AliasEvent) for each in yaml.parse(result.stdout))
    addresses = [each["Properties"].get("Endpoint") for each in document["Resources"].values()]
    assert ODD_EMAIL in addresses
    assert "$3.47 a month" in result.stderr and "$1.08 for each GPU host" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        *((["--name", name], "cannot name a stack") for name in ('a"b', "a b", "a$b", "a\n", "")),
        *(
            (["--email", email], "one plain address")
            for email in ("a b@c.de", '"a"@c.de', "a@c.de,b@c.de", "{{resolve:ssm:x}}@c.de", "")
        ),
        (["--topic-arn", f"{TOPIC}${{X}}"], "not a topic's ARN"),
        (["--topic-arn", f"{TOPIC}.fifo"], "FIFO"),
        (["--topic-arn", TOPIC, "--email", "a@b.co"], "leaves yours as it is"),
        (["--gpu-memory-above", "760"], "below 100"),
        (["--idle-below", "nan"], "above 0"),
        (["--idle-minutes", "12"], "multiple of 5"),
        (["--idle-minutes", "180"], "10<=x<=120"),
        (["--apply", "--remove"], "not both"),
        (["--remove", "--email", "a@b.co", "--yes"], "not an address"),
    ],
)
def test_bad_input_is_refused(arguments, words):
    result = printed(*arguments)
    assert (result.exit_code, result.stdout) == (2, "")
    assert words in result.stderr


def test_the_largest_template_is_within_aws_limits():
    emails = tuple(f"{number:064}@{'a' * 185}.com" for number in range(50))
    document = template(Settings(emails=emails, idle_minutes=120))
    assert len(json.dumps(document)) < 51_200
    resources = document["Resources"]
    assert resources["IdleGpu"]["Properties"]["EvaluationPeriods"] * 300 <= 3 * 3600
    assert len(json.dumps(resources[FUNCTION]["Properties"]["Environment"])) < 4096


def test_both_services_may_publish_and_eventbridge_has_no_condition():
    policy = template(Settings())["Resources"]["TopicPolicy"]["Properties"]["PolicyDocument"]
    assert {e["Principal"]["Service"]: "Condition" in e for e in policy["Statement"]} == {
        "cloudwatch.amazonaws.com": True,
        "events.amazonaws.com": False,
    }


def test_the_users_topic_is_only_ever_a_target():
    resources = template(Settings(topic_arn=TOPIC))["Resources"]
    assert not [each for each in resources.values() if each["Type"].startswith("AWS::SNS")]
    assert json.dumps(resources).count(TOPIC) == 5


def test_the_dashboard_draws_what_each_alarm_reads():
    resources = template(Settings(gpus_per_host=4))["Resources"]
    body = json.loads(resources["SageMakerTraining"]["Properties"]["DashboardBody"]["Fn::Sub"])
    states, *graphs = (widget["properties"] for widget in body["widgets"])
    assert [arn.split(":alarm:")[1] for arn in states["alarms"]] == [
        "${IdleGpu}",
        "${GpuMemory}",
        "${Disk}",
    ]
    for name, graph, limit in zip(
        ("IdleGpu", "GpuMemory", "Disk"), graphs, (60, 380, 90), strict=False
    ):
        alarm = resources[name]["Properties"]
        assert graph["metrics"][0][0]["expression"] == alarm["Metrics"][0]["Expression"]
        assert graph["annotations"]["horizontal"][0]["value"] == alarm["Threshold"] == limit


def event(status, secondary, kind="Training"):
    """In the shape that SageMaker's developer guide documents."""
    arn = "arn:aws:sagemaker:us-east-2:123456789012:training-job/gpt-7"
    return {
        "version": "0",
        "id": "0c0ffee0-0000-4000-8000-000000000000",
        "detail-type": f"SageMaker {kind} Job State Change",
        "source": "aws.sagemaker",
        "account": "123456789012",
        "time": "2026-03-01T23:00:00Z",
        "region": "us-east-2",
        "resources": [arn],
        "detail": {
            f"{kind}JobName": "gpt-7",
            f"{kind}JobArn": arn,
            f"{kind}JobStatus": status,
            "SecondaryStatus": secondary,
            "HyperParameters": {"token": "secret"},
            "SecondaryStatusTransitions": [{"Status": "Starting", "StartTime": 1772406000000}],
            "Tags": {},
        }
        | ({"FailureReason": 'AlgorithmError:\nErrorMessage "boom"'} if status == "Failed" else {}),
    }


@pytest.mark.parametrize(
    ("state", "fires"),
    [
        (("Failed", "Failed"), True),
        (("Stopped", "MaxRuntimeExceeded"), True),
        (("Stopped", "MaxWaitTimeExceeded"), True),
        (("Stopped", "Stopped"), False),
        (("Stopping", "MaxRuntimeExceeded"), False),
        (("InProgress", "Interrupted"), False),
        (("Completed", "Completed"), False),
        (("Failed", "Failed", "Processing"), False),
    ],
)
def test_the_failed_job_rule(state, fires):
    rule = template(Settings())["Resources"]["FailedJob"]["Properties"]
    pattern = EventPattern.load(json.dumps(rule["EventPattern"]))
    assert pattern.matches_event(event(*state)) is fires


def test_the_failed_job_message_survives_quotes_in_the_reason():
    target = template(Settings())["Resources"]["FailedJob"]["Properties"]["Targets"][0]
    transformer = target["InputTransformer"]

    def fill(found):
        value = event("Failed", "Failed")
        for key in transformer["InputPathsMap"][found[1]].split(".")[1:]:
            value = value[key]
        return value

    message = json.loads(re.sub(r"<(\w+)>", fill, transformer["InputTemplate"]))
    assert message.endswith("smmigrate jobs diagnose gpt-7 --region us-east-2")
