"""Where the bundle is the wrong tool, and what is right there."""

import re
from dataclasses import dataclass


@dataclass(frozen=True)
class Advice:
    case: str
    reason: str
    instead: str


SAGEMAKER = Advice(
    "sagemaker",
    "SageMaker runs a training job's machines, so no exporter can be installed on them. It already "
    "sends their GPU metrics to CloudWatch.",
    "`smmigrate monitor cloudwatch` for a dashboard and alarms, and `smmigrate jobs metrics NAME` "
    "for one job.",
)
HYPERPOD = Advice(
    "hyperpod",
    "HyperPod has its own monitoring, whose dcgm-exporter a second one would compete with.",
    "HyperPod's observability add-on on EKS, or the observability option of its lifecycle scripts "
    "on Slurm.",
)
SINGLE_GPU = Advice(
    "single-gpu",
    "For one development GPU, a workspace, an agent and Grafana are more to run than they are "
    "worth. If it runs unattended and needs alerts, give --target ec2 with --anyway.",
    "`nvidia-smi dmon` to watch it, and `smmigrate profile` to find what is slow.",
)
NEURON = Advice(
    "neuron",
    "DCGM reads only NVIDIA's GPUs, so it sees nothing on Inferentia or Trainium.",
    "the Neuron SDK's `neuron-monitor`, with `neuron-monitor-prometheus.py` for Prometheus, and "
    "`neuron-top` to watch one machine.",
)
BY_TARGET = {
    "sagemaker": SAGEMAKER,
    "hyperpod": HYPERPOD,
    "single-gpu": SINGLE_GPU,
    "inferentia": NEURON,
    "trainium": NEURON,
}


def advice_for(target: str, instance_type: str | None) -> Advice | None:
    kind = instance_type or ""
    if target in BY_TARGET:
        return BY_TARGET[target]
    if re.match(r"(ml\.)?(inf|trn)\d", kind):
        return NEURON
    if kind.startswith("ml."):
        # Only HyperPod runs Slurm or Kubernetes on SageMaker's instance types.
        return SAGEMAKER if target == "ec2" else HYPERPOD
    return None
