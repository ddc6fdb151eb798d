"""smmigrate report"""

import math
import sys
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import click

from smmigrate.cli.connection import Connection, connection_options
from smmigrate.cli.output import JSON_VERSION, format_option, print_text, printable, warn
from smmigrate.cli.progress import progress_bar
from smmigrate.cli.report_page import check_page_path, save_page
from smmigrate.cli.report_sources import Finder, nothing_read
from smmigrate.errors import Exit, UserError
from smmigrate.traces.analysis import Analysis, NothingToReport, analyse
from smmigrate.traces.compare import Comparison, Gate, compare, gate
from smmigrate.traces.sources import DEFAULT_GIB
from smmigrate.traces.text import DEFAULT_TOP, report_text
from smmigrate.traces.to_json import report_json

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
@click.argument("locations", metavar="[PATH_OR_S3URI]...", nargs=-1)
@click.option("--job", metavar="NAME", help="Read the traces of this training job.")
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
@click.option(
    "--html",
    "page_path",
    type=click.Path(dir_okay=False, readable=False, path_type=Path),
    help="Also write the dashboard, as one file that works offline.",
)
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
@click.option(
    "--max-extract-gib",
    type=click.IntRange(1),
    default=DEFAULT_GIB,
    show_default=True,
    metavar="N",
    help="The most that one archive may unpack to, or one S3 location download.",
)
@click.option(
    "--region",
    "regions",
    metavar="REGION",
    multiple=True,
    help="A region to look for a job in; repeat for more.  [default: every enabled region]",
)
@format_option()
@connection_options
def command(
    *,
    locations: Sequence[str],
    job: str | None,
    run: RunChoice,
    top: int,
    page_path: Path | None,
    baselines: Sequence[str],
    compare_job: str | None,
    compare_run: RunChoice,
    fail_over: float | None,
    mlflow: bool,
    max_extract_gib: int,
    regions: Sequence[str],
    output_format: str,
    connection: Connection,
) -> None:
    """Turn traces into figures, findings and an offline dashboard.

    Give trace files, folders, .tar.gz archives, S3 objects or prefixes, or --job. It reads
    torch.profiler's JSON, XProf's .xplane.pb, and Nsight Systems' .sqlite and .nsys-rep.

    \b
    Exit status: 0 reported, with or without findings; 1 slower than --fail-over
    allows; 2 something could not be read or written.
    """
    comparing = bool(baselines) or compare_job is not None
    if bool(locations) == (job is not None):
        raise click.UsageError("Give either the traces' paths or S3 URIs, or --job NAME.")
    if baselines and compare_job is not None:
        raise click.UsageError("There is one baseline. Drop --compare or --compare-job.")
    if not comparing and (fail_over is not None or compare_run is not None):
        raise click.UsageError("--fail-over and --compare-run need --compare BASELINE.")
    if page_path:
        page_path = page_path.expanduser()
        check_page_path(page_path, (*locations, *baselines))
    if mlflow:
        from smmigrate.traces.mlflow_run import require_mlflow

        require_mlflow()

    finder = Finder(connection, regions, max_extract_gib)
    wants_page = mlflow or page_path is not None
    analysis = _read(finder, locations, job, run, "--run", timelines=wants_page)
    comparison, verdict = None, None
    failures: list[str] = []
    if comparing:
        baseline = _read(finder, baselines, compare_job, compare_run, "--compare-run")
        comparison = compare(analysis.report, baseline.report)
        analysis = _with_baseline(analysis, baseline)
        if fail_over is not None:
            try:
                verdict = gate(comparison, fail_over)
            except UserError as error:
                failures.append(str(error))

    if output_format == "json":
        connection.print_json(_as_json(analysis, comparison, verdict))
    else:
        print_text(report_text(analysis.report, comparison, verdict, runs=analysis.runs, top=top))
    for warning in (*analysis.report.warnings, *(comparison.warnings if comparison else ())):
        warn(f"Warning: {printable(warning)}")
    if wants_page:
        failures += _publish(analysis, comparison, verdict, page_path, mlflow=mlflow)
    for failure in (*map(str, analysis.problems), *failures):
        warn(f"Error: {printable(failure)}")
    if analysis.problems or failures:
        sys.exit(Exit.FAILED)
    sys.exit(Exit.ATTENTION if verdict and not verdict.passed else Exit.OK)


def _read(
    finder: Finder,
    locations: Sequence[str],
    job: str | None,
    run: RunChoice,
    run_option: str,
    *,
    timelines: bool = False,
) -> Analysis:
    if run is None and job is not None:
        run = "latest"  # Its two places count as one.
    with finder.traces(locations, job) as sources:
        try:
            with progress_bar() as progress:
                return analyse(
                    sources, run=run, run_option=run_option, timelines=timelines, progress=progress
                )
        except NothingToReport as error:
            raise nothing_read(error.problems, sources.warnings) from error


def _with_baseline(analysis: Analysis, baseline: Analysis) -> Analysis:
    report = analysis.report
    notes = [
        f"Baseline: {each}" for each in baseline.report.warnings if each not in report.warnings
    ]
    if [each.figures for each in report.ranks] == [each.figures for each in baseline.report.ranks]:
        notes.append("The baseline is the same traces, so nothing can differ.")
    return replace(
        analysis,
        report=replace(report, warnings=(*report.warnings, *notes)),
        problems=tuple(dict.fromkeys(analysis.problems + baseline.problems)),
    )


def _as_json(
    analysis: Analysis, comparison: Comparison | None, verdict: Gate | None
) -> dict[str, Any]:
    return {
        **report_json(analysis.report, comparison, verdict),
        "runs": [asdict(each) for each in analysis.runs],
        "errors": [asdict(each) for each in analysis.problems],
    }


def _publish(
    analysis: Analysis,
    comparison: Comparison | None,
    verdict: Gate | None,
    page_path: Path | None,
    *,
    mlflow: bool,
) -> list[str]:
    """Returns what failed. The page is passed around alone, so it says what was not read."""
    from smmigrate.traces.page import render_page

    unread = (f"Not read: {each}" for each in analysis.problems)
    report = replace(analysis.report, warnings=(*unread, *analysis.report.warnings))
    page = render_page(report, analysis.timelines, comparison)
    failures = []
    try:
        if page_path:
            save_page(page_path, page)
    except UserError as error:
        failures.append(str(error))
    if mlflow:
        from smmigrate.traces.mlflow_run import log_report

        fields = {"version": JSON_VERSION, **_as_json(analysis, comparison, verdict)}
        try:
            warn(f"Logged to MLflow run {printable(log_report(fields, page))}")
        except UserError as error:
            failures.append(str(error))
    return failures
