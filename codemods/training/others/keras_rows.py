"""The rows for Keras's fit(), which takes its profiler as a callback."""

from functools import cached_property

import libcst as cst

from smmigrate.codemods.python.syntax import last_name
from smmigrate.codemods.training import remote
from smmigrate.codemods.training.callback_row import CallbackRow
from smmigrate.codemods.training.callbacks import add_callback, can_add_callback
from smmigrate.codemods.training.others import keras_models, tensorboard
from smmigrate.codemods.training.others.backends import TENSORFLOW
from smmigrate.codemods.training.others.recorder import indented
from smmigrate.codemods.training.others.rows import (
    BackendRow,
    OnAnyBackend,
    OnJax,
    OnTensorFlow,
    OnTorch,
)
from smmigrate.codemods.training.row import OldProfiler, Placed

# With a hook at a batch's end, or with plain logs, Keras would wait for every batch of the run.
_CALLBACK = '''\
class {name}({keras}.callbacks.Callback):
    """Drives the profiler from fit()."""
{for_keras_2}
    def on_train_batch_begin(self, batch, logs=None):
        {profiler}.step()
{start}
'''
_STOP = """
    def on_train_end(self, logs=None):
        {profiler}.stop()
"""
_FOR_KERAS_2 = """
    def __init__(self):
        super().__init__()
        self._supports_tf_logs = True  # Or Keras 2 waits for every batch's results.
"""
_FOR_ANOTHER_KERAS = """
    def _implements_train_batch_hooks(self):  # Keras 2 asks this of a callback from Keras 3.
        return True

    _implements_test_batch_hooks = _implements_predict_batch_hooks = _implements_train_batch_hooks
"""
_FACTORY = '''\
def $name():
    """The callback's class is made here, so that Keras loads no sooner than it did."""
{body}
    return Callback()
'''
_GRAPH_MODE = ("disable_eager_execution", "disable_v2_behavior")


class KerasFit(BackendRow, CallbackRow):
    def find_sites(self) -> list[cst.Call]:
        program = self.program
        return [c for c in keras_models.fit_calls(program) if keras_models.is_keras_fit(program, c)]

    def unplaced_work(self) -> cst.CSTNode | None:
        return next(iter(self.sites or keras_models.fit_calls(self.program)), None)

    def refusal(self, site: cst.Call) -> str | None:
        if not can_add_callback(site, _position(site)):
            return (
                "`*args` may hold this call's callbacks, so no profiler is added; "
                "pass `callbacks=` by name, and run again with --instrument"
            )
        if self._calls("ParameterServerStrategy"):
            return (
                "ParameterServerStrategy allows no callback on batches, so no profiler is added; "
                "call tf.profiler.experimental.server.start() in each worker, and capture from it"
            )
        return None

    def add(self, old: OldProfiler) -> Placed | None:
        """A fit() that ended before the old Profiler started was not what it measured."""
        self.sites = [site for site in self.sites if not self._ends_before(site, old.starts)]
        if not self.sites:
            self.refuse(
                old.starts[0],
                "the Profiler started only after training, so there are no steps to record; "
                f"start and stop {self.title} round what it measured",
            )
        return super().add(old) if self.sites else None

    def add_at(self, site: cst.Call, *, switched: bool) -> None:
        profiler = self.recorder(self.code.text(self.title, keras=f"${self.keras}")).name_at(site)
        text = _CALLBACK.format(
            name="$name" if self.keras_is_loaded else "Callback",
            keras=f"${self.keras}",
            for_keras_2=self._for_keras_2(),
            profiler=profiler,
            start=self.start_code(profiler, 2, switched=switched),
        )
        # A short fit() that is called again and again shares one window, which the exit ends.
        if len(self.sites) == 1 and not self._may_repeat(site):
            text += _STOP.format(profiler=profiler)
        if self.keras_is_loaded:
            callback = self.definition("_ProfilerCallback", text)
        else:
            callback = self.definition(
                "_profiler_callback", _FACTORY.format(body=indented(text, 1))
            )
        add_callback(self, site, _position(site), f"{callback.name_at(site)}()")
        self.report_added(site, "this fit()")

    @cached_property
    def keras(self) -> str:
        used = keras_models.flavours(self.program)
        return next((f for f in keras_models.PUBLIC_FLAVOURS if f in used), "tensorflow.keras")

    @cached_property
    def keras_is_loaded(self) -> bool:
        """True if a class at the top of the script, above its first fit(), can use Keras."""
        program = self.program
        users = [*self.sites, *self.ranges]
        first = program.top_statement(min(users, key=program.start.__getitem__))
        return self._has_one_keras and any(
            program.parent[program.statement(line)] is program.module
            and program.precedes(line, first)
            for line in program.imported_packages.get(self.keras.partition(".")[0], ())
        )

    @cached_property
    def _has_one_keras(self) -> bool:
        """transformers brings Keras 2, whichever the script imports."""
        used = keras_models.flavours(self.program)
        return used == [self.keras] and "transformers" not in self.program.imported_packages

    def _for_keras_2(self) -> str:
        if TENSORFLOW not in self.backends:
            return ""
        return _FOR_KERAS_2 + ("" if self._has_one_keras else _FOR_ANOTHER_KERAS)

    def _calls(self, *names: str) -> bool:
        return any(last_name(call.func) in names for call in self.program.calls)

    def _may_repeat(self, site: cst.Call) -> bool:
        return any(map(self.program.loops, self.graph.reaching([site])))

    def _ends_before(self, site: cst.Call, starts: list[cst.Call]) -> bool:
        program = self.program
        earlier = [
            program.function(start) is program.function(site) and program.precedes(site, start)
            for start in starts
        ]
        return bool(earlier) and all(earlier) and not self._may_repeat(site)


class KerasOnTensorFlow(OnTensorFlow, KerasFit):
    def add_at(self, site: cst.Call, *, switched: bool) -> None:
        options, boards = self.context.options, self._boards
        if not self._suits_tensorboard:
            super().add_at(site, switched=switched)
            return
        switch = f'$os.environ.get("{remote.SWITCH}")' if switched else ""
        text = tensorboard.class_text(f"${self.keras}", options, switch=switch, logs=bool(boards))
        callback = self.definition("_ProfilingTensorBoard", text)
        if not boards:
            arguments = f"write_graph=False, profile_batch={tensorboard.batches(options)}"
            add_callback(self, site, _position(site), f"{callback.name_at(site)}({arguments})")
        elif not self.edits.is_gone(boards[site].func):  # Two calls may share one.
            tensorboard.merge(self.edits, boards[site], callback.name_at(boards[site]), options)
        whose = "the script's own" if boards else "a"
        self.report_added(site, f"this fit() through {whose} TensorBoard callback")

    @cached_property
    def _suits_tensorboard(self) -> bool:
        """`profile_batch` names one window, within one fit(), in eager mode."""
        repeats = not self._boards and any(map(self._may_repeat, self.sites))
        one_window = self.context.options.schedule.repeat == 1
        return self.keras_is_loaded and one_window and not (repeats or self._calls(*_GRAPH_MODE))

    @cached_property
    def _boards(self) -> dict[cst.Call, cst.Call]:
        """Each fit()'s TensorBoard callback. Empty unless every one is sure to have one."""
        program = self.program
        boards = {
            site: board
            for site in self.sites
            if (board := tensorboard.board_given_to(program, site, self.keras))
        }
        return boards if len(boards) == len(self.sites) else {}


class KerasOnJax(OnJax, KerasFit):
    pass


class KerasOnTorch(OnTorch, KerasFit):
    pass


class KerasOnAnyBackend(OnAnyBackend, KerasFit):
    pass


def _position(site: cst.Call) -> int:
    return keras_models.CALLBACKS_POSITION[last_name(site.func)]
