"""`smmigrate rewrite`."""

from typing import get_args

import click

from smmigrate.cli.output import format_option, yes_option
from smmigrate.codemods.options import Options, ProfilerChoice, Schedule

_DEFAULT = Schedule()


def _parse_ranks(
    context: click.Context, parameter: click.Parameter, value: str | None
) -> tuple[int, ...]:
    if value is None:
        return ()
    parts = [part.strip() for part in value.split(",")]
    if not all(part.isdecimal() and len(part) < 10 for part in parts):
        raise click.BadParameter(f"{value!r} is not a list of ranks such as 0,1.")
    return tuple(sorted({int(part) for part in parts}))


def _check_trace_dir(
    context: click.Context, parameter: click.Parameter, value: str | None
) -> str | None:
    if value is not None and (not value.strip() or not value.isprintable() or "://" in value):
        raise click.BadParameter(f"{value!r} is not a folder on the training machine.")
    return value


def _steps(name: str, least: int, summary: str) -> click.Option:
    return click.Option(
        [f"--{name}"],
        type=click.IntRange(min=least),
        default=getattr(_DEFAULT, name),
        show_default=True,
        metavar="N",
        help=summary,
    )


@click.command("rewrite")
@click.argument("paths", nargs=-1, required=True, metavar="PATH...")
@click.option("--check", is_flag=True, help="Write nothing; exit 1 if anything would change.")
@click.option("--diff", is_flag=True, help="Write nothing; print a patch.")
@click.option("--instrument", is_flag=True, help="Also profile scripts that never used smprof.")
@click.option(
    "--exclude",
    multiple=True,
    metavar="PATTERN",
    help="Skip what matches, written as in .gitignore. Can be repeated.",
)
@format_option("sarif", "github")
@yes_option
@click.option(
    "--profiler",
    type=click.Choice(get_args(ProfilerChoice), case_sensitive=False),
    default="auto",
    show_default=True,
    help="What takes the Profiler's place. auto picks from each script's imports.",
)
@click.option(
    "--trace-dir",
    metavar="DIR",
    callback=_check_trace_dir,
    help="Where scripts write traces.  [default: $SM_OUTPUT_DATA_DIR/tensorboard/logs]",
)
@click.option(
    "--ranks",
    metavar="0,1",
    callback=_parse_ranks,
    help="Profile only these ranks.  [default: all]",
)
@click.option("--shapes/--no-shapes", default=True, help="Record tensor shapes.  [default: on]")
@click.option("--memory/--no-memory", default=True, help="Record allocations.  [default: on]")
@click.option("--stacks/--no-stacks", default=True, help="Record Python stacks.  [default: on]")
@click.pass_context
def command(
    context: click.Context,
    /,
    *,
    paths: tuple[str, ...],
    check: bool,
    diff: bool,
    instrument: bool,
    exclude: tuple[str, ...],
    output_format: str,
    yes: bool,
    profiler: ProfilerChoice,
    trace_dir: str | None,
    ranks: tuple[int, ...],
    shapes: bool,
    memory: bool,
    stacks: bool,
    **schedule: int,
) -> None:
    """Take SageMaker Profiler out of code and put each framework's own profiler in.

    Rewrites Python, notebooks, Dockerfiles, shell scripts and dependency files in place. What
    cannot be rewritten safely stays as it is and is reported.

    \b
    Exit status: 0 done; 1 work is left by hand, or pending under --check;
    2 a file could not be read or written.
    """
    if diff and output_format in ("sarif", "github"):
        raise click.UsageError(f"--format {output_format} cannot hold a patch. Use --check.")
    if instrument and profiler == "none":
        raise click.UsageError("--instrument adds a profiler, and --profiler none forbids one.")

    from smmigrate.cli.rewrite_output import print_report
    from smmigrate.rewrite.patch import patch_root
    from smmigrate.rewrite.plan import plan_rewrite
    from smmigrate.rewrite.write import write_all

    options = Options(
        profiler=profiler,
        instrument=instrument,
        trace_dir=trace_dir,
        schedule=Schedule(**schedule),
        record_shapes=shapes,
        profile_memory=memory,
        with_stack=stacks,
        ranks=ranks,
    )
    report = plan_rewrite(paths, options, exclude)
    if not (check or diff):
        report = write_all(report)
    print_report(report, output_format, patch_root(paths) if diff else None)
    context.exit(report.exit_code(check=check))


command.params += [
    _steps("wait", 0, "Steps to skip before each recording."),
    _steps("warmup", 0, "Steps to trace and throw away before each recording."),
    _steps("active", 1, "Steps in each recording."),
    _steps("repeat", 1, "Recordings in one run."),
]
