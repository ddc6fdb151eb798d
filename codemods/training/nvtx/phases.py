"""Finds the statements of a training step that load data, go forward, go backward and update."""

import re
from collections.abc import Iterator

import libcst as cst

from smmigrate.codemods.python.edits import Edits
from smmigrate.codemods.python.syntax import last_name, statements
from smmigrate.codemods.python.tree import Loop
from smmigrate.codemods.training.frameworks import is_backward
from smmigrate.codemods.training.loops import Training

_COMPILES = re.compile(r"compile|jit|script|graphed", re.IGNORECASE)
_FETCHES = re.compile(r"^next$|^(get|next|load|fetch|sample|make)_\w*(batch|data)", re.IGNORECASE)
_PREPARES = re.compile(
    r"^(to|cuda|view|reshape|flatten|permute|transpose|contiguous|(un)?squeeze|float|half|long|int"
    r"|size|len|items|get|tensor|from_numpy|full|ones|zeros|rand\w*|fill_|autocast|no_sync)$"
    r"|augment|transform|device|mixup"
)


def find_phases(edits: Edits, training: Training, loop: Loop) -> dict[cst.CSTNode, str]:
    """The phase of each statement that this loop runs and that is seen to have just one."""
    return _Finder(edits, training, loop).phases()


def pauses(node: cst.CSTNode) -> bool:
    return isinstance(node, cst.Yield | cst.Await | cst.Asynchronous)


def iterates_over_data(loop: cst.For) -> bool:
    if loop.asynchronous or isinstance(loop.iter, cst.Tuple):
        return False
    source = loop.iter
    while isinstance(source, cst.Call):
        if last_name(source.func) in ("range", "trange", "count"):
            return False
        if last_name(source.func) not in ("enumerate", "tqdm") or not source.args:
            break
        source = source.args[0].value
    return True


class _Finder:
    def __init__(self, edits: Edits, training: Training, loop: Loop) -> None:
        self._edits, self._program, self._loop = edits, edits.program, loop
        self._training, self._graph = training, training.graph

    def phases(self) -> dict[cst.CSTNode, str]:
        program, training = self._program, self._training
        learning = self._run_by_loop(training.learning)
        marks = [(self._unit(call), "backward") for call in learning if is_backward(call)]
        for call in self._run_by_loop(training.work):
            if last_name(call.func) == "step" and not self._is_own_method(call):
                marks.append((self._unit(call), "optimizer"))
        for call in program.find(cst.Call, self._loop.body):
            if self._fetches(call):
                marks.append((self._unit(call), "data"))
        taken = [unit for unit, _ in marks]
        for call in learning:
            marks += [(unit, "forward") for unit in self._forward(call) if unit not in taken]
        compiled = self._compiled()
        return {
            unit: phase
            for unit, phase in marks
            if all(other == phase for each, other in marks if each is unit)
            and not any(each is not unit and program.within(unit, each) for each, _ in marks)
            and not any(self._graph.runs(f, c) for f in compiled for c in self._calls(unit))
            and self._can_enclose(unit)
        }

    def _run_by_loop(self, calls: set[cst.Call]) -> list[cst.Call]:
        found = [call for call in calls if self._graph.runs(self._loop.body, call)]
        return sorted(found, key=self._program.start.__getitem__)

    def _is_own_method(self, call: cst.Call) -> bool:
        return any(callee.name.value == "step" for callee in self._graph.callees[call])

    def _fetches(self, call: cst.Call) -> bool:
        fetches = _FETCHES.search(last_name(call.func))
        return bool(fetches) and isinstance(self._program.parent[call], cst.Assign)

    def _unit(self, node: cst.CSTNode) -> cst.CSTNode:
        """The statement that holds `node`, which may be one of several on a line."""
        line = self._program.statement(node)
        if isinstance(line, cst.SimpleStatementLine) and len(line.body) > 1:
            return next(small for small in line.body if self._program.within(node, small))
        return line

    def _forward(self, sink: cst.Call) -> Iterator[cst.CSTNode]:
        """The statements above `sink` that work out the loss which it is given."""
        needed = self._reads(sink)
        if not is_backward(sink):
            needed = {name for name in needed if "loss" in name.lower()}
        training_calls = self._training.learning | self._training.work
        for statement in self._above(self._unit(sink)):
            if needed.isdisjoint(self._binds(statement)):
                continue
            calls = self._calls(statement)
            if any(call in training_calls for call in calls):
                needed -= self._binds(statement)
                continue
            if isinstance(statement, cst.Assign):
                needed -= self._binds(statement)
            needed |= self._reads(statement)
            names = [last_name(call.func) for call in calls]
            if not all(_PREPARES.search(name) or _FETCHES.search(name) for name in names):
                yield self._unit(statement)

    def _above(self, node: cst.CSTNode) -> Iterator[cst.CSTNode]:
        """The statements before `node` in its step or its function, nearest first."""
        program = self._program
        for block in program.ancestors(node):
            if isinstance(block, cst.BaseSuite):
                earlier = [line for line in statements(block) if program.precedes(line, node)]
                yield from (line for line in earlier[::-1] if not self._edits.is_gone(line))
            if block is self._loop or isinstance(block, cst.FunctionDef):
                return

    def _calls(self, node: cst.CSTNode) -> list[cst.Call]:
        return [c for c in self._program.find(cst.Call, node) if not self._edits.is_gone(c.func)]

    def _reads(self, node: cst.CSTNode) -> set[str]:
        program = self._program
        names = [n for n in program.find(cst.Name, node) if program.bindings(n)]
        own = [a for a in program.find(cst.Attribute, node) if program.bindings(a)]
        return {last_name(read) for read in (*names, *own) if not program.binding_at(read)} | {
            last_name(statement.target) for statement in program.find(cst.AugAssign, node)
        }

    def _binds(self, node: cst.CSTNode) -> set[str]:
        if isinstance(node, cst.FunctionDef | cst.ClassDef):
            return set()
        scopes = self._program.scopes
        everything = (*scopes.bindings, *scopes.attribute_bindings)
        return {b.name for b in everything if self._program.within(b.target, node)}

    def _compiled(self) -> list[cst.FunctionDef]:
        """A range inside a compiled function would break its graph."""
        program = self._program
        passed = {
            last_name(arg.value)
            for call in program.calls
            if _COMPILES.search(last_name(call.func))
            for arg in call.args[:1]
        }
        return [
            function
            for function in program.find(cst.FunctionDef)
            if function.name.value in passed
            or any(_COMPILES.search(program.code(each)) for each in function.decorators)
        ]

    def _can_enclose(self, unit: cst.CSTNode) -> bool:
        gone = self._edits.is_gone(unit) or unit in self._edits.kept_parts
        return not (gone or any(map(pauses, self._program.walk(unit))))
