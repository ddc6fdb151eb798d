"""What every profiler that goes into a script has in common."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import ClassVar

import libcst as cst

from smmigrate.codemods.options import ProfilerChoice
from smmigrate.codemods.python.context import Context
from smmigrate.codemods.training import definition, frameworks
from smmigrate.codemods.training.definition import Definition

NO_PROFILER = "no-profiler"

_RANGE = '''\
class $name($contextlib.ContextDecorator):
    """A named range that can be kept, entered again or used as a decorator."""

    def __init__(self, label):
        self.label, self.entered = label, []

    def __enter__(self):
        self.entered.append({function}(self.label))
        self.entered[-1].__enter__()
        return self

    def __exit__(self, *error):
        if self.entered:
            self.entered.pop().__exit__(*error)
'''


@dataclass(frozen=True)
class OldProfiler:
    imported_at: cst.CSTNode
    starts: list[cst.Call] = field(default_factory=list)
    stops: list[cst.Call] = field(default_factory=list)
    annotations: list[cst.Call] = field(default_factory=list)


@dataclass(frozen=True)
class Placed:
    """A profiler with start() and stop(), and the old starts and stops that now drive it."""

    profiler: Definition
    title: str
    calls: list[cst.Call]


class Row(ABC):
    """One kind of script, and the profiler that it gets."""

    rule: str  # Ends in "-profiler".
    title: str  # The profiler, as a finding names it.
    choices: ClassVar[tuple[ProfilerChoice, ...]]  # The values of --profiler that ask for it.
    range_function: ClassVar[str]  # Makes a context manager from a label. Starts with a module.
    # True if that context manager also decorates, can be kept, and returns itself when entered.
    range_is_reusable: ClassVar[bool] = False

    def __init__(self, context: Context, reason: str) -> None:
        """`reason` completes "because ...", as in "the script imports jax"."""
        self.context, self.program, self.edits = context, context.program, context.edits
        self.reason = reason
        self._definitions: dict[str, Definition] = {}

    @abstractmethod
    def trains_here(self) -> bool:
        """True if this file holds the training that `add` would profile."""

    @abstractmethod
    def add(self, old: OldProfiler) -> Placed | None:
        """Plan the profiler, or report why not. Old starts and stops not given back are removed."""

    def existing_profiler(self) -> cst.CSTNode | None:
        """Where the script profiles already."""
        return frameworks.existing_profiler(self.program)

    def unplaced_work(self) -> cst.CSTNode | None:
        """A sign of training, in a file where `trains_here` is false."""
        return None

    @property
    def range_title(self) -> str:
        return self.range_function

    def range_at(self, node: cst.CSTNode, *, entered_at_once: bool) -> str:
        """What to call at `node`, with a label, for a range."""
        module, _, rest = self.range_function.partition(".")
        if entered_at_once or self.range_is_reusable:
            return f"{self.context.imports.name(module, node)}.{rest}"
        return self.reusable_range(f"${self.range_function}", node)

    def reusable_range(self, function: str, node: cst.CSTNode) -> str:
        """A class round `function`, whose own ranges can be entered only once, and at once."""
        return self.definition("_TraceRange", _RANGE.format(function=function)).name_at(node)

    def definition(self, name: str, text: str, instance: str | None = None) -> Definition:
        """The one definition of this name, which `define` inserts if it has been used."""
        if name not in self._definitions:
            self._definitions[name] = Definition(self.context, name, text, instance)
        return self._definitions[name]

    def recorder(self, text: str) -> Definition:
        """The script's one profiler: an object with start(), step() and stop()."""
        return self.definition("_TrainingProfiler", text, "_profiler")

    def define(self) -> None:
        definition.insert(self.context, list(self._definitions.values()))

    def report_added(self, node: cst.CSTNode, what: str) -> None:
        message = f"{self.title} now records a few steps of {what}, because {self.reason}"
        self.context.fixed(self.rule, node, message)

    def refuse(self, node: cst.CSTNode, message: str) -> None:
        self.context.manual(NO_PROFILER, node, message)
