"""A script's own TensorBoard callback as the profiler of Keras on TensorFlow."""

import libcst as cst

from smmigrate.codemods.options import Options
from smmigrate.codemods.python.appending import with_argument
from smmigrate.codemods.python.edits import Edits
from smmigrate.codemods.python.program import Program
from smmigrate.codemods.python.syntax import last_name
from smmigrate.codemods.training.callbacks import argument
from smmigrate.codemods.training.others.keras_models import CALLBACKS_POSITION
from smmigrate.codemods.training.others.recorder import skipped_steps

_LIST_METHODS = ("append", "extend", "insert")
_PROFILE_BATCH_POSITION = 6


def can_honour(options: Options) -> bool:
    """`profile_batch` names one window, on every rank, and writes beside the callback's logs."""
    return options.schedule.repeat == 1 and options.trace_dir is None and not options.ranks


def merge(edits: Edits, board: cst.Call, options: Options, condition: str | None) -> None:
    """Make the callback profile, where `condition` holds."""
    skip = skipped_steps(options)
    batches = f"({skip + 1}, {skip + options.schedule.active})"  # From 1, with both ends.
    if condition:
        batches += f" if {condition} else 0"
    if switched_off := argument(board, "profile_batch"):
        edits.replace(switched_off.value, batches)
    else:
        edits.change(board, lambda call: with_argument(call, "profile_batch", batches))


def board_given_to(program: Program, fit: cst.Call, keras: str) -> cst.Call | None:
    """The TensorBoard callback that `fit` gets whenever it runs, if its arguments are plain."""
    given = argument(fit, "callbacks", CALLBACKS_POSITION[last_name(fit.func)])
    for call in _certain_calls(program, given.value, set()) if given else ():
        positional = [each for each in call.args if not each.keyword]
        is_plain = len(positional) <= _PROFILE_BATCH_POSITION and not any(a.star for a in call.args)
        if is_plain and program.qualified(call.func) == {f"{keras}.callbacks.TensorBoard"}:
            return call
    return None


def _certain_calls(program: Program, node: cst.CSTNode, seen: set[cst.CSTNode]) -> list[cst.Call]:
    """The calls whose results are in the list `node` on every path."""
    if node in seen:
        return []
    parts: list[cst.CSTNode] = []
    match node:
        case cst.Call():
            return [node]
        case cst.List() | cst.Tuple():
            parts = [element.value for element in node.elements]
        case cst.BinaryOperation(operator=cst.Add()):
            parts = [node.left, node.right]
        case cst.Name():
            parts = _certain_parts(program, node)
    return [call for part in parts for call in _certain_calls(program, part, seen | {node})]


def _certain_parts(program: Program, read: cst.Name) -> list[cst.CSTNode]:
    """A variable's one value, and what is always added to it before `read`."""
    bindings = program.bindings(read)
    grown = [b.site for b in bindings if isinstance(b.site, cst.AugAssign)]
    assigned = [b for b in bindings if b.site not in grown]
    if len(assigned) != 1 or assigned[0].value is None:
        return []
    parts: list[cst.CSTNode] = [assigned[0].value]
    parts += [site.value for site in grown if program.dominates(site, read)]
    for use in program.reads(assigned[0]):
        method = program.parent[use]
        call = program.parent[method]
        if last_name(method) in _LIST_METHODS and isinstance(call, cst.Call) and call.args:
            parts += [call.args[-1].value] if program.dominates(call, read) else []
    return parts
