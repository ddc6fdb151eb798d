"""Puts a profiler's start, steps and stop round a hand-written training loop."""

from abc import abstractmethod
from functools import cached_property

import libcst as cst

from smmigrate.codemods.python.tree import Loop
from smmigrate.codemods.training import frameworks, remote
from smmigrate.codemods.training.definition import Definition
from smmigrate.codemods.training.lifetime import (
    Lifetime,
    can_test_at,
    common_switch,
    is_conditional,
)
from smmigrate.codemods.training.loops import Training, find_training
from smmigrate.codemods.training.row import OldProfiler, Placed, Row
from smmigrate.codemods.training.steps import place_step


class LoopRow(Row):
    @abstractmethod
    def recorder_text(self) -> str:
        """A class with start(), step() and stop(), as a `Definition` takes it."""

    def find_training(self) -> Training:
        return find_training(self.edits)

    def add_step(self, loop: Loop, profiler: Definition) -> None:
        profiler.name_at(place_step(self.edits, self.training, loop, f"{profiler.name}.step()"))

    @cached_property
    def training(self) -> Training:
        return self.find_training()

    def trains_here(self) -> bool:
        return bool(self.training.loops)

    def unplaced_work(self) -> cst.CSTNode | None:
        return min(self.training.work, key=self.program.start.__getitem__, default=None)

    def add(self, old: OldProfiler) -> Placed | None:
        plan = _Plan(self, old)
        if refusal := plan.refusal():
            self.refuse(*refusal)
            return None
        return plan.add()


class _Plan:
    def __init__(self, row: LoopRow, old: OldProfiler) -> None:
        self.row, self.context, self.old = row, row.context, old
        self.lifetime = Lifetime(row.program, row.training)
        self.spawn = self.lifetime.spawn_without(old.starts)
        self.starts = [] if self.spawn else old.starts
        self.switched_here = bool(self.spawn) and any(
            is_conditional(row.program, row.training.graph, start) for start in old.starts
        )
        self.switch = None if old.starts else common_switch(row.edits, old.annotations)

    def refusal(self) -> tuple[cst.CSTNode, str] | None:
        lifetime, old, edits, title = self.lifetime, self.old, self.context.edits, self.row.title
        if suspect := frameworks.suspected_profiler(self.context.program):
            return suspect, frameworks.SUSPECT
        if thread := lifetime.thread():
            return thread, (
                "training runs in a thread, where no exit hook can stop a profiler, "
                f"so none is added; start and stop {title} in that thread"
            )
        if self.starts and all(map(lifetime.follows_training, self.starts)):
            return old.starts[0], (
                "the Profiler started only after training, so there are no steps to record; "
                f"start and stop {title} round what it measured"
            )
        if self.switch and not all(can_test_at(edits, self.switch, r) for r in lifetime.roots):
            return self.switch, remote.OUT_OF_REACH
        return None

    def add(self) -> Placed:
        row, lifetime, roots = self.row, self.lifetime, self.lifetime.roots
        edits, profiler = row.edits, row.recorder(row.recorder_text())
        for loop in row.training.loops:
            row.add_step(loop, profiler)
            row.report_added(loop, "this loop")
        for root in () if self.starts else roots:
            start = f"{profiler.name_at(root)}.start()"
            condition = self._condition(root)
            edits.insert_before(root, f"if {condition}:\n    {start}" if condition else start)
        if self.switched_here:
            remote.switch_on(self.context, self.old.starts)
        # Any other stop might cut the window short. The schedule ends it instead.
        stops = [stop for stop in self.old.stops if self.starts and lifetime.follows_training(stop)]
        if not stops and len(roots) == 1 and lifetime.runs_once(roots[0]):
            edits.insert_after(roots[0], f"{profiler.name_at(roots[0])}.stop()")
        return Placed(profiler, row.title, [*self.starts, *stops])

    def _condition(self, root: Loop) -> str | None:
        if self.switched_here or self.context.options.switched_elsewhere:
            return remote.is_switched_on(self.context, root)
        return self.context.program.code(self.switch) if self.switch else None
