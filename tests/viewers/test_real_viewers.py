"""The real XProf and TensorBoard, started by `view` on a trace of the migrated JAX sample."""

import gzip
import json
from importlib.util import find_spec
from urllib.parse import urlencode

import pytest

from tests.support.samples import before_and_after
from tests.support.training import run_training
from tests.support.viewing import fetch, listening, viewing

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(
        not all(map(find_spec, ("jax", "xprof", "tensorboard"))),
        reason="pip install jax xprof tensorboard",
    ),
]


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def ask(port, route, **query):
    status, headers, body = fetch(port, f"/data/plugin/profile/{route}?{urlencode(query)}")
    assert status == 200, body
    return json.loads(gzip.decompress(body) if headers["Content-Encoding"] == "gzip" else body)


@pytest.mark.parametrize(("flags", "ports"), [([], 2), (["--with=tensorboard"], 1)])
def test_the_viewer_serves_the_jax_samples_trace(tmp_path, flags, ports):
    _, after = before_and_after("jax_loop", tmp_path)
    run_training(after / "train.py", folder=tmp_path / "run")
    output = tmp_path / "run/output"
    before = contents(output)
    # Left as it is, this would move XProf's gRPC worker to another address.
    env = {"XPROF_WORKER_HOST": "127.0.0.2"}

    with viewing(output, *flags, "--port=0", "--no-browser", folder=tmp_path, env=env) as viewed:
        shown, process = viewed
        port = shown["port"]
        assert fetch(port, "/")[0] == 200
        (run,) = ask(port, "runs")
        tools = ask(port, "run_tools", run=run)
        assert {"overview_page", "trace_viewer@", "roofline_model", "memory_profile"} <= set(tools)
        host = ask(port, "hosts", run=run, tag="trace_viewer@")[0]["hostname"]
        events = ask(port, "data", run=run, host=host, tag="trace_viewer@")["traceEvents"]
        assert {"data", "update", "PjitFunction(train_step)"} <= {e.get("name") for e in events}
        for tool in ("overview_page", "framework_op_stats", "roofline_model"):
            assert any(table["cols"] for table in ask(port, "data", run=run, host=host, tag=tool))
        assert "numHosts" in ask(port, "data", run=run, host=host, tag="memory_profile")
        assert [address for address, _ in listening(process)] == ["127.0.0.1"] * ports

    assert contents(output) == before
