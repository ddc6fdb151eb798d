"""Which fit() calls get the callback, and how it joins those that are there."""

from types import SimpleNamespace

import pytest

from smmigrate.codemods.options import Schedule
from tests.codemods.cases import assert_leaves, rewrite
from tests.codemods.training.others.shapes import assert_becomes, messages, own_code

IMPORTS = (
    "import tensorflow as tf\n"
    "from tensorflow.keras.callbacks import TensorBoard; model = tf.keras.Sequential()\n"
)
NEW = "_ProfilerCallback()"
ON_TENSORFLOW = ' if tf.keras.backend.backend() == "tensorflow" else 0'
BOARD_FIT = "model.fit(x, callbacks=[TensorBoard('logs')])\n"


def instrumented(body, **options):
    result = rewrite(IMPORTS + body, instrument=True, **options)
    return "\n".join(own_code(result.source)[2:])


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("x, epochs=2", f"x, epochs=2, callbacks=[{NEW}]"),
        ("x, epochs=2, callbacks=[early]", f"x, epochs=2, callbacks=[early, {NEW}]"),
        ("x, epochs=2, callbacks=given", f"x, epochs=2, callbacks=[*_listed(given), {NEW}]"),
        (
            "x, y, 8, 2, 0, [early], validation_split=0",
            f"x, y, 8, 2, 0, [early, {NEW}], validation_split=0",
        ),
    ],
)
def test_the_callback_joins_the_others(arguments, expected):
    assert instrumented(f"model.fit({arguments})\n") == f"model.fit({expected})"


@pytest.mark.parametrize(
    "body",
    [
        "model.fit(x, epochs=2, callbacks=[{}])",
        "board = {}\nmodel.fit(x, epochs=2, callbacks=[early, board])",
        "some = [early]\nsome.append({})\nmodel.fit(x, epochs=2, callbacks=some)",
        "some = [early]\nsome += [{}]\nmodel.fit(x, epochs=2, callbacks=some + more)",
        "some = [{}]\nmodel.fit(x, epochs=2, callbacks=some)\nmodel.evaluate(callbacks=some)",
    ],
)
@pytest.mark.parametrize("board", ["TensorBoard('logs')", "TensorBoard('logs', profile_batch=0)"])
def test_an_existing_tensorboard_callback_does_the_profiling(body, board):
    merged = f"TensorBoard('logs', profile_batch=(3, 5){ON_TENSORFLOW})"
    assert instrumented(body.format(board) + "\n") == body.format(merged)


@pytest.mark.parametrize(
    "lines",
    [
        "some = []\nif rank == 0:\n    some.append(TensorBoard('logs'))",
        "some = [TensorBoard(**settings)]",
        "some = [TensorBoard('logs')] if logging else []",
        "unused = TensorBoard('logs')\nsome = []",
    ],
)
def test_a_tensorboard_callback_that_fit_may_not_get_is_left_alone(lines):
    result = instrumented(f"{lines}\nmodel.fit(x, epochs=2, callbacks=some)\n")
    assert result.startswith(lines)
    assert result.endswith(f", {NEW}])")


@pytest.mark.parametrize(
    ("lines", "is_keras"),
    [
        ("model = tf.keras.Sequential()\nmodel.fit(x)", True),
        ("def build():\n    return tf.keras.Model()\nbuild().fit(x)", True),
        ("class Net(tf.keras.Model): ...\nNet().fit(x)", True),
        ("def train(model):\n    model.compile()\n    model.fit(x)", True),
        ("from nets import build\nbuild().fit_generator(x, steps_per_epoch=9)", True),
        ("def prepare(scaler):\n    scaler.fit(x)", False),
        ("from sklearn.svm import SVC\nSVC().fit(x)", False),
        ("tf.keras.preprocessing.image.ImageDataGenerator().fit(x)", False),
        ("from sentence_transformers import CrossEncoder\nCrossEncoder().fit(epochs=2)", False),
        ("class Own:\n    def fit(self, epochs): ...\nOwn().fit(epochs=2)", False),
        ("class Gan(tf.keras.Model):\n    def fit(self, epochs): ...\nGan().fit(epochs=2)", False),
    ],
)
def test_only_a_keras_fit_is_given_a_callback(lines, is_keras):
    assert (instrumented(f"{lines}\n") != lines) == is_keras


def test_the_schedule_sets_the_batches():
    assert "profile_batch=(11, 14)" in instrumented(BOARD_FIT, schedule=Schedule(8, 2, 4))
    assert "profile_batch=(2, 2)" in instrumented(BOARD_FIT, schedule=Schedule(0, 0, 1))


@pytest.mark.parametrize(
    ("body", "options"),
    [
        (BOARD_FIT, {"schedule": Schedule(repeat=2)}),
        (BOARD_FIT, {"trace_dir": "traces"}),
        (BOARD_FIT, {"ranks": (0,)}),
        (BOARD_FIT, {"switched_elsewhere": True}),
        (BOARD_FIT * 2, {}),
        (f"for fold in folds:\n    {BOARD_FIT}", {}),
        (f"tf.summary.trace_on()\n{BOARD_FIT}", {}),
    ],
)
def test_tensorboard_is_left_alone_where_profile_batch_cannot_serve(body, options):
    assert instrumented(body, **options) == body.replace("')]", f"'), {NEW}]").rstrip()


@pytest.mark.parametrize(
    "lines",
    [
        "from nets import build\nnet = build()\n",
        "from nets import Runner\nnet = Runner()\nnet.compile()\n",
        "from nets import Mixin\nclass Net(Mixin, tf.keras.Model): ...\nnet = Net()\n",
    ],
)
def test_a_fit_that_is_only_likely_to_be_keras_is_checked_as_it_runs(lines):
    assert instrumented(f"{lines}net.fit(x, epochs=2)\n").endswith(
        "_profiled(net.fit)(x, epochs=2)"
    )


def test_another_fit_gets_just_its_own_arguments(capsys):
    source = "def train(net):\n    return net.fit(1, epochs=2)\n    import keras\n"
    names = {}
    exec(rewrite(source, instrument=True).source, names)
    assert names["train"](SimpleNamespace(fit=lambda x, epochs: (x, epochs))) == (1, 2)
    assert capsys.readouterr().err == "No trace: this fit() is not Keras's own.\n"


def test_a_loop_in_a_models_own_step_is_not_the_training_loop():
    model = (
        "class Gan(tf.keras.Model):\n    def train_step(self, batch):\n"
        "        for _ in range(3):\n            self.optimizer.apply_gradients(batch)\n"
    )
    assert instrumented(model) == model.rstrip()


def test_the_switch_does_not_speak_of_torch():
    start = "import smprof\nif wanted:\n    smprof.SMProfiler.instance().start_profiling()\n"
    result = rewrite(f"{IMPORTS}{start}model.fit(x)\n").source
    assert (result.count('"TRAINING_PROFILER_ON"'), result.count("TORCH")) == (2, 0)


def test_a_fit_that_repeats_shares_one_window():
    result = rewrite(f"{IMPORTS}while playing:\n    model.fit(x, epochs=1)\n", instrument=True)
    assert "[_ProfilerCallback()]" in result.source
    assert "on_train_end" not in result.source


def test_only_the_fit_that_the_old_profiler_measured_is_profiled():
    first = "model.fit(warm, epochs=1)\n"
    start = "import smprof\nsmprof.SMProfiler.instance().start_profiling()\n"
    assert_becomes(
        f"{IMPORTS}{first}{start}model.fit(x, epochs=2)\n",
        f"{IMPORTS}{first}model.fit(x, epochs=2, callbacks=[{NEW}])\n",
    )
    assert_becomes(IMPORTS + first + start, IMPORTS + first, [("no-profiler", 5)])


@pytest.mark.parametrize(
    ("lines", "why"),
    [
        ("pass\nmodel.fit(*data, epochs=2)\n", "`*args`"),
        ("pass\nnet.fit(1, 2, 3, 4, 5, 6, validation_split=0)\n", "unnamed argument"),
        ("tf.distribute.ParameterServerStrategy()\nmodel.fit(x, epochs=2)\n", "no callback"),
    ],
)
def test_a_fit_that_cannot_take_the_callback_is_reported(lines, why):
    assert why in messages(assert_leaves(IMPORTS + lines, [("no-profiler", 4)], instrument=True))
