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


@pytest.mark.parametrize("header", ["", "import jax\n", "import tensorflow\n"])
def test_a_caller_sets_the_variable_that_a_loop_in_another_file_reads(header):
    start = "import smprof\nif flag:\n    smprof.SMProfiler.instance().start_profiling()\n"
    caller = rewrite(f"{header}import engine\n{start}engine.train()\n", trains_elsewhere=True)
    loop = rewrite(LOOP, instrument=True, switched_elsewhere=True)
    assert 'os.environ["TORCH_PROFILER_ON"] = "1"' in caller.source
    assert 'if os.environ.get("TORCH_PROFILER_ON"):' in loop.source
