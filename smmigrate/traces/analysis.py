"""From trace files to a report: read and measure each, then choose the run to show."""

import os
import re
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

from smmigrate.errors import UserError
from smmigrate.traces.analysis_notes import RunSummary, rank_notes, run_notes, summarise
from smmigrate.traces.analysis_runs import Recording, Run, assign_ranks, find_runs, rank_in_name
from smmigrate.traces.events import Trace
from smmigrate.traces.figures import measure
from smmigrate.traces.figures.model import RankFigures
from smmigrate.traces.readers import NotATrace, read_traces
from smmigrate.traces.report import Rank, Report, build_report
from smmigrate.traces.sources import Problem, Sources, TraceFile

if TYPE_CHECKING:
    from smmigrate.traces.page.timeline import Timeline

# Below this much unpacked in all, starting processes costs more than it saves.
_WORTH_PROCESSES = 8 << 20
_GZIP_RATIO = 20
_WORKER_BYTES = 100 << 20
_MEMORY_PER_BYTE = 2
_STEP_NUMBER = re.compile(r"#(\d{1,18})$")


class NothingToReport(UserError):
    def __init__(self, problems: Sequence[Problem]) -> None:
        super().__init__(" ".join(map(str, problems)) or "none of the files is a trace.")
        self.problems = problems


@dataclass(frozen=True)
class Analysis:
    report: Report
    # One for each of report.ranks, if they were asked for.
    timelines: "tuple[Timeline, ...]"
    runs: tuple[RunSummary, ...]
    # What could not be read. The report's warnings do not repeat these.
    problems: tuple[Problem, ...]


@dataclass(frozen=True)
class _Measured:
    recording: Recording
    figures: RankFigures
    source: str
    host: str | None
    warnings: tuple[str, ...]
    timeline: "Timeline | None"


_Outcome = tuple[_Measured, ...] | Problem


def analyse(
    sources: Sources,
    *,
    run: int | str | None = None,
    run_option: str = "--run",
    timelines: bool = False,
    progress: Callable[[str, int, int | None], None] = lambda stage, done, total: None,
) -> Analysis:
    """`run` is a number from 1, "latest" or "all". By default, each location's latest is shown."""
    outcomes = _measure_all(sources.files, timelines, progress)
    problems = (*sources.problems, *(each for each in outcomes if isinstance(each, Problem)))
    measured = [trace for each in outcomes if not isinstance(each, Problem) for trace in each]
    if not measured:
        raise NothingToReport(problems)
    recordings = [each.recording for each in measured]
    runs = find_runs(recordings)
    locations = [sources.files[each.file].location for each in recordings]
    shown = _choose(runs, locations, run, run_option)
    numbers = assign_ranks(shown, recordings)
    places = sorted(numbers, key=lambda place: (numbers[place], recordings[place].start_ns))
    ranks = {
        place: Rank(
            numbers.get(place, 0), each.source, each.figures, each.host, each.recording.world_size
        )
        for place, each in enumerate(measured)
    }
    summaries = tuple(
        summarise(number, each, recordings, ranks, shown=each in shown)
        for number, each in enumerate(runs, start=1)
    )
    warnings = [
        *sources.warnings,
        *(f"{measured[p].source}: {warning}" for p in places for warning in measured[p].warnings),
        *run_notes(summaries, run_option),
        *rank_notes(shown, recordings, numbers),
    ]
    report = build_report((ranks[place] for place in places), dict.fromkeys(warnings))
    drawn = tuple(timeline for place in places if (timeline := measured[place].timeline))
    return Analysis(
        report if len(shown) == 1 else _without_straggler(report), drawn, summaries, problems
    )


def _choose(
    runs: list[Run], locations: Sequence[str], run: int | str | None, option: str
) -> list[Run]:
    if run == "all":
        return runs
    if run == "latest":
        return runs[-1:]
    if isinstance(run, int):
        if not 1 <= run <= len(runs):
            raise UserError(f"there is no run {run}. Give {option} a number from 1 to {len(runs)}.")
        return [runs[run - 1]]
    latest = {locations[p]: number for number, each in enumerate(runs) for w in each for p in w}
    return [runs[number] for number in sorted(set(latest.values()))]


def _without_straggler(report: Report) -> Report:
    """Ranks of separate runs never waited for each other."""
    findings = tuple(each for each in report.findings if each.rule != "straggler")
    return replace(report, overall=replace(report.overall, straggler=None), findings=findings)


def _measure_all(
    files: Sequence[TraceFile], timelines: bool, progress: Callable[[str, int, int | None], None]
) -> list[_Outcome]:
    tasks = [partial(_measure_file, place, file, timelines) for place, file in enumerate(files)]
    sizes = [_unpacked_size(file) for file in files]
    if len(files) < 2 or sum(sizes) < _WORTH_PROCESSES:
        return [task() for task in tasks]

    from smmigrate.traces import analysis_workers as workers

    outcomes: dict[int, _Outcome] = {}
    needs = [_WORKER_BYTES + _MEMORY_PER_BYTE * size for size in sizes]
    results = workers.run_all(tasks, needs, workers=workers.cores(), memory=workers.free_memory())
    with closing(results):
        for place, result in results:
            if isinstance(result, workers.Died):
                result = Problem(
                    files[place].label,
                    f"the process that read it died twice (status {result.exit_code}), as happens "
                    "when memory runs out. Record fewer steps, or use a larger machine",
                )
            outcomes[place] = result
            progress("traces read", len(outcomes), len(files))
    return [outcomes[place] for place in range(len(files))]


def _unpacked_size(file: TraceFile) -> int:
    """An estimate: gzip's own figure wraps at 4 GiB, and a file that was cut off has none."""
    with suppress(OSError), file.path.open("rb") as content:
        is_packed = content.read(2) == b"\x1f\x8b" or file.format == "nsys-rep"
        return content.seek(0, os.SEEK_END) * (_GZIP_RATIO if is_packed else 1)
    return 0


def _measure_file(place: int, file: TraceFile, timelines: bool) -> _Outcome:
    try:
        traces = read_traces(file.path)
        if not traces:
            return Problem(file.label, "it recorded nothing")
        return tuple(_measure(trace, place, file, len(traces), timelines) for trace in traces)
    except NotATrace as error:
        return _problem(file, error) if file.expected else ()
    except UserError as error:
        return _problem(file, error)
    except OSError as error:
        return Problem(file.label, error.strerror or str(error))
    except MemoryError:
        return Problem(file.label, "it does not fit in memory. Record fewer steps")
    except Exception as error:  # One file must not cost the report on the others.
        if os.environ.get("SMMIGRATE_DEBUG"):
            raise
        advice = "Run again with SMMIGRATE_DEBUG=1 to see where it came from"
        return Problem(file.label, f"unexpected {type(error).__name__}: {error}. {advice}")


def _problem(file: TraceFile, error: UserError) -> Problem:
    """A reader names the file on disk, which may be a temporary copy."""
    path, reason = str(file.path), str(error)
    if reason.startswith(f"{path}: "):
        return Problem(file.label, reason.removeprefix(f"{path}: "))
    return Problem(file.label, reason.replace(path, "it", 1).replace(path, file.label))


def _measure(trace: Trace, place: int, file: TraceFile, in_file: int, timelines: bool) -> _Measured:
    figures, name = measure(trace), file.relative.as_posix()
    start = trace.origin_ns + (int(trace.events.start.min()) if len(trace.events) else 0)
    steps = [int(found[1]) for each in figures.steps if (found := _STEP_NUMBER.search(each.name))]
    recording = Recording(
        file=place,
        name=name,
        format=trace.format,
        rank=rank_in_name(name) if trace.rank is None and in_file == 1 else trace.rank,
        world_size=trace.world_size,
        start_ns=start,
        end_ns=start + round(figures.duration_us * 1000),
        steps=(min(steps), max(steps)) if steps else None,
    )
    drawn = None
    if timelines:
        from smmigrate.traces.page.timeline import timeline

        drawn = timeline(trace)
    return _Measured(recording, figures, file.label, trace.host, tuple(trace.warnings), drawn)
