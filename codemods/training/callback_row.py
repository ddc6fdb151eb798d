"""Drives a profiler from a callback, where a library owns the training loop."""

from abc import abstractmethod
from functools import cached_property

import libcst as cst

from smmigrate.codemods.training import frameworks, remote
from smmigrate.codemods.training.calls import CallGraph
from smmigrate.codemods.training.lifetime import can_test_at, common_switch, is_conditional
from smmigrate.codemods.training.row import OldProfiler, Placed, Row


class CallbackRow(Row):
    """The old start may run before or after the trainer is built, or in another process.

    So a condition on it becomes an environment variable, which the callback reads at each batch.
    """

    @abstractmethod
    def find_sites(self) -> list[cst.Call]:
        """The calls that take the callback."""

    @abstractmethod
    def add_at(self, site: cst.Call, *, switched: bool) -> None:
        """Plan the callback for this call, and report it."""

    def refusal(self, site: cst.Call) -> str | None:
        """Why this call cannot take the callback, with what to do by hand."""
        return None

    def start_code(self, profiler: str, depth: int, *, switched: bool, call: str = "start") -> str:
        """The lines of a hook that start `profiler`, for a definition's text."""
        indent = "    " * depth
        test = f'{indent}if $os.environ.get("{remote.switch(self.context)}"):\n    '
        return f"{test if switched else ''}{indent}{profiler}.{call}()"

    @cached_property
    def sites(self) -> list[cst.Call]:
        return self.find_sites()

    def trains_here(self) -> bool:
        return bool(self.sites)

    def unplaced_work(self) -> cst.CSTNode | None:
        return next(iter(self.sites), None)

    def add(self, old: OldProfiler) -> Placed | None:
        context, program = self.context, self.program
        if suspect := frameworks.suspected_profiler(program):
            self.refuse(suspect, frameworks.SUSPECT)
            return None
        refusals = {site: reason for site in self.sites if (reason := self.refusal(site))}
        sites = [site for site in self.sites if site not in refusals]
        switch = None if old.starts else common_switch(self.edits, old.annotations)
        for site, reason in refusals.items():
            self.refuse(site, reason)
        if switch and not all(can_test_at(self.edits, switch, site) for site in sites):
            self.refuse(switch, remote.OUT_OF_REACH)
            return None
        graph = CallGraph(program)
        conditional = bool(old.starts) and all(
            is_conditional(program, graph, start) for start in old.starts
        )
        if conditional and sites:
            remote.switch_on(context, old.starts)
        switched = conditional or switch is not None or context.options.switched_elsewhere
        for site in sites:
            if switch:
                line = f"if {program.code(switch)}:\n    {remote.switching_on(context, site)}"
                self.edits.insert_before(site, line)
            self.add_at(site, switched=switched)
        return None
