"""The row for a hand-written PyTorch loop under --profiler nvtx."""

from functools import cached_property, partial
from itertools import groupby

import libcst as cst

from smmigrate.codemods.python.syntax import last_name
from smmigrate.codemods.python.tree import Loop, children
from smmigrate.codemods.training.definition import Definition
from smmigrate.codemods.training.loop_row import LoopRow
from smmigrate.codemods.training.nvtx import recorder
from smmigrate.codemods.training.nvtx.phases import find_phases, iterates_over_data, pauses
from smmigrate.codemods.training.row import OldProfiler, Placed

_PHASES = ("data", "forward", "backward", "optimizer")
_PUSHES = ("range_push", "push_range")
_MARKERS = ("range", "annotate", *_PUSHES)
# A range cannot be taken back, so a step that began with its fetch would leave an empty one
# whenever the batches ran out. Leaving a loop early closes its generator, and so the ranges.
_STEPS = '''\
def $name(batches):
    """The same batches. Each step lasts until the next arrives, so it holds a wait for data."""
    with $contextlib.ExitStack() as ranges:
        ranges.enter_context({range}("data"))
        for batch in batches:
            ranges.close()
            ranges.enter_context({profiler})
            ranges.enter_context({range}("step"))
            yield batch
            del batch
            ranges.enter_context({range}("data"))
'''


class NvtxLoop(LoopRow):
    """Each range is inside a `with` block, so it ends on every way out."""

    rule = recorder.RULE
    title = recorder.TITLE
    choices = ("nvtx",)

    @property
    def range_title(self) -> str:
        return recorder.RANGE

    def range_at(self, node: cst.CSTNode, *, entered_at_once: bool) -> str:
        return recorder.annotation_range(self, node, entered_at_once=entered_at_once)

    def recorder_text(self) -> str:
        return recorder.nvtx_recorder(self.context.options)

    def add(self, old: OldProfiler) -> Placed | None:
        placed = super().add(old)
        if placed:
            phases: dict[cst.CSTNode, str] = {}
            for loop in self.training.loops:
                phases |= self._mark_loop(loop, placed.profiler, self._labels_in(loop, old))
            self._mark_phases(phases)
            self.context.note(self.rule, self.training.loops[0], recorder.HOW_TO_RUN)
        return placed

    def _own_markers(self, names: tuple[str, ...]) -> list[cst.Call]:
        return [
            call
            for call in self.program.calls
            if call.args
            and last_name(call.func) in names
            and any("nvtx" in name for name in self.program.qualified(call.func))
        ]

    def _labels_in(self, loop: Loop, old: OldProfiler) -> set[str]:
        """The ranges that the script marks itself in this loop."""
        return recorder.labels(
            call
            for call in (*old.annotations, *self._own_markers(_MARKERS))
            if self.training.graph.runs(loop.body, call) or self._decorates_part_of(loop, call)
        )

    @cached_property
    def _steps_nest(self) -> bool:
        """False where a pop inside a step, or while it is paused, might end the step's range."""
        nodes = (node for loop in self.training.loops for node in self.program.walk(loop))
        return not (self._own_markers(_PUSHES) or any(map(pauses, nodes)))

    def _decorates_part_of(self, loop: Loop, call: cst.Call) -> bool:
        program, graph = self.program, self.training.graph
        decorated = program.parent[program.parent[call]]
        if not isinstance(decorated, cst.FunctionDef):
            return False
        callers = graph.callers.get(decorated, ())
        return decorated.name.value == "forward" or any(graph.runs(loop.body, c) for c in callers)

    def _mark_loop(
        self, loop: Loop, profiler: Definition, marked: set[str]
    ) -> dict[cst.CSTNode, str]:
        """Mark the step and its data, and return the statements that still need a range."""
        edits, name = self.edits, recorder.nvtx_range(self, loop, nests=self._steps_nest)
        phases = find_phases(edits, self.training, loop)
        found = {*marked, *phases.values()}
        if isinstance(loop, cst.For) and iterates_over_data(loop):
            text = _STEPS.format(range=name, profiler=profiler.name_at(loop))
            edits.change(loop, partial(_over, self.definition("_nvtx_steps", text).name_at(loop)))
            found.add("data")
        else:
            edits.enclose_block(loop.body, f'{profiler.name_at(loop)}, {name}("step")')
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


def _over(function: str, loop: cst.For) -> cst.For:
    """The same loop, over what `function` makes of its batches."""
    return loop.with_changes(
        iter=cst.Call(cst.Name(function), [cst.Arg(loop.iter)]),
        whitespace_after_in=cst.SimpleWhitespace(loop.whitespace_after_in.value or " "),
    )
