"""What the caller can ask of the Python codemods. This module does not import libcst."""

from dataclasses import dataclass
from typing import Literal

ProfilerChoice = Literal["auto", "torch", "nvtx", "tensorflow", "jax", "xla", "none"]

# A notebook is rewritten as one module. Calls to these names stand in for what is not Python:
# `CELL_MARKER(n)` on a line of its own starts a cell, and `MAGIC_MARKER(n, a, b)` replaces an
# IPython line that mentions the variables a and b.
CELL_MARKER = "__smmigrate_cell__"
MAGIC_MARKER = "__smmigrate_magic__"


@dataclass(frozen=True)
class Schedule:
    wait: int = 1
    warmup: int = 1
    active: int = 3
    repeat: int = 1


@dataclass(frozen=True)
class Options:
    profiler: ProfilerChoice = "auto"
    instrument: bool = False  # Add a profiler even if the script never used smprof.
    trace_dir: str | None = None
    schedule: Schedule = Schedule()
    record_shapes: bool = True
    profile_memory: bool = True
    with_stack: bool = True
    ranks: tuple[int, ...] = ()  # Empty means every rank.
    # For a Profiler that one file started round a loop in another:
    trains_elsewhere: bool = False  # The other file has taken the profiler.
    switched_elsewhere: bool = False  # The other file decides whether this one profiles.
    # Module-level names and attributes of this file that other files use, and so must stay.
    shared_names: frozenset[str] = frozenset()
    shared_attributes: frozenset[str] = frozenset()
