"""Which fit() calls get the callback, and how it joins those that are there."""

import pytest

from smmigrate.codemods.options import Schedule
from tests.codemods.cases import assert_leaves, rewrite
from tests.codemods.training.others.shapes import assert_becomes, messages, own_code

IMPORTS = "import tensorflow as tf\nfrom tensorflow.keras.callbacks import TensorBoard\n"
NEW = "_ProfilingTensorBoard(write_graph=False, profile_batch=(3, 5))"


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
        "some = [{}]\nmodel.fit(x, epochs=2, callbacks=some)\nb.fit(epochs=2, callbacks=some)",
    ],
)
@pytest.mark.parametrize("board", ["TensorBoard('logs')", "TensorBoard('logs', profile_batch=0)"])
def test_an_existing_tensorboard_callback_does_the_profiling(body, board):
    merged = "_ProfilingTensorBoard('logs', profile_batch=(3, 5))"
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
    assert ("callbacks=" in instrumented(f"{lines}\n")) == is_keras


def test_the_schedule_sets_the_batches():
    fit = "model.fit(x, epochs=2)\n"
    assert "profile_batch=(11, 14)" in instrumented(fit, schedule=Schedule(8, 2, 4))
    assert "profile_batch=(2, 2)" in instrumented(fit, schedule=Schedule(0, 0, 1))
    assert "[_ProfilerCallback()]" in instrumented(fit, schedule=Schedule(repeat=2))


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
        ("tf.distribute.ParameterServerStrategy()\nmodel.fit(x, epochs=2)\n", "no callback"),
    ],
)
def test_a_fit_that_cannot_take_the_callback_is_reported(lines, why):
    assert why in messages(assert_leaves(IMPORTS + lines, [("no-profiler", 4)], instrument=True))
