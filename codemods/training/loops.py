"""Finds the loops whose iterations are training steps."""

import re
from dataclasses import dataclass

import libcst as cst

from smmigrate.codemods.python.edits import Edits
from smmigrate.codemods.python.program import Program
from smmigrate.codemods.python.syntax import last_name
from smmigrate.codemods.python.tree import Comprehension, Loop
from smmigrate.codemods.training.calls import CallGraph
from smmigrate.codemods.training.frameworks import is_backward

_OPTIMIZER_NAME = re.compile(r"(^|_)opt(im\w*|[A-Z0-9_]\w*)?$|[oO]ptimi[sz]er")
_OTHER_STEPPER = re.compile(r"sched|^lr|_lr|env|prof|timer|bar$|ema$", re.IGNORECASE)
_STEP_NAME = re.compile(r"_?(train|training|fit)_(one_|on_)?(step|batch|iter|iteration)")


@dataclass(frozen=True)
class Training:
    loops: list[Loop]
    # The calls that finish a step, directly or through others: the optimizer's, else backward.
    work: set[cst.Call]
    learning: set[cst.Call]  # The calls that lead to backward.
    graph: CallGraph


def find_training(edits: Edits) -> Training:
    program = edits.program
    graph = CallGraph(program)
    live = [call for call in program.calls if not edits.is_gone(call)]
    backwards = [call for call in live if is_backward(call)]
    # A loss scaler or helper from another file may hide backward, but not a known optimizer.
    seeds = backwards or [call for call in live if _steps_torch_optimizer(program, call)]
    updates = [call for call in live if _is_update(program, call, backwards)]
    return training_from(edits, graph, seeds, updates)


def training_from(
    edits: Edits, graph: CallGraph, seeds: list[cst.Call], updates: list[cst.Call]
) -> Training:
    """`seeds` are the calls that work out gradients, and `updates` those that apply them."""
    program = edits.program
    seeds = seeds or [
        call
        for call in program.calls
        if _is_imported_step(program, call) and not edits.is_gone(call)
    ]
    learning = graph.reaching(seeds)
    for work in (graph.reaching(updates), learning):
        loops = {loop for seed in seeds for loop in _first_loops(program, graph, seed, work, set())}
        loops = _one_per_iteration(program, graph, loops, learning)
        if loops:
            return Training(sorted(loops, key=program.start.__getitem__), work, learning, graph)
    return Training([], learning, learning, graph)


def outermost_loops(program: Program, training: Training) -> list[Loop]:
    """The loops, in any function, whose one run is the whole of training."""
    roots = {
        root for loop in training.loops for root in _roots(program, training.graph, loop, set())
    }
    return sorted(roots, key=program.start.__getitem__)


def _steps_torch_optimizer(program: Program, call: cst.Call) -> bool:
    if not (isinstance(call.func, cst.Attribute) and call.func.attr.value == "step"):
        return False
    return any(
        name.startswith("torch.optim.") and "scheduler" not in name and "swa_utils" not in name
        for binding in program.bindings(call.func.value)
        if isinstance(binding.value, cst.Call)
        for name in program.qualified(binding.value.func)
    )


def _is_imported_step(program: Program, call: cst.Call) -> bool:
    defined_here = any(isinstance(b.site, cst.FunctionDef) for b in program.bindings(call.func))
    return not defined_here and bool(_STEP_NAME.fullmatch(last_name(call.func)))


def _is_update(program: Program, call: cst.Call, backwards: list[cst.Call]) -> bool:
    if program.denotes(call.func, "torch_xla.core.xla_model.optimizer_step"):
        return True
    if not (isinstance(call.func, cst.Attribute) and call.func.attr.value == "step"):
        return False
    owner = last_name(call.func.value)
    named = _OPTIMIZER_NAME.search(owner) or "scaler" in owner.lower()
    block = program.parent[program.statement(call)]
    follows_backward = not call.args and any(
        program.within(backward, block) and program.precedes(backward, call)
        for backward in backwards
    )
    plausible = (named or follows_backward) and not _OTHER_STEPPER.search(owner)
    return _steps_torch_optimizer(program, call) or bool(plausible)


def _first_loops(
    program: Program, graph: CallGraph, call: cst.Call, work: set[cst.Call], seen: set[cst.Call]
) -> set[Loop]:
    """On each way up from `call`, the first loop that also does `work`."""
    if call in seen or any(isinstance(o, Comprehension) for o in program.ancestors(call)):
        return set()
    seen.add(call)
    function = program.function(call)
    for loop in () if function in graph.compiled else program.loops(call):
        if any(program.within(site, loop.body) for site in work):
            return {loop}
    callers = graph.callers.get(function, []) if function else []
    return {loop for site in callers for loop in _first_loops(program, graph, site, work, seen)}


def _one_per_iteration(
    program: Program, graph: CallGraph, loops: set[Loop], learning: set[cst.Call]
) -> set[Loop]:
    """Drop a loop that runs inside another training loop, as a GAN's critic loop does."""

    def is_inside_another(loop: Loop) -> bool:
        calls = graph.reaching([call for call in learning if program.within(call, loop.body)])
        others = [other for other in loops if other is not loop and not program.within(other, loop)]
        return any(program.within(call, other.body) for call in calls for other in others)

    return {loop for loop in loops if not is_inside_another(loop)}


def _roots(
    program: Program, graph: CallGraph, node: cst.CSTNode, seen: set[cst.CSTNode]
) -> set[Loop]:
    """The outermost loop on each way up from `node`, which may be `node` itself."""
    if node in seen:
        return set()
    own = program.loops(node)[-1:] or ([node] if isinstance(node, Loop) else [])
    function = program.function(node)
    callers = graph.callers.get(function, []) if function else []
    above = [_roots(program, graph, call, seen | {node}) for call in callers]
    return {root for roots in above or [set()] for root in roots or own}
