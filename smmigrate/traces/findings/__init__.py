"""What to fix, one rule to a file."""

from collections.abc import Sequence

from smmigrate.traces.findings.finding import Finding
from smmigrate.traces.ranks import Overall, Rank


def find(ranks: Sequence[Rank], overall: Overall) -> tuple[Finding, ...]:
    return ()
