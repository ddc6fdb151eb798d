"""A job that logs system metrics, in the sandbox and against real MLflow."""

import json

import pytest

from tests.support.children import run_smmigrate

# It never imports MLflow. Each start goes on until the logger has added to the store.
TRAIN = """
import contextlib, os, sqlite3, sys, time

def logged():
    with contextlib.suppress(sqlite3.Error):
        with contextlib.closing(sqlite3.connect(f"file:{sys.argv[2]}?mode=ro", uri=True)) as store:
            return store.execute("select count(*) from metrics").fetchone()[0]

assert "MLFLOW_TRACKING_URI" not in os.environ
while not logged():
    time.sleep(0.2)
if not os.path.exists("/opt/ml/checkpoints/done"):
    open("/opt/ml/checkpoints/done", "w").close()
    time.sleep(120)
"""


@pytest.mark.slow
def test_one_run_has_the_metrics_of_both_starts(training, tmp_path, monkeypatch):
    pytest.importorskip("sagemaker_training", reason="install the sandbox extra")
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    monkeypatch.chdir(tmp_path)
    mlflow = pytest.importorskip("mlflow", reason="install the mlflow extra")
    store = tmp_path / "mlflow.db"
    # Made here, since a store's first use is slow on a busy machine.
    client = mlflow.MlflowClient(f"sqlite:///{store}")
    (tmp_path / "train.py").write_text(TRAIN)
    run_smmigrate("sandbox", "interrupt", cwd=tmp_path)

    result = run_smmigrate(
        *("launch", "--spot", "--sandbox", "--wait", "--format", "json", "--region", "us-east-2"),
        *("--instance-type", "m5.xlarge", "--entry-point", "train.py", "--max-run", "120"),
        *("--mlflow", f"sqlite:///{store}", "--mlflow-interval", "1"),
        *("--hyperparameter", f"store={store}"),
        cwd=tmp_path,
    )

    [run] = client.search_runs([client.get_experiment_by_name("train").experiment_id])
    assert (run.info.run_name, run.info.status) == (json.loads(result.stdout)["launch"], "FINISHED")
    assert result.stderr.count(f"system metrics go to run {run.info.run_id}") == 2
    history = client.get_metric_history(run.info.run_id, "system/system_memory_usage_megabytes")
    assert sorted(each.step for each in history) == list(range(len(history)))
    assert len(history) > 1 and min(each.value for each in history) > 1
