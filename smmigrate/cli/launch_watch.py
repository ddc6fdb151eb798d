"""smmigrate launch, from the moment that a launch is recorded."""

from dataclasses import dataclass
from typing import Any

from smmigrate.aws.clients import Aws
from smmigrate.cli import launch_watch_text as text
from smmigrate.cli.connection import Connection
from smmigrate.cli.jobs_diagnose_text import diagnoses_json, for_account, render_diagnoses
from smmigrate.cli.launch_watch_diagnosis import diagnose_launch
from smmigrate.cli.output import print_text, warn
from smmigrate.errors import Exit, UserError
from smmigrate.home import home
from smmigrate.launch.failover import Failover
from smmigrate.launch.record import Record
from smmigrate.launch.record_folder import Launch, RecordFolder
from smmigrate.launch.submit import Uploader
from smmigrate.launch.tracing import leaves_traces
from smmigrate.launch.watch import watch
from smmigrate.launch.watch_clock import Clock

# What shells report for a command that Ctrl-C ended.
DETACHED = 130


def record_folder(connection: Connection) -> RecordFolder:
    return RecordFolder((home() / "sandbox" if connection.sandbox else home()) / "launches")


@dataclass(frozen=True)
class Report:
    """The command's last word."""

    connection: Connection
    as_json: bool

    def say(self, words: str | None, result: str, record: Record | None, **fields: Any) -> None:
        if self.as_json:
            jobs = text.jobs_json(record) if record else []
            common = {"result": result, "launch": record and record.name, "jobs": jobs}
            defaults: dict[str, Any] = {"checks": [], "request": None, "diagnoses": []}
            self.connection.print_json({**defaults, **common, **fields})
        elif words:
            print_text(words)

    def unfinished(self, earlier: Record, **fields: Any) -> int:
        warn(text.render_unfinished(earlier, self.connection))
        self.say(None, "already-launched", earlier, **{**fields, "jobs": []})
        return Exit.ATTENTION


def drive(aws: Aws, launch: Launch, report: Report, *, wait: bool, **fields: Any) -> int:
    """See that the launch has a job, watch it if asked, and report. Returns the exit status."""
    connection = report.connection
    # Now, since a launch that ends forgets its requests.
    traced = any(leaves_traces(each.request) for each in launch.record.attempts)
    try:
        with Uploader(aws, launch) as uploader:
            failover = Failover(aws, launch, uploader, Clock(), text.note)
            if wait:
                watch(failover, text.Stream(as_json=report.as_json, connection=connection))
            else:
                failover.ensure_job()
    except BaseException as error:
        record, detached = launch.record, isinstance(error, KeyboardInterrupt)
        if record.unfinished or detached:
            lead = "\nDetached. " if detached else ""
            warn(f"{lead}{text.render_standing(record)}\n{text.render_next(record, connection)}")
        if detached or isinstance(error, UserError):
            report.say(None, "detached" if detached else "error", record, **fields)
        if detached:
            return DETACHED
        raise
    result = text.result_of(launch.record)
    diagnoses = for_account(diagnose_launch(aws, launch.record), connection)
    outcome = text.render_result(launch.record, connection, traced=traced)
    words = f"{outcome}\n\n{render_diagnoses(diagnoses)}"
    report.say(words.rstrip(), result, launch.record, **fields, diagnoses=diagnoses_json(diagnoses))
    return Exit.OK if result in ("submitted", "completed") else Exit.ATTENTION
