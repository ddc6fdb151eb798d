"""`monitor` and `jobs metrics` run under nothing but their printed policies."""

import json

import pytest

from smmigrate.monitor.cloudwatch import provisioning
from smmigrate.monitor.cloudwatch.settings import FUNCTION, LOGS, ROLE, Settings
from smmigrate.monitor.cloudwatch.template import template
from smmigrate.monitor.cloudwatch.topic import statements
from smmigrate.sandbox import hooks
from smmigrate.sandbox.state import ACCOUNT
from tests.test_policy import allows, printed_policy, under

# As CloudFormation names them.
MADE = {
    "iam": f"arn:aws:iam::{ACCOUNT}:role/team-{ROLE}-a1B2c3D4e5F6",
    "lambda": f"arn:aws:lambda:us-east-1:{ACCOUNT}:function:team-{FUNCTION}-a1B2c3D4e5F6",
    "logs": f"arn:aws:logs:us-east-1:{ACCOUNT}:log-group:team-{LOGS}-a1B2c3D4e5F6:log-stream:",
}
# Words in the actions that set a property which the template leaves out, or never changes.
NOT_SET = (
    *("AttachRolePolicy", "Boundary", "UpdateRole", "UpdateAssumeRolePolicy"),
    *("CapacityProvider", "CodeSigning", "Concurrency", "Layer", "PublishVersion", "Recursion"),
    *("Runtime", "ScalingConfig", "SetSubscriptionAttributes", "DataProtection", "BearerToken"),
    *("DeleteRetention", "DeletionProtection", "IndexPolicy", "KmsKey", "LogDelivery"),
    "ResourcePolicy",
)


def test_apply_update_and_remove(sandbox, run_against):
    iam = under(sandbox, "monitor")
    for line, outcome in {
        "--apply": "created",
        "--apply --email a@b.co": "updated",
        "--remove": "deleted",
    }.items():
        result = run_against(sandbox, "monitor", "cloudwatch", "--yes", *line.split())
        assert (result.exit_code, iam.denied) == (0, []), result.output
        assert outcome in result.stdout
    # The events are read only after a failure.
    assert iam.unused == {*provisioning.PERMISSIONS, "cloudformation:DescribeStackEvents"}


def test_an_encrypted_topic_is_checked_in_full(sandbox, run_against):
    arn = f"arn:aws:sns:us-east-1:{ACCOUNT}:alerts"
    admits = {"Statement": list(statements(arn, ACCOUNT).values())}
    attributes = {"Policy": json.dumps(admits), "KmsMasterKeyId": "1234"}
    sandbox.aws().client("sns").call("create_topic", Name="alerts", Attributes=attributes)
    grant = {"Statement": {"Effect": "Allow", "Principal": "*", "Action": "kms:*"}}
    iam = under(sandbox, "monitor", "topic-arn")
    sandbox.hooks += [
        hooks.on("kms:DescribeKey", lambda *_: {"KeyMetadata": {"Arn": "1234"}}),
        hooks.on("kms:GetKeyPolicy", lambda *_: {"Policy": json.dumps(grant)}),
    ]
    result = run_against(sandbox, "monitor", "cloudwatch", "--apply", "--yes", "--topic-arn", arn)
    assert (result.exit_code, iam.denied) == (0, []), result.output
    assert {"sns:GetTopicAttributes", "kms:DescribeKey", "kms:GetKeyPolicy"} <= iam.used


def test_jobs_metrics(seeded, run_against):
    iam = under(seeded, "jobs")
    result = run_against(seeded, "jobs", "metrics", "gpt-pretrain")
    assert (result.exit_code, iam.denied) == (0, []), result.output
    assert {"cloudwatch:GetMetricData", "pricing:GetProducts"} <= iam.used


def test_cloudformation_may_do_what_its_resource_schemas_list():
    schemas = pytest.importorskip("cfnlint.schema", reason="pip install cfn-lint")
    needed, known = set(), set()
    for resource in template(Settings(emails=("a@b.co",)))["Resources"].values():
        kind = resource["Type"]
        schema = schemas.PROVIDER_SCHEMA_MANAGER.get_resource_schema("us-east-1", kind).schema
        for verb, handler in (schema["handlers"] | {"tag": schema["tagging"]}).items():
            listed = set(handler.get("permissions", ()))
            known |= listed
            if verb in ("create", "update"):
                listed = {each for each in listed if not any(word in each for word in NOT_SET)}
            if verb != "list":
                needed |= {a for a in listed if a.startswith(f"{kind.split(':')[2].lower()}:")}
    policy = printed_policy("monitor")
    assert {a for a in needed if not allows(policy, a, MADE.get(a.split(":")[0], "*"))} == set()
    assert set(provisioning.PERMISSIONS) <= known


def test_only_the_stacks_role_is_passed_and_only_to_lambda():
    policy = printed_policy("monitor")
    (passing,) = (each for each in policy["Statement"] if "iam:PassRole" in each["Action"])
    assert passing["Condition"] == {"StringEquals": {"iam:PassedToService": "lambda.amazonaws.com"}}
    assert allows(policy, "iam:PassRole", MADE["iam"])


def test_other_roles_functions_and_logs_are_out_of_reach():
    policy = printed_policy("monitor")
    guarded = ("iam:", "lambda:", "logs:Delete", "logs:Put")
    for action in (each for each in provisioning.PERMISSIONS if each.startswith(guarded)):
        theirs = MADE[action.split(":")[0]].replace("Smmigrate", "")
        assert not allows(policy, action, theirs), action


def test_check_adds_a_statement_that_can_stand_alone():
    plain, more = (printed_policy("monitor", *flags)["Statement"] for flags in ([], ["check"]))
    added = [each["Action"] for each in more if each not in plain]
    assert added == [["aps:ListRules", "aps:QueryMetrics"]]
