"""The wording of `monitor cloudwatch`."""

from smmigrate.aws.clients import Json
from smmigrate.cli.jobs_text import table
from smmigrate.cli.output import count, printable
from smmigrate.monitor.cloudwatch import cost
from smmigrate.monitor.cloudwatch.deploy import Change, Plan
from smmigrate.monitor.cloudwatch.settings import Settings
from smmigrate.monitor.cloudwatch.template import SUBSCRIPTION, TOPIC

TOPIC_NOT_CHECKED = (
    "The topic must be in the stack's account and region. Its policy, and its key if it has one, "
    "must admit CloudWatch and EventBridge, or notifications are dropped in silence. "
    "--apply checks that."
)
_OUTCOMES = {
    "unchanged": "already up to date",
    "absent": "there is no such stack, so nothing was removed",
    "declined": "nothing was changed",
}


def warnings(settings: Settings) -> list[str]:
    lines = []
    if not (settings.emails or settings.topic_arn):
        lines.append("Nobody hears an alarm until the topic has a subscriber: add --email.")
    if settings.gpus_per_host:
        lines.append(
            f"The GPU alarms are right only for hosts with {count(settings.gpus_per_host, 'GPU')}. "
            "On others they fire falsely or never."
        )
    return lines


def monthly_cost(settings: Settings) -> str:
    rows = [
        [
            each.what + (", for each host" if each.per_host else ""),
            f"{each.quantity:,} x ${each.unit_usd:.{2 if each.unit_usd >= 0.01 else 7}f}",
            f"= ${each.quantity * each.unit_usd:.2f}",
        ]
        for each in sorted(cost.items(settings), key=lambda each: each.per_host)
    ]
    return (
        f"About ${cost.total(settings, per_host=False):.2f} a month in each region, and "
        f"${cost.total(settings, per_host=True):.2f} for each GPU host that runs all month\n"
        f"(us-east-1 list prices, before the free tier):\n{table(rows, indent='  ')}"
    )


def plan(planned: Plan, name: str, account: str, region: str) -> str:
    verb = planned.action
    if planned.stack and verb == "replace":
        verb = f"delete, as it is {planned.stack.status}, and create again"
    rows = [[each.action, each.resource, each.type, _remark(each)] for each in planned.changes]
    heading = f"Account {account}, {region}: would {verb} the stack {name}"
    return f"{heading}\n{table(rows, indent='  ')}".rstrip()


def result(stack: Json) -> str:
    outcome = _OUTCOMES.get(stack["result"], stack["result"])
    lines = [f"{stack['name']} in {stack['region']}: {outcome}"]
    if stack["topic_arn"]:
        lines += [f"  dashboard  {stack['dashboard']}", f"  topic      {stack['topic_arn']}"]
    if stack["result"] in ("created", "updated"):
        lines += [
            f"  {each['resource']} hears nothing until the link that AWS mails to it is followed."
            for each in stack["changes"]
            if (each["action"], each["type"]) == ("add", SUBSCRIPTION)
        ]
    return "\n".join(map(printable, lines))


def _remark(change: Change) -> str:
    doomed = (change.action, change.resource) == ("delete", TOPIC)
    return "with all its subscriptions" if doomed else ""
