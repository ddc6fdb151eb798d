"""A report as JSON. Fields take their names from the dataclasses, so those are public."""

from dataclasses import fields, is_dataclass
from functools import cache
from typing import Any

from smmigrate.traces.compare import Comparison, Gate
from smmigrate.traces.report import Rank, Report


def report_json(
    report: Report, comparison: Comparison | None = None, gate: Gate | None = None
) -> dict[str, Any]:
    """Everything but "version", which every command's JSON gets as it is printed."""
    return {
        "findings": _plain(report.findings),
        "ranks": [_rank(rank) for rank in report.ranks],
        "overall": _plain(report.overall),
        "comparison": _plain(comparison),
        "gate": _plain(gate),
        "warnings": list(report.warnings),
    }


def _rank(rank: Rank) -> dict[str, Any]:
    plain: dict[str, Any] = _plain(rank)
    figures = plain.pop("figures")
    return {**plain, **figures}


def _plain(value: Any) -> Any:
    if isinstance(value, float):
        return round(value, 3)  # The traces' own resolution is a nanosecond.
    if isinstance(value, tuple):
        return [_plain(each) for each in value]
    if is_dataclass(value):
        kind: type = type(value)
        return {name: _plain(getattr(value, name)) for name in _field_names(kind)}
    return value


@cache
def _field_names(kind: type) -> list[str]:
    derived = [name for name, member in vars(kind).items() if isinstance(member, property)]
    return [field.name for field in fields(kind)] + derived
