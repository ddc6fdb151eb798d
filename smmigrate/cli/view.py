"""smmigrate view"""

import signal
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import click

from smmigrate.cli.connection import Connection, connection_options
from smmigrate.cli.output import format_option, print_text, printable, warn
from smmigrate.cli.report_options import SourceOptions, source_options
from smmigrate.cli.report_sources import Finder
from smmigrate.cli.view_text import as_json, as_text, offer_to_browser
from smmigrate.errors import Exit, UserError
from smmigrate.viewers.choice import VIEWERS, choose, with_chrome_copies
from smmigrate.viewers.plan import Plan, copy_traces, plan, running


@click.command("view")
@source_options
@click.option(
    "--with",
    "viewer",
    type=click.Choice(list(VIEWERS), case_sensitive=False),
    help="The viewer.  [default: the one for the traces' format]",
)
@click.option("--only", metavar="TEXT", help="Open only the traces whose path has this text.")
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    metavar="PORT",
    help="The port on 127.0.0.1; 0 for any.  [default: the viewer's usual one]",
)
@click.option("--no-browser", is_flag=True, help="Print the address without opening it.")
@click.option("--dry-run", is_flag=True, help="Say what would be opened, and start nothing.")
@format_option()
@connection_options
def command(
    *,
    source: SourceOptions,
    viewer: str | None,
    only: str | None,
    port: int | None,
    no_browser: bool,
    dry_run: bool,
    output_format: str,
    connection: Connection,
) -> None:
    """Open traces in XProf, TensorBoard, Perfetto or Nsight Systems.

    Give trace files, folders, .tar.gz archives, S3 objects or prefixes, or --job. The viewer gets
    a temporary copy, listens on 127.0.0.1 only, and runs until Ctrl-C.

    \b
    Exit status: 0 viewed; 2 the viewer is missing or failed, or something could
    not be read.
    """

    def announce(planned: Plan, url: str | None) -> None:
        if output_format == "json":
            connection.print_json(as_json(planned, url, sources.problems, dry_run=dry_run))
        else:
            print_text(as_text(planned, url, dry_run=dry_run))

    finder = Finder(connection, source.regions, source.most_gib)
    with (
        _interruptible(),
        _printable_errors(),
        tempfile.TemporaryDirectory(prefix="smmigrate-", ignore_cleanup_errors=True) as scratch,
    ):
        with finder.traces(source.locations, source.job, every_form=True) as sources:
            for warning in sources.warnings:
                warn(f"Warning: {printable(warning)}")
            for problem in sources.problems:
                warn(f"Error: {printable(str(problem))}")
            choice = choose(with_chrome_copies(sources.files), viewer, only)
            planned = plan(choice, port, Path(scratch))
            if not dry_run:
                copy_traces(planned)
        for note in choice.notes:
            warn(printable(note))
        if dry_run:
            announce(planned, None)
        else:
            warn(f"Starting {choice.viewer.title}. Ctrl-C stops it.")
            with running(planned, Path(scratch)) as started, suppress(KeyboardInterrupt):
                announce(planned, started.url)
                offer_to_browser(planned, started.url, open_it=not no_browser)
                started.wait()
    sys.exit(Exit.FAILED if sources.problems else Exit.OK)


@contextmanager
def _interruptible() -> Iterator[None]:
    """SIGTERM and a closed terminal act as Ctrl-C, and a second cannot cut the clean-up short."""
    names = ("SIGINT", "SIGTERM", "SIGHUP")
    is_main = threading.current_thread() is threading.main_thread()
    numbers = [getattr(signal, name) for name in names if is_main and hasattr(signal, name)]
    # One that is ignored, as under nohup, stays ignored.
    before = {each: was for each in numbers if (was := signal.getsignal(each)) != signal.SIG_IGN}

    def interrupt(number: int, frame: object) -> None:
        for each in before:
            signal.signal(each, signal.SIG_IGN)
        raise KeyboardInterrupt

    for number in before:
        signal.signal(number, interrupt)
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


@contextmanager
def _printable_errors() -> Iterator[None]:
    """They quote the names of files, and a viewer's log."""
    try:
        yield
    except UserError as error:
        raise UserError(printable(str(error))) from error
