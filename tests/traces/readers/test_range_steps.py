import pytest

from smmigrate.traces.events import Kind
from smmigrate.traces.readers.range_steps import Range, add_ranges
from smmigrate.traces.readers.rows import Rows


def sorted_out(*ranges):
    """Each step's number and start, and the annotations' names."""
    rows = Rows()
    add_ranges(
        rows, [Range(name, *track or [0], start, end) for name, start, end, *track in ranges]
    )
    events = rows.events(0)
    table = list(zip(events.kind, [rows.names[n] for n in events.name], events.start, strict=True))
    steps = [(int(name.split("#")[1]), start) for kind, name, start in table if kind == Kind.STEP]
    return steps, [name for kind, name, _ in table if kind == Kind.ANNOTATION]


@pytest.mark.parametrize(
    "name",
    ["step 12", "Step: 12", "step_12", "ProfilerStep#12", "iteration12", "Profiled batch 12"],
)
def test_a_step_keeps_its_number(name):
    assert sorted_out((name, 5, 9)) == ([(12, 5)], [])


@pytest.mark.parametrize("name", ["optimizer.step", "steps", "batch", "epoch 1", "eval_step"])
def test_near_misses_are_annotations(name):
    assert sorted_out((name, 5, 9)) == ([], [name])


@pytest.mark.parametrize("name", ["step", "train_step", "batch 3"])
def test_steps_with_no_number_of_their_own_are_counted_in_order(name):
    assert sorted_out((name, 20, 30), (name, 0, 10)) == ([(0, 0), (1, 20)], [])


def test_the_optimizers_step_is_no_training_step():
    phases = [("forward", 0, 4), ("backward", 4, 8), ("step", 8, 10), ("forward", 10, 14)]

    assert sorted_out(*phases) == ([], ["forward", "backward", "step", "forward"])
    assert sorted_out(("iter 3", 0, 10), *phases[:3]) == ([(3, 0)], ["forward", "backward", "step"])


def test_a_profilers_markers_outrank_the_users_names():
    ranges = [("iteration 1", 0, 99), ("ProfilerStep#4", 1, 50), ("ProfilerStep#0", 2, 40)]

    assert sorted_out(*ranges) == ([(4, 1)], ["iteration 1"])


def test_a_loaders_thread_has_no_steps():
    assert sorted_out(("batch 2", 0, 5, 1), ("step 1", 1, 50)) == ([(1, 1)], ["batch 2"])
