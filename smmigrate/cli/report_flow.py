"""What `report` does once its options are known: read, compare, print and publish."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from smmigrate.cli.connection import Connection
from smmigrate.cli.output import JSON_VERSION, print_text, printable, warn
from smmigrate.cli.progress import progress_bar
from smmigrate.cli.report_sources import Finder, nothing_read
from smmigrate.errors import Exit, UserError
from smmigrate.traces.analysis import Analysis, NothingToReport, analyse
from smmigrate.traces.compare import Comparison, Gate, compare, gate
from smmigrate.traces.to_json import report_json

_NO_VERDICT = "--fail-over gives no verdict, as some traces are missing. Give it whole files."


@dataclass(frozen=True)
class Wanted:
    """The traces to report on, or those of the baseline."""

    locations: Sequence[str]
    job: str | None
    run: int | str | None
    run_option: str


@dataclass(frozen=True)
class Result:
    analysis: Analysis
    comparison: Comparison | None = None
    verdict: Gate | None = None
    # What went wrong after the traces were read.
    failures: tuple[str, ...] = ()

    @property
    def fields(self) -> dict[str, Any]:
        return {
            **report_json(self.analysis.report, self.comparison, self.verdict),
            "runs": [asdict(each) for each in self.analysis.runs],
            "errors": [asdict(each) for each in self.analysis.problems],
        }


def read(finder: Finder, wanted: Wanted, *, timelines: bool = False) -> Analysis:
    # A job's two places count as one.
    run = "latest" if wanted.run is None and wanted.job is not None else wanted.run
    with finder.traces(wanted.locations, wanted.job) as sources:
        try:
            with progress_bar() as progress:
                return analyse(
                    sources,
                    run=run,
                    run_option=wanted.run_option,
                    timelines=timelines,
                    progress=progress,
                )
        except NothingToReport as error:
            raise nothing_read(error.problems, sources.warnings) from error


def compared(analysis: Analysis, baseline: Analysis, limit_pct: float | None) -> Result:
    report, before = analysis.report, baseline.report
    notes = [f"Baseline: {each}" for each in before.warnings if each not in report.warnings]
    if [each.figures for each in report.ranks] == [each.figures for each in before.ranks]:
        notes.append("The baseline is the same traces, so nothing can differ.")
    both = replace(
        analysis,
        report=replace(report, warnings=(*report.warnings, *notes)),
        problems=tuple(dict.fromkeys(analysis.problems + baseline.problems)),
    )
    comparison = compare(report, before)
    if limit_pct is None:
        return Result(both, comparison)
    if both.problems or analysis.damaged or baseline.damaged:
        return Result(both, comparison, failures=(_NO_VERDICT,))
    try:
        return Result(both, comparison, gate(comparison, limit_pct))
    except UserError as error:
        return Result(both, comparison, failures=(str(error),))


def show(result: Result, output_format: str, top: int, connection: Connection) -> None:
    report, comparison = result.analysis.report, result.comparison
    if output_format == "json":
        connection.print_json(result.fields)
    else:
        from smmigrate.traces.text import report_text

        print_text(
            report_text(report, comparison, result.verdict, runs=result.analysis.runs, top=top)
        )
    for warning in (*report.warnings, *(comparison.warnings if comparison else ())):
        warn(f"Warning: {printable(warning)}")


def page_of(analysis: Analysis, comparison: Comparison | None = None) -> str:
    from smmigrate.traces.page import render_page

    # The page is passed around alone, so it too says what was not read.
    unread = (f"Not read: {each}" for each in analysis.problems)
    report = replace(analysis.report, warnings=(*unread, *analysis.report.warnings))
    return render_page(report, analysis.timelines, comparison)


def published(result: Result, page_path: Path | None, *, mlflow: bool) -> Result:
    from smmigrate.cli.page import write_page
    from smmigrate.traces.mlflow_run import log_report

    page, failures = page_of(result.analysis, result.comparison), list(result.failures)
    try:
        if page_path:
            write_page(page_path, page)
    except UserError as error:
        failures.append(str(error))
    try:
        if mlflow:
            run_id = log_report({"version": JSON_VERSION, **result.fields}, page)
            warn(f"Logged to MLflow run {printable(run_id)}")
    except UserError as error:
        failures.append(str(error))
    return replace(result, failures=tuple(failures))


def conclude(result: Result) -> Exit:
    errors = [*map(str, result.analysis.problems), *result.failures]
    for error in errors:
        warn(f"Error: {printable(error)}")
    if errors:
        return Exit.FAILED
    return Exit.ATTENTION if result.verdict and not result.verdict.passed else Exit.OK
