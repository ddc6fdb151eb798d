"""For a Profiler that was started in one file or process, round a loop that runs in another.

A condition crosses over in an environment variable: it reaches workers too, and neither side
breaks if the other is edited or never written.
"""

import sys

import libcst as cst

from smmigrate.codemods.python.context import Context
from smmigrate.codemods.python.edits import Change
from smmigrate.codemods.python.program import UNKNOWN, Program
from smmigrate.codemods.results import Handover
from smmigrate.codemods.training import frameworks
from smmigrate.codemods.training.calls import CallGraph
from smmigrate.codemods.training.lifetime import is_conditional

_TORCH_SWITCH, _SWITCH = "TORCH_PROFILER_ON", "TRAINING_PROFILER_ON"
OUT_OF_REACH = (
    "this switch is out of reach where training starts, so no profiler is added; "
    "run again with --instrument, and put its start() behind the same condition"
)
_LIBRARIES = {*sys.stdlib_module_names, "torch", "smprof", "smppy", UNKNOWN}


def handover(program: Program, graph: CallGraph, starts: list[cst.Call]) -> Handover:
    used = [call.func for call in program.calls]
    used += [argument.value for call in program.calls for argument in call.args]
    names = {name for node in used for name in program.qualified(node)}
    modules = {name.rpartition(".")[0] for name in names if name.split(".")[0] not in _LIBRARIES}
    conditional = any(is_conditional(program, graph, start) for start in starts)
    return Handover(tuple(sorted(filter(None, modules))), conditional)


def switch(context: Context) -> str:
    """The variable. Two files must agree on it, whatever each imports, so they use torch's."""
    options = context.options
    shared = options.trains_elsewhere or options.switched_elsewhere
    return _SWITCH if frameworks.other_framework(context.program) and not shared else _TORCH_SWITCH


def switch_on(context: Context, starts: list[cst.Call]) -> None:
    for start in starts:
        line = cst.parse_statement(switching_on(context, start))
        (assignment,) = cst.ensure_type(line, cst.SimpleStatementLine).body
        context.edits.replace(start, "None")
        context.edits.change(context.program.parent[start], _becoming(assignment))
        context.fixed("smprof-setup", start, "this now switches on the training loop's profiler")


def switching_on(context: Context, at: cst.CSTNode) -> str:
    return f'{context.imports.name("os", at)}.environ["{switch(context)}"] = "1"'


def is_switched_on(context: Context, at: cst.CSTNode) -> str:
    return f'{context.imports.name("os", at)}.environ.get("{switch(context)}")'


def _becoming(new: cst.BaseSmallStatement) -> Change:
    return lambda old: new.with_changes(semicolon=old.semicolon)
