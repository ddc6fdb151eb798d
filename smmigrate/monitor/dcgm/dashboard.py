"""The Grafana dashboard, as the JSON that Grafana imports."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from smmigrate.monitor.dcgm.dashboard_panels import Panel, rows
from smmigrate.monitor.dcgm.dashboard_queries import Queries
from smmigrate.monitor.dcgm.metrics_queries import Scope

Json = dict[str, Any]

_SOURCE = {"type": "prometheus", "uid": "${datasource}"}
_GRID = 24
_FULL_SCALE = {"percent": 100, "percentunit": 1, "bool_yes_no": 1}
# A backtick would end the raw string that holds a variable's value, so no such name is offered.
_NO_BACKTICK = "/^[^`]+$/"


def dashboard(target: str, cluster: str, scrape_seconds: int = 30) -> Json:
    """One cluster's dashboard, to dump as JSON. `target` is ec2, slurm or eks."""
    queries = Queries(Scope(target, cluster))
    panels = _laid_out(rows(queries), scrape_seconds)
    return {
        # The same each time, so that a second import replaces the first.
        "uid": f"gpus-{hashlib.sha256(cluster.encode()).hexdigest()[:16]}",
        "title": f"GPUs: {cluster}",
        "tags": ["gpu", "dcgm", target],
        "schemaVersion": 36,
        "graphTooltip": 1,
        "time": {"from": "now-6h", "to": "now"},
        "templating": {"list": _variables(queries)},
        "panels": [{"id": number, **panel} for number, panel in enumerate(panels, 1)],
    }


def _variables(queries: Queries) -> list[Json]:
    source = {"name": "datasource", "label": "Data source", "type": "datasource"}
    variables = [
        {**source, "query": "prometheus"},
        _variable("host", queries.host_names(), _NO_BACKTICK),
    ]
    if queries.cluster.job_labels:
        pattern = '/pod="([^"`]+)"/' if queries.cluster.target == "eks" else _NO_BACKTICK
        variables.append(_variable("job", queries.job_names(), pattern))
    return variables


def _variable(name: str, query: str, pattern: str) -> Json:
    return {
        "name": name,
        "label": name.title(),
        "type": "query",
        "datasource": _SOURCE,
        "query": query,
        "regex": pattern,
        "refresh": 2,  # When the time range changes.
        "sort": 1,
        "multi": True,
        "includeAll": True,
        "allValue": ".*",  # Also matches the GPUs that have no job.
        "current": {"text": "All", "value": "$__all"},
    }


def _laid_out(sections: Mapping[str, Sequence[Panel]], scrape_seconds: int) -> Iterator[Json]:
    top = 0
    for title, panels in sections.items():
        yield {"type": "row", "title": title, "gridPos": {"x": 0, "y": top, "w": _GRID, "h": 1}}
        top += 1
        across = len(panels) if len(panels) <= 4 else 3
        width, height = _GRID // across, 4 if panels[0].kind == "stat" else 8
        for start in range(0, len(panels), across):
            for column, panel in enumerate(panels[start : start + across]):
                place = {"x": column * width, "y": top, "w": width, "h": height}
                yield {**_panel(panel, scrape_seconds), "gridPos": place}
            top += height


def _panel(panel: Panel, scrape_seconds: int) -> Json:
    instant = panel.kind != "timeseries"
    targets = [
        {
            "refId": chr(ord("A") + index),
            "datasource": _SOURCE,
            "expr": query,
            "legendFormat": legend,
            "instant": instant,
            "range": not instant,
            # Grafana takes this for the scrape interval when it works out $__rate_interval.
            "interval": f"{scrape_seconds}s",
        }
        for index, (legend, query) in enumerate(panel.queries.items())
    ]
    return {
        "type": panel.kind,
        "title": panel.title,
        "description": panel.note,
        "datasource": _SOURCE,
        "targets": targets,
        "fieldConfig": {"defaults": _field(panel), "overrides": []},
        **_by_kind(panel.kind),
    }


def _field(panel: Panel) -> Json:
    field: Json = {"unit": panel.unit, "min": 0}
    if panel.unit in _FULL_SCALE:
        field["max"] = _FULL_SCALE[panel.unit]
    # Without steps of its own, Grafana paints every value from 80 up red.
    steps: list[Json] = [{"color": "blue", "value": None}]
    if panel.limit is not None:
        steps.append({"color": "orange", "value": panel.limit})
        field["custom"] = {"thresholdsStyle": {"mode": "line"}}
    if panel.kind == "bargauge":
        # A lone bar has no name otherwise.
        [legend] = panel.queries
        name = legend.replace("}}", "}").replace("{{", "${__field.labels.")
        field |= {"displayName": name, "decimals": 2}
    return {**field, "thresholds": {"mode": "absolute", "steps": steps}}


def _by_kind(kind: str) -> Json:
    last = {"reduceOptions": {"calcs": ["lastNotNull"]}}
    if kind == "bargauge":
        # Sets $__interval, and so how finely the hours are counted.
        return {"maxDataPoints": 1500, "options": {**last, "orientation": "horizontal"}}
    if kind == "stat":
        return {"options": {**last, "graphMode": "none"}}
    return {"options": {"tooltip": {"mode": "multi", "sort": "desc"}}}
