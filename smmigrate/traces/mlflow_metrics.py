"""A report's figures as MLflow metrics."""

import math
import re
import zlib
from collections.abc import Iterator, Mapping
from typing import Any

PREFIX = "profile"
_MOST_ROWS = 20
_MOST_RANKS = 64
_LONGEST_PART = 120
# Narrower than MLflow's rule. Its file store makes a path of a name, so no dots or slashes.
_UNSAFE = re.compile(r"[^A-Za-z0-9_-]+")
_FOR_EACH_RANK = ("duration_us", "cpu_active_us", "gpu", "step_times", "data_wait", "communication")


def metrics(report: Mapping[str, Any]) -> dict[str, float]:
    """From the report's JSON, whose names they keep."""
    overall = report["overall"]
    found = dict(_numbers(PREFIX, overall))
    for table in ("kernels", "annotations", "precisions"):
        for row in overall[table][:_MOST_ROWS]:
            found[f"{PREFIX}/{table}/{safe_name(row['name'])}/total_us"] = row["total_us"]
    found[f"{PREFIX}/finding_count"] = len(report["findings"])
    for finding in report["findings"]:
        found[f"{PREFIX}/findings/{safe_name(finding['rule'])}/share_pct"] = finding["share_pct"]
    if 1 < len(report["ranks"]) <= _MOST_RANKS:
        for rank in report["ranks"]:  # Of a rank's several traces, the latest stands.
            figures = {name: rank[name] for name in _FOR_EACH_RANK}
            found.update(_numbers(f"{PREFIX}/ranks/{rank['rank']}", figures))
    for change in (report["comparison"] or {}).get("summary", ()):
        if change["change_pct"] is not None:
            found[f"{PREFIX}/change_pct/{safe_name(change['name'].replace(' ', '_'))}"] = change[
                "change_pct"
            ]
    if report["gate"]:
        found[f"{PREFIX}/gate_passed"] = float(report["gate"]["passed"])
    return found


def safe_name(name: str) -> str:
    """A name that had to change gets a checksum, so that two of them stay apart."""
    safe = _UNSAFE.sub("_", name).strip("_")[:_LONGEST_PART]
    if safe and safe == name:
        return name
    return f"{safe}-{zlib.crc32(name.encode(errors='backslashreplace')):08x}"


def _numbers(name: str, value: object) -> Iterator[tuple[str, float]]:
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _numbers(f"{name}/{key}", inner)
    elif isinstance(value, int | float) and not isinstance(value, bool) and math.isfinite(value):
        yield name, value
