import json
import re

import pytest

from smmigrate.monitor.dcgm.alerts import rule_groups
from smmigrate.monitor.dcgm.dashboard import dashboard
from smmigrate.monitor.dcgm.metrics import COMPANION_METRICS
from tests.support.gpu_exporter import FREE, Exporter, gpu
from tests.support.grafana import interpolate, panel_queries
from tests.support.promtool import CLUSTER, expect, run_promtool, scraped

TARGETS = ["ec2", "slurm", "eks"]


@pytest.fixture
def shows(tmp_path):
    def run(target, history, expected, *, honor_labels=None, step=60, **chosen):
        """`expected` maps a panel to its (labels, value) over the two hours to minute 125."""
        board = dashboard(target, CLUSTER)
        panels = dict(panel_queries(board))
        queries = []
        for title, samples in expected.items():
            query = interpolate(board, panels[title]["expr"], seconds=7200, step=step, **chosen)
            # Between two steps, so that Prometheus 2 and 3 count the same ones.
            queries.append(expect(f"round(100 * ({query})) / 100", 125.5, samples))
        series = scraped(history, 126, honor_labels=honor_labels, seconds=60)
        read = [each for each in series if each["series"].partition("{")[0] in str(queries)]
        run_promtool(tmp_path, None, read, queries=queries, seconds=60)

    return run


def job(name, hours):
    return {"hpc_job": name}, hours


@pytest.mark.parametrize("step", [60, 300])
def test_gpu_hours_are_gpus_times_hours_within_the_range(shows, step):
    history = {
        0: [gpu(0, jobs=["6"]), gpu(1, **FREE)],
        3: [gpu(0, **FREE), gpu(1, **FREE)],
        10: [gpu(0, jobs=["7"]), gpu(1, jobs=["7"], sm=0.1)],
        55: [gpu(0, jobs=["8"]), gpu(1, **FREE)],
        85: [gpu(0, **FREE), gpu(1, **FREE)],
    }
    expected = {
        "GPU hours per job": [job("7", 1.5), job("8", 0.5)],
        "Idle GPU hours per job": [job("7", 0.75)],
    }
    shows("slurm", history, expected, step=step)


def test_jobs_share_the_hours_of_a_gpu_and_so_do_mig_instances(shows):
    gpus = [gpu(0, jobs=["7", "8"]), gpu(1, mig=1, jobs=["8"]), gpu(1, mig=2, **FREE)]
    expected = {
        "GPU hours per job": [job("7", 1), job("8", 2)],
        "GPUs": [({}, 2)],
        "Total power": [({}, 1000)],
    }
    shows("slurm", {0: gpus}, expected)


def test_choosing_a_job_by_an_awkward_name_keeps_its_share(shows):
    name = 'it\'s "a" $job ${host} {{x}} a\\b (.*|/)'
    gpus = [gpu(0, jobs=[name, "8"]), gpu(1, jobs=["8"]), gpu(2, jobs=["9"], sm=0.4)]
    expected = {"GPU hours per job": [job(name, 1)], "GPUs": [({}, 1)]}
    shows("slurm", {0: gpus}, expected, job=[name], host=["node-1", "other"])


@pytest.mark.parametrize("honor_labels", [True, False, None])
@pytest.mark.parametrize(("chosen", "gpus"), [({}, 3), ({"job": ["train-0"]}, 2)])
def test_pods_have_hours_and_the_exporters_own_has_none(shows, honor_labels, chosen, gpus):
    node = [gpu(0, jobs=[("a", "train-0")]), gpu(1, jobs=[("b", "train-0")]), gpu(2, **FREE)]
    hours = [({"namespace": each, "pod": "train-0"}, 2) for each in "ab"]
    expected = {"GPU hours per job": hours, "GPUs": [({}, gpus)]}
    shows("eks", {0: node}, expected, honor_labels=honor_labels, **chosen)


def test_ec2_counts_hours_by_host_and_figures_are_in_their_panels_units(shows):
    history = {0: [gpu(0, reasons=64 + 4), gpu(1, **FREE)], 96: [gpu(0, reasons=32, sm=0.1)]}
    one = {
        "cluster": CLUSTER,
        "instance": "node-1",
        "gpu": "0",
        "Hostname": "node-1",
        "UUID": "GPU-node-1-0",
    }
    figures = {
        "GPU utilisation": ("percent", 98),
        "SM activity": ("percentunit", 0.1),
        "Tensor Core activity": ("percentunit", 0.45),
        "Memory used": ("mbytes", 60_000),
        "Memory full": ("percentunit", 0.75),
        "Temperature": ("celsius", 62),
        "Thermal throttling": ("bool_yes_no", 1),
        "Power": ("watt", 500),
        "SM clock": ("hertz", 1.98e9),
        "NVLink traffic": ("Bps", 8e9),
    }
    expected = {title: [(one, value)] for title, (_unit, value) in figures.items()}
    expected["GPU hours per host"] = [({"instance": "node-1"}, 2)]
    expected["Idle GPU hours per host"] = [({"instance": "node-1"}, 0.5)]
    shows("ec2", history, expected)
    units = {
        panel["title"]: panel["fieldConfig"]["defaults"]["unit"]
        for panel in dashboard("ec2", "c")["panels"]
        if panel["title"] in figures
    }
    assert units == {title: unit for title, (unit, _value) in figures.items()}


@pytest.mark.parametrize("target", TARGETS)
def test_the_counters_file_holds_what_is_read_and_no_more(target):
    text = json.dumps([dashboard(target, "c"), rule_groups(target, "c")])
    assert set(re.findall(r"DCGM_\w+", text)) == {name for name, *_ in Exporter([]).enabled()}


def test_the_other_exporters_metrics_are_all_declared():
    read = re.findall(r"((?:node|slurm)_\w+)\{", json.dumps(dashboard("slurm", "c")))
    assert set(read) == {name for names in COMPANION_METRICS.values() for name in names}


def test_the_counters_file_serves_nvidias_dashboard_too():
    theirs = ["DEV_GPU_TEMP", "DEV_POWER_USAGE", "DEV_SM_CLOCK", "DEV_GPU_UTIL", "DEV_FB_USED"]
    enabled = {name for name, *_ in Exporter([]).enabled()}
    assert {f"DCGM_FI_{name}" for name in [*theirs, "PROF_PIPE_TENSOR_ACTIVE"]} <= enabled


@pytest.mark.parametrize("target", TARGETS)
def test_panels_fit_the_grid_and_use_the_chosen_data_source(target):
    board = dashboard(target, CLUSTER)
    cells = [
        (x, y)
        for place in (panel["gridPos"] for panel in board["panels"])
        for x in range(place["x"], place["x"] + place["w"])
        for y in range(place["y"], place["y"] + place["h"])
    ]
    assert len(cells) == len(set(cells))
    assert max(x for x, _y in cells) == 23
    assert len({panel["id"] for panel in board["panels"]}) == len(board["panels"])
    assert {each["datasource"]["uid"] for _, each in panel_queries(board)} == {"${datasource}"}
    assert board["templating"]["list"][0]["type"] == "datasource"
    assert re.fullmatch(r"[a-z0-9-]{1,40}", board["uid"])
    assert board["uid"] != dashboard(target, "another")["uid"]
