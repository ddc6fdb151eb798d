"""The row for a hand-written PyTorch loop under --profiler nvtx."""

from itertools import groupby

import libcst as cst

from smmigrate.codemods.python.syntax import last_name, string_value
from smmigrate.codemods.python.tree import Loop, children
from smmigrate.codemods.training import frameworks
from smmigrate.codemods.training.definition import Definition
from smmigrate.codemods.training.loop_row import LoopRow
from smmigrate.codemods.training.nvtx import recorder
from smmigrate.codemods.training.nvtx.phases import find_phases, iterates_over_data
from smmigrate.codemods.training.row import OldProfiler, Placed

_PHASES = ("data", "forward", "backward", "optimizer")
_MARKERS = ("range", "range_push", "annotate", "push_range")
_BATCHES = '''\
class $name:
    """The same batches, with a range round the wait for each."""

    def __init__(self, batches):
        self.batches = iter(batches)

    def __iter__(self):
        return self

    def __next__(self):
        with {range}("data"):
            return next(self.batches)
'''


class NvtxLoop(LoopRow):
    """Each range is a `with` block, so it ends on every way out."""

    rule = recorder.RULE
    title = recorder.TITLE
    choices = ("nvtx",)

    @property
    def range_title(self) -> str:
        return recorder.RANGE

    def range_at(self, node: cst.CSTNode, *, entered_at_once: bool) -> str:
        return recorder.annotation_range(self, node, entered_at_once=entered_at_once)

    def existing_profiler(self) -> cst.CSTNode | None:
        return frameworks.existing_profiler(self.program)

    def recorder_text(self) -> str:
        return recorder.nvtx_recorder(self.context.options, moves_on_exit=True)

    def add(self, old: OldProfiler) -> Placed | None:
        placed = super().add(old)
        if placed:
            phases: dict[cst.CSTNode, str] = {}
            for loop in self.training.loops:
                phases |= self._mark_loop(loop, placed.profiler, self._labels_in(loop, old))
            self._mark_phases(phases)
            self.context.note(self.rule, self.training.loops[0], recorder.HOW_TO_RUN)
        return placed

    def _labels_in(self, loop: Loop, old: OldProfiler) -> set[str | None]:
        """The ranges that the script marks itself in this loop."""
        program = self.program
        calls = [
            call
            for call in program.calls
            if call.args and last_name(call.func) in _MARKERS and "nvtx" in program.code(call.func)
        ]
        return {
            string_value(call.args[0].value)
            for call in (*old.annotations, *calls)
            if self.training.graph.runs(loop.body, call) or self._decorates_part_of(loop, call)
        }

    def _decorates_part_of(self, loop: Loop, call: cst.Call) -> bool:
        program, graph = self.program, self.training.graph
        decorated = program.parent[program.parent[call]]
        if not isinstance(decorated, cst.FunctionDef):
            return False
        callers = graph.callers.get(decorated, ())
        return decorated.name.value == "forward" or any(graph.runs(loop.body, c) for c in callers)

    def _mark_loop(
        self, loop: Loop, profiler: Definition, marked: set[str | None]
    ) -> dict[cst.CSTNode, str]:
        """Mark the step and its data, and return the statements that still need a range."""
        edits, name = self.edits, recorder.nvtx_range(self, loop, nests=True)
        phases = find_phases(edits, self.training, loop)
        step = [] if "step" in marked else [f'{name}("step")']
        edits.enclose_block(loop.body, ", ".join([profiler.name_at(loop), *step]))
        found = {*marked, *phases.values()}
        if "data" not in found and isinstance(loop, cst.For) and iterates_over_data(loop):
            batches = self.definition("_NvtxBatches", _BATCHES.format(range=name)).name_at(loop)
            edits.change(loop.iter, lambda old: cst.Call(cst.Name(batches), [cst.Arg(old)]))
            found.add("data")
        if missing := [phase for phase in _PHASES if phase not in found]:
            self.context.note(
                self.rule,
                loop,
                f"no statement here is clearly the {' or '.join(missing)} phase; to see one in "
                f'the trace, put `with {name}("{missing[0]}"):` round it',
            )
        return {unit: phase for unit, phase in phases.items() if phase not in marked}

    def _mark_phases(self, phases: dict[cst.CSTNode, str]) -> None:
        program = self.program
        for holder in dict.fromkeys(program.parent[unit] for unit in phases):
            siblings = list(children(holder))
            for phase, run in groupby(siblings, phases.get):
                if phase:
                    units = list(run)
                    name = recorder.nvtx_range(self, units[0], nests=True)
                    self.edits.enclose(units[0], units[-1], f'{name}("{phase}")')
