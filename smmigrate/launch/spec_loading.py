"""Lay the flags over the spec file, and give the job that they describe."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from smmigrate.errors import UserError
from smmigrate.launch import spec_values as values
from smmigrate.launch.spec import JobSpec
from smmigrate.launch.spec_fields import ALIASES, READERS, REGIONAL, SECTIONS
from smmigrate.launch.spec_runs import read_runs, read_sweep
from smmigrate.launch.spec_yaml import Node, SpecError, read_file

VERSION = 1
KEYS = ("version", *READERS, "sweep", "runs")
# A flag replaces one entry of these, and the whole of anything else.
_BY_NAME = {
    "inputs": "train=s3://BUCKET/PREFIX",
    "hyperparameters": "epochs=3",
    "environment": "NCCL_DEBUG=INFO",
    "metrics": r"'loss=loss: (\S+)'",
    "tags": "team=vision",
}
_IMAGE_CHOICE = ("framework", "framework_version", "py_version")


@dataclass(frozen=True)
class Flag:
    name: str
    # In the spec; "kms.output" is `output` under `kms`.
    key: str
    value: str | tuple[str, ...]


def load(path: Path | None, flags: Sequence[Flag] = (), *, spot: bool | None = None) -> JobSpec:
    if path and path.suffix.lower() in (".py", ".ipynb", ".sh"):
        raise UserError(
            f"{path} is a script, and SPEC is YAML. To run it, write --entry-point {path}; "
            f"to make a spec from its estimator, run `smmigrate init {path}`."
        )
    written = _top_level(read_file(path)) if path else {}
    flagged = _flag_nodes(flags, written)
    nodes = _without_displaced(written, flagged) | flagged
    job: dict[str, Any] = {key: READERS[key](node) for key, node in nodes.items() if key in READERS}
    if "entry_point" not in job:
        place = f"Add entry_point: train.py to {path}, or give" if path else "Give a SPEC, or"
        raise UserError(f"no script is named. {place} --entry-point FILE.")
    job["spot"] = job.get("spot", False) if spot is None else spot
    if not job["spot"] and "max_wait" in job:
        if "max_wait" in flagged:
            raise UserError("--max-wait is for Spot jobs. Add --spot, or drop it.")
        # One spec serves both ways of running, with the same limit on the run.
        job["max_run"] = JobSpec(**job).run_seconds
        del job["max_wait"]
    if path:
        job |= _paths(path.parent, job, flagged)
    spec = _regions_overridden(JobSpec(**job), flagged)
    if spec.distribution and spec.framework != "pytorch":
        raise nodes["distribution"].error("torchrun is PyTorch's. Drop it, or change framework.")
    return _with_runs(spec, nodes, flagged)


def _top_level(root: Node) -> dict[str, Node]:
    if not isinstance(root.value, dict):
        raise root.error(
            "a spec is a mapping, such as entry_point: train.py. `smmigrate init` writes one."
        )
    # Before the keys, which a later version may have more of.
    version = next((node for key, node in root.value.items() if key.lower() == "version"), None)
    if version and values.text(version) not in (str(VERSION), f"{VERSION}.0"):
        raise version.error(
            f"this smmigrate reads specs of version {VERSION}, not "
            f"{values.shown(values.text(version))}. Write version: {VERSION}, or upgrade smmigrate."
        )
    # Keys that start with x- are a place for anchors.
    ours = {key: node for key, node in root.value.items() if not key.lower().startswith("x-")}
    found = values.fields(replace(root, value=ours), KEYS, ALIASES)
    if not version:
        raise root.error(f"the spec has no version. Add the line version: {VERSION}.")
    return found


def _flag_nodes(flags: Sequence[Flag], written: dict[str, Node]) -> dict[str, Node]:
    """Each key that a flag touches, with what the file gives and the flag leaves alone."""
    nodes: dict[str, Node] = {}
    for flag in flags:
        key, _, part = flag.key.partition(".")
        below = nodes.get(key) or written.get(key) or Node({}, flag.name)
        node = _flag_node(flag)
        if part:
            if isinstance(below.value, str) and key != "vpc":
                # One value alone stands for the section's first key.
                below = Node({SECTIONS[key][0]: below}, flag.name)
            kept = values.fields(below, SECTIONS[key], ALIASES)
            node = Node(kept | {part: node}, flag.name)
        elif key in _BY_NAME:
            node = Node(values.entries(below) | values.entries(node), flag.name)
        nodes[key] = node
    return nodes


def _flag_node(flag: Flag) -> Node:
    if isinstance(flag.value, str):
        return Node(flag.value, flag.name, quoted=True)
    if flag.key not in _BY_NAME:
        return Node([Node(each, flag.name, quoted=True) for each in flag.value], flag.name)
    pairs: dict[str, Node] = {}
    for pair in flag.value:
        name, equals, value = pair.partition("=")
        if not name or not equals or re.match(r"(?i)s3://", name):
            example = _BY_NAME[flag.key]
            raise SpecError(f"{flag.name} {pair!r} has no name or no value. Write {example}.")
        if name in pairs:
            raise SpecError(f"{flag.name} {name} is given twice. Give each its own name.")
        is_text = flag.key != "hyperparameters" or value in ("", "~")
        pairs[name] = Node(value, f"{flag.name} {name}", quoted=is_text)
    return Node(pairs, flag.name)


def _without_displaced(written: dict[str, Node], flagged: dict[str, Node]) -> dict[str, Node]:
    """Asking for another framework or version leaves the file's image and versions behind."""
    displaced: set[str] = set()
    if flagged.keys() & set(_IMAGE_CHOICE):
        displaced.add("image")
    if "framework_version" in flagged:
        displaced.add("py_version")
    if "framework" in flagged:
        before = READERS["framework"](written["framework"]) if "framework" in written else "pytorch"
        if READERS["framework"](flagged["framework"]) != before:
            displaced |= {"framework_version", "py_version"}
    return {key: node for key, node in written.items() if key not in displaced}


def _paths(folder: Path, job: dict[str, Any], flagged: dict[str, Node]) -> dict[str, Path]:
    """A path in the file starts at the file, and one in a flag starts here."""
    paths = {}
    if "source_dir" in job:
        start = Path() if "source_dir" in flagged else folder
        paths["source_dir"] = start / job["source_dir"]
    if "entry_point" not in flagged:
        entry_point: Path = job["entry_point"]
        inside = "source_dir" in paths and (paths["source_dir"] / entry_point).is_file()
        paths["entry_point"] = entry_point if inside else folder / entry_point
    return paths


def _regions_overridden(spec: JobSpec, flagged: dict[str, Node]) -> JobSpec:
    """A flag also beats what the file says for one region."""
    cleared: dict[str, Any] = dict.fromkeys(flagged.keys() & set(REGIONAL) - {"inputs"})
    if flagged.keys() & set(_IMAGE_CHOICE):
        cleared["image"] = None
    names = _set_by_flag(flagged, "inputs")
    per_region = {
        region: replace(
            own, inputs={key: uri for key, uri in own.inputs.items() if key not in names}, **cleared
        )
        for region, own in spec.per_region.items()
    }
    return replace(spec, per_region=per_region)


def _with_runs(spec: JobSpec, nodes: dict[str, Node], flagged: dict[str, Node]) -> JobSpec:
    if "sweep" in nodes and "runs" in nodes:
        raise nodes["runs"].key_error("a spec takes sweep or runs, not both. Keep one.")
    pinned = _set_by_flag(flagged, "hyperparameters")
    if "sweep" in nodes:
        return replace(spec, runs=read_sweep(nodes["sweep"], pinned))
    if "runs" in nodes:
        return replace(spec, runs=read_runs(nodes["runs"], pinned))
    return spec


def _set_by_flag(flagged: dict[str, Node], key: str) -> set[str]:
    entries = values.entries(flagged[key]) if key in flagged else {}
    return {name for name, node in entries.items() if not node.key_where}
