"""What `monitor dcgm` prints."""

import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path

from tabulate import tabulate

from smmigrate.cli.output import print_json, print_text, printable
from smmigrate.monitor.dcgm import cost
from smmigrate.monitor.dcgm.advice import Advice
from smmigrate.monitor.dcgm.cost_text import cost_lines
from smmigrate.monitor.dcgm.folder import Step
from smmigrate.monitor.dcgm.metrics import EXPORTER_RELEASE
from smmigrate.monitor.dcgm.settings import Settings


def show_advice(target: str, advice: Advice, output_format: str) -> None:
    if output_format == "json":
        print_json({"target": target, "advice": asdict(advice), "files": [], "cost": None})
        return
    for paragraph in (f"No bundle was written. {advice.reason}", f"Use {advice.instead}"):
        print_text(textwrap.fill(paragraph, 100, break_on_hyphens=False))


def show_bundle(
    settings: Settings,
    directory: Path,
    steps: Sequence[Step],
    saved: Mapping[str, str],
    output_format: str,
    *,
    dry_run: bool,
) -> None:
    estimate = cost.estimate(settings)
    if output_format == "json":
        files = [{"path": s.path, "action": s.action, "backup": saved.get(s.path)} for s in steps]
        print_json(
            {
                "target": settings.target,
                "advice": None,
                "cluster": settings.cluster,
                "region": settings.region,
                "exporter": EXPORTER_RELEASE,
                "out": str(directory),
                "dry_run": dry_run,
                "files": files,
                "cost": _cost_json(estimate),
            }
        )
        return
    rows = [(step.action, step.path, _note(step, saved)) for step in steps]
    table = tabulate(rows, tablefmt="plain", disable_numparse=True)
    readme = printable(str(directory / "README.md"))
    lines = [
        f"Bundle for {settings.cluster} ({settings.target}, {settings.region}), "
        f"with dcgm-exporter {EXPORTER_RELEASE}",
        textwrap.indent(table, "  "),
        "",
        *cost_lines(estimate),
        "",
        "Nothing was written." if dry_run else f"Nothing is deployed yet. Follow {readme}",
    ]
    print_text("\n".join(lines))


def _note(step: Step, saved: Mapping[str, str]) -> str:
    if step.file is None:
        return "no longer part of the bundle"
    if step.path in saved:
        return f"yours is now {saved[step.path]}"
    return "has your edits" if step.action in ("keep", "replace") else step.file.purpose


def _cost_json(estimate: cost.Estimate) -> dict[str, object]:
    return {
        "monthly_usd": estimate.dollars,
        "prices": cost.PRICES,
        "series": estimate.total_series,
        "samples_per_month": estimate.samples,
        "stored_gb": round(estimate.stored_gb, 1),
        "series_by_source": [asdict(each) for each in estimate.series],
        "charges": [asdict(each) for each in estimate.charges],
    }
