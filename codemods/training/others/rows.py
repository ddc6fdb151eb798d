"""What the rows for each framework share, whether a loop or Keras drives them."""

from functools import cached_property
from typing import ClassVar

import libcst as cst

from smmigrate.codemods.python.context import Context
from smmigrate.codemods.python.syntax import constant_truth
from smmigrate.codemods.training import frameworks
from smmigrate.codemods.training.calls import CallGraph
from smmigrate.codemods.training.others.backends import JAX, TENSORFLOW, TORCH, XLA, Backend
from smmigrate.codemods.training.others.recorder import Presence, Recorder
from smmigrate.codemods.training.row import _RANGE, Row

_PROFILERS = (
    *(f"jax.profiler.{name}" for name in ("trace", "start_trace", "start_server")),
    *(
        f"{package}.profiler.experimental.{name}"
        for package in ("tensorflow", "tensorflow.compat.v2")
        for name in ("start", "Profile", "server.start")
    ),
    *(f"tensorflow.python.profiler.profiler_v2.{name}" for name in ("start", "Profile")),
    *(
        f"torch_xla.debug.profiler.{name}"
        for name in ("start_trace", "start_server", "trace", "trace_detached")
    ),
    "clu.periodic_actions.Profile",
    "clu.periodic_actions.ProfileAllHosts",
)


class BackendRow(Row):
    backends: ClassVar[tuple[Backend, ...]]

    def __init__(self, context: Context, reason: str, presence: Presence) -> None:
        super().__init__(context, reason)
        self.presence = presence
        self.code = Recorder(self.backends, presence, context.options)
        self.ranges: list[cst.CSTNode] = []  # Definitions go above the first of them.

    @cached_property
    def graph(self) -> CallGraph:
        return CallGraph(self.program)

    def existing_profiler(self) -> cst.CSTNode | None:
        program = self.program
        for node in (*program.find(cst.Attribute), *(call.func for call in program.calls)):
            if program.denotes(node, *_PROFILERS):
                return node
        for argument in program.find(cst.Arg):
            if self._switches_profiler_on(argument):
                return argument.value
        return frameworks.existing_profiler(program)

    def range_at(self, node: cst.CSTNode, *, entered_at_once: bool) -> str:
        self.ranges.append(node)
        if self.program.function(node) in self.graph.compiled:
            self.context.note(
                self.rule,
                node,
                "this range is in compiled code, which runs its Python only while compiling, so "
                "it will not be in the trace; annotate the call to the compiled function",
            )
        maker = self.range_maker(node)
        if maker is None:
            return super().range_at(node, entered_at_once=entered_at_once)
        if entered_at_once:
            return maker
        return self.definition("_TraceRange", _RANGE.format(function=maker)).name_at(node)

    def range_maker(self, node: cst.CSTNode) -> str | None:
        """The inserted function that stands for `range_function`, where one is needed."""
        if self.presence is Presence.CERTAIN:
            return None
        return self.definition("_trace_range", self.code.range_text()).name_at(node)

    def _switches_profiler_on(self, argument: cst.Arg) -> bool:
        keyword, call = argument.keyword and argument.keyword.value, self.program.parent[argument]
        traces = isinstance(call, cst.Call) and self.program.denotes(
            call.func, "tensorflow.summary.trace_on"
        )
        is_switch = keyword == "profile_batch" or (traces and keyword == "profiler")
        return is_switch and constant_truth(argument.value) is not False


class OnTensorFlow(BackendRow):
    rule = "tensorflow-profiler"
    title = TENSORFLOW.title
    choices = ("tensorflow",)
    backends = (TENSORFLOW,)
    range_function = TENSORFLOW.range_function.format(m="tensorflow")


class OnJax(BackendRow):
    rule = "jax-profiler"
    title = JAX.title
    choices = ("jax",)
    backends = (JAX,)
    range_function = JAX.range_function.format(m="jax")


class OnTorch(BackendRow):
    rule = "torch-profiler"
    title = TORCH.title
    choices = ("torch",)
    backends = (TORCH,)
    range_function = TORCH.range_function.format(m="torch")
    range_is_reusable = True


class OnXla(BackendRow):
    rule = "xla-profiler"
    title = XLA.title
    choices = ("xla",)
    backends = (XLA,)
    range_function = XLA.range_function.format(m="torch_xla")

    def range_maker(self, node: cst.CSTNode) -> str:
        return self.definition("_xla_trace", self.code.xla_range_text()).name_at(node)


class OnAnyBackend(BackendRow):
    """Keras 3, where the back end is chosen outside the script."""

    rule = "keras-profiler"
    title = "the profiler of Keras's back end"
    choices = ()
    backends = (TENSORFLOW, JAX, TORCH)
    range_function = "a range of Keras's back end"
