"""The code that marks ranges and the capture window, and does no harm without a GPU."""

from collections.abc import Iterable

import libcst as cst

from smmigrate.codemods.options import Options
from smmigrate.codemods.python.syntax import string_value
from smmigrate.codemods.training.nvtx.window import Window
from smmigrate.codemods.training.row import Row
from smmigrate.codemods.training.torch_profiler import RANK

RULE = "nvtx-profiler"
TITLE = "Nsight Systems"
RANGE = "an NVTX range"
HOW_TO_RUN = (
    "the script only marks what to record, and nsys writes the trace; run it with "
    "`smmigrate profile --with nsys`, or launch it with `--profile nsys`"
)

_RANGE = '''\
class $name($contextlib.ContextDecorator):
    """{summary}"""

    def __init__(self, label):
        self.label, self.ends = label, []

    def __enter__(self):
        try:
{through_torch}
        except (RuntimeError, AttributeError):  # This torch has no CUDA; nvtx needs none.
            end = None
            with $contextlib.suppress(ImportError, AttributeError):
                import nvtx

{through_package}
        self.ends.append(end)
        return self

    def __exit__(self, *error):
        end = self.ends.pop() if self.ends else None
        if end:
            end()
'''
_NESTED = _RANGE.format(
    summary="A named range for Nsight Systems. Where nothing can mark one, it does nothing.",
    through_torch="""\
            $torch.cuda.nvtx.range_push(self.label)
            end = $torch.cuda.nvtx.range_pop""",
    through_package="""\
                nvtx.push_range(self.label)
                end = nvtx.pop_range""",
)
_OVERLAPPING = _RANGE.format(
    summary="A named range for Nsight Systems that may overlap others, or do nothing.",
    through_torch="""\
            span = $torch.cuda.nvtx.range_start(self.label)
            end = $functools.partial($torch.cuda.nvtx.range_end, span)""",
    through_package="""\
                end = $functools.partial(nvtx.end_range, nvtx.start_range(self.label))""",
)
_CAPTURE = """\
if $torch.cuda.is_available():
    $torch.cuda.synchronize()
    $torch.cuda.cudart().cudaProfiler{}()
"""


def nvtx_recorder(options: Options) -> str:
    window = Window(TITLE, _CAPTURE.format("Start"), _CAPTURE.format("Stop"), RANK)
    return window.text(options)


def nvtx_range(row: Row, node: cst.CSTNode, *, nests: bool) -> str:
    """A pop ends the latest push, so a range that is ended by hand takes a handle instead."""
    name, text = ("_NvtxRange", _NESTED) if nests else ("_NvtxSpan", _OVERLAPPING)
    return row.definition(name, text).name_at(node)


def annotation_range(row: Row, node: cst.CSTNode, *, entered_at_once: bool) -> str:
    decorates = isinstance(row.program.parent[node], cst.Decorator)
    return nvtx_range(row, node, nests=entered_at_once or decorates)


def labels(markers: Iterable[cst.Call]) -> set[str]:
    return {(string_value(call.args[0].value) or "").lower() for call in markers}
