"""Small traces whose figures were worked out on paper."""

import pickle
from dataclasses import replace

import numpy as np
import pytest

from smmigrate.traces.events import Device, Kind, MemoryUse
from smmigrate.traces.figures import measure
from smmigrate.traces.figures.model import Call, Delays, GpuTime, IdleCauses, PeakMemory, Step
from tests.support.traces import (
    Row,
    annotation,
    call,
    kernel,
    launched,
    make_trace,
    memcpy,
    operator,
    step,
    training_rows,
)

LOADER = "enumerate(DataLoader)#_SingleProcessDataLoaderIter.__next__"
BACKWARD = "autograd::engine::evaluate_function: MmBackward0"


def figures_of(*rows, **fields):
    return measure(make_trace(rows, **fields))


def by_name(rows):
    return {row.name: row for row in rows}


def test_a_training_loop():
    figures = figures_of(*training_rows(steps=2))

    assert figures.gpu == GpuTime(1595, 455, 800, 320, 20, 400)
    assert figures.steps[1] == Step("ProfilerStep#3", 1000, 1000, 570, 400, 200, 3, 100, 300)
    assert figures.communication.overlap_pct == 20
    assert (figures.data_wait.total_us, figures.data_wait.stalled_us) == (200, 200)
    assert figures.syncs.calls == (Call("cudaStreamSynchronize", 2, 600),)
    assert figures.cpu_active_us == 2 * (20 + 20 + 2 + 2)
    assert figures.transfers[0].gigabytes_per_second == pytest.approx(0.4096)
    assert [(row.name, row.gpu_us) for row in figures.annotations] == [
        ("backward", 520),
        (LOADER, 0),
        ("forward", 600),
    ]
    assert pickle.loads(pickle.dumps(figures)) == figures


def test_an_empty_trace_has_no_figures():
    figures = figures_of()
    assert (figures.events, figures.gpu, figures.steps, figures.cpu_active_pct) == (
        0,
        None,
        (),
        None,
    )


@pytest.mark.parametrize("kind", Kind)
def test_one_event_of_no_length(kind):
    figures = figures_of(Row(kind, "x", 5, 0))
    assert (figures.events, figures.duration_us) == (1, 0)
    assert (figures.gpu is not None) == (kind in (Kind.KERNEL, Kind.MEMCPY, Kind.MEMSET))


def test_streams_that_overlap_count_once_but_each_kernel_keeps_its_time():
    figures = figures_of(kernel("a", 0, 10), kernel("a", 5, 10, stream=8), memcpy(10, 10, stream=9))
    assert figures.gpu == GpuTime(20, 0, 15, 0, 5, 0)
    assert (figures.kernels[0].count, figures.kernels[0].total_us) == (2, 20)
    assert figures.transfers[0].exposed_us == 5


def test_one_device_does_not_hide_the_communication_of_another():
    figures = figures_of(
        kernel("gemm", 0, 10),
        kernel("ncclKernel", 10, 10),
        kernel("ncclKernel", 0, 10, device=1),
        kernel("gemm", 10, 5, device=1),
        devices=[Device(1, "A100")],
    )
    assert [(each.index, each.name, each.time.span_us) for each in figures.devices] == [
        (0, None, 20),
        (1, "A100", 15),
    ]
    assert (figures.communication.total_us, figures.communication.overlap_pct) == (10, 0)


def test_a_recursive_annotation_sums_its_durations_and_owns_its_kernels_once():
    figures = figures_of(
        annotation("layer", 0, 100),
        annotation("layer", 10, 50),
        annotation("attention", 20, 10),
        *launched("k", call_at=22, start=200, duration=30, correlation=1),
    )
    layer = by_name(figures.annotations)["layer"]
    assert (layer.count, layer.total_us, layer.self_us, layer.max_us) == (2, 150, 90, 100)
    assert (layer.gpu_us, layer.kernels) == (30, 1)


def test_backward_owns_what_the_autograd_thread_launches_but_not_what_a_prefetcher_does():
    figures = figures_of(
        *launched("loss", call_at=-9, start=-5, duration=3, correlation=9),
        annotation("backward", 0, 100),
        operator(BACKWARD, 10, 30, thread=2),
        annotation("nccl:all_reduce", 11, 9, thread=2),
        *launched("grad", call_at=12, start=150, duration=40, correlation=1, thread=2),
        call("cudaMemcpyAsync", 50, 5, correlation=2, thread=3),
        memcpy(60, 20, correlation=2),
        annotation("augment", 50, 20, thread=4),
        *launched("flip", call_at=55, start=90, duration=7, correlation=3, thread=4),
    )
    assert {row.name: row.gpu_us for row in figures.annotations} == {
        "backward": 40,
        "nccl:all_reduce": 40,
        "augment": 7,
    }
    assert figures.operators[0].gpu_us == 40


def test_a_graph_launch_owns_all_its_kernels_and_others_have_no_launch():
    figures = figures_of(
        annotation("replay", 0, 10),
        call("cudaGraphLaunch", 1, 4, correlation=5),
        call("cuGraphLaunch", 2, 1, correlation=5),
        call("cudaGetDevice", 6, 1),
        kernel("a", 8, 10, correlation=5),
        kernel("b", 20, 10, correlation=5),
        kernel("early", 0, 3, correlation=4),
        kernel("unlinked", 40, 3),
    )
    launches = figures.launches
    assert (figures.annotations[0].gpu_us, figures.annotations[0].kernels) == (20, 2)
    assert (launches.kernels, launches.without_launch, launches.calls) == (4, 2, 1)
    assert (launches.latency, launches.queueing) == (Delays(1, 3, 3, 3), Delays(1, 15, 15, 15))


def test_a_kernel_that_starts_before_its_launch_returns_has_no_delay():
    launches = figures_of(*launched("k", call_at=0, start=1, duration=5, correlation=1)).launches
    assert (launches.started_early, launches.delay.max_us) == (1, 0)


def test_gpu_work_belongs_to_the_step_that_launched_it():
    figures = figures_of(
        step(1, 0, 10),
        step(1, 1, 8, thread=2),
        step(2, 10, 10),
        *launched("k", call_at=5, start=12, duration=30, correlation=1),
        *launched("k", call_at=15, start=42, duration=7, correlation=2),
        kernel("k", 1, 4),
    )
    assert [each.gpu_us for each in figures.steps] == [30, 7]
    assert (figures.kernels[0].total_us, figures.kernels[0].in_steps_us) == (41, 37)


def test_with_no_launch_at_all_work_belongs_to_the_step_it_starts_in():
    figures = figures_of(step(1, 0, 10), step(2, 10, 10), kernel("k", 12, 30))
    assert [each.gpu_us for each in figures.steps] == [0, 30]


WORKED = [step(1, 0, 100), operator("aten::mm", 5, 5)]


@pytest.mark.parametrize(
    ("rows", "kept"),
    [
        ([*WORKED, step(2, 100, 10)], 1),
        ([*WORKED, step(2, 100, 60), call("cudaDeviceSynchronize", 101, 50)], 1),
        ([*WORKED, step(2, 100, 90), annotation(LOADER, 101, 80), operator("aten::x", 110, 1)], 1),
        ([*WORKED, step(2, 100, 10), operator("aten::mm", 101, 1)], 2),
        ([step(1, 0, 100), annotation("fwd", 1, 5), step(2, 100, 5), annotation("fwd", 101, 1)], 2),
        ([step(1, 0, 100), step(2, 100, 90)], 2),
        ([step(1, 0, 100), step(2, 100, 5)], 1),
        ([step(1, 0, 10)], 0),
        ([step(1, 0, 5000)], 1),
    ],
)
def test_only_an_empty_last_step_is_left_out(rows, kept):
    assert len(figures_of(*rows).steps) == kept


def test_idle_time_by_cause():
    figures = figures_of(
        *launched("k", call_at=0, start=10, duration=10, correlation=1),
        *launched("k", call_at=3, start=21, duration=79, correlation=2),  # Queued: 1.
        call("cudaStreamSynchronize", 70, 32),  # A lead of 30 is lost.
        *launched("k", call_at=115, start=120, duration=5, correlation=3),  # 20 of it.
        *launched("k", call_at=145, start=150, duration=5, correlation=4),  # 10 of it, and 15.
        annotation("data", 160, 400),
        *launched("k", call_at=560, start=565, duration=5, correlation=5),  # 400, and 10.
        *launched("k", call_at=2560, start=2570, duration=5, correlation=6),
        kernel("k", 2582, 1),
    )
    assert figures.idle == IdleCauses(400, 30, 25, 2000, 1, 7)


def test_syncs_are_named_for_their_callers_and_include_blocking_copies():
    syncs = figures_of(
        operator("aten::item", 0, 50),
        operator("aten::_local_scalar_dense", 1, 48),
        call("cudaMemcpyAsync", 2, 40, correlation=1),
        memcpy(39, 1, "Memcpy DtoH (Device -> Pageable)", correlation=1),
        call("cudaMemcpyAsync", 60, 5, correlation=2),
        memcpy(62, 1, "Memcpy DtoH (Device -> Pinned)", correlation=2),
        call("hipDeviceSynchronize", 70, 10),
        call("cudaStreamWaitEvent", 90, 1),
    ).syncs
    assert syncs.callers == (Call("aten::item", 1, 40), Call("hipDeviceSynchronize", 1, 10))


@pytest.mark.parametrize(
    "name",
    [
        LOADER,
        "enumerate(DataLoader)#_MultiProcessingDataLoaderIter.__next__",
        "enumerate(DataLoader)#_StatefulMultiProcessingDataLoaderIter.__next__",
        "[pl][profile][_TrainingEpochLoop].train_dataloader_next",
        "[pl][profile][_EvaluationLoop].val_next",
        "[pl][profile]get_train_batch",
        "IteratorGetNext",
        "while/IteratorGetNext:IteratorGetNext",
        "IteratorGetNextAsOptional",
        "data",
        "Data Loading",
        "## data_load ##",
        "next_batch",
    ],
)
@pytest.mark.parametrize("event", [annotation, operator])
def test_ranges_that_wait_for_data(event, name):
    wait = figures_of(event(name, 0, 100), kernel("k", 90, 50)).data_wait
    assert (wait.total_us, wait.stalled_us, wait.names) == (100, 90, (name,))


@pytest.mark.parametrize(
    "name", ["DataParallel.forward", "## sparse_data_dist ##", "metadata", "Iterator::Prefetch"]
)
def test_ranges_that_do_not(name):
    assert figures_of(annotation(name, 0, 100)).data_wait is None


def test_nested_data_ranges_count_once_and_a_background_loader_not_at_all():
    figures = figures_of(
        annotation("data", 0, 30),
        annotation(LOADER, 5, 20),
        annotation(LOADER, 0, 500, thread=2),
        step(1, 30, 100),
        operator("aten::mm", 40, 5),
    )
    assert (figures.data_wait.count, figures.data_wait.total_us) == (1, 30)
    assert figures.steps[0].data_wait_us == 30


def test_a_cpu_trace_has_operators_and_gloo():
    figures = figures_of(
        operator("aten::linear", 0, 100),
        operator("aten::addmm", 10, 70),
        operator("c10d::allreduce_", 100, 10),
        annotation("gloo:all_reduce", 80, 100, thread=2),
        annotation("gloo:all_reduce", 150, 50, thread=3),
    )
    assert figures.gpu is None
    assert [(row.name, row.total_us, row.self_us) for row in figures.operators[:2]] == [
        ("aten::addmm", 70, 70),
        ("aten::linear", 100, 30),
    ]
    found = figures.communication
    assert (found.on_host, found.total_us, found.exposed_us) == (True, 120, 100)


@pytest.mark.parametrize(
    ("name", "communicates"),
    [
        ("ncclDevKernel_AllGather_RING_LL(ncclDevKernelArgsStorage<4096ul>)", True),
        ("void rcclGenericKernel<2, false>(ncclDevComm*)", True),
        ("_Z42ncclKernel_AllReduce_RING_LL_Sum_floatP11ncclDevComm", True),
        ("void scale<float>(ncclDataType_t)", False),
    ],
)
def test_communication_kernels(name, communicates):
    assert figures_of(kernel(name, 0, 10)).gpu.compute_us == (0 if communicates else 10)


def test_peak_memory():
    use = MemoryUse(0, np.array([1, 2, 3]), np.array([5, 9, 2]), np.array([16, 16, 32]))
    unused = MemoryUse(None, np.array([]), np.array([]))
    figures = figures_of(kernel("k", 0, 1), memory=[use, unused], devices=[Device(0, "T4", 64)])
    assert figures.peak_memory == (PeakMemory(0, 9, 32, 64),)


def test_a_name_listed_twice_is_one_kernel():
    trace = replace(make_trace([kernel("a", 0, 1), kernel("b", 1, 2)]), names=["same", "same"])
    assert [(each.name, each.total_us) for each in measure(trace).kernels] == [("same", 3)]


def test_times_too_far_apart_to_share_a_sort_key():
    late = 2**52
    rows = [annotation(f"a{n}", late * (n % 2), 64, thread=n % 5) for n in range(10)]
    rows += launched("k", call_at=late, start=late, duration=16, correlation=1)
    found = figures_of(*rows).annotations
    assert {(row.total_us, row.self_us) for row in found} == {(64, 64)}
    assert [row.name for row in found if row.gpu_us] == ["a1"]


@pytest.mark.parametrize(
    ("name", "trace_format", "framework"),
    [
        ("x", "kineto", "pytorch"),
        ("[pl][profile]run_training_batch", "kineto", "lightning"),
        ("PjitFunction(step)", "xplane", "jax"),
        ("EagerExecute: step", "xplane", "tensorflow"),
        ("void at::native::reduce_kernel", "nsys", "pytorch"),
        ("x", "nsys", "unknown"),
    ],
)
def test_framework(name, trace_format, framework):
    assert figures_of(operator(name, 0, 1), format=trace_format).framework == framework


def test_an_operator_inside_its_own_overload_adds_no_time():
    (row,) = figures_of(operator("aten::sum", 0, 100), operator("aten::sum", 5, 90)).operators
    assert row.total_us == 100


def test_the_call_to_a_collective_does_not_hide_it():
    figures = figures_of(
        operator("autograd::engine::evaluate_function", 0, 100),
        operator("c10d::allreduce_", 10, 80),
        annotation("gloo:all_reduce", 20, 100, thread=2),
    )
    assert figures.communication.overlap_us == 10


@pytest.mark.parametrize(("kept", "stalled"), [(1, 10), (0, 0)])
def test_lost_kernels_do_not_make_a_data_wait_a_stall(kept, stalled):
    rows = [annotation("data", 0, 10), annotation("data", 50, 40), call("cudaLaunchKernel", 10, 1)]
    trace = make_trace(rows + [kernel("k", 12, 30)] * kept, incomplete=True)
    wait = measure(trace).data_wait
    assert (wait.total_us, wait.stalled_us) == (50, stalled)
