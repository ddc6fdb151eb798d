"""The keys of a spec, each with its reader. The limits are CreateTrainingJob's."""

import difflib
import functools
import json
import re
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

from botocore.loaders import Loader

from smmigrate.aws.s3 import S3Uri
from smmigrate.launch import observability, spec_mlflow
from smmigrate.launch import spec_values as values
from smmigrate.launch.hyperparameters import MOST_HYPERPARAMETERS, check_hyperparameter
from smmigrate.launch.spec import LONGEST_RUN, Kms, Regional, Vpc, parse_instance_types
from smmigrate.launch.spec_values import matching, shown
from smmigrate.launch.spec_yaml import Node

FRAMEWORKS = ("pytorch", "tensorflow")
REGIONAL = ("inputs", "output", "checkpoints", "image", "vpc", "kms")
SECTIONS: dict[str, tuple[str, ...]] = {
    "vpc": ("subnets", "security_groups"),
    "kms": ("output", "volume"),
    "mlflow": spec_mlflow.KEYS,
}
# What the SDK and the flags call things, so that the error can point to the right key.
ALIASES = {
    "base_job_name": "name",
    "checkpoint_local_path": "checkpoint_dir",
    "checkpoint_s3_uri": "checkpoints",
    "env": "environment",
    "image_uri": "image",
    "metric_definitions": "metrics",
    "mlflow_tracking_uri": "mlflow",
    "observability": "detailed_observability",
    "output_kms_key": "kms",
    "output_path": "output",
    "python_version": "py_version",
    "script": "entry_point",
    "security_group_ids": "security_groups",
    "tensorboard_output_config": "sync_traces",
    "use_spot_instances": "spot",
    "volume_size": "volume_gb",
}
_TAG_TEXT = re.compile(r"[\w .:/=+@-]*")
_key_id = matching(r"[a-zA-Z0-9:/_-]{1,2048}", "a KMS key. Give its ID, its ARN or alias/NAME")


def hyperparameter(key: str, node: Node) -> Any:
    with values.located(node):
        check_hyperparameter(key, value := values.json_value(node))
    return value


def hyperparameters(node: Node) -> dict[str, Any]:
    found = _at_most(node, MOST_HYPERPARAMETERS, "hyperparameters")
    return {key: hyperparameter(key, value) for key, value in found.items()}


def _at_most(node: Node, most: int, what: str) -> dict[str, Node]:
    if len(found := values.entries(node)) > most:
        raise node.key_error(f"there are {len(found)} {what}, and a job takes {most}. Drop some.")
    return found


def _short_text(node: Node, longest: int) -> str:
    if len(found := values.text(node)) > longest:
        raise node.error(f"this has {len(found)} characters, and AWS takes {longest}. Shorten it.")
    return found


def _path(node: Node) -> Path:
    written = values.word(node)
    try:
        # A spec written on Windows works everywhere.
        return Path(written.replace("\\", "/")).expanduser()
    except RuntimeError as error:
        raise node.error(f"the home folder in {written} is unknown. Spell it out.") from error


@functools.cache
def _known_instance_types() -> list[str]:
    model = Loader().load_service_model("sagemaker", "service-2")
    return list(model["shapes"]["TrainingInstanceType"]["enum"])


def _words(node: Node) -> list[Node]:
    """`a, b` without brackets is a list too."""
    return [
        Node(part, item.where, quoted=True)
        for item in values.items(node)
        for part in values.word(item).split(",")
    ]


def _instance_types(node: Node) -> tuple[str, ...]:
    kinds: list[str] = []
    for item in _words(node):
        with values.located(item):
            kinds += parse_instance_types([values.word(item)], _known_instance_types())
    return tuple(dict.fromkeys(kinds))


@functools.cache
def _known_regions() -> list[str]:
    partitions = Loader().load_data("partitions")["partitions"]
    return [name for each in partitions for name in each["regions"] if name[-1].isdigit()]


def _region(node: Node) -> str:
    if (region := values.word(node).lower()) not in _known_regions():
        nearest = difflib.get_close_matches(region[:100], _known_regions(), n=1)
        hint = f"Did you mean {nearest[0]}?" if nearest else "A region looks like us-east-1."
        raise node.error(
            f"{shown(region)} is not an AWS region. {hint} For a new region, upgrade boto3."
        )
    return region


def _inputs(node: Node) -> dict[str, S3Uri]:
    found = _at_most(node, 20, "inputs")
    for name, value in found.items():
        if not re.fullmatch(r"[A-Za-z0-9._-]{1,64}", name):
            raise value.key_error(
                f"{shown(name)} cannot name an input. Use up to 64 letters, digits and . _ -"
            )
        if isinstance(value.value, dict):
            raise value.key_error("an input is one S3 location. Put a region's under per_region.")
    return {name: values.s3_uri(value) for name, value in found.items()}


def _environment(node: Node) -> dict[str, str]:
    found = _at_most(node, 100, "environment variables")
    for name, value in found.items():
        if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]{0,511}", name):
            raise value.key_error(
                f"{shown(name)} cannot name a variable. Use letters, digits and _, no digit first."
            )
    return {name: _short_text(value, 512) for name, value in found.items()}


def _tags(node: Node) -> dict[str, str]:
    found = _at_most(node, 50, "tags")
    for key, value in found.items():
        if not 0 < len(key) <= 128 or key.lower().startswith("aws:"):
            raise value.key_error(
                f"{shown(key)} cannot name a tag. Use 1 to 128 characters, without aws: in front."
            )
        if not _TAG_TEXT.fullmatch(key + _short_text(value, 256)):
            raise value.error(
                f"AWS would refuse the tag {shown(key)}. "
                "Use only letters, digits, spaces and _ . : / = + - @"
            )
    return {key: values.text(value) for key, value in found.items()}


def _metrics(node: Node) -> dict[str, str]:
    found = _at_most(node, 40, "metrics")
    for name, value in found.items():
        if not 0 < len(name) <= 255:
            raise value.key_error("a metric's name has 1 to 255 characters. Rename it.")
    return {name: _metric_pattern(value) for name, value in found.items()}


def _metric_pattern(node: Node) -> str:
    pattern = _short_text(node, 500)
    example = r"Write it like 'loss=([0-9.]+)'."
    if "\b" in pattern or "\n" in pattern:
        raise node.error(
            f"{json.dumps(pattern)} holds a backspace or line break, so no line of the log "
            "matches. Put it on one line, in 'single quotes'."
        )
    # Other engines' spellings of a named group and a Unicode class, which Python lacks.
    ours = re.sub(r"\\[pP]\{\w+\}", r"\\w", re.sub(r"\(\?<(?=\w)", "(?P<", pattern))
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            groups = re.compile(ours).groups
    except (re.error, OverflowError, RecursionError) as error:
        raise node.error(f"{shown(pattern)} is no regular expression: {error}. {example}") from None
    if not groups:
        raise node.error(f"{shown(pattern)} has no (group) around the number. {example}")
    return pattern


def _vpc(node: Node) -> Vpc:
    given = values.fields(node, SECTIONS["vpc"], ALIASES)
    found = []
    for key, prefix, most in (("subnets", "subnet", 16), ("security_groups", "sg", 5)):
        read = matching(rf"{prefix}-[0-9a-zA-Z]{{1,25}}", f"an ID. Write it like {prefix}-0a1b2c3d")
        found.append(tuple(dict.fromkeys(map(read, _words(given[key]) if key in given else ()))))
        if not 0 < len(found[-1]) <= most:
            raise node.key_error(f"a VPC needs {key} as well. Give 1 to {most}.")
    return Vpc(*found)


def _kms(node: Node) -> Kms:
    if isinstance(node.value, str):
        return Kms(output=_key_id(node))
    given = values.fields(node, SECTIONS["kms"], {})
    return Kms(**{key: _key_id(value) for key, value in given.items()})


def _max_run(node: Node) -> int:
    if (seconds := values.duration(node)) > LONGEST_RUN:
        raise node.error(f"a job can run {LONGEST_RUN} seconds (28 days) at most. Lower it.")
    return seconds


def _py_version(node: Node) -> str:
    found = matching(r"(?i)(py(thon)?)? ?[23]\.?\d{0,2}", "a Python version. Write it like py312")
    return "py" + re.sub(r"\D", "", found(node))


def _distribution(node: Node) -> str | None:
    return "torchrun" if values.choice(node, ("torchrun", "none")) == "torchrun" else None


def _profile(node: Node) -> str | None:
    if (found := values.word(node).lower()) not in ("torch", "nsys", "none"):
        raise node.error(
            f"{shown(found)} is not a profiler. Write torch, nsys or none. "
            "For AWS credentials, use --aws-profile."
        )
    return None if found == "none" else found


def _detailed_observability(node: Node) -> str | None:
    if (found := values.word(node).lower()) in ("true", "yes", "on"):
        return "basic"
    if found in ("false", "no", "off", "none"):
        return None
    return values.choice(node, (*observability.LEVELS, "none"))


def _per_region(node: Node) -> dict[str, Regional]:
    found: dict[str, Regional] = {}
    for name, own in values.entries(node).items():
        if (region := _region(Node(name, own.key_where))) in found:
            raise own.key_error(f"{region} is given twice. Keep one.")
        given = values.fields(own, REGIONAL, ALIASES)
        found[region] = Regional(**{key: READERS[key](value) for key, value in given.items()})
    return found


# By the name of JobSpec's field.
READERS: dict[str, Callable[[Node], Any]] = {
    "name": matching(r".*[A-Za-z0-9].*", "a name. Use letters, digits and hyphens"),
    "entry_point": _path,
    "source_dir": _path,
    "framework": lambda node: values.choice(node, FRAMEWORKS),
    "framework_version": matching(r"\d{1,3}(\.\d{1,3}){0,2}", "a version. Write it like 2.8.0"),
    "py_version": _py_version,
    "image": matching(r"[\w.:/@+-]{1,255}", "an image. Give its URI in ECR, without https://"),
    "instance_types": _instance_types,
    "instance_count": values.count,
    "distribution": _distribution,
    "volume_gb": values.count,
    "spot": values.truth,
    "max_run": _max_run,
    "max_wait": values.duration,
    "regions": lambda node: tuple(dict.fromkeys(map(_region, _words(node)))),
    "role": matching(
        r"(arn:aws[a-z-]*:iam::\d{12}:role/[\w+=,.@/-]+|[\w+=,.@-]{1,64})",
        "a role. Give its name, or arn:aws:iam::ACCOUNT:role/NAME",
    ),
    "inputs": _inputs,
    "output": values.s3_uri,
    "checkpoints": values.s3_uri,
    "checkpoint_dir": matching(r"/.+", "a folder in the container. Start it with /"),
    "hyperparameters": hyperparameters,
    "environment": _environment,
    "metrics": _metrics,
    "profile": _profile,
    "sync_traces": values.truth,
    "detailed_observability": _detailed_observability,
    "mlflow": spec_mlflow.read_mlflow,
    "tags": _tags,
    "vpc": _vpc,
    "kms": _kms,
    "per_region": _per_region,
}
