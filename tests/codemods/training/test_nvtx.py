"""--profiler nvtx on a hand-written loop."""

import sys
from contextlib import suppress
from types import SimpleNamespace as Fake
from unittest import mock

import pytest

from smmigrate.codemods.options import Options, Schedule
from smmigrate.rewrite.handlers import rewrite_text
from smmigrate.rewrite.kinds import Kind
from tests.codemods.cases import assert_leaves, manual, rewrite, text
from tests.codemods.training.fake_cuda import assert_balanced, fake_cuda
from tests.rewrite.trees import cells_of, notebook

SCRIPT = """
import torch
import smprof

def train(batches):
    for batch in batches:
        if batch == "skip":
            continue
        loss = model(batch)
        loss.backward()
        optimizer.step()
        if batch == "break":
            break
        if batch == "return":
            return

if PROFILE:
    smprof.SMProfiler.instance().start_profiling()
train(BATCHES)
"""
ONE_STEP = ["step", "forward", "backward", "optimizer", "data"]


def run(batches, script=SCRIPT, *, profile=True, cuda=fake_cuda, package=None, rank=0, **options):
    events, at_exit = [], []

    def model(batch):
        events.append(("batch", batch))
        if batch == "raise":
            raise ZeroDivisionError
        return Fake(backward=list)

    distributed = Fake(
        is_available=lambda: True, is_initialized=lambda: True, get_rank=lambda: rank
    )
    modules = {
        "torch": Fake(cuda=cuda(events), distributed=distributed),
        "atexit": Fake(register=at_exit.append),
        "nvtx": package and package(events),
    }
    names = {"model": model, "optimizer": Fake(step=list), "BATCHES": batches, "PROFILE": profile}
    source = rewrite(script, profiler="nvtx", **options).source
    with mock.patch.dict(sys.modules, modules):
        with suppress(ZeroDivisionError):
            exec(source, names)
        for hook in at_exit:
            hook()
    assert_balanced(events)
    return events


def values(events, kind):
    return [event[1] for event in events if event[0] == kind]


def captured(events):
    inside, found = False, []
    for event in events:
        if event[0] == "capture":
            inside = event[1] == "on"
        elif inside:
            found.append(event)
    return found


def test_the_window_holds_three_whole_steps_after_warm_up():
    window = captured(run(["skip", "skip", *range(9)]))
    assert values(window, "batch") == [2, 3, 4]
    assert values(window, "push") == ONE_STEP * 3
    assert window[-1] == ("synchronize",)
    assert_balanced(window)


@pytest.mark.parametrize("way_out", ["skip", "break", "return", "raise"])
def test_every_way_out_of_a_recorded_step_ends_its_ranges_and_the_capture(way_out):
    events = run([0, 1, 2, way_out])
    assert values(events, "capture") == ["on", "off"]
    assert_balanced(captured(events))


def test_a_loader_that_raises_ends_the_data_range():
    events = run(1 // (3 - batch) for batch in range(9))
    assert values(events, "push") == ["data", *ONE_STEP * 3]


def test_each_fetch_but_the_first_is_inside_a_step():
    depths, depth = [], 0
    for event in run(range(3)):
        depths += [depth] if event == ("push", "data") else []
        depth += {"push": 1, "pop": -1}.get(event[0], 0)
    assert depths == [0, 1, 1, 1]


@pytest.mark.parametrize("way_out", ["break", "return", "raise"])
def test_leaving_early_ends_the_step_at_once_and_takes_no_more_batches(way_out):
    script = SCRIPT.replace("train(BATCHES)", "try: train(BATCHES)\nfinally: model(next(BATCHES))")
    events = run((batch for batch in [way_out, "left"]), script)
    assert_balanced(events[: events.index(("batch", "left"))])


@pytest.mark.parametrize("header", ["x in(BATCHES)", "x in[*BATCHES]", "x in *BATCHES,"])
def test_any_spelling_of_the_batches_still_runs(header):
    script = f"import torch\nfor {header}:\n    model(x).backward()\n"
    assert values(run([0, 1], script, instrument=True), "batch") == [0, 1]


@pytest.mark.parametrize(
    "body",
    [
        "yield",
        "torch.cuda.nvtx.range_pop(); torch.cuda.nvtx.range_push('until the next batch')",
    ],
)
def test_a_step_that_another_pop_might_end_is_a_range_with_a_handle(body):
    script = f"""
        import torch
        def train():
            for x in BATCHES:
                model(x).backward()
                {body}
        run(train())
        """
    assert '_NvtxSpan("step")' in rewrite(script, profiler="nvtx", instrument=True).source


def test_the_schedule_is_followed():
    events = run(range(20), schedule=Schedule(wait=2, warmup=1, active=2, repeat=2))
    assert values(captured(events), "batch") == [3, 4, 8, 9]


@pytest.mark.parametrize("off", [{"profile": False}, {"ranks": (0,), "rank": 1}])
def test_the_old_condition_and_the_ranks_gate_the_capture(off):
    assert values(run(range(9), **off), "capture") == []


def test_a_run_too_short_to_record_says_so(capsys):
    run([0])
    assert "No trace: too few training steps" in capsys.readouterr().err


def without_cuda(events):
    refuse = mock.Mock(side_effect=RuntimeError("NVTX functions not installed."))
    return Fake(is_available=bool, nvtx=Fake(range_push=refuse))  # And no range_start at all.


def test_without_cuda_it_only_trains():
    assert run(range(9), cuda=without_cuda) == [("batch", batch) for batch in range(9)]


def test_without_cuda_the_nvtx_package_marks_the_ranges():
    def package(events):
        nvtx = fake_cuda(events).nvtx
        return Fake(push_range=nvtx.range_push, pop_range=nvtx.range_pop)

    assert values(run([0], cuda=without_cuda, package=package), "push") == ["data", *ONE_STEP]


def test_annotations_become_ranges_and_overlapping_ones_keep_their_labels():
    script = """
        import smprof, torch
        @smprof.annotate("decorated")
        def work(): pass
        a = smprof.annotation_begin("a")
        b = smprof.annotation_begin(7)
        work()
        smprof.annotation_end(a)
        work()
        smprof.annotation_end(b)
        """
    events = run([], script)
    assert values(events, "push") == ["a", "decorated", "decorated"]
    assert (events[1], events[-1]) == (("begin", "7"), ("end", "7"))
    assert run([], script, cuda=without_cuda) == []


def test_accumulation_autocast_and_a_batch_fetched_by_hand():
    source = """
        import torch
        def train():
            while True:  # Until it converges.
                for micro in range(4):
                    x, y = get_batch()
                    x = x.to(device)
                    with autocast():
                        loss = model(x, y)  # Mixed precision.

                    # Scale first.
                    scaler.scale(loss).backward()
                scaler.step(optimizer)
                # The end.
        """
    expected = """
        def train():
            _profiler.start()
            while True:  # Until it converges.
                with _profiler, _NvtxRange("step"):
                    for micro in range(4):
                        with _NvtxRange("data"):
                            x, y = get_batch()
                        x = x.to(device)
                        with _NvtxRange("forward"):
                            with autocast():
                                loss = model(x, y)  # Mixed precision.

                        with _NvtxRange("backward"):
                            # Scale first.
                            scaler.scale(loss).backward()
                    with _NvtxRange("optimizer"):
                        scaler.step(optimizer)
                    _profiler.step()
                # The end.
        """
    assert rewrite(source, profiler="nvtx", instrument=True).source.endswith(text(expected))


@pytest.mark.parametrize("gap", [" ", "\n    "])
def test_statements_that_share_a_line_are_split(gap):
    script = (
        f"import torch\nfor x in BATCHES:{gap}loss = model(x); loss.backward(); optimizer.step()"
    )
    events = run([0], f"{script}  # All in one.\n", instrument=True)
    assert values(events, "push") == ["data", *ONE_STEP]


def test_phases_are_followed_into_functions_and_none_is_marked_twice():
    script = """
        import smprof, torch
        @smprof.annotate("optimizer")
        def update():
            optimizer.step()
        def learn(loss):
            with smprof.annotate("Backward"):
                loss.backward()
        for x in BATCHES:
            loss = model(x)
            learn(loss)
            update()
        """
    assert [label.lower() for label in values(run([0], script), "push")] == ["data", *ONE_STEP]


def test_an_annotation_named_step_may_be_the_optimizers_so_the_step_is_still_marked():
    script = SCRIPT.replace("optimizer.step()", "with smprof.annotate('step'): optimizer.step()")
    assert values(run([0], script), "push")[:3] == ["data", "step", "forward"]


@pytest.mark.parametrize(
    ("decorator", "line"),
    [("@torch.compile(fullgraph=True)\n", ""), ("", "learn = torch.compile(learn)\n")],
)
def test_compiled_code_gets_no_range_and_the_finding_says_which_are_missing(decorator, line):
    function = f"{decorator}def learn(x):\n    loss = model(x)\n    loss.backward()\n"
    source = f"import torch\n{function}{line}for x in data:\n    learn(x)\n    optimizer.step()\n"
    result = rewrite(source, profiler="nvtx", instrument=True)
    assert function in result.source
    assert any("the forward or backward phase" in finding.message for finding in result.findings)


@pytest.mark.parametrize("profiler", ["auto", "nvtx"])
def test_a_script_with_a_capture_range_gets_no_second_profiler(profiler):
    source = "import torch\ntorch.cuda.cudart().cudaProfilerStart()\nfor x in d: f(x).backward()\n"
    result = assert_leaves(source, profiler=profiler, instrument=True)
    assert "profiles already" in result.findings[0].message


@pytest.mark.parametrize("profiler", ["tensorflow", "jax"])
def test_a_choice_that_contradicts_the_script_keeps_its_ranges_and_is_reported(profiler):
    source = "import smprof, torch\nfor x in d:\n    with smprof.annotate('a'): f(x).backward()\n"
    result = rewrite(source, profiler=profiler)
    assert result.source == source.replace("smprof, ", "").replace(
        "smprof.annotate", "torch.profiler.record_function"
    )
    assert manual(result) == [("no-profiler", 1)]


def test_a_notebook_keeps_a_magic_inside_the_loop():
    loop = "for x in range(9):\n    !echo {x}\n    loss = model(x)\n    loss.backward()"
    options = Options(profiler="nvtx", instrument=True)
    result = rewrite_text(notebook("import torch", loop), Kind.NOTEBOOK, options)
    expected = '    with _profiler, _NvtxRange("step"):\n        !echo {x}\n'
    assert expected in cells_of(result.source)[1]
