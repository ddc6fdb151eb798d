"""smmigrate jobs show"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from datetime import datetime, timezone
from itertools import islice

import click

from smmigrate.aws.clients import Aws, Json
from smmigrate.aws.errors import AwsError
from smmigrate.cli import jobs_text as text
from smmigrate.cli.audit_summary import size
from smmigrate.cli.connection import Connection, connection_options
from smmigrate.cli.jobs_account import locate, open_account, report_command
from smmigrate.cli.jobs_options import region_option
from smmigrate.cli.output import count, format_option, print_text, printable
from smmigrate.jobs.artifacts import KINDS, list_artifacts, location
from smmigrate.jobs.history_record import PastJob, past_job
from smmigrate.jobs.timeline import Phase, elapsed_seconds, interruptions, timeline

_MOST_COUNTED = 10_000
_WAITING = ("Starting", "Pending", "LaunchingMLInstances", "Interrupted")


@dataclass(frozen=True)
class _Stock:
    kind: str
    uri: str
    # None when S3 could not be read, and `error` says why.
    files: int | None = None
    bytes: int | None = None
    more: bool = False
    error: str | None = None


@click.command("show")
@click.argument("name")
@region_option
@format_option()
@connection_options
def command(
    *, name: str, regions: Sequence[str], output_format: str, connection: Connection
) -> None:
    """Show the job with this NAME or ARN: its timeline, metrics and artifacts."""
    aws = open_account(connection)
    region, description = locate(aws, name, regions, connection)
    job, now = past_job(description, region), datetime.now(timezone.utc)
    stocks = list(_take_stock(aws, region, description))
    if output_format == "json":
        connection.print_json({"job": _as_json(job, stocks, now)})
        return
    sections = {
        "Timeline (UTC)": list(map(_phase_row, timeline(job, now))),
        "Metrics so far" if job.running else "Final metrics": [
            [metric, f"{value:.7g}"] for metric, value in job.metrics.items()
        ],
        "Artifacts": [[each.kind, each.uri, _amount(each)] for each in stocks],
        "Next": [[line] for line in _next_commands(job, stocks, connection)],
    }
    if description.get("TensorBoardOutputConfig"):
        sections["Next"].append([report_command(job.name, region, connection)])
    print_text(printable(f"{job.name} in {region}: {text.status(job)}"))
    print_text(text.table(_facts(job, description, now), indent="  "))
    for heading, rows in sections.items():
        if rows:
            print_text(f"\n{heading}\n{text.table(rows, indent='  ')}")


def _take_stock(aws: Aws, region: str, description: Json) -> Iterator[_Stock]:
    for kind in KINDS:
        if (where := location(description, kind)) is None:
            continue
        try:
            found = islice(list_artifacts(aws, region, description, kind), _MOST_COUNTED + 1)
            sizes = [each.object.size for each in found]
        except AwsError as error:
            why = f"{error.permission} was denied" if error.permission else error.code
            yield _Stock(kind, str(where), error=why)
        else:
            counted = sizes[:_MOST_COUNTED]
            yield _Stock(kind, str(where), len(counted), sum(counted), sizes != counted)


def _facts(job: PastJob, description: Json, now: datetime) -> Iterator[list[str]]:
    for number, line in enumerate((job.failure_reason or "").strip().splitlines()):
        yield ["" if number else "failure", line]
    yield ["instances", text.hardware(job)]
    if image := description.get("AlgorithmSpecification", {}).get("TrainingImage"):
        yield ["image", image]
    yield ["created", f"{text.moment(job.created)} UTC"]
    if (elapsed := elapsed_seconds(job, now)) is not None:
        yield ["duration", f"{text.span(elapsed)}{' so far' if job.running else ''}"]
    if job.training_seconds is not None:
        yield ["training time", text.span(job.training_seconds)]
    if job.billable_seconds is not None:
        each = " for each instance" if job.instance_count > 1 else ""
        yield ["billable time", f"{text.span(job.billable_seconds)}{each}"]
    if job.spot and job.transitions:
        yield ["interruptions", str(interruptions(job))]


def _phase_row(phase: Phase) -> list[str]:
    length = "" if phase.seconds is None else text.span(phase.seconds)
    length += " so far" if phase.ongoing else ""
    return [text.moment(phase.start), phase.status, length, phase.message]


def _amount(stock: _Stock) -> str:
    if stock.files is None:
        return f"not checked: {stock.error}"
    if not stock.files:
        return "none"
    return f"{'over ' if stock.more else ''}{count(stock.files, 'file')}, {size(stock.bytes or 0)}"


def _next_commands(job: PastJob, stocks: Sequence[_Stock], connection: Connection) -> Iterator[str]:
    secondary = job.secondary_status
    waiting = job.running and secondary in _WAITING
    if job.status == "Failed" or secondary.endswith("Exceeded") or waiting:
        yield text.job_command("diagnose", job, connection)
    if job.running:
        yield text.job_command("logs", job, connection, "--follow")
        return
    kinds = {each.kind for each in stocks if each.files}
    if kinds - {"checkpoints"}:
        yield text.job_command("download", job, connection)
    elif kinds:
        yield text.job_command("download", job, connection, "--checkpoints")
    yield text.job_command("logs", job, connection, "--tail", "50")


def _as_json(job: PastJob, stocks: Sequence[_Stock], now: datetime) -> Json:
    return {
        **text.job_json(job),
        "training_seconds": job.training_seconds,
        "billable_seconds": job.billable_seconds,
        "interruptions": interruptions(job) if job.transitions else None,
        "timeline": [
            {**asdict(phase), "start": phase.start.isoformat()} for phase in timeline(job, now)
        ],
        # JSON has no word for the loss of a run that diverged.
        "metrics": {
            name: value if math.isfinite(value) else None for name, value in job.metrics.items()
        },
        "artifacts": list(map(asdict, stocks)),
    }
