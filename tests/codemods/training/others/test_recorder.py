"""The inserted class as it runs, round a stand-in for JAX that notes what it is asked."""

import contextlib
import pickle
import sys
import threading
import types
from unittest import mock

import pytest

from tests.codemods.cases import rewrite

LOOP = "import jax\ndef train():\n    for batch in batches:\n        train_step(batch)\n"


@pytest.fixture
def steps(monkeypatch, tmp_path):
    marked = []

    def mark(name, step_num):
        marked.append(step_num)
        return contextlib.nullcontext()

    jax = mock.MagicMock(process_index=lambda: 0)
    jax.profiler.StepTraceAnnotation = mark
    monkeypatch.setitem(sys.modules, "jax", jax)
    monkeypatch.setattr("atexit.register", id)
    monkeypatch.chdir(tmp_path)
    return marked


def loaded(source, monkeypatch):
    script = types.ModuleType("script")
    monkeypatch.setitem(sys.modules, "script", script)
    vars(script).update(batches=[0] * 8, train_step=id)
    exec(rewrite(source, instrument=True).source, vars(script))
    return script


def test_another_thread_may_train_while_the_profiler_is_busy(steps, monkeypatch):
    script, finished = loaded(LOOP, monkeypatch), []

    def train_elsewhere(_):
        thread = threading.Thread(target=lambda: finished.append(script.train()))
        thread.start()
        thread.join()

    sys.modules["jax"].block_until_ready = train_elsewhere
    script.train()
    assert (steps, len(finished)) == ([2, 3, 4], 4)


def test_a_started_profiler_can_be_sent_to_a_worker(steps, monkeypatch):
    script = loaded(LOOP, monkeypatch)
    script.train()
    script._profiler = pickle.loads(pickle.dumps(script._profiler))
    script.train()
    assert steps == [2, 3, 4] * 2


def test_the_scripts_globals_may_hide_builtins(steps, monkeypatch):
    loaded(f"next = range = int = print = type = 7\n{LOOP}", monkeypatch).train()
    assert steps == [2, 3, 4]
