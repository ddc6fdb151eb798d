"""What to fix, one rule to a file."""

from collections.abc import Sequence

from smmigrate.traces.findings import (
    copy_bound,
    exposed_communication,
    host_bound,
    host_syncs,
    input_bound,
    launch_bound,
    no_mixed_precision,
    pageable_copies,
    straggler,
)
from smmigrate.traces.findings.finding import Finding
from smmigrate.traces.ranks import Overall, Rank


def find(ranks: Sequence[Rank], overall: Overall) -> tuple[Finding, ...]:
    late = straggler.find(ranks, overall)
    rules = (
        input_bound.RULE,
        launch_bound.RULE,
        host_syncs.RULE,
        host_bound.RULE,
        pageable_copies.RULE,
        copy_bound.RULE,
        exposed_communication.rule(overall.straggler if late else None),
        no_mixed_precision.RULE,
    )
    found = filter(None, [late, *(rule.find(ranks) for rule in rules)])
    return tuple(sorted(found, key=lambda finding: -finding.at_stake_us))
