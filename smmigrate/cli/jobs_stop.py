"""smmigrate jobs stop"""

import contextlib
import sys
from collections.abc import Iterator, Sequence
from datetime import datetime, timezone

import click

from smmigrate.aws.clients import Aws, Json
from smmigrate.aws.errors import AwsError
from smmigrate.cli import jobs_text as text
from smmigrate.cli.connection import Connection, connection_options
from smmigrate.cli.jobs_account import in_account, locate, open_account
from smmigrate.cli.jobs_options import region_option
from smmigrate.cli.launch_watch import record_folder
from smmigrate.cli.output import (
    confirm,
    count,
    format_option,
    print_text,
    printable,
    warn,
    yes_option,
)
from smmigrate.errors import Exit, UserError
from smmigrate.jobs.history_record import past_job
from smmigrate.jobs.stop import Origin, find_created, origin_of, request_stop
from smmigrate.launch.record import Attempt

_WORDING = {
    "requested": "is stopping. That takes up to two minutes, and then its output is uploaded.",
    "already-stopping": "is already stopping.",
    "already-ended": "had already ended as {status}.",
    "declined": "goes on.",
    "error": "may still be running: {error}",
}


# By region and name.
Jobs = dict[tuple[str, str], Json]


@click.command("stop")
@click.argument("names", metavar="NAME...", nargs=-1, required=True)
@click.option("--all-runs", is_flag=True, help="Also stop the rest of a burst, and drop its queue.")
@region_option
@yes_option
@format_option()
@connection_options
def command(
    *,
    names: Sequence[str],
    all_runs: bool,
    regions: Sequence[str],
    yes: bool,
    output_format: str,
    connection: Connection,
) -> None:
    """Stop the jobs with these names or ARNs. A stopped job cannot be restarted.

    A job's launch is cancelled with it, so that no other job takes its place.
    """
    aws = open_account(connection)
    # All are found first, so that a slip in one name stops none.
    found = [locate(aws, name, regions, connection, strict=True) for name in names]
    jobs: Jobs = {(region, each["TrainingJobName"]): each for region, each in found}
    records = record_folder(connection)
    origins = {
        key: origin
        for key, job in jobs.items()
        if (origin := origin_of(records, job, whole=all_runs))
    }
    if all_runs and not origins:
        warn("No unfinished launch on this machine has these jobs, so --all-runs adds none.")
    launches = list(dict.fromkeys(origins.values()))
    agreed = _ask(jobs | _preview(aws, launches, jobs), launches, yes=yes)

    # First, or a launch that is moving a job would take the stop for its own.
    cancelled = [each for each in launches if agreed and _cancel(each)]
    results = {key: _stop(aws, key, job, agreed=agreed) for key, job in jobs.items()}
    for origin in launches if agreed else ():
        for attempt in origin.open_jobs():
            key = (attempt.placement.region, attempt.name)
            if key not in results and (result := _stop_other(aws, origin, attempt)):
                results[key], origins[key] = result, origin
    for key, origin in origins.items():
        goes_on = origin.may_start_more() or origin.has_other_runs()
        results[key]["launch_goes_on"] = origin.launch if goes_on else None
        results[key]["launch_cancelled"] = origin.launch if origin in cancelled else None
        results[key]["run_cancelled"] = origin.run if origin in cancelled else None
    _report(list(results.values()), output_format, connection)


def _preview(aws: Aws, launches: Sequence[Origin], named: Jobs) -> Jobs:
    """The launches' other jobs. One that cannot be read is reported when it is to be stopped."""
    others: Jobs = {}
    for attempt in (each for origin in launches for each in origin.open_jobs()):
        with contextlib.suppress(AwsError):
            key = (attempt.placement.region, attempt.name)
            if key not in named and (job := find_created(aws, attempt, pauses=[0])):
                others[key] = job
    return others


def _ask(jobs: Jobs, launches: Sequence[Origin], *, yes: bool) -> bool:
    """False also when there is nothing to do."""
    rows = [_row(job, region) for (region, _), job in jobs.items() if _is_live(job)]
    if rows:
        warn(text.table(rows))
        return confirm(f"Stop {count(len(rows), 'job')}?", yes=yes)
    if going := [each.launch for each in launches if each.may_start_more()]:
        return confirm(f"Keep {', '.join(dict.fromkeys(going))} from starting more?", yes=yes)
    return False


def _is_live(job: Json) -> bool:
    return bool(job["TrainingJobStatus"] == "InProgress")


def _row(description: Json, region: str) -> list[str]:
    job = past_job(description, region)
    age = text.span((datetime.now(timezone.utc) - job.created).total_seconds())
    kept = "keeps checkpoints" if description.get("CheckpointConfig") else "keeps no checkpoints"
    return [job.name, job.region, text.status(job), text.hardware(job), f"{age} old", kept]


def _cancel(origin: Origin) -> bool:
    try:
        origin.cancel()
    except UserError as error:
        warn(printable(f"Could not cancel {origin.launch}: {error}"))
        return False
    return True


def _stop(aws: Aws, key: tuple[str, str], job: Json, *, agreed: bool) -> Json:
    status = job["TrainingJobStatus"]
    if not _is_live(job):
        return _result(key, status, "already-stopping" if status == "Stopping" else "already-ended")
    if not agreed:
        return _result(key, status, "declined")
    try:
        status = request_stop(aws.client("sagemaker", key[0]), key[1])
    except AwsError as error:
        return _result(key, status, "error", str(error))
    heard = status in ("Stopping", "Stopped")
    return _result(key, status, "requested" if heard else "already-ended")


def _stop_other(aws: Aws, origin: Origin, attempt: Attempt) -> Json | None:
    """None for one that its launch, on seeing the cancellation, did not create after all."""
    key = (attempt.placement.region, attempt.name)
    try:
        job = find_created(aws, attempt)
    except AwsError as error:
        return _result(key, attempt.status, "error", str(error))
    if job:
        return _stop(aws, key, job, agreed=True)
    if all(each.name != attempt.name for each in origin.open_jobs()):
        return None
    settle = f"`smmigrate launch --resume {origin.launch}` settles that, and starts nothing."
    return _result(key, attempt.status, "error", f"its launch may have created it. {settle}")


def _result(
    key: tuple[str, str], status: str | None, result: str, error: str | None = None
) -> Json:
    no_launch = dict.fromkeys(("launch_goes_on", "launch_cancelled", "run_cancelled"))
    job = {"name": key[1], "region": key[0], "status": status}
    return {**job, "result": result, "error": error, **no_launch}


def _report(results: Sequence[Json], output_format: str, connection: Connection) -> None:
    if output_format == "json":
        connection.print_json({"jobs": results})
    else:
        lines = [f"{each['name']} {_WORDING[each['result']].format(**each)}" for each in results]
        lines += dict.fromkeys(line for each in results for line in _of_launch(each))
        print_text("\n".join(in_account(printable(line), connection) for line in lines))
    if any(each["error"] for each in results):
        sys.exit(Exit.FAILED)
    if any(each["result"] == "declined" or each["launch_goes_on"] for each in results):
        sys.exit(Exit.ATTENTION)


def _of_launch(result: Json) -> Iterator[str]:
    run, goes_on = result["run_cancelled"], result["launch_goes_on"]
    if launch := result["launch_cancelled"]:
        part = f"{run} of {launch}" if run else f"The launch {launch}"
        yield f"{part} is cancelled, and starts no other job."
    if goes_on and run:
        yield f"The launch {goes_on} goes on with other runs. To end those too, add --all-runs."
    elif goes_on:
        yield f"The launch {goes_on} goes on, and may start other jobs."
