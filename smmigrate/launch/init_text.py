"""Write a spec with its comments. A setting that has no value appears as a commented example."""

import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from smmigrate.launch.spec_loading import VERSION
from smmigrate.launch.spec_values import json_value
from smmigrate.launch.spec_yaml import Node

# Each paragraph's comment, and its keys with their examples.
PARAGRAPHS: tuple[tuple[str, dict[str, Any]], ...] = (
    (
        "What runs. Paths start at this file; .gitignore and .smmigrateignore are honoured.",
        {"name": "classifier", "entry_point": "train.py", "source_dir": "."},
    ),
    (
        "The container: AWS's image of pytorch or tensorflow, unless you name an image.",
        {
            "framework": "pytorch",
            "framework_version": "2.8.0",
            "py_version": "py312",
            "image": "111122223333.dkr.ecr.us-east-1.amazonaws.com/training:latest",
        },
    ),
    (
        "Where. Each further type or region is another chance of Spot capacity.",
        {
            "instance_types": ["ml.g5.xlarge", "ml.g6.xlarge"],
            "regions": ["us-east-1", "us-west-2"],
            "instance_count": 1,
            "distribution": "torchrun",
            "volume_gb": 30,
        },
    ),
    (
        "How long. max_wait covers waiting for Spot capacity plus running.",
        {"spot": True, "max_run": "6h", "max_wait": "12h"},
    ),
    ("Needed unless just one role trusts SageMaker.", {"role": "SageMakerExecutionRole"}),
    (
        "Data. The script finds the input `train` in $SM_CHANNEL_TRAIN.",
        {"inputs": {"train": "s3://my-bucket/train/"}, "output": "s3://my-bucket/jobs/"},
    ),
    (
        "Each launch gets a new checkpoint folder. Name one to resume an earlier job.",
        {"checkpoints": "s3://my-bucket/checkpoints/", "checkpoint_dir": "/opt/ml/checkpoints"},
    ),
    ("Passed to the script as --epochs 3.", {"hyperparameters": {"epochs": 3}}),
    ("One job for each combination.", {"sweep": {"lr": [0.001, 0.01]}}),
    ("Anyone who may describe the job can read these.", {"environment": {"NCCL_DEBUG": "WARN"}}),
    ("Read from the log: the group is the number.", {"metrics": {"loss": "loss=([0-9.]+)"}}),
    (
        "Profile a few steps with torch or nsys, and send the traces to S3 while the job runs.",
        {"profile": "torch", "sync_traces": True},
    ),
    (
        "Metrics of the whole run: detailed ones in CloudWatch, and system metrics in MLflow.",
        {
            "detailed_observability": "basic",
            "mlflow": {"tracking_uri": "https://mlflow.example.com", "experiment": "vision"},
        },
    ),
    ("For cost reports.", {"tags": {"team": "vision"}}),
    (
        "A VPC, a key and a bucket are each in one region. Give the others theirs in per_region.",
        {
            "vpc": {"subnets": ["subnet-0a1b2c3d"], "security_groups": ["sg-0a1b2c3d"]},
            "kms": {"output": "alias/training"},
            "per_region": {"us-west-2": {"inputs": {"train": "s3://my-bucket-west/train/"}}},
        },
    ),
)
_PLAIN = re.compile(r"[A-Za-z0-9_./]([\w./:@+-]*[\w./])?", re.A)


def spec_text(settings: Mapping[str, Any], notes: Sequence[str]) -> str:
    lines = ["# A training job for `smmigrate launch`. Flags override what is written here."]
    lines += (f"# TODO {_one_line(note)}" for note in notes)
    lines.append(f"version: {VERSION}")
    for comment, examples in PARAGRAPHS:
        lines += ("", f"# {comment}")
        for key, example in examples.items():
            if key in settings:
                lines.append(setting_text(key, settings[key]))
            else:
                lines += (f"# {line}" for line in setting_text(key, example).splitlines())
    return "\n".join(lines) + "\n"


def setting_text(key: str, value: Any, indent: str = "") -> str:
    if isinstance(value, dict) and value:
        inner = (setting_text(name, each, indent + "  ") for name, each in value.items())
        return "\n".join((f"{indent}{_inline(key)}:", *inner))
    return f"{indent}{_inline(key)}: {_inline(value)}"


def _inline(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_inline, value))}]"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_inline(k)}: {_inline(v)}" for k, v in value.items()) + "}"
    if not isinstance(value, str | Path):
        return json.dumps(value)
    text = value.as_posix() if isinstance(value, Path) else value
    if _PLAIN.fullmatch(text) and json_value(Node(text, "")) == text:
        return text
    if text.isprintable():
        return "'" + text.replace("'", "''") + "'"
    return '"' + _one_line(text.replace("\\", "\\\\").replace('"', '\\"')) + '"'


def _one_line(text: str) -> str:
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)
