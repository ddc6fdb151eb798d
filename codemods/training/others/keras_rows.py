"""The rows for Keras's fit(), which takes its profiler as a callback."""

from functools import cached_property

import libcst as cst

from smmigrate.codemods.python.syntax import last_name
from smmigrate.codemods.training.callback_row import CallbackRow
from smmigrate.codemods.training.callbacks import add_callback, argument, can_add_callback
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
{step}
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
_PROFILED = '''\
def $name(fit):
    """Keras's fit() with the profiler's callback. Any other fit() is left as it is."""
    package = str(getattr(fit, "__module__", "")).partition(".")[0]
    if package not in ("keras", "keras_hub", "tf_keras", "tensorflow"):
        print("No trace: this fit() is not Keras's own.", file=$sys.stderr)
        return fit

    def profiled(*args, callbacks=None, **kwargs):
        if not hasattr(callbacks, "__iter__"):
            callbacks = [callbacks] if callbacks else []
        return fit(*args, callbacks=[*callbacks, {callback}()], **kwargs)

    return profiled
'''
_GRAPH_MODE = ("disable_eager_execution", "disable_v2_behavior")


class KerasFit(BackendRow, CallbackRow):
    def find_sites(self) -> list[cst.Call]:
        program = self.program
        return [c for c in keras_models.fit_calls(program) if keras_models.is_keras_fit(program, c)]

    def unplaced_work(self) -> cst.CSTNode | None:
        return next(iter(self.sites or keras_models.fit_calls(self.program)), None)

    def refusal(self, site: cst.Call) -> str | None:
        given = argument(site, "callbacks", _position(site))
        guessed = given and not given.keyword and not self._is_seen_to_be_keras(site)
        if guessed or not can_add_callback(site, _position(site)):
            return (
                f"{'an unnamed argument' if guessed else '`*args`'} may hold this call's "
                "callbacks, so no profiler is added; "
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
            step=self.start_code(profiler, 2, switched=switched, call="step"),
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
        self._give(site, callback.name_at(site))
        self.report_added(site, "this fit()")

    def _give(self, site: cst.Call, callback: str) -> None:
        if self._is_seen_to_be_keras(site):
            add_callback(self, site, _position(site), f"{callback}()")
            return
        wrapper = self.definition("_profiled", _PROFILED.format(callback=callback)).name_at(site)
        self.edits.change(site.func, lambda fit: cst.Call(cst.Name(wrapper), [cst.Arg(fit)]))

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

    def _is_seen_to_be_keras(self, site: cst.Call) -> bool:
        return keras_models.is_seen_to_be_keras(self.program, site)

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
    """No TensorBoard callback is added: it would write logs, and stop training if it could not."""

    def add_at(self, site: cst.Call, *, switched: bool) -> None:
        board = None if switched else self._board_for(site)
        if board is None:
            super().add_at(site, switched=switched)
            return
        tensorboard.merge(self.edits, board, self.context.options, self._backend_test(board))
        self.report_added(site, "this fit() into the log folder of its TensorBoard callback")

    def _board_for(self, site: cst.Call) -> cst.Call | None:
        """`profile_batch` records in every fit(), needs eager mode, and ends any graph trace."""
        once = self.sites == [site] and not self._may_repeat(site)
        clashes = self._calls(*_GRAPH_MODE, "trace_on")
        if once and not clashes and tensorboard.can_honour(self.context.options):
            return tensorboard.board_given_to(self.program, site, self.keras)
        return None

    def _backend_test(self, at: cst.CSTNode) -> str | None:
        """On torch, `profile_batch` raises. Even tf.keras follows KERAS_BACKEND."""
        if self.keras == "tf_keras" or keras_models.fixed_backend(self.program):
            return None
        package, dot, rest = self.keras.partition(".")
        keras = f"{self.context.imports.name(package, at)}{dot}{rest}"
        return f'{keras}.backend.backend() == "tensorflow"'


class KerasOnJax(OnJax, KerasFit):
    pass


class KerasOnTorch(OnTorch, KerasFit):
    pass


class KerasOnAnyBackend(OnAnyBackend, KerasFit):
    pass


def _position(site: cst.Call) -> int:
    return keras_models.CALLBACKS_POSITION[last_name(site.func)]
