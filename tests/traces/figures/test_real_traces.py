"""Public traces, against figures worked out by other programs."""

import json

import pytest

from smmigrate.traces.figures import measure
from smmigrate.traces.readers import read_traces
from smmigrate.traces.report import Rank, build_report

# The findings are model-labelled, most time at stake first.
FINDINGS = {
    "two_ranks/rank-0": ["exposed-communication"],
    "two_ranks/rank-1": ["exposed-communication"],
    "a100_alexnet_no_steps": [],
    "a100_ddp": ["launch-bound"],
    "a100_event_sync": [],
    "a100_rank0_of_16": ["stalled-queue", "exposed-communication"],
    "a100_triton": [],
    "cpu_only": [],
    "graph_launch": [],
    "h100_bert": ["launch-bound"],
    "mi250_rocm": [],
    "v100_largest": ["launch-bound", "exposed-communication", "no-mixed-precision"],
    "v100_ns_timestamps": ["no-mixed-precision"],
    "v100_resnet50_2021_workers0": ["input-bound", "no-mixed-precision"],
    "v100_resnet50_2021_workers4": ["no-mixed-precision", "launch-bound"],
}
HTA_AGREES = ("two_ranks", "v100_largest", "v100_resnet50")


def close(expected):
    return pytest.approx(expected, rel=0.005)


@pytest.mark.parametrize("name", FINDINGS)
def test_kineto(shared, name):
    file = f"kineto/{name}.json.gz"
    reference = json.loads((shared / "traces/expected.json").read_text())["kineto"][file]
    (trace,) = read_traces(shared / "traces" / file)
    figures = measure(trace)

    expected = reference["whole_trace"]
    steps = expected.pop("steps_us")
    if name == "mi250_rocm":
        del steps["ProfilerStep#2"]  # Empty.
    assert {step.name: step.duration_us for step in figures.steps} == close(steps)
    assert counts(figures) == expected.pop("counts")
    if figures.gpu:
        assert [device.index for device in figures.devices] == expected.pop("devices")
        top = expected.pop("top_kernels")
        kernels = {kernel.name: kernel for kernel in figures.kernels}
        assert [each.total_us for each in figures.kernels[:5]] == close([x["sum_us"] for x in top])
        for each in top:
            found = kernels[each["name"]]
            assert (found.count, found.total_us) == (each["count"], close(each["sum_us"]))
    assert whole_trace(figures) == close(expected)
    if name.startswith(HTA_AGREES):
        hta, gpu = reference["hta_with_last_step"]["temporal_breakdown"], figures.gpu
        assert (gpu.span_us, gpu.idle_us, gpu.compute_us, gpu.non_compute_us) == tuple(
            hta[f"{part}_time(us)"] for part in ("kernel", "idle", "compute", "non_compute")
        )
    findings = build_report([Rank(0, name, figures)]).findings
    assert [finding.rule for finding in findings] == FINDINGS[name]


@pytest.mark.parametrize(
    ("file", "framework", "rules"),
    [
        ("nsys/h100_2gpu.sqlite.gz", "pytorch", ["copy-bound"]),
        ("xplane/tf_gpu.xplane.pb.gz", "tensorflow", ["host-bound"]),
        ("xplane/jax_mi300_conv.xplane.pb.gz", "jax", []),
    ],
)
def test_findings_in_other_formats(shared, file, framework, rules):
    traces = read_traces(shared / "traces" / file)
    report = build_report(Rank(n, file, measure(trace)) for n, trace in enumerate(traces))
    assert {rank.figures.framework for rank in report.ranks} == {framework}
    assert [finding.rule for finding in report.findings] == rules


def counts(figures):
    found = {"kernel": sum(kernel.count for kernel in figures.kernels)}
    for kind in ("memcpy", "memset"):
        found[kind] = sum(each.count for each in figures.transfers if kind in each.name.lower())
    return {kind: count for kind, count in found.items() if count}


def whole_trace(figures):
    gpu, launches = figures.gpu, figures.launches
    if not gpu:
        return {}
    return {
        "span_us": gpu.span_us,
        "active_us": gpu.active_us,
        "idle_us": gpu.idle_us,
        "compute_us": gpu.compute_us,
        "comm_us": gpu.communication_us,
        "comm_compute_overlap_us": figures.communication.overlap_us if figures.communication else 0,
        "kernel_sum_us": sum(kernel.total_us for kernel in figures.kernels),
        "kernels_without_launch": launches.without_launch,
        "kernels_started_before_launch_returned": launches.started_early,
        "launch_delay_median_us": launches.delay.median_us,
    }
