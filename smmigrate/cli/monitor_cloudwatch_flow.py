"""The steps of `monitor cloudwatch`: plan in every region, ask once, then act."""

from collections.abc import Sequence
from dataclasses import asdict

from smmigrate.aws.account import identify, parse_regions
from smmigrate.aws.clients import Aws, Json
from smmigrate.cli import monitor_cloudwatch_text as text
from smmigrate.cli import output
from smmigrate.cli.connection import Connection
from smmigrate.errors import Exit, UserError
from smmigrate.monitor.cloudwatch import cost, deploy
from smmigrate.monitor.cloudwatch.settings import Settings
from smmigrate.monitor.cloudwatch.template import template, to_yaml
from smmigrate.monitor.cloudwatch.topic import check_topic

_RESULTS = {"create": "created", "replace": "created", "update": "updated", "delete": "deleted"}


def print_template(settings: Settings, *, as_json: bool) -> None:
    warnings = text.warnings(settings)
    if settings.topic_arn:
        warnings.append(text.TOPIC_NOT_CHECKED)
    if as_json:
        fields = {"template": template(settings), "cost": _cost(settings), "warnings": warnings}
        output.print_json(fields)
    else:
        output.print_text(to_yaml(template(settings)).rstrip("\n"))
        output.warn(text.monthly_cost(settings))
    for line in (*warnings, "Nothing was deployed: --apply does that."):
        _say(line)


def change_stacks(
    connection: Connection,
    settings: Settings,
    regions: Sequence[str],
    *,
    remove: bool,
    yes: bool,
    as_json: bool,
) -> Exit:
    aws = connection.open()
    clients = {
        each: aws.client("cloudformation", each) for each in _regions(aws, settings, regions)
    }
    account = identify(aws).account
    warnings = [] if remove else text.warnings(settings)
    if settings.topic_arn and not remove:
        warnings += check_topic(aws, settings.topic_arn, account)
    plans = {
        region: deploy.plan_removal(client, settings.name, _say)
        if remove
        else deploy.plan_apply(client, settings, _say)
        for region, client in clients.items()
    }
    pending = {region: plan for region, plan in plans.items() if plan.action != "none"}
    for region, plan in pending.items():
        output.warn(text.plan(plan, settings.name, account, region))
    if pending and not remove:
        output.warn(text.monthly_cost(settings))
    for line in warnings:
        _say(line)
    agreed = not pending or output.confirm("Delete it?" if remove else "Deploy it?", yes=yes)

    results = []
    for region, plan in plans.items():
        stack, error = plan.stack, None
        result = _RESULTS.get(plan.action, "absent" if remove else "unchanged")
        if region in pending and not agreed:
            result = "declined"
        else:
            try:
                stack = deploy.carry_out(clients[region], plan, settings, _say)
                if plan.action == "update" and stack is plan.stack:
                    result = "unchanged"
            except UserError as failure:
                stack, result, error = None, "failed", str(failure)
                _say(f"Error: {error}")
        outputs = stack.outputs if stack else {}
        results.append(
            {
                "region": region,
                "name": settings.name,
                "result": result,
                "changes": list(map(asdict, plan.changes)),
                "topic_arn": outputs.get("TopicArn"),
                "dashboard": outputs.get("Dashboard"),
                "error": error,
            }
        )
    if as_json:
        costs = None if remove else _cost(settings)
        fields = {"account": account, "stacks": results, "cost": costs, "warnings": warnings}
        connection.print_json(fields)
    else:
        output.print_text("\n".join(map(text.result, results)))
    if any(each["error"] for each in results):
        return Exit.FAILED
    return Exit.OK if agreed else Exit.ATTENTION


def _regions(aws: Aws, settings: Settings, names: Sequence[str]) -> tuple[str, ...]:
    regions = parse_regions(aws, names or [settings.topic_region or aws.home_region])
    if settings.topic_region and regions != (settings.topic_region,):
        raise UserError(
            f"the topic is in {settings.topic_region}, and an alarm can notify only a topic in "
            "its own region. Apply once for each region, with a topic there."
        )
    return regions


def _cost(settings: Settings) -> Json:
    return {
        "monthly_usd": cost.total(settings, per_host=False),
        "monthly_usd_per_host": cost.total(settings, per_host=True),
        "items": list(map(asdict, cost.items(settings))),
    }


def _say(line: str) -> None:
    output.warn(output.printable(line))
