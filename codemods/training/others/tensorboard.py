"""TensorBoard's callback as the profiler of Keras on TensorFlow."""

import libcst as cst

from smmigrate.codemods.options import Options
from smmigrate.codemods.python.appending import with_argument
from smmigrate.codemods.python.edits import Edits
from smmigrate.codemods.python.program import Program
from smmigrate.codemods.python.syntax import last_name
from smmigrate.codemods.training.callbacks import argument
from smmigrate.codemods.training.definition import trace_folder
from smmigrate.codemods.training.others.backends import TENSORFLOW
from smmigrate.codemods.training.others.keras_models import CALLBACKS_POSITION
from smmigrate.codemods.training.others.recorder import (
    LAUNCHED_RANK,
    TOO_FEW,
    indented,
    rank_lines,
    skipped_steps,
)

# On its own, the callback profiles every fit(), loses its trace to an exception, lets some
# errors stop training, writes beside its logs, and marks steps differently in each release.
_CLASS = '''\
class $name({keras}.callbacks.TensorBoard):
    """TensorBoard's callback, with a profiler that runs once and cannot stop training."""

    window = None

    def __init__(self, *args, profile_batch, **kwargs):
        if {keras}.backend.backend() == "tensorflow":
            $atexit.unregister(self.stop)
            $atexit.register(self.stop)
        else:
            print("No trace: Keras is not running on TensorFlow.", file=$sys.stderr)
            profile_batch = 0
        super().__init__(*args, profile_batch=profile_batch, **kwargs)

    def _start_trace(self):
        if self.window is None{and_switch}:
            $name.window = self.record(self._global_train_batch - 1)
            self._is_tracing = True

    def _stop_trace(self, batch=None):
        self._is_tracing = False
        self.stop()

    def on_train_batch_begin(self, batch, logs=None):
        super().on_train_batch_begin(batch, logs)
        if self.window:
            next(self.window, None)

    def on_train_batch_end(self, batch, logs=None):
        if self.window:
            next(self.window, None)
        super().on_train_batch_end(batch, logs)

    @classmethod
    def stop(cls):
        if cls.window:
            cls.window.close()
        {otherwise}:
            {too_few}

    def record(self, step):
        """This goes on to its next `yield` as each batch begins and ends."""
        try:
            folder = {folder}
            {launched_rank}
{rank}
            with $tensorflow.profiler.experimental.Profile(f"{{folder}}/rank{{rank}}"):
                while True:
                    with {step_range}:
                        yield
                    yield
                    step += 1
        except Exception as error:  # A lost trace must not stop training.
            print(f"No trace: {{error}}", file=$sys.stderr)
'''
_NO_LOGS = '''
    def skip(self, *args, **kwargs):
        """This callback only profiles, and writes no logs."""

    on_train_begin = on_epoch_end = on_test_begin = on_test_end = skip
'''
_LIST_METHODS = ("append", "extend", "insert")
_PROFILE_BATCH_POSITION = 6


def class_text(keras: str, options: Options, *, switch: str, logs: bool) -> str:
    text = _CLASS.format(
        keras=keras,
        and_switch=switch and f" and {switch}",
        otherwise=f"elif {switch}" if switch else "else",
        too_few=TOO_FEW,
        folder=trace_folder(options),
        launched_rank=LAUNCHED_RANK,
        rank=indented("\n".join(rank_lines(TENSORFLOW, "$tensorflow", options)), 3),
        step_range=TENSORFLOW.step_range.format(m="$tensorflow"),
    )
    return text if logs else text + _NO_LOGS


def batches(options: Options) -> str:
    """The value of `profile_batch`, which counts from 1 and includes both ends."""
    skip = skipped_steps(options)
    return f"({skip + 1}, {skip + options.schedule.active})"


def merge(edits: Edits, board: cst.Call, name: str, options: Options) -> None:
    """Make the script's own callback one that profiles."""
    edits.replace(board.func, name)
    if switched_off := argument(board, "profile_batch"):
        edits.replace(switched_off.value, batches(options))
    else:
        edits.change(board, lambda call: with_argument(call, "profile_batch", batches(options)))


def board_given_to(program: Program, fit: cst.Call, keras: str) -> cst.Call | None:
    """The TensorBoard callback that `fit` gets whenever it runs, if its arguments are plain."""
    given = argument(fit, "callbacks", CALLBACKS_POSITION[last_name(fit.func)])
    for call in _certain_calls(program, given.value, set()) if given else ():
        positional = [each for each in call.args if not each.keyword]
        is_plain = len(positional) <= _PROFILE_BATCH_POSITION and not any(a.star for a in call.args)
        if is_plain and program.qualified(call.func) == {f"{keras}.callbacks.TensorBoard"}:
            return call
    return None


def _certain_calls(program: Program, node: cst.CSTNode, seen: set[cst.CSTNode]) -> list[cst.Call]:
    """The calls whose results are in the list `node` on every path."""
    if node in seen:
        return []
    parts: list[cst.CSTNode] = []
    match node:
        case cst.Call():
            return [node]
        case cst.List() | cst.Tuple():
            parts = [element.value for element in node.elements]
        case cst.BinaryOperation(operator=cst.Add()):
            parts = [node.left, node.right]
        case cst.Name():
            parts = _certain_parts(program, node)
    return [call for part in parts for call in _certain_calls(program, part, seen | {node})]


def _certain_parts(program: Program, read: cst.Name) -> list[cst.CSTNode]:
    """A variable's one value, and what is always added to it before `read`."""
    bindings = program.bindings(read)
    grown = [b.site for b in bindings if isinstance(b.site, cst.AugAssign)]
    assigned = [b for b in bindings if b.site not in grown]
    if len(assigned) != 1 or assigned[0].value is None:
        return []
    parts: list[cst.CSTNode] = [assigned[0].value]
    parts += [site.value for site in grown if program.dominates(site, read)]
    for use in program.reads(assigned[0]):
        method = program.parent[use]
        call = program.parent[method]
        if last_name(method) in _LIST_METHODS and isinstance(call, cst.Call) and call.args:
            parts += [call.args[-1].value] if program.dominates(call, read) else []
    return parts
