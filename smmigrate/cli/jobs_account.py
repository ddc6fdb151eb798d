"""Reach the account and a job in it, and suggest commands that reach the same account."""

import re
from collections.abc import Sequence

from smmigrate.aws.clients import Aws, Json
from smmigrate.aws.patience import limit_waiting
from smmigrate.cli.connection import Connection
from smmigrate.cli.output import command_line, printable, warn
from smmigrate.errors import UserError
from smmigrate.jobs.find import NoSuchJob, find_job

_TALKS_TO_AWS = re.compile(r"`(smmigrate (?:jobs|capacity|quota|launch)\b[^`]*)`")


def open_account(connection: Connection, *, lasting: bool = False) -> Aws:
    """A `lasting` command outlives an outage, so it gives up on no endpoint for good."""
    aws = connection.open()
    if not lasting:
        limit_waiting(aws)
    return aws


def locate(
    aws: Aws, name: str, regions: Sequence[str], connection: Connection, *, strict: bool = False
) -> tuple[str, Json]:
    """With `strict`, an unread region is an error, since it may have the job that is meant."""
    try:
        return find_job(aws, name, regions, None if strict else lambda why: warn(printable(why)))
    except NoSuchJob as error:
        advice = in_account("`smmigrate jobs list` shows the names.", connection)
        raise UserError(f"{error} {advice}") from error


def report_command(name: str, region: str, connection: Connection) -> str:
    which = ["--job", name, "--region", region, *connection.arguments]
    return command_line(["smmigrate", "report", *which])


def in_account(advice: str, connection: Connection) -> str:
    """Add --sandbox or --aws-profile to the commands in backticks that take them."""
    if not connection.arguments:
        return advice
    arguments = command_line(connection.arguments)
    return _TALKS_TO_AWS.sub(lambda found: f"`{found[1]} {arguments}`", advice)
