"""Picks the profiler that fits a script. Each is loaded only when a script needs it."""

from smmigrate.codemods.python.context import Context
from smmigrate.codemods.training import frameworks
from smmigrate.codemods.training.row import Row
from smmigrate.codemods.training.torch_profiler import TorchLoop


def choose(context: Context) -> Row | None:
    """What the script shows comes first: --profiler never puts in a framework that it lacks."""
    program, choice = context.program, context.options.profiler
    if choice == "none":
        return None
    if choice in ("tensorflow", "jax", "xla") or frameworks.imports_another(program):
        from smmigrate.codemods.training import others

        if row := others.choose(context):
            return row
    evidence = frameworks.torch_evidence(program, choice)
    return TorchLoop(context, evidence) if evidence else None
