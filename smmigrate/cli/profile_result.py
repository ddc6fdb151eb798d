"""What `profile` prints once the command has ended, and its exit status."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from smmigrate.cli.output import command_line, print_json, print_text, printable, warn
from smmigrate.cli.page import write_page
from smmigrate.cli.progress import progress_bar
from smmigrate.cli.report_flow import page_of
from smmigrate.errors import Exit, UserError
from smmigrate.profiling.run import Outcome
from smmigrate.traces.analysis import Analysis, NothingToReport, analyse
from smmigrate.traces.sources import Problem, open_sources
from smmigrate.traces.text import report_text
from smmigrate.traces.to_json import report_json

_FAILED_FIRST = (
    "the command failed before one was written. Fix the error above; if it is the import of "
    "smprof, run `smmigrate rewrite` on the script first."
)


def present(
    outcome: Outcome, fields: dict[str, Any], page_path: Path | None, *, as_json: bool
) -> Exit:
    analysis, problems = _analyse(outcome, timelines=page_path is not None)
    if as_json:
        report = report_json(analysis.report) if analysis else {"ranks": []}
        errors = [asdict(each) for each in problems]
        print_json({**report, "errors": errors, "profile": _run_json(outcome, fields)})
    elif analysis:
        print_text("\n" + report_text(analysis.report, runs=analysis.runs))
    for remark in outcome.remarks:
        warn(f"Note: {printable(remark)}")
    for warning in analysis.report.warnings if analysis else ():
        warn(f"Warning: {printable(warning)}")
    if outcome.ended_after_window:
        warn("The script was ended after its window, so it has not trained to the end.")
    if outcome.traces:
        warn(f"To see the traces: {command_line(['smmigrate', 'view', *_places(outcome)])}")
    failures = [*map(str, problems), *(_save(analysis, page_path) if analysis else ())]
    for failure in failures:
        warn(f"Error: {printable(failure)}")
    if outcome.status:
        name = outcome.signal_name
        ending = f"was killed by {name}" if name else f"exited with status {outcome.status}"
        warn(f"The command {ending}.")
        return Exit.ATTENTION
    return Exit.FAILED if failures else Exit.OK


def _analyse(outcome: Outcome, *, timelines: bool) -> tuple[Analysis | None, list[Problem]]:
    if not outcome.traces:
        failed = outcome.status and not outcome.signal_name
        return None, [Problem("no trace", _FAILED_FIRST if failed else outcome.absence)]
    with open_sources(outcome.traces) as sources, progress_bar() as progress:
        try:
            # All of them are this run's, though a script's own profiler can write many a rank.
            analysis = analyse(sources, run="latest", timelines=timelines, progress=progress)
        except NothingToReport as error:
            return None, list(error.problems) or [Problem("no trace", str(error))]
    return analysis, list(analysis.problems)


def _run_json(outcome: Outcome, fields: dict[str, Any]) -> dict[str, Any]:
    return {
        **fields,
        "dry_run": False,
        "exit_status": None if outcome.signal_name else outcome.status,
        "signal": outcome.signal_name,
        "ended_after_window": outcome.ended_after_window,
        "traces": [str(path.absolute()) for path in outcome.traces],
        "notes": list(outcome.remarks),
    }


def _places(outcome: Outcome) -> list[str]:
    here = Path.cwd()
    folders = dict.fromkeys(path.absolute().parent for path in outcome.traces)
    return [str(each.relative_to(here) if each.is_relative_to(here) else each) for each in folders]


def _save(analysis: Analysis, page_path: Path | None) -> list[str]:
    """Returns what failed."""
    if page_path is None:
        return []
    try:
        write_page(page_path, page_of(analysis))
    except UserError as error:
        return [str(error)]
    return []
