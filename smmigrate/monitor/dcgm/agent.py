"""The Prometheus agent's configuration, and the parts of it that Kubernetes shares."""

from typing import Any

from smmigrate.monitor.dcgm.metrics import CLUSTER_LABEL, COMPANION_METRICS, HOST_LABEL, SCRAPE_JOB
from smmigrate.monitor.dcgm.quoting import filter_value, replacement
from smmigrate.monitor.dcgm.settings import AGENT_PORT, DCGM_PORT, NODE_PORT, Settings

Json = dict[str, Any]

PROMETHEUS_RELEASE = "3.14.0"
NODE_EXPORTER_RELEASE = "1.12.1"
# Stands in the URL until install.sh is told the workspace that the stack made.
WORKSPACE_PLACEHOLDER = "WORKSPACE_ID"
# EC2's families with NVIDIA GPUs. That is every P and G but g4ad, which has AMD's.
NVIDIA_TYPES = r"(p|gr?)[0-9].*"
AMD_TYPES = r"g4ad\..*"

_AGENT_METRICS = (
    "prometheus_remote_storage_samples_failed_total",
    "prometheus_remote_storage_samples_pending",
)
KEPT_METRICS = {**COMPANION_METRICS, "agent": _AGENT_METRICS}


def agent_config(settings: Settings) -> Json:
    """prometheus.yml for EC2 and Slurm."""
    jobs = [
        _discovered(settings, SCRAPE_JOB, DCGM_PORT, gpus_only=True),
        _discovered(settings, "node", NODE_PORT, gpus_only=False),
        _discovered(settings, "efa", settings.efa_port, gpus_only=True),
        *([_local(settings, "slurm", settings.slurm_port)] if settings.target == "slurm" else []),
        _local(settings, "agent", AGENT_PORT),
    ]
    return {
        "global": {
            "scrape_interval": f"{settings.scrape_seconds}s",
            "scrape_timeout": scrape_timeout(settings),
        },
        "scrape_configs": jobs,
        "remote_write": [remote_write(settings)],
    }


def scrape_timeout(settings: Settings) -> str:
    return f"{min(settings.scrape_seconds, 10)}s"


def remote_write(settings: Settings) -> Json:
    url = settings.remote_write_url or workspace_url(settings.region, WORKSPACE_PLACEHOLDER)
    return {"url": url, **({"sigv4": {"region": settings.region}} if settings.managed else {})}


def workspace_url(region: str, workspace: str) -> str:
    host = f"aps-workspaces.{region}.amazonaws.com"
    return f"https://{host}/workspaces/{workspace}/api/v1/remote_write"


def naming(settings: Settings, host_from: str | None) -> list[Json]:
    """The labels that the rules rely on."""
    # Not an external label: Prometheus 3 expands $NAME in those and Prometheus 2 does not, so
    # no spelling of a `$` suits both.
    cluster = {"target_label": CLUSTER_LABEL, "replacement": replacement(settings.cluster)}
    if host_from is None:
        return [cluster, {"target_label": HOST_LABEL, "replacement": "agent"}]
    return [cluster, {"source_labels": [host_from], "target_label": HOST_LABEL}]


def thinning(job: str) -> list[Json]:
    """Drops what nothing reads, since each sample is billed."""
    rules = [_filter("keep", "__name__", "|".join(KEPT_METRICS[job]))]
    if job == "node":
        busy = "node_cpu_seconds_total;(user|nice|system|iowait|irq|softirq|steal)"
        rules.append({"action": "drop", "source_labels": ["__name__", "mode"], "regex": busy})
    return rules


def _filter(action: str, label: str, regex: str) -> Json:
    return {"action": action, "source_labels": [label], "regex": regex}


def _discovered(settings: Settings, job: str, port: int, *, gpus_only: bool) -> Json:
    key, value = settings.discovery_tag
    filters = [
        {"name": f"tag:{key}", "values": [filter_value(value)]},
        {"name": "instance-state-name", "values": ["running"]},
    ]
    # A head node has the cluster's tag too, and would count as an exporter that is down.
    gpu_nodes = [
        _filter("keep", "__meta_ec2_instance_type", NVIDIA_TYPES),
        _filter("drop", "__meta_ec2_instance_type", AMD_TYPES),
    ]
    return {
        "job_name": job,
        "ec2_sd_configs": [{"region": settings.region, "port": port, "filters": filters}],
        "relabel_configs": [
            *(gpu_nodes if gpus_only else []),
            *naming(settings, "__meta_ec2_instance_id"),
        ],
        **({"metric_relabel_configs": thinning(job)} if job in KEPT_METRICS else {}),
    }


def _local(settings: Settings, job: str, port: int) -> Json:
    return {
        "job_name": job,
        "static_configs": [{"targets": [f"127.0.0.1:{port}"]}],
        "relabel_configs": naming(settings, None),
        "metric_relabel_configs": thinning(job),
    }
