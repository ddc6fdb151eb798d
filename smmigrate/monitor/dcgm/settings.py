"""What a bundle is made for."""

import hashlib
import re
from dataclasses import dataclass
from typing import Literal

Target = Literal["ec2", "slurm", "eks"]
TARGETS: tuple[Target, ...] = ("ec2", "slurm", "eks")

DCGM_PORT = 9400
NODE_PORT = 9100
# AWS's own samples put the EFA exporter on 9100 in one place and on 9109 in another.
EFA_PORT = 9101
SLURM_PORT = 8080
# Not 9090, which a Prometheus server on the same machine would have.
AGENT_PORT = 9095

_WORKSPACE_URL = re.compile(
    r"https://(?:[\w.-]+\.)?aps-workspaces(?:-fips)?\.(?P<region>[a-z0-9-]+)\.[a-z.]+(?::443)?"
    r"/workspaces/(?P<id>ws-[0-9a-f-]+)(?:/.*)?"
)


@dataclass(frozen=True)
class Workspace:
    region: str
    id: str


def workspace_at(url: str) -> Workspace | None:
    """The Amazon Managed Prometheus workspace that a URL names, if it names one."""
    found = _WORKSPACE_URL.fullmatch(url)
    return Workspace(found["region"], found["id"]) if found else None


@dataclass(frozen=True)
class Settings:
    target: Target
    # The `cluster` label of every series. Any printable text.
    cluster: str
    region: str = "us-east-1"
    # The key and value by which EC2 discovery finds the nodes. None for the target's usual tag.
    tag: tuple[str, str] | None = None
    # A self-hosted Prometheus, or a workspace that exists. None for one that the stack makes.
    remote_write_url: str | None = None
    scrape_seconds: int = 30
    efa_port: int = EFA_PORT
    slurm_port: int = SLURM_PORT
    # Kubernetes only.
    namespace: str = "gpu-monitoring"
    # The rest changes only the estimate.
    nodes: int = 4
    gpus_per_node: int = 8
    vcpus: int = 96
    efa_devices: int = 1
    grafana_editors: int = 1
    grafana_viewers: int = 0

    @property
    def makes_workspace(self) -> bool:
        return self.remote_write_url is None

    @property
    def existing_workspace(self) -> Workspace | None:
        return workspace_at(self.remote_write_url or "")

    @property
    def managed(self) -> bool:
        return self.makes_workspace or self.existing_workspace is not None

    @property
    def stack_name(self) -> str:
        """Legal for CloudFormation, and another for each cluster."""
        plain = "-".join(re.findall("[A-Za-z0-9]+", self.cluster))[:32].rstrip("-")
        digest = "" if plain == self.cluster else hashlib.sha256(self.cluster.encode()).hexdigest()
        return "-".join(filter(None, ("gpu-monitor", plain, digest[:8])))

    @property
    def discovery_tag(self) -> tuple[str, str]:
        key = "parallelcluster:cluster-name" if self.target == "slurm" else "gpu-cluster"
        return self.tag or (key, self.cluster)
