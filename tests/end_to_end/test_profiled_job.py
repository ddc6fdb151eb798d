"""A profiled job in the sandbox, through AWS's own training toolkit."""

import json

import pytest

from tests.support.children import run_smmigrate

# A start that finds the checkpoint does not train, so any trace is the interrupted start's.
TRAIN = """
import os, time
if not os.path.exists("/opt/ml/checkpoints/done"):
    import torch
    weight = torch.ones(1, requires_grad=True)
    for step in range(6):
        (weight * 2).sum().backward()
    open("/opt/ml/checkpoints/done", "w").close()
    time.sleep(120)
"""
PACKED = """
import torch
for step in range(6):
    torch.ones(1, requires_grad=True).sum().backward()
"""


def launch(folder, *arguments):
    flags = ("--spot", "--sandbox", "--wait", "--format", "json", "--region", "us-east-2")
    more = ("--instance-type", "m5.xlarge", "--profile", "torch", "--sync-traces")
    result = run_smmigrate("launch", *flags, *more, *arguments, cwd=folder)
    return json.loads(result.stdout)["jobs"][0]["name"], result.stderr


@pytest.mark.slow
@pytest.mark.parametrize("flags", [[], ["--distribution=torchrun"]])
def test_a_trace_outlives_an_interruption(training, tmp_path, flags):
    (tmp_path / "train.py").write_text(TRAIN)
    run_smmigrate("sandbox", "interrupt", cwd=tmp_path)

    name, log = launch(tmp_path, "--entry-point", "train.py", *flags)

    assert "Only the checkpoints and traces in S3 are kept" in log
    where = ("--job", name, "--region", "us-east-2", "--sandbox")
    report = run_smmigrate("report", *where, "--format", "json", cwd=tmp_path)
    [rank] = json.loads(report.stdout)["ranks"]
    assert f"{name}/tensorboard-output/logs/rank0." in rank["source"]
    assert len(rank["steps"]) == 3


@pytest.mark.slow
def test_each_packed_run_syncs_its_own_trace(training, tmp_path):
    pytest.importorskip("sagemaker_training", reason="install the sandbox extra")
    (tmp_path / "train.py").write_text(PACKED)
    (tmp_path / "job.yaml").write_text("version: 1\nentry_point: train.py\nsweep: {lr: [1, 2]}\n")

    name, _ = launch(tmp_path, "job.yaml", "--pack")

    listing = run_smmigrate("sandbox", "ls", "--match", f"*{name}*", cwd=tmp_path).stdout
    for run in ("run-1", "run-2"):
        assert f"tensorboard-output/{run}/logs/rank0." in listing
