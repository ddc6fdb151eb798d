"""Play a node's history through `promtool test rules`."""

import json
import subprocess
from collections import defaultdict

import yaml

from smmigrate.monitor.dcgm.alerts import rule_groups
from tests.support.gpu_exporter import Exporter
from tests.support.tools import tool

DOWN = "the scrape fails"
GONE = "the node is no longer a target"
CLUSTER = "a \"b\" 'c' $HOME ${x} [[y]] \\d {{ $labels }} `é` 🚀"
EXPORTER_POD = {"container": "exporter", "namespace": "monitoring", "pod": "dcgm-exporter-x7k2p"}


def selector(name, labels):
    pairs = (f"{key}={json.dumps(value, ensure_ascii=False)}" for key, value in labels.items())
    return f"{name}{{{','.join(pairs)}}}"


def scraped(history, minutes, *, honor_labels=None, cluster=CLUSTER, seconds=30):
    """Input series. `history` maps a minute to the GPUs from then on, or to DOWN or GONE.

    With `honor_labels` either way, the target has the labels that a ServiceMonitor adds.
    """
    target = {"cluster": cluster, "instance": "node-1", "job": "dcgm"}
    if honor_labels is not None:
        target |= EXPORTER_POD
    pages = {minute: dict(_page(gpus, target, honor_labels)) for minute, gpus in history.items()}
    steps = range(minutes * 60 // seconds + 1)
    values = defaultdict(dict)
    for step in steps:
        for series, value in pages[max(m for m in pages if m * 60 <= step * seconds)].items():
            values[series][step] = value
    values[selector("up", {"cluster": cluster, "job": "agent"})] = dict.fromkeys(steps, 1)
    return [
        {
            "series": series,
            "values": " ".join(
                str(seen.get(step, "stale" if step - 1 in seen else "_")) for step in steps
            ),
        }
        for series, seen in values.items()
    ]


def _page(gpus, target, honor_labels):
    if gpus is not GONE:
        yield selector("up", target), int(gpus is not DOWN)
    exporter = Exporter([] if gpus in (DOWN, GONE) else gpus)
    for name, _kind, _text in exporter.enabled():
        for labels, value in exporter.samples(name):
            if not honor_labels:
                labels = {f"exported_{k}" if k in target else k: v for k, v in labels.items()}
            yield selector(name, {**target, **labels}), value


def expect(query, minute, samples):
    """`samples` are (labels, value)."""
    return {
        "expr": query,
        "eval_time": f"{round(minute * 60)}s",
        "exp_samples": [
            {"labels": selector("", labels), "value": value} for labels, value in samples
        ],
    }


def run_promtool(folder, target, series, *, queries=(), alerts=(), seconds=30):
    """Without `target`, no rules run."""
    rules = rule_groups(target, CLUSTER, seconds) if target else {"groups": []}
    case = {
        "interval": f"{seconds}s",
        "input_series": series,
        "promql_expr_test": list(queries),
        "alert_rule_test": list(alerts),
    }
    suite = {"rule_files": ["rules.yml"], "evaluation_interval": "1m", "tests": [case]}
    (folder / "rules.yml").write_text(yaml.safe_dump(rules))
    (folder / "suite.yml").write_text(json.dumps(suite, ensure_ascii=False), encoding="utf-8")
    result = subprocess.run(
        [tool("promtool"), "test", "rules", "suite.yml"],
        cwd=folder,
        capture_output=True,
        encoding="utf-8",
        timeout=300,
    )
    assert result.returncode == 0, result.stdout + result.stderr
