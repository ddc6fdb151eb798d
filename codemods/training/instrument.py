"""Gives a script its one profiler, or says why it gets none."""

from smmigrate.codemods.python.context import Context
from smmigrate.codemods.python.syntax import last_name
from smmigrate.codemods.training import frameworks, remote
from smmigrate.codemods.training.calls import CallGraph
from smmigrate.codemods.training.row import NO_PROFILER, OldProfiler, Placed, Row

_TRAINING_CALLS = (*frameworks.OTHER_TRAINING_CALLS, "backward")
_BUILT_INDIRECTLY = (
    "this seems to build a trainer through Hydra or functools.partial, where its callbacks cannot "
    "be seen, so no profiler is added; call the trainer's class directly and run again with "
    "--instrument, or, for PyTorch, use `smmigrate profile`"
)


def instrument(context: Context, row: Row | None, old: OldProfiler | None) -> Placed | None:
    """Plan the profiler's start, steps and stop. The caller ends with `row.define()`."""
    program, choice = context.program, context.options.profiler
    if choice == "none":
        return None
    trains_here = row.trains_here() if row else frameworks.other_framework(program)
    if old and old.starts and not trains_here:
        context.handover = remote.handover(program, CallGraph(program), old.starts)
        if context.options.trains_elsewhere:
            if context.handover.conditional:
                remote.switch_on(context, old.starts)
            return None
    if row is None:
        _report_no_framework(context, old)
    elif existing := row.existing_profiler():
        context.note(NO_PROFILER, existing, "the script profiles already, so it gets no second one")
    elif not trains_here:
        _report_no_loop(row, old)
    elif choice not in ("auto", *row.choices):
        row.refuse(
            [*old.starts, old.imported_at][0] if old else row.unplaced_work() or program.module,
            f"--profiler {choice} does not fit, because {row.reason}, so no profiler is added; "
            f"for {row.title}, run again with --instrument and without --profiler",
        )
    else:
        return row.add(old or OldProfiler(program.module))
    return None


def _report_no_framework(context: Context, old: OldProfiler | None) -> None:
    program = context.program
    framework = frameworks.other_framework(program)
    calls = [call for call in program.calls if last_name(call.func) in _TRAINING_CALLS]
    if framework and (old or calls):
        context.manual(
            NO_PROFILER,
            [*old.starts, old.imported_at][0] if old else calls[0],
            f"this script trains with {framework}, so it gets no torch.profiler; "
            f"add {framework}'s own profiler if you still want traces",
        )
    elif old or any(map(frameworks.is_backward, calls)):
        context.manual(
            NO_PROFILER,
            [*old.starts, old.imported_at][0] if old else calls[0],
            "nothing here shows that this is PyTorch code, so it gets no torch.profiler and keeps "
            "no annotation; if it is, rewrite the original with --profiler torch",
        )
    elif indirect := frameworks.indirect_trainer(program):
        context.manual(NO_PROFILER, indirect, _BUILT_INDIRECTLY)


def _report_no_loop(row: Row, old: OldProfiler | None) -> None:
    work = row.unplaced_work()
    trainer = frameworks.trainer_library(row.program)
    if trainer and trainer[0] == "Composer":
        row.refuse(
            trainer[1],
            "Composer's Trainer owns the training loop, so no profiler is added; "
            "use the trainer's profiler option or a callback",
        )
    elif indirect := frameworks.indirect_trainer(row.program):
        row.refuse(indirect, _BUILT_INDIRECTLY)
    elif not trainer and (foreign := frameworks.foreign_trainer(row.program)):
        row.refuse(
            foreign,
            "this trainer's class is in another module, so what it takes cannot be seen and no "
            "profiler is added; give it a callback that starts, steps and stops "
            f"{row.title}, or use `smmigrate profile`",
        )
    elif (old and old.starts) or (work and not old):
        row.refuse(
            [*(old.starts if old else ()), work or row.program.module][0],
            "found no training loop in this file, so it gets no profiler; if the loop is in "
            "another, run `smmigrate rewrite --instrument` on that one and move any condition "
            f"for profiling there, and otherwise add {row.title} by hand",
        )
    elif trainer and not old:
        message = "no trainer that takes callbacks is seen to train here, so no profiler is added"
        row.context.note(NO_PROFILER, trainer[1], message)
    elif old:
        row.context.note(
            NO_PROFILER,
            old.imported_at,
            "no training loop is in this file; its ranges appear in the trace of the one that has",
        )
