"""What a bundle is made for."""

from dataclasses import dataclass
from typing import Literal

Target = Literal["ec2", "slurm", "eks"]
TARGETS: tuple[Target, ...] = ("ec2", "slurm", "eks")

DCGM_PORT = 9400
NODE_PORT = 9100
# Agreed by nobody: AWS's samples put the EFA exporter on 9100 in one place and 9109 in another.
EFA_PORT = 9101
SLURM_PORT = 8080


@dataclass(frozen=True)
class Settings:
    target: Target
    # The `cluster` label of every series. Any printable text.
    cluster: str
    region: str = "us-east-1"
    # The key and value by which EC2 discovery finds the nodes. None for the target's usual tag.
    tag: tuple[str, str] | None = None
    # A self-hosted Prometheus. None for an Amazon Managed Prometheus workspace, made by the stack.
    remote_write_url: str | None = None
    scrape_seconds: int = 30
    efa_port: int = EFA_PORT
    slurm_port: int = SLURM_PORT
    # Kubernetes only.
    namespace: str = "gpu-monitoring"
    # The rest changes only the estimate.
    nodes: int = 4
    gpus_per_node: int = 8
    efa_devices: int = 1
    grafana_editors: int = 1
    grafana_viewers: int = 0

    @property
    def managed(self) -> bool:
        return self.remote_write_url is None

    @property
    def discovery_tag(self) -> tuple[str, str]:
        key = "parallelcluster:cluster-name" if self.target == "slurm" else "gpu-cluster"
        return self.tag or (key, self.cluster)
