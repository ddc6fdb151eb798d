"""CloudFormation's record of a stack. A change is done at once, and makes no resource."""

import json
import uuid
from datetime import datetime, timezone

from smmigrate.aws.clients import Json
from smmigrate.sandbox.calls import Call, Refusal
from smmigrate.sandbox.state import AccountState

_LARGEST_TEMPLATE = 51_200
_UPDATABLE = ("CREATE_COMPLETE", "UPDATE_COMPLETE", "UPDATE_ROLLBACK_COMPLETE", "UPDATE_FAILED")


def create_stack(call: Call, account: AccountState) -> Json:
    name = call.params["StackName"]
    if existing := _find(call, account):
        return _repeat(call, existing, "AlreadyExistsException", f"Stack [{name}] already exists")
    owner = f"arn:aws:cloudformation:{call.region}:{call.account}"
    stack = {
        "StackId": f"{owner}:stack/{name}/{uuid.uuid4()}",
        "StackName": name,
        "CreationTime": datetime.now(timezone.utc).isoformat(),
        "Tags": call.params.get("Tags", []),
        **_change(call, "CREATE"),
    }
    account.regions[call.region].automation.setdefault("stacks", []).append(stack)
    return {"StackId": stack["StackId"]}


def update_stack(call: Call, account: AccountState) -> Json:
    stack = _stack(call, account)
    if stack["StackStatus"] not in _UPDATABLE:
        refusal = f"Stack is in {stack['StackStatus']} state and can not be updated."
        return _repeat(call, stack, "ValidationError", refusal)
    if json.loads(call.params["TemplateBody"]) == stack["Template"]:
        raise Refusal("ValidationError", "No updates are to be performed.")
    stack.update(_change(call, "UPDATE"))
    return {"StackId": stack["StackId"]}


def delete_stack(call: Call, account: AccountState) -> Json:
    if stack := _find(call, account):
        stack["StackStatus"] = "DELETE_COMPLETE"
    return {}


def describe_stacks(call: Call, account: AccountState) -> Json:
    stack = _stack(call, account)
    shown = {key: stack[key] for key in ("StackId", "StackName", "StackStatus", "Tags")}
    values = {key: each["Value"] for key, each in stack["Template"].get("Outputs", {}).items()}
    outputs = [
        {"OutputKey": key, "OutputValue": v if isinstance(v, str) else _made(call, stack, v["Ref"])}
        for key, v in values.items()
    ]
    return {"Stacks": [shown | {"CreationTime": _created(stack), "Outputs": outputs}]}


def get_template(call: Call, account: AccountState) -> Json:
    return {"TemplateBody": json.dumps(_stack(call, account)["Template"])}


def list_stack_resources(call: Call, account: AccountState) -> Json:
    stack = _stack(call, account)
    summaries = [
        {
            "LogicalResourceId": key,
            "ResourceType": each["Type"],
            "ResourceStatus": "CREATE_COMPLETE",
            "LastUpdatedTimestamp": _created(stack),
        }
        for key, each in stack["Template"]["Resources"].items()
    ]
    return {"StackResourceSummaries": summaries}


def _created(stack: Json) -> datetime:
    return datetime.fromisoformat(stack["CreationTime"])


def _change(call: Call, verb: str) -> Json:
    body = call.params["TemplateBody"]
    if len(body.encode()) > _LARGEST_TEMPLATE:
        raise Refusal("ValidationError", f"The template is larger than {_LARGEST_TEMPLATE} bytes.")
    if "AWS::IAM::" in body and "CAPABILITY_IAM" not in call.params.get("Capabilities", ()):
        raise Refusal("InsufficientCapabilitiesException", "Requires capabilities: CAPABILITY_IAM")
    return {
        "Template": json.loads(body),
        "StackStatus": f"{verb}_COMPLETE",
        "Token": call.params.get("ClientRequestToken"),
    }


def _repeat(call: Call, stack: Json, code: str, refusal: str) -> Json:
    if stack["Token"] and stack["Token"] == call.params.get("ClientRequestToken"):
        return {"StackId": stack["StackId"]}
    raise Refusal(code, refusal)


def _made(call: Call, stack: Json, logical_id: str) -> str:
    name = f"{logical_id}-{stack['StackId'][-12:]}"
    if stack["Template"]["Resources"][logical_id]["Type"] == "AWS::SNS::Topic":
        return f"arn:aws:sns:{call.region}:{call.account}:{stack['StackName']}-{name}"
    return name


def _find(call: Call, account: AccountState) -> Json | None:
    """A deleted stack goes only by its ARN."""
    wanted = call.params.get("StackName")
    stacks: list[Json] = account.regions[call.region].automation.get("stacks", [])
    for stack in stacks:
        live = stack["StackStatus"] != "DELETE_COMPLETE"
        if wanted == stack["StackId"] or (live and wanted == stack["StackName"]):
            return stack
    return None


def _stack(call: Call, account: AccountState) -> Json:
    if stack := _find(call, account):
        return stack
    raise Refusal("ValidationError", f"Stack with id {call.params.get('StackName')} does not exist")


GAPS = {
    "cloudformation:CreateStack": create_stack,
    "cloudformation:DeleteStack": delete_stack,
    "cloudformation:DescribeStacks": describe_stacks,
    "cloudformation:GetTemplate": get_template,
    "cloudformation:ListStackResources": list_stack_resources,
    "cloudformation:UpdateStack": update_stack,
}
