"""What got slower or faster since a baseline, and the gate that --fail-over sets."""

from dataclasses import dataclass

from smmigrate.errors import UserError
from smmigrate.traces.figures.model import percent
from smmigrate.traces.report import Report


@dataclass(frozen=True)
class Change:
    name: str
    baseline_us: float | None  # None where that side does not have it.
    current_us: float | None

    @property
    def change_us(self) -> float:
        return (self.current_us or 0.0) - (self.baseline_us or 0.0)

    @property
    def change_pct(self) -> float | None:
        if self.baseline_us is None or self.current_us is None:
            return None
        return percent(self.change_us, self.baseline_us)


@dataclass(frozen=True)
class Comparison:
    """Times are those of a mean rank. Annotations, kernels and operators: largest change first."""

    basis: str  # What each time is for: one "step", or the whole "trace".
    summary: tuple[Change, ...]  # Step time, GPU time, data wait and so on.
    gated: tuple[Change, ...]  # Those of the summary that --fail-over looks at.
    steps: tuple[Change, ...]  # Paired in order, under the current trace's names.
    annotations: tuple[Change, ...]
    kernels: tuple[Change, ...]
    operators: tuple[Change, ...]
    warnings: tuple[str, ...]


@dataclass(frozen=True)
class Gate:
    limit_pct: float
    exceeded: tuple[Change, ...]
    message: str  # One sentence, whether it passed or not.

    @property
    def passed(self) -> bool:
        return not self.exceeded


def compare(report: Report, baseline: Report) -> Comparison:
    return Comparison("trace", (), (), (), (), (), (), ())


def gate(comparison: Comparison, limit_pct: float) -> Gate:
    """Raises UserError when nothing is comparable, so that such a gate never passes."""
    raise UserError("--fail-over has nothing to compare.")
