"""smmigrate monitor cloudwatch"""

from collections.abc import Callable, Sequence
from typing import Any

import click

from smmigrate.cli import output
from smmigrate.cli.connection import Connection, connection_options
from smmigrate.monitor.cloudwatch.settings import Settings


def _percent(flag: str, field: str, text: str) -> Callable[[output.Command], output.Command]:
    default = float(getattr(Settings, field))
    return click.option(
        flag, field, default=default, show_default=True, metavar="PERCENT", help=text
    )


@click.command("cloudwatch")
@click.option(
    "--apply", is_flag=True, help="Deploy the stack or bring it up to date, after asking."
)
@click.option("--remove", is_flag=True, help="Delete the stack that --apply made, after asking.")
@click.option(
    "--email", "emails", multiple=True, metavar="ADDRESS", help="Whom to tell; repeat for more."
)
@click.option("--topic-arn", metavar="ARN", help="Notify this SNS topic instead of making one.")
@_percent("--idle-below", "idle_percent", "Alarm when the mean use of a host's GPUs is below this.")
@click.option(
    "--idle-minutes",
    # An alarm can look back three hours at most.
    type=click.IntRange(10, 120),
    default=Settings.idle_minutes,
    show_default=True,
    metavar="N",
    help="For so long, in steps of 5.",
)
@_percent("--gpu-memory-above", "gpu_memory_percent", "Alarm when GPU memory is fuller than this.")
@_percent("--disk-above", "disk_percent", "Alarm when a host's disk is fuller than this.")
@click.option(
    "--gpus-per-host",
    type=click.IntRange(1, 16),
    metavar="N",
    help="Every host has this many GPUs, so make no Lambda function or IAM role to count them.",
)
@click.option("--name", default=Settings.name, show_default=True, help="The stack's name.")
@click.option(
    "--region",
    "regions",
    metavar="REGION",
    multiple=True,
    help="Where to apply or remove; repeat for more.  [default: the topic's, or your profile's]",
)
@output.yes_option
@output.format_option()
@connection_options
def command(
    *,
    apply: bool,
    remove: bool,
    emails: Sequence[str],
    regions: Sequence[str],
    yes: bool,
    output_format: str,
    connection: Connection,
    **chosen: Any,
) -> None:
    """Set up a dashboard and alarms for every SageMaker training job, now and to come.

    They tell an SNS topic of idle GPUs, full GPU memory, a full disk and a failed job. Without
    --apply or --remove, this prints a CloudFormation template and needs no credentials.
    """
    from smmigrate.cli import monitor_cloudwatch_flow as flow

    if apply and remove:
        raise click.UsageError("Give --apply or --remove, not both.")
    if remove and emails:
        raise click.UsageError(
            "--remove deletes the whole stack, not an address. Drop --email to do that. To drop "
            "an address, use --apply with the ones to keep."
        )
    settings = Settings(emails=tuple(dict.fromkeys(each.strip() for each in emails)), **chosen)
    as_json = output_format == "json"
    if not (apply or remove):
        flow.print_template(settings, as_json=as_json)
        return
    code = flow.change_stacks(
        connection, settings, regions, remove=remove, yes=yes, as_json=as_json
    )
    click.get_current_context().exit(code)
