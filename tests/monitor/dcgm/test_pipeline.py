"""Stand-in exporters -> a real agent with the bundle's configuration -> a real Prometheus."""

import json
import math
import re
import time
from contextlib import ExitStack

import yaml
from click.testing import CliRunner

from smmigrate.cli.main import main
from smmigrate.monitor.dcgm.agent import agent_config
from smmigrate.monitor.dcgm.alerts import rule_groups
from smmigrate.monitor.dcgm.dashboard import dashboard
from smmigrate.monitor.dcgm.helm import exporter_values
from smmigrate.monitor.dcgm.settings import Settings
from tests.support.gpu_exporter import DEFAULT_COUNTERS, FREE, Exporter, gpu, serving
from tests.support.grafana import interpolate, panel_queries
from tests.support.prometheus import api, eventually, prometheus
from tests.support.promtool import CLUSTER, EXPORTER_POD

JOB = "it's $1 {{ .x }} (a|b)"
POD = ("team", "train-0")
# The bundle's own way, and the chart's default.
KUBERNETES = {f"{CLUSTER} honoured": True, f"{CLUSTER} exported": False}


def companions(_request):
    """The node, EFA and Slurm exporters at once: each scrape job keeps only its own."""
    now = time.monotonic()
    efa = '{device="rdmap16s27",port="1"}'
    disk = '{device="/dev/nvme0n1p1",fstype="xfs",mountpoint="/"}'
    return (
        200,
        f"""\
node_cpu_seconds_total{{cpu="0",mode="idle"}} {now / 4}
node_cpu_seconds_total{{cpu="0",mode="user"}} {now / 2}
node_memory_MemAvailable_bytes 1e+11
node_memory_MemTotal_bytes 4e+11
node_filesystem_avail_bytes{disk} 1e+10
node_filesystem_size_bytes{disk} 1e+11
node_amazonefa_tx_bytes{efa} {now * 1e6}
node_amazonefa_rx_bytes{efa} {now * 1e6}
node_amazonefa_rx_drops{efa} 0
node_amazonefa_retrans_pkts{efa} 0
slurm_queue_running{{partition="gpu",user="ml"}} 2
slurm_gpus_alloc 3
slurm_gpus_idle 1
""",
    )


def found(url, **labels):
    return {"targets": [url.removeprefix("http://")], "labels": labels}


def ec2_node(url, name):
    return found(url, __meta_ec2_instance_id=name, __meta_ec2_instance_type="p5.48xlarge")


def slurm_agent(server, nodes, others):
    """The bundle's, with what discovery would find written out, and with the stand-ins' ports."""
    settings = Settings(
        "slurm", CLUSTER, remote_write_url=f"{server}/api/v1/write", scrape_seconds=1
    )
    config = agent_config(settings)
    for job in config["scrape_configs"]:
        if not job.pop("ec2_sd_configs", None):
            job["static_configs"] = [found(others)]
        elif job["job_name"] == "dcgm":
            job["static_configs"] = [ec2_node(url, name) for name, url in nodes.items()]
        else:
            job["static_configs"] = [ec2_node(others, "i-1")]
    return config


def service_monitor_jobs(cluster, honor_labels, exporter, others):
    """What the Prometheus Operator makes of the bundle's ServiceMonitor."""
    monitor = exporter_values(Settings("eks", cluster))["serviceMonitor"]
    rules = [
        {re.sub("[A-Z]", lambda big: f"_{big[0].lower()}", key): each[key] for key in each}
        for each in monitor["relabelings"]
    ]
    node = {"__meta_kubernetes_pod_node_name": "i-1"}
    return [
        {
            "job_name": f"{name}/{honor_labels}",
            "honor_labels": honor_labels,
            "static_configs": [target],
            "relabel_configs": [*rules, {"target_label": "job", "replacement": name}],
        }
        for name, target in [
            ("dcgm", found(exporter, **node, **EXPORTER_POD)),
            ("node", found(others, **node)),
        ]
    ]


def every_query_has_data(server, target, cluster, **chosen):
    board = dashboard(target, cluster, 1)
    for title, each in panel_queries(board):
        query = interpolate(board, each["expr"], seconds=300, step=1, **chosen)
        now = time.time()
        if each["instant"]:
            values = [one["value"] for one in api(server, "query", query=query)["result"]]
        else:
            result = api(server, "query_range", query=query, start=now - 5, end=now, step=1)
            values = [value for one in result["result"] for value in one["values"]]
        assert values, title
        assert all(math.isfinite(float(value)) for _time, value in values), title


def offered(server, target, cluster):
    board = dashboard(target, cluster, 1)
    choices = {}
    for variable in board["templating"]["list"][1:]:
        query = interpolate(board, variable["query"], seconds=300, step=1)
        if call := re.fullmatch(r"label_values\((.+), (\w+)\)", query):
            texts = api(server, f"label/{call[2]}/values", **{"match[]": call[1]})
        else:
            result = api(server, "query", query=re.fullmatch(r"query_result\((.+)\)", query)[1])
            texts = [f'{{pod="{each["metric"]["pod"]}"}} 1 0' for each in result["result"]]
        matches = (re.search(variable["regex"][1:-1], text) for text in texts)
        choices[variable["name"]] = sorted(each[each.re.groups] for each in matches if each)
    return choices


def firing(server):
    result = api(server, "query", query='ALERTS{alertstate="firing"}')["result"]
    keys = ("alertname", "cluster", "instance", "gpu")
    return sorted(tuple(each["metric"].get(key) for key in keys) for each in result)


def check(*arguments):
    result = CliRunner().invoke(main, ["monitor", "check", *arguments, "--format", "json"])
    return result.exit_code, json.loads(result.stdout) if result.stdout else result.stderr


def test_metrics_reach_the_dashboard_the_alerts_and_the_check(tmp_path):
    node = Exporter([gpu(0, jobs=[JOB, "8"], sm=0.05), gpu(1, jobs=["8"]), gpu(2, **FREE)])
    stock = Exporter([gpu(0, **FREE)], DEFAULT_COUNTERS, "node-2")
    pods = Exporter([gpu(0, jobs=[POD], sm=0.05), gpu(1, **FREE)])
    rules = tmp_path / "rules.yml"
    rules.write_text(yaml.safe_dump(rule_groups("slurm", CLUSTER, 1)))

    with ExitStack() as stack:
        start = stack.enter_context
        config = {"global": {"evaluation_interval": "1s"}, "rule_files": [str(rules)]}
        server = start(prometheus(tmp_path / "server", config))
        others, kubernetes = start(serving(companions)), start(serving(pods))
        nodes = {
            "i-1": start(serving(node)),
            "i-2": start(serving(stock)),
            "i-3": start(serving(lambda _request: (500, "internal server error"))),
        }
        config = slurm_agent(server, nodes, others)
        for cluster, honor_labels in KUBERNETES.items():
            config["scrape_configs"] += service_monitor_jobs(
                cluster, honor_labels, kubernetes, others
            )
        agent = start(prometheus(tmp_path / "agent", config, agent=True))

        def dashboards_are_full():
            every_query_has_data(server, "slurm", CLUSTER)
            every_query_has_data(server, "slurm", CLUSTER, host=["i-1"], job=[JOB])
            every_query_has_data(server, "ec2", CLUSTER)
            hosts = ["i-1", "i-2"]
            assert offered(server, "slurm", CLUSTER) == {"host": hosts, "job": ["8", JOB]}
            assert offered(server, "ec2", CLUSTER) == {"host": hosts}
            for cluster in KUBERNETES:
                every_query_has_data(server, "eks", cluster, job=["train-0"])
                assert offered(server, "eks", cluster) == {"host": ["i-1"], "job": ["train-0"]}

        eventually(dashboards_are_full)
        assert firing(server) == []
        node.gpus[1] = gpu(1, jobs=["8"], xids={79: 1}, dbe=1)

        def alerts_fire():
            names = ("GpuDoubleBitEcc", "GpuXidError")
            assert firing(server) == [(name, CLUSTER, "i-1", "1") for name in names]

        eventually(alerts_fire)
        eventually(lambda: the_check_sees_slurm(server))
        eventually(lambda: the_check_sees_kubernetes(server))

        status, report = check(f"{server}/metrics", "--cluster", "no such")
        assert (status, [gap["cause"] for gap in report["cannot_fire"]]) == (1, ["no-gpus"])
        status, message = check(agent)
        assert status == 2
        assert "is a Prometheus agent" in message


def the_check_sees_slurm(server):
    status, report = check(server, "--cluster", CLUSTER)
    assert (status, report["source"]) == (1, "prometheus")
    assert [(each["host"], each["status"], each["jobs"]) for each in report["gpus"]] == [
        ("i-1", "idle", ["8", JOB]),
        ("i-1", "unhealthy", ["8"]),
        ("i-1", "free", []),
        ("i-2", "free", []),
    ]
    gaps = {(gap["cause"], host["host"]) for gap in report["cannot_fire"] for host in gap["hosts"]}
    assert gaps == {("default-counters", "i-2"), ("exporter-down", "i-3")}
    assert not any("rules" in note for note in report["notes"])


def the_check_sees_kubernetes(server):
    _status, report = check(f"{server}/api/v1/write")
    for cluster in KUBERNETES:
        gpus = [each for each in report["gpus"] if each["cluster"] == cluster]
        assert [(each["status"], each["jobs"]) for each in gpus] == [
            ("idle", ["team/train-0"]),
            ("free", []),
        ]
    unwatched = [gap for gap in report["cannot_fire"] if gap["cause"] == "other-cluster"]
    assert {host["cluster"] for gap in unwatched for host in gap["hosts"]} == KUBERNETES.keys()
