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

        if other := others.choose(context):
            return other
    evidence = frameworks.torch_evidence(program, choice)
    if evidence is None:
        return None
    if frameworks.imports_trainers(program):
        from smmigrate.codemods.training import trainers

        if row := trainers.choose(context):
            return row
    if choice == "nvtx":
        from smmigrate.codemods.training.nvtx.loop import NvtxLoop

        return NvtxLoop(context, "--profiler nvtx was given")
    return TorchLoop(context, evidence)
