"""What the trainers share: a callback that drives torch.profiler, or marks NVTX ranges."""

from abc import abstractmethod
from typing import ClassVar

import libcst as cst

from smmigrate.codemods.python.context import Context
from smmigrate.codemods.training.callback_row import CallbackRow
from smmigrate.codemods.training.nvtx import recorder as nvtx
from smmigrate.codemods.training.row import OldProfiler, Placed
from smmigrate.codemods.training.torch_profiler import RECORD_FUNCTION, torch_recorder
from smmigrate.codemods.training.trainers import sites

_RANGES = '''\
class $name:
    """The NVTX ranges of one training step, which begin and end in different hooks."""

    def __init__(self):
        self.open = {{}}

    def begin(self, label):
        if label not in self.open{not_marked}:
            self.open[label] = {range}(label).__enter__()

    def end(self, *labels):
        for label in labels:
            if label in self.open:
                self.open.pop(label).__exit__(None, None, None)

    def end_step(self):
        with {profiler}:  # On the way out, it starts or stops the capture.
            self.end(*[*self.open][::-1])
'''
HIDDEN_CALLBACKS = (
    "it cannot be seen which argument holds this trainer's callbacks, so no profiler is added; "
    "assign the trainer to a variable and run again with --instrument"
)
# Not "step" or "data": a script's own range of that name may be any part of the work.
_MARKED_ONCE = ("forward", "backward", "optimizer")


class TrainerRow(CallbackRow):
    """A function makes the callback, so that the library loads no sooner than it did."""

    library: ClassVar[str]
    phases: ClassVar[tuple[str, ...]]  # Those that its hooks can tell apart.
    rule = "trainer-profiler"
    title = "torch.profiler"
    choices = ("torch", "nvtx")
    range_function = RECORD_FUNCTION
    range_is_reusable = True

    def __init__(self, context: Context, reason: str) -> None:
        super().__init__(context, reason)
        self.uses_nvtx = context.options.profiler == "nvtx"
        self._marked: list[str] = []
        if self.uses_nvtx:
            self.rule, self.title = nvtx.RULE, nvtx.TITLE

    @abstractmethod
    def callback_text(self, site: cst.Call) -> str:
        """With `{start}`, `{profiler}` and, for NVTX, `{ranges}`."""

    @abstractmethod
    def attach(self, site: cst.Call, callback: str) -> None:
        """Add the expression `callback` to the callbacks of this trainer."""

    @property
    def range_title(self) -> str:
        return nvtx.RANGE if self.uses_nvtx else super().range_title

    def range_at(self, node: cst.CSTNode, *, entered_at_once: bool) -> str:
        build = nvtx.annotation_range if self.uses_nvtx else CallbackRow.range_at
        return build(self, node, entered_at_once=entered_at_once)

    def refusal(self, site: cst.Call) -> str | None:
        if pick := sites.picked_by_position(self.program, site):
            return (
                f"`{self.program.code(pick)}` takes a callback by its position, which one more "
                "might change, so no profiler is added; keep that callback in a variable and run "
                "again with --instrument"
            )
        if not sites.is_set_up(self.program, site):
            return (
                "this trainer's class is not seen to call its base's __init__, so it may have no "
                "callbacks and no profiler is added; use `smmigrate profile`"
            )
        return None

    def add(self, old: OldProfiler) -> Placed | None:
        self._marked = [phase for phase in _MARKED_ONCE if phase in nvtx.labels(old.annotations)]
        return super().add(old)

    def add_at(self, site: cst.Call, *, switched: bool) -> None:
        recorder = nvtx.nvtx_recorder if self.uses_nvtx else torch_recorder
        profiler = self.recorder(recorder(self.context.options)).name_at(site)
        text = self.callback_text(site).format(
            start=self.start_code(profiler, 3, switched=switched),
            profiler=profiler,
            ranges=self._ranges(site, profiler) if self.uses_nvtx else None,
        )
        self.attach(site, f"{self.definition('_profiler_callback', text).name_at(site)}()")
        if self.uses_nvtx:
            marks = ", ".join(self.phases)
            self.context.note(self.rule, site, f"the callback marks {marks}; {nvtx.HOW_TO_RUN}")
        self.report_added(site, "this trainer, through a callback")

    def _ranges(self, site: cst.Call, profiler: str) -> str:
        marked = ", ".join(f'"{label}"' for label in self._marked)
        text = _RANGES.format(
            range=nvtx.nvtx_range(self, site, nests=False),
            not_marked=marked and f" and label not in [{marked}]",
            profiler=profiler,
        )
        return self.definition("_StepRanges", text, "_ranges").name_at(site)
