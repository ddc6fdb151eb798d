"""The inserted profiler, on real torch."""

import atexit
import json
import sys

import pytest

from smmigrate.codemods.options import Schedule
from tests.codemods.cases import rewrite
from tests.support.children import run_python

SCRIPT = """
import sys
import torch
import smprof

weight = torch.ones(4, requires_grad=True)
optimizer = torch.optim.SGD([weight], lr=0.1)

def train(batches, skip=0, at_four=lambda: None):
    for epoch in range(2):
        for batch in range(batches):
            if batch < skip:
                continue
            if batch == 3:
                at_four()
            if batch == 4:  # A range that outlives the recording.
                late = smprof.annotation_begin("late")
            with smprof.annotate(batch):
                weight.square().sum().backward()
                optimizer.step()
            if batch == 6:
                smprof.annotation_end(late)
    print("trained")

{main}
"""


def train(folder, main, status=0, env=None, **options):
    (folder / "train.py").write_text(rewrite(SCRIPT.format(main=main), **options).source)
    result = run_python("train.py", cwd=folder, env=env, status=status)
    traces = sorted(folder.rglob("*.pt.trace.json"))
    return result, traces


def annotations(trace):
    events = json.loads(trace.read_text())["traceEvents"]
    return {event["name"] for event in events if event.get("cat") == "user_annotation"}


def test_skipped_batches_do_not_use_up_the_window(tmp_path):
    _, [trace] = train(tmp_path, "train(30, skip=10); train(30)")
    assert trace.parent == tmp_path / "tensorboard" / "logs"
    assert annotations(trace) >= {"12", "13", "14", "ProfilerStep#2", "ProfilerStep#4"}
    assert annotations(trace).isdisjoint({"11", "15"})


@pytest.mark.parametrize(("leave", "status"), [("sys.exit(7)", 7), ("1 / 0", 1)])
def test_leaving_in_mid_recording_keeps_the_exit_status_and_the_trace(tmp_path, leave, status):
    _, [trace] = train(tmp_path, f"train(9, at_four=lambda: {leave})", status=status)
    assert "2" in annotations(trace)


FORKS = """
import os, signal

def fork():
    if os.fork() == 0:
        signal.alarm(20)  # Ends a child that hangs.
        sys.exit(7)
    print(os.waitstatus_to_exitcode(os.wait()[1]), flush=True)

train(9, at_four=fork)  # Once in mid-recording, and once after it.
"""


@pytest.mark.skipif(sys.platform != "linux", reason="the cure needs glibc")
def test_a_forked_child_exits_with_its_status_and_leaves_the_trace_to_its_parent(tmp_path):
    result, traces = train(tmp_path, FORKS)
    assert (result.stdout.split(), len(traces)) == (["7", "7", "trained"], 1)


def test_a_forked_child_is_silent_where_libc_has_no_on_exit(monkeypatch):
    monkeypatch.setattr("ctypes.CDLL", lambda name: object())
    monkeypatch.setattr("atexit.unregister", (dropped := []).append)
    source = rewrite(SCRIPT.format(main="")).source
    script = {"atexit": atexit}
    exec(source[source.index("class _TrainingProfiler") : source.index("def train")], script)
    script["_profiler"].forked()
    assert dropped == [script["_profiler"].stop]


def test_a_run_too_short_to_record_says_so(tmp_path):
    result, traces = train(tmp_path, "train(1)")
    assert traces == []
    assert "No trace: too few training steps" in result.stderr


def test_a_trace_that_cannot_be_written_does_not_stop_training(tmp_path):
    result, traces = train(tmp_path, "train(9)", trace_dir="train.py/it's  {here}")
    assert (result.stdout, traces) == ("trained\n", [])
    assert "No trace: cannot write to train.py/it's  {here}" in result.stderr


def test_it_yields_to_a_profiler_that_the_caller_runs(tmp_path):
    waiting = "schedule=torch.profiler.schedule(wait=9, warmup=1, active=1)"
    main = f"with getattr(torch.profiler, 'profile')({waiting}):\n    train(9)"
    result, traces = train(tmp_path, main)
    assert (result.stdout, traces) == ("trained\n", [])


def test_the_schedule_and_switches_are_followed(tmp_path):
    _, [trace] = train(
        tmp_path,
        "train(9)",
        env={"RANK": "3"},
        schedule=Schedule(wait=4, warmup=2, active=1),
        ranks=(3,),
        record_shapes=False,
        profile_memory=False,
        with_stack=False,
    )
    assert trace.name.startswith("rank3.")
    assert {name for name in annotations(trace) if name.isdigit()} == {"6"}
    assert not any(
        word in trace.read_text() for word in ("Input Dims", "[memory]", "python_function")
    )


def test_other_ranks_write_nothing(tmp_path):
    result, traces = train(tmp_path, "train(9)", env={"RANK": "1"}, ranks=(0,))
    assert traces == []
    assert "No trace" not in result.stderr


def test_two_rewritten_files_in_one_process_write_one_trace(tmp_path):
    (tmp_path / "critic.py").write_text(rewrite(SCRIPT.format(main="")).source)
    _, [trace] = train(tmp_path, "import critic\ntrain(9, at_four=lambda: critic.train(9))")
    assert "ProfilerStep#4" in annotations(trace)
