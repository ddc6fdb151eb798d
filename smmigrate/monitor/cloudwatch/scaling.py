"""The resources that run scaler.py every five minutes."""

import json
from importlib.resources import files

from smmigrate.aws.clients import Json
from smmigrate.aws.gpus import instances
from smmigrate.monitor.cloudwatch.settings import FUNCTION, LOGS, PERIOD_MINUTES, ROLE

# As Fn::Sub takes it. Each stack has its own, so that two do not mix their readings.
NAMESPACE = "smmigrate/${AWS::StackName}"
_LOG_DAYS = 14


def resources() -> Json:
    table = {each.name: each.gpus for each in instances() if each.gpus}
    function = {"Fn::GetAtt": [FUNCTION, "Arn"]}
    return {
        LOGS: {
            "Type": "AWS::Logs::LogGroup",
            "DeletionPolicy": "Delete",
            "UpdateReplacePolicy": "Delete",
            "Properties": {"RetentionInDays": _LOG_DAYS},
        },
        ROLE: {"Type": "AWS::IAM::Role", "Properties": _role()},
        FUNCTION: {
            "Type": "AWS::Lambda::Function",
            "Properties": {
                "Description": "Divides each training host's GPU readings by its number of GPUs.",
                "Runtime": "python3.13",
                "Handler": "index.handler",
                "MemorySize": 256,
                "Timeout": 240,
                "Role": {"Fn::GetAtt": [ROLE, "Arn"]},
                "LoggingConfig": {"LogGroup": {"Ref": LOGS}},
                "Environment": {
                    "Variables": {
                        "NAMESPACE": {"Fn::Sub": NAMESPACE},
                        "GPUS_BY_TYPE": json.dumps(table),
                    }
                },
                "Code": {
                    "ZipFile": files("smmigrate.monitor.cloudwatch")
                    .joinpath("scaler.py")
                    .read_text(encoding="utf-8")
                },
            },
        },
        "ScalerSchedule": {
            "Type": "AWS::Events::Rule",
            "Properties": {
                "ScheduleExpression": f"rate({PERIOD_MINUTES} minutes)",
                "Targets": [{"Id": "scaler", "Arn": function}],
            },
        },
        "ScalerPermission": {
            "Type": "AWS::Lambda::Permission",
            "Properties": {
                "Action": "lambda:InvokeFunction",
                "FunctionName": {"Ref": FUNCTION},
                "Principal": "events.amazonaws.com",
                "SourceArn": {"Fn::GetAtt": ["ScalerSchedule", "Arn"]},
            },
        },
    }


def _role() -> Json:
    jobs = "arn:${AWS::Partition}:sagemaker:${AWS::Region}:${AWS::AccountId}:training-job/*"
    statements: list[Json] = [
        {"Action": ["cloudwatch:GetMetricData", "cloudwatch:ListMetrics"], "Resource": "*"},
        {
            "Action": ["cloudwatch:PutMetricData"],
            "Resource": "*",
            "Condition": {"StringEquals": {"cloudwatch:namespace": {"Fn::Sub": NAMESPACE}}},
        },
        {"Action": ["sagemaker:DescribeTrainingJob"], "Resource": {"Fn::Sub": jobs}},
        {
            "Action": ["logs:CreateLogStream", "logs:PutLogEvents"],
            "Resource": {"Fn::GetAtt": [LOGS, "Arn"]},
        },
    ]
    trust = {"Principal": {"Service": "lambda.amazonaws.com"}, "Action": "sts:AssumeRole"}
    return {
        "AssumeRolePolicyDocument": _allowing([trust]),
        "Policies": [{"PolicyName": "scale-gpu-readings", "PolicyDocument": _allowing(statements)}],
    }


def _allowing(statements: list[Json]) -> Json:
    return {"Version": "2012-10-17", "Statement": [{"Effect": "Allow", **e} for e in statements]}
