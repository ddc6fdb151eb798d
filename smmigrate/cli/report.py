"""smmigrate report"""

import gc
import math
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import click

from smmigrate.cli.connection import Connection, connection_options
from smmigrate.cli.output import format_option, warn
from smmigrate.cli.report_options import SourceOptions, page_option, source_options
from smmigrate.cli.report_sources import Finder
from smmigrate.traces.text_layout import DEFAULT_TOP

_INTERRUPTED = 130

RunChoice = int | str | None


def _run_choice(context: click.Context, option: click.Parameter, text: str | None) -> RunChoice:
    if text is None or text.lower() in ("all", "latest"):
        return text and text.lower()
    if text.isdecimal() and len(text) < 10:
        return int(text)
    raise click.BadParameter("give a run's number, latest or all.")


def _percentage(context: click.Context, option: click.Parameter, text: str | None) -> float | None:
    if text is None:
        return None
    try:
        value = float(text.strip().removesuffix("%"))
    except ValueError:
        value = math.nan
    if not 0 <= value < math.inf:
        raise click.BadParameter("give a percentage of 0 or more, such as 5 or 2.5.")
    return value


@click.command("report")
@source_options
@click.option(
    "--run",
    metavar="N|all",
    callback=_run_choice,
    help="Which, if the traces are of several runs.  [default: the latest]",
)
@click.option(
    "--top",
    type=click.IntRange(0),
    default=DEFAULT_TOP,
    show_default=True,
    metavar="N",
    help="Rows in each table of the text; 0 for all.",
)
@page_option
@click.option(
    "--compare",
    "baselines",
    metavar="BASELINE",
    multiple=True,
    help="Show what changed since these traces: a path or S3 URI; repeat for more.",
)
@click.option("--compare-job", metavar="NAME", help="Take the baseline from this training job.")
@click.option(
    "--compare-run", metavar="N|all", callback=_run_choice, help="As --run, for the baseline."
)
@click.option(
    "--fail-over",
    metavar="PCT",
    callback=_percentage,
    help="Exit with 1 if this is more than PCT percent slower than the baseline.",
)
@click.option("--mlflow", is_flag=True, help="Log the figures and the dashboard to MLflow.")
@format_option()
@connection_options
def command(
    *,
    source: SourceOptions,
    run: RunChoice,
    top: int,
    page_path: Path | None,
    baselines: Sequence[str],
    compare_job: str | None,
    compare_run: RunChoice,
    fail_over: float | None,
    mlflow: bool,
    output_format: str,
    connection: Connection,
) -> None:
    """Turn traces into figures, findings and an offline dashboard.

    Give trace files, folders, .tar.gz archives, S3 objects or prefixes, or --job. It reads
    torch.profiler's JSON, XProf's .xplane.pb, and Nsight Systems' .sqlite and .nsys-rep.

    \b
    Exit status: 0 reported, with or without findings; 1 slower than --fail-over
    allows; 2 something could not be read or written; 130 interrupted.
    """
    comparing = bool(baselines) or compare_job is not None
    if baselines and compare_job is not None:
        raise click.UsageError("There is one baseline. Drop --compare or --compare-job.")
    if not comparing and (fail_over is not None or compare_run is not None):
        raise click.UsageError("--fail-over and --compare-run need --compare BASELINE.")
    if page_path:
        from smmigrate.cli.report_page import check_page_path

        page_path = Path(os.path.expanduser(page_path))
        check_page_path(page_path, (*source.locations, *baselines))
    if mlflow:
        from smmigrate.traces.mlflow_run import require_mlflow

        require_mlflow()

    finder = Finder(connection, source.regions, source.most_gib)
    wants_page = mlflow or page_path is not None
    try:
        with _importing_quickly():
            from smmigrate.cli import report_flow as flow
        wanted = flow.Wanted(source.locations, source.job, run, "--run")
        result = flow.Result(flow.read(finder, wanted, timelines=wants_page))
        if comparing:
            baseline = flow.read(
                finder, flow.Wanted(baselines, compare_job, compare_run, "--compare-run")
            )
            result = flow.compared(result.analysis, baseline, fail_over)
        flow.show(result, output_format, top, connection)
        if wants_page:
            result = flow.published(result, page_path, mlflow=mlflow)
    except KeyboardInterrupt:
        warn("\nInterrupted.")
        sys.exit(_INTERRUPTED)  # Not click's 1, which would read as a gate that failed.
    sys.exit(flow.conclude(result))


@contextmanager
def _importing_quickly() -> Iterator[None]:
    if "numpy" in sys.modules:
        yield
        return
    # Nothing here multiplies matrices, and NumPy would start a spinning thread on each core.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()  # Modules are never garbage, so no collection need walk them, even at exit.
        gc.enable()
