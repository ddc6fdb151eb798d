"""Picks the row for a script that does not train with plain PyTorch."""

import libcst as cst

from smmigrate.codemods.markers import SMPROF_WORDS
from smmigrate.codemods.python.context import Context
from smmigrate.codemods.python.program import Program
from smmigrate.codemods.python.syntax import last_name
from smmigrate.codemods.training import frameworks
from smmigrate.codemods.training.loops import find_training
from smmigrate.codemods.training.others import keras_models, keras_rows, loop_rows
from smmigrate.codemods.training.others.gradients import (
    find_gradient_training,
    is_tape,
    is_transform,
)
from smmigrate.codemods.training.others.recorder import Presence
from smmigrate.codemods.training.others.rows import BackendRow

_Rows = dict[str | None, type[BackendRow]]

_FIT_ROWS: _Rows = {
    "tensorflow": keras_rows.KerasOnTensorFlow,
    "jax": keras_rows.KerasOnJax,
    "torch": keras_rows.KerasOnTorch,
    None: keras_rows.KerasOnAnyBackend,
}
_LOOP_ROWS: _Rows = {
    "tensorflow": loop_rows.TensorFlowLoop,
    "jax": loop_rows.JaxLoop,
    "torch": loop_rows.KerasLoopOnTorch,
    "xla": loop_rows.XlaLoop,
    None: loop_rows.KerasLoop,
}
_PACKAGES = {
    "jax": ("jax", "flax"),
    "tensorflow": ("tensorflow", "tf_keras"),
    "xla": ("torch_xla",),
}
_ANNOTATIONS = [f"{p}.{name}" for p in SMPROF_WORDS for name in ("annotate", "annotation_begin")]


def choose(context: Context) -> BackendRow | None:
    """The row for the framework that trains here. None leaves the script to the PyTorch rows."""
    program, choice = context.program, context.options.profiler
    shown = frameworks.other_framework(program)
    if shown == "torch_xla":
        return _loop_row(context, "xla")
    if _fits_with_keras(context):
        return _keras_row(context, _FIT_ROWS)
    if shown is None:
        is_torch = frameworks.torch_evidence(program, choice) is not None
        fits = choice in _PACKAGES and (choice == "xla" or not is_torch)
        return _loop_row(context, choice) if fits else None
    imported = [name for name in ("jax", "tensorflow") if _imports(program, name)]
    if choice in imported:
        return _loop_row(context, choice)
    if trains := _differentiates_with(program, imported):
        return _loop_row(context, trains)
    if "keras" in program.imported_packages:
        return _keras_row(context, _LOOP_ROWS)
    if not imported:
        return None
    return _loop_row(context, imported[0])


def _fits_with_keras(context: Context) -> bool:
    program = context.program
    has_keras = "keras" in program.imported_packages or _imports(program, "tensorflow")
    calls = keras_models.fit_calls(program) if has_keras else []
    fits = [call for call in calls if keras_models.is_keras_fit(program, call)]
    if not fits:
        return False
    unmeasured = all(_is_outside_old_profiler(program, fit) for fit in fits)
    if unmeasured and find_gradient_training(context.edits).loops:
        return False
    has_torch_loop = "torch" in program.imported_packages and find_training(context.edits).loops
    return not has_torch_loop and not frameworks.trainer_library(program)


def _is_outside_old_profiler(program: Program, fit: cst.Call) -> bool:
    """True if `fit` stands above every start, or below every stop, in the same function."""
    starts, stops = (
        [call for call in program.calls if last_name(call.func) == name]
        for name in ("start_profiling", "stop_profiling")
    )
    if any(program.function(call) is not program.function(fit) for call in (*starts, *stops)):
        return False
    early = bool(starts) and all(program.precedes(fit, start) for start in starts)
    return early or (bool(stops) and all(program.precedes(stop, fit) for stop in stops))


def _differentiates_with(program: Program, imported: list[str]) -> str | None:
    """JAX scripts often load their data with TensorFlow, so the imports alone do not tell."""
    if "jax" in imported and any(is_transform(program, call.func) for call in program.calls):
        return "jax"
    return "tensorflow" if "tensorflow" in imported and any(map(is_tape, program.calls)) else None


def _loop_row(context: Context, name: str) -> BackendRow:
    program = context.program
    packages = [package for package in _PACKAGES[name] if package in program.imported_packages]
    forced = context.options.profiler == name
    reason = f"--profiler {name} was given" if forced else f"the script imports {packages[0]}"
    return _LOOP_ROWS[name](context, reason, _presence(program, name))


def _keras_row(context: Context, rows: _Rows) -> BackendRow:
    program, choice = context.program, context.options.profiler
    used, backend = keras_models.flavours(program), keras_models.fixed_backend(program)
    if backend and backend in _FIT_ROWS and _requires(program, "keras", "tensorflow"):
        reason = f"the script sets KERAS_BACKEND to {backend}"
        return rows[backend](context, reason, Presence.CERTAIN)
    if "keras" not in used:
        reason = f"the script uses {used[0] if used else 'tensorflow'}"
        return rows["tensorflow"](context, reason, _presence(program, "tensorflow"))
    is_loaded = _requires(program, "keras")
    presence = Presence.KERAS_BACKEND if is_loaded else Presence.LATE_KERAS_BACKEND
    if choice in _FIT_ROWS:
        return rows[choice](context, f"--profiler {choice} was given", presence)
    if "tensorflow" in program.imported_packages and not keras_models.names_a_backend(program):
        return rows["tensorflow"](context, "the script imports keras and tensorflow", presence)
    return rows[None](context, "the script imports keras and leaves its back end open", presence)


def _presence(program: Program, name: str) -> Presence:
    return Presence.CERTAIN if _requires(program, *_PACKAGES[name]) else Presence.IF_LOADED


def _imports(program: Program, name: str) -> bool:
    return any(package in program.imported_packages for package in _PACKAGES[name])


def _requires(program: Program, *packages: str) -> bool:
    """True if one of `packages` is always imported, above the script's first annotation."""
    annotations = [call for call in program.calls if program.denotes(call.func, *_ANNOTATIONS)]
    return any(
        program.parent[program.statement(line)] is program.module
        and all(program.precedes(line, call) for call in annotations)
        for package in packages
        for line in program.imported_packages.get(package, ())
    )
