"""The traces that a command is pointed at. Nothing of AWS's is imported unless they are there."""

import signal
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING

from smmigrate.cli.connection import Connection
from smmigrate.cli.output import printable, warn
from smmigrate.cli.progress import progress_bar
from smmigrate.errors import UserError
from smmigrate.traces.sources import Problem, Sources, open_sources

if TYPE_CHECKING:
    from smmigrate.aws.clients import Aws

_NONE_THERE = (
    "no trace is there. torch.profiler's end in .pt.trace.json, XProf's in .xplane.pb, and "
    "Nsight Systems' in .nsys-rep or .sqlite. An archive other than output.tar.gz has to be named"
)


class Finder:
    def __init__(self, connection: Connection, regions: Sequence[str], most_gib: int) -> None:
        self._connection, self._regions, self._most_gib = connection, regions, most_gib
        self._aws: Aws | None = None

    @contextmanager
    def traces(
        self, locations: Sequence[str], job: str | None = None, *, every_form: bool = False
    ) -> Iterator[Sources]:
        """Those of the job, or else of the locations. Raises UserError if there are none."""
        notes: list[str] = []
        absence = ""
        if job is not None:
            locations, notes, absence = self._look_up(job)
        with (
            _terminating_cleanly(),
            progress_bar() as progress,
            open_sources(
                locations,
                self._connect,
                most_bytes=self._most_gib << 30,
                every_form=every_form,
                progress=progress,
            ) as found,
        ):
            # A job seldom has traces in both of its places.
            empty = () if job is not None else found.empty
            problems = (*found.problems, *(Problem(each, _NONE_THERE) for each in empty))
            if not found.files:
                raise nothing_read(problems, found.warnings, absence)
            yield replace(found, problems=problems, warnings=(*notes, *found.warnings))

    def _look_up(self, name: str) -> tuple[list[str], list[str], str]:
        from smmigrate.cli.jobs_account import locate
        from smmigrate.traces.sources_job import is_running, trace_locations, why_no_traces

        _, job = locate(self._connect(), name, self._regions, self._connection)
        running = f"{job['TrainingJobName']} is still running. These are its traces so far."
        return trace_locations(job), [running] if is_running(job) else [], why_no_traces(job)

    def _connect(self) -> "Aws":
        if self._aws is None:
            from smmigrate.cli.jobs_account import open_account

            self._aws = open_account(self._connection)
        return self._aws


def nothing_read(
    problems: Sequence[Problem], warnings: Sequence[str] = (), absence: str = ""
) -> UserError:
    """Prints all but the last reason, which the error carries."""
    reasons = [*map(str, problems)] or [absence or "none of the files is a trace."]
    for warning in warnings:
        warn(f"Warning: {printable(warning)}")
    for reason in reasons[:-1]:
        warn(f"Error: {printable(reason)}")
    return UserError(printable(reasons[-1]))


@contextmanager
def _terminating_cleanly() -> Iterator[None]:
    """A cancelled pipeline must not leave gigabytes in the temporary folder, or workers running."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)
