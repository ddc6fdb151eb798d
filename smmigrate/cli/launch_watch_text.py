"""A launch's jobs as text and JSON."""

from dataclasses import asdict

from smmigrate.aws.clients import Json
from smmigrate.aws.job_logs import LogEvent
from smmigrate.aws.training_jobs import JobStatus
from smmigrate.cli.connection import Connection
from smmigrate.cli.jobs_account import report_command
from smmigrate.cli.output import command_line, print_text, printable, warn
from smmigrate.launch.failover import current, upcoming, where
from smmigrate.launch.record import Attempt, Record, State

_LIMITS = {
    "MaxWaitTimeExceeded": "reached --max-wait before it finished",
    "MaxRuntimeExceeded": "reached --max-run before it finished",
}


class Stream:
    """Status on standard error, and the log on standard output unless that is kept for JSON."""

    def __init__(self, *, as_json: bool, connection: Connection) -> None:
        self._print_log = warn if as_json else print_text
        self._label = "sandbox " if connection.sandbox else ""

    def status(self, attempt: Attempt, job: JobStatus) -> None:
        detail = f": {job.message}" if job.message else ""
        note(f"{self._label}{attempt.name}  {job.secondary or job.status}{detail}")

    def log(self, event: LogEvent) -> None:
        for line in log_lines(event):
            self._print_log(line)


def log_lines(event: LogEvent) -> list[str]:
    lines = event.message.replace("\r\n", "\n").removesuffix("\n").split("\n")
    return [printable(f"[{event.host}] {line}") for line in lines]


def note(message: str) -> None:
    warn(printable(message))


def result_of(record: Record) -> str:
    job = current(record)
    if job is None or job.state is State.MOVED:
        refused = any(each.state is State.REFUSED for each in record.attempts)
        if record.closed:
            return "no-capacity" if job or refused else "not-launched"
        return "unresolved" if job else "not-launched"
    if job.state is not State.ENDED:
        return "submitted" if job.state is State.LIVE else "unresolved"
    return {"Completed": "completed", "Stopped": "stopped"}.get(job.status or "", "failed")


def jobs_json(record: Record) -> list[Json]:
    """Every job that exists or may. One that nobody has looked at yet has no status."""
    return [
        {"name": each.name, **asdict(each.placement), **_status_json(each)}
        for each in record.attempts
        if each.exists or each.may_be_live
    ]


def _status_json(attempt: Attempt) -> Json:
    if attempt.status is None:
        return {}
    return {
        "spot": attempt.spot,
        "status": attempt.status,
        "secondary_status": attempt.secondary_status,
        "failure_reason": attempt.reason,
    }


def render_result(record: Record, connection: Connection, *, traced: bool = False) -> str:
    job, result = current(record), result_of(record)
    traces = [_how_to_report(job, connection)] if job and traced else []
    place = " in the sandbox" if connection.sandbox else ""
    if job and result == "submitted":
        lines = [f"Submitted {job.name}{place}: {where(job)}", render_next(record, connection)]
        lines += traces
        if record.stall_seconds and upcoming(record):
            lines.append("If it finds no capacity, it is moved only while you resume and watch.")
        return "\n".join(lines)
    if job and job.state is State.ENDED:
        lines = [f"{job.name}{place} {_ending(job)}", *traces]
    elif result == "no-capacity":
        lines = ["No placement had the quota or capacity, and no job is running. Try again later."]
    else:
        lines = ["Not launched."]
    if job and job.checkpoints and not job.succeeded:
        lines.append(f"  to go on from its checkpoints, add --checkpoints {job.checkpoints}")
    return "\n".join(map(printable, lines))


def _how_to_report(job: Attempt, connection: Connection) -> str:
    return f"  traces  {report_command(job.name, job.placement.region, connection)}"


def _ending(job: Attempt) -> str:
    if job.succeeded:
        return f"completed on {where(job)}."
    if job.status == "Stopped":
        return f"{_LIMITS.get(job.secondary_status or '', 'was stopped')}."
    return f"failed: {one_line(job.reason or 'AWS gave no reason.')}"


def one_line(reason: str) -> str:
    return " ".join(reason.split())


def render_next(record: Record, connection: Connection) -> str:
    """How to take up an unfinished launch, and how to end it."""
    resume = ["smmigrate", "launch", "--resume", record.name, *connection.arguments]
    lines = [f"  resume  {command_line(resume)}"]
    live: dict[str, list[str]] = {}
    for job in record.attempts:
        if job.may_be_live:
            live.setdefault(job.placement.region, []).append(job.name)
    for region, names in live.items():
        stop = ["smmigrate", "jobs", "stop", *names, "--region", region, *connection.arguments]
        lines.append(f"  stop    {command_line(stop)}")
    return "\n".join(lines)


def render_standing(record: Record) -> str:
    job = current(record)
    if job and job.state is State.CREATING:
        return f"{job.name} may have started, and if so AWS bills for it."
    if job and job.state is State.STOPPING:
        return f"{job.name} is stopping in order to move. The next job starts when you resume."
    if job and job.may_be_live:
        return f"{job.name} goes on, and nothing moves it while no one watches."
    return "No job is running."


def render_unfinished(record: Record, connection: Connection) -> str:
    return (
        f"Not launched: the same launch, {record.name}, has not been seen to its end.\n"
        f"{render_next(record, connection)}\n"
        "  or add --again to pay for another beside it"
    )
