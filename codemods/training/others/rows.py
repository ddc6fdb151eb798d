"""What the rows for each framework share, whether a loop or Keras drives them."""

from functools import cached_property
from typing import ClassVar

import libcst as cst

from smmigrate.codemods.python.context import Context
from smmigrate.codemods.training import frameworks
from smmigrate.codemods.training.calls import CallGraph
from smmigrate.codemods.training.others.backends import JAX, TENSORFLOW, TORCH, XLA, Backend
from smmigrate.codemods.training.others.recorder import Presence, Recorder
from smmigrate.codemods.training.row import Row

# A capture from outside would fail while the script's own is running.
_SERVERS = (
    "jax.profiler.start_server",
    "torch_xla.debug.profiler.start_server",
    *(f"tensorflow.{module}.server.start" for module in frameworks.TENSORFLOW_PROFILERS),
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
        servers = (call.func for call in program.calls if program.denotes(call.func, *_SERVERS))
        return super().existing_profiler() or next(servers, None)

    def range_at(self, node: cst.CSTNode, *, entered_at_once: bool) -> str:
        self.ranges.append(node)
        if self.backends != (TORCH,) and self.program.function(node) in self.graph.compiled:
            self.context.note(
                self.rule,
                node,
                "this range is in compiled code, which runs its Python only while compiling, so "
                "it will not be in the trace; annotate the call to the compiled function",
            )
        maker = self.range_maker(node)
        if maker is None:
            return super().range_at(node, entered_at_once=entered_at_once)
        return maker if entered_at_once else self.reusable_range(maker, node)

    def range_maker(self, node: cst.CSTNode) -> str | None:
        """The inserted function that stands for `range_function`, where one is needed."""
        if self.presence is Presence.CERTAIN:
            return None
        return self.definition("_trace_range", self.code.range_text()).name_at(node)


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

    def report_added(self, node: cst.CSTNode, what: str) -> None:
        super().report_added(node, what)
        self.context.note(
            self.rule,
            node,
            "the new code serves three back ends; for shorter code, rewrite the original with "
            "--profiler tensorflow, jax or torch",
        )
