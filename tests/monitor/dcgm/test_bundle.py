"""Each file of a bundle, read by the tool that will read it."""

import json
import re
import shutil
import subprocess

import pytest
import yaml
from markdown_it import MarkdownIt

from smmigrate.monitor.dcgm.alerts import rule_groups
from smmigrate.monitor.dcgm.bundle import bundle
from smmigrate.monitor.dcgm.metrics import counters_csv
from smmigrate.monitor.dcgm.options import MAX_NAME
from smmigrate.monitor.dcgm.quoting import yaml_text
from smmigrate.monitor.dcgm.settings import TARGETS, Settings
from tests.support.bundles import ODD, OWN_URL, WORKSPACE, WORKSPACE_URL, Machine, written
from tests.support.tools import tool

URLS = {"new": None, "existing": WORKSPACE_URL, "own": OWN_URL}


@pytest.fixture
def every_shape(tmp_path):
    for target in TARGETS:
        for name, url in URLS.items():
            written(tmp_path / f"{target}-{name}", target, remote_write_url=url)
    return tmp_path


def texts(target, cluster=ODD, **settings):
    return {file.path: file.text for file in bundle(Settings(target, cluster, **settings))}


def resources(target, **settings):
    template = yaml.safe_load(texts(target, **settings)["cloudformation.yaml"])
    return {name: each["Properties"] for name, each in template["Resources"].items()}


def distinct(files):
    return list({file.read_bytes(): file for file in files}.values())


def passes(*command):
    result = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout + result.stderr


def test_shellcheck(every_shape):
    passes(tool("shellcheck"), *distinct(every_shape.rglob("*.sh")))


def test_cfn_lint(every_shape):
    passes(tool("cfn-lint"), "-t", *distinct(every_shape.glob("*/cloudformation.yaml")))


def test_promtool(every_shape):
    configs = distinct(every_shape.glob("*/prometheus-agent.yml"))
    values = yaml.safe_load((every_shape / "eks-new/prometheus-agent-values.yaml").read_text())
    jobs = values["prometheus"]["prometheusSpec"]["additionalScrapeConfigs"]
    del jobs[0]["kubernetes_sd_configs"]  # Debian's promtool is built without Kubernetes.
    (every_shape / "efa.yml").write_text(yaml.safe_dump({"scrape_configs": jobs}))
    passes(tool("promtool"), "check", "config", "--agent", *configs)
    passes(tool("promtool"), "check", "config", every_shape / "efa.yml")
    passes(tool("promtool"), "check", "rules", *every_shape.glob("*-new/alerts.yml"))


@pytest.mark.parametrize("target", ["ec2", "slurm"])
def test_systemd_analyze(tmp_path, target):
    if not shutil.which("systemd-analyze"):
        pytest.skip("systemd is not installed")
    units = list(written(tmp_path, target).glob("systemd/*"))
    shutil.copy(tmp_path / "run-agent.sh", tmp_path / "node_exporter")
    for unit in units:  # It wants each program to exist.
        unit.write_text(unit.read_text().replace("=/opt/gpu-monitor/", f"={tmp_path}/", 1))
    assert "gpu-monitor" not in passes("systemd-analyze", "verify", "--man=no", *units)


def test_the_exporter_reads_the_folder_that_the_hooks_write():
    files = texts("slurm")
    state = re.search(r"^state=\$root(.*)", files["slurm/prolog.sh"], re.MULTILINE)[1]
    unit = files["systemd/gpu-monitor-dcgm.service"]
    assert f"--volume {state}/gpus:{state}/gpus:ro" in unit
    assert f"--hpc-job-mapping-dir={state}/gpus " in unit


@pytest.mark.parametrize("target", TARGETS)
def test_no_script_or_unit_holds_a_users_text(target):
    plain, odd = texts(target, "plain"), texts(target, tag=(ODD, ODD))
    programs = [path for path in plain if path.endswith((".sh", ".service"))]
    assert programs
    assert [odd[path] for path in programs] == [plain[path] for path in programs]


def test_the_name_comes_back_from_markdown_and_from_the_readmes_command(tmp_path):
    tokens = MarkdownIt("commonmark").parse(texts("ec2")["README.md"])
    assert [(each.type, each.content) for each in tokens[1].children] == [
        ("text", f"GPU monitoring for {ODD}")
    ]
    machine = Machine(tmp_path)
    machine.command("aws", 'printf %s "${!#}"')
    line = next(each.content for each in tokens if "create-tags" in each.content)
    tags = json.loads(machine.run(machine.file("pasted", line)))
    assert tags == [{"Key": "gpu-cluster", "Value": ODD}]


def test_the_rules_come_back_from_each_file_that_holds_them():
    files, rules = texts("eks"), rule_groups("eks", ODD)
    assert yaml.safe_load(resources("eks")["AlertRules"]["Data"]) == rules
    assert yaml.safe_load(files["alerts.yml"]) == rules
    assert yaml.safe_load(files["prometheus-rule.yaml"])["spec"] == rules
    assert files["cloudformation.yaml"].isascii()
    assert "{{resolve" not in files["cloudformation.yaml"]


def test_helm_and_the_reloader_find_nothing_to_expand():
    files = texts("eks")
    for name in ("dcgm-exporter-values.yaml", "prometheus-agent-values.yaml"):
        assert "HOME" in files[name]
        assert not re.search(r"\{\{|\$\(", files[name])
    assert yaml.safe_load(files["dcgm-exporter-values.yaml"])["customMetrics"] == counters_csv()


@pytest.mark.parametrize("name", ["1e3", "0o17", "y", "1_0", ".5"])
def test_a_name_that_go_would_read_as_a_number_is_quoted(name):
    assert yaml_text([name]) == f'- "{name}"\n'


@pytest.mark.parametrize("character", ["$", "🚀"])
def test_the_longest_name_leaves_a_template_that_deploys_inline(character):
    for target in TARGETS:
        assert len(texts(target, character * MAX_NAME)["cloudformation.yaml"]) <= 51_200


def test_stack_names_are_legal_and_differ():
    clusters = ["a-b", "a b", "a_b", "$", "é", "a" * 128, "a" * 127, ODD]
    names = {Settings("ec2", cluster).stack_name for cluster in clusters}
    assert len(names) == len(clusters)
    assert all(re.fullmatch("[a-z][A-Za-z0-9-]{0,63}", name) for name in names)


def test_alerts_have_a_way_to_the_topic():
    made = resources("slurm")
    definition = made["Workspace"]["AlertManagerDefinition"]["Fn::Sub"]
    assert re.findall(r"\$\{(.*?)\}", definition) == ["AlertTopic", "AWS::Region"]
    config = yaml.safe_load(yaml.safe_load(definition)["alertmanager_config"])
    (receiver,) = config["receivers"]
    assert config["route"]["receiver"] == receiver["name"]
    assert receiver["sns_configs"][0]["topic_arn"] == "${AlertTopic}"
    (statement,) = made["AlertTopicPolicy"]["PolicyDocument"]["Statement"]
    assert statement["Principal"] == {"Service": "aps.amazonaws.com"}
    assert statement["Action"] == ["sns:GetTopicAttributes", "sns:Publish"]
    assert statement["Condition"]["ArnEquals"]["aws:SourceArn"] == made["AlertRules"]["Workspace"]


def test_the_agent_may_do_only_what_its_setting_needs():
    def allowed(policy):
        return {
            each["Action"][0]: each["Resource"] for each in policy["PolicyDocument"]["Statement"]
        }

    write = {"aps:RemoteWrite": {"Fn::GetAtt": ["Workspace", "Arn"]}}
    find = {"ec2:DescribeInstances": "*"}
    assert allowed(resources("ec2")["AgentPolicy"]) == find | write
    assert allowed(resources("ec2", remote_write_url=OWN_URL)["AgentPolicy"]) == find
    assert allowed(resources("eks")["AgentRole"]["Policies"][0]) == write
    assert "cloudformation.yaml" not in texts("eks", remote_write_url=OWN_URL)

    existing = resources("ec2", remote_write_url=WORKSPACE_URL)
    assert list(existing) == ["AlertRules", "GrafanaPolicy", "AgentPolicy"]
    assert allowed(existing["AgentPolicy"])["aps:RemoteWrite"]["Fn::Sub"].endswith(WORKSPACE)


def test_the_counters_fill_nvidias_dashboard_too():
    used = ["DEV_FB_USED", "DEV_GPU_TEMP", "DEV_GPU_UTIL", "DEV_POWER_USAGE", "DEV_SM_CLOCK"]
    assert all(f"DCGM_FI_{name}," in counters_csv() for name in [*used, "PROF_PIPE_TENSOR_ACTIVE"])
