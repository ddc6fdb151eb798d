"""The CloudFormation template: workspace, rules, the way to SNS, and the least IAM policies.

The cluster's name stands only in the rules, which are not passed through Fn::Sub.
"""

from smmigrate.monitor.dcgm.agent import Json
from smmigrate.monitor.dcgm.helm import SERVICE_ACCOUNT
from smmigrate.monitor.dcgm.metrics import CLUSTER_LABEL
from smmigrate.monitor.dcgm.quoting import yaml_text
from smmigrate.monitor.dcgm.settings import Settings

# SNS refuses a subject that is not ASCII, so no user's text goes there.
_SUBJECT = "[{{ .Status | toUpper }}] {{ .GroupLabels.alertname }}"
_MESSAGE = (
    "{{ range .Alerts }}{{ .Status | toUpper }}: {{ .Annotations.summary }}\n{{ end }}\n"
    "{{ .CommonAnnotations.description }}"
)
_QUERY_ACTIONS = ["aps:GetLabels", "aps:GetMetricMetadata", "aps:GetSeries", "aps:QueryMetrics"]
_STACK_NAME = {"Ref": "AWS::StackName"}


def needs_stack(settings: Settings) -> bool:
    return settings.managed or settings.target != "eks"


def template(settings: Settings, rules: Json) -> Json:
    parts = [
        _same_region(settings),
        *([_workspace(settings)] if settings.makes_workspace else []),
        *([_rules_and_reader(settings, rules)] if settings.managed else []),
        _pod_identity(settings) if settings.target == "eks" else _instance_policy(settings),
    ]
    sections = {
        section: {name: body for part in parts for name, body in part.get(section, {}).items()}
        for section in ("Parameters", "Rules", "Conditions", "Resources", "Outputs")
    }
    return {
        "AWSTemplateFormatVersion": "2010-09-09",
        "Description": "GPU monitoring for one cluster, written by smmigrate monitor dcgm.",
        **{section: body for section, body in sections.items() if body},
    }


def _same_region(settings: Settings) -> Json:
    assertion = {
        "Assert": {"Fn::Equals": [{"Ref": "AWS::Region"}, settings.region]},
        "AssertDescription": f"The agent is set up for {settings.region}. Deploy the stack there.",
    }
    return {"Rules": {"SameRegionAsAgent": {"Assertions": [assertion]}}}


def _workspace(settings: Settings) -> Json:
    topic = {"Ref": "AlertTopic"}
    publish = {
        **_allow(["sns:GetTopicAttributes", "sns:Publish"], topic),
        "Principal": {"Service": "aps.amazonaws.com"},
        "Condition": {
            "ArnEquals": {"aws:SourceArn": _workspace_arn(settings)},
            "StringEquals": {"aws:SourceAccount": {"Ref": "AWS::AccountId"}},
        },
    }
    email = _resource(
        "SNS::Subscription", TopicArn=topic, Protocol="email", Endpoint={"Ref": "AlertEmail"}
    )
    return {
        **_optional("AlertEmail", "An address to send alerts to. It must confirm by email."),
        "Resources": {
            "Workspace": _resource(
                "APS::Workspace",
                Alias=_STACK_NAME,
                AlertManagerDefinition={"Fn::Sub": _alert_manager()},
            ),
            "AlertTopic": _resource("SNS::Topic", DisplayName="GPU alerts"),
            "AlertTopicPolicy": _resource(
                "SNS::TopicPolicy", Topics=[topic], PolicyDocument=_policy(publish)
            ),
            "AlertEmailSubscription": {"Condition": "HasAlertEmail", **email},
        },
        "Outputs": {
            "WorkspaceId": {"Value": {"Fn::GetAtt": ["Workspace", "WorkspaceId"]}},
            "PrometheusEndpoint": {"Value": {"Fn::GetAtt": ["Workspace", "PrometheusEndpoint"]}},
            "AlertTopicArn": {"Value": topic},
        },
    }


def _alert_manager() -> str:
    receiver = {
        "topic_arn": "${AlertTopic}",
        "sigv4": {"region": "${AWS::Region}"},
        "send_resolved": True,
        "subject": _SUBJECT,
        "message": _MESSAGE,
        # For a subscription's filter policy, such as one that pages only when critical.
        "attributes": {"severity": "{{ .GroupLabels.severity }}"},
    }
    route = {
        "receiver": "sns",
        "group_by": ["alertname", CLUSTER_LABEL, "severity"],
        "repeat_interval": "4h",
    }
    config = {"route": route, "receivers": [{"name": "sns", "sns_configs": [receiver]}]}
    # The service wants Alertmanager's file as one string under this key.
    return yaml_text({"alertmanager_config": yaml_text(config)})


def _rules_and_reader(settings: Settings, rules: Json) -> Json:
    workspace = _workspace_arn(settings)
    return {
        "Resources": {
            "AlertRules": _resource(
                "APS::RuleGroupsNamespace",
                Name=_STACK_NAME,
                Workspace=workspace,
                Data=yaml_text(rules),
            ),
            "GrafanaPolicy": _resource(
                "IAM::ManagedPolicy", PolicyDocument=_policy(_allow(_QUERY_ACTIONS, workspace))
            ),
        },
        "Outputs": {"GrafanaPolicyArn": {"Value": {"Ref": "GrafanaPolicy"}}},
    }


def _instance_policy(settings: Settings) -> Json:
    discover = {
        **_allow(["ec2:DescribeInstances"], "*"),  # It takes no resource.
        "Condition": {"StringEquals": {"aws:RequestedRegion": {"Ref": "AWS::Region"}}},
    }
    statements = [discover, *([_remote_write(settings)] if settings.managed else [])]
    roles = {"Fn::If": ["HasAgentRole", [{"Ref": "AgentRole"}], {"Ref": "AWS::NoValue"}]}
    policy = _resource("IAM::ManagedPolicy", Roles=roles, PolicyDocument=_policy(*statements))
    return {
        **_optional("AgentRole", "The name of the role of the instance that runs the agent."),
        "Resources": {"AgentPolicy": policy},
        "Outputs": {"AgentPolicyArn": {"Value": {"Ref": "AgentPolicy"}}},
    }


def _pod_identity(settings: Settings) -> Json:
    trust = {
        "Effect": "Allow",
        "Principal": {"Service": "pods.eks.amazonaws.com"},
        "Action": ["sts:AssumeRole", "sts:TagSession"],
    }
    write = {"PolicyName": "RemoteWrite", "PolicyDocument": _policy(_remote_write(settings))}
    return {
        "Parameters": {
            "EksCluster": {
                "Type": "String",
                "Description": "The name of the EKS cluster.",
                "AllowedPattern": "[0-9A-Za-z][A-Za-z0-9_-]*",
            }
        },
        "Resources": {
            "AgentRole": _resource(
                "IAM::Role", AssumeRolePolicyDocument=_policy(trust), Policies=[write]
            ),
            "AgentIdentity": _resource(
                "EKS::PodIdentityAssociation",
                ClusterName={"Ref": "EksCluster"},
                Namespace=settings.namespace,
                ServiceAccount=SERVICE_ACCOUNT,
                RoleArn={"Fn::GetAtt": ["AgentRole", "Arn"]},
            ),
        },
    }


def _remote_write(settings: Settings) -> Json:
    return _allow(["aps:RemoteWrite"], _workspace_arn(settings))


def _workspace_arn(settings: Settings) -> Json:
    if workspace := settings.existing_workspace:
        account = "arn:${AWS::Partition}:aps:${AWS::Region}:${AWS::AccountId}"
        return {"Fn::Sub": f"{account}:workspace/{workspace.id}"}
    return {"Fn::GetAtt": ["Workspace", "Arn"]}


def _optional(name: str, description: str) -> Json:
    return {
        "Parameters": {name: {"Type": "String", "Default": "", "Description": description}},
        "Conditions": {f"Has{name}": {"Fn::Not": [{"Fn::Equals": [{"Ref": name}, ""]}]}},
    }


def _resource(kind: str, **properties: object) -> Json:
    return {"Type": f"AWS::{kind}", "Properties": properties}


def _policy(*statements: Json) -> Json:
    return {"Version": "2012-10-17", "Statement": list(statements)}


def _allow(actions: list[str], resource: object) -> Json:
    return {"Effect": "Allow", "Action": actions, "Resource": resource}
