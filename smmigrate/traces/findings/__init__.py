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
    stalled_queue,
    straggler,
)
from smmigrate.traces.findings.finding import Finding
from smmigrate.traces.ranks import Overall, Rank
from smmigrate.traces.text_units import share


def find(ranks: Sequence[Rank], overall: Overall) -> tuple[Finding, ...]:
    late = straggler.find(ranks, overall)
    rules = (
        input_bound.RULE,
        launch_bound.RULE,
        host_syncs.RULE,
        host_bound.RULE,
        stalled_queue.RULE,
        pageable_copies.RULE,
        copy_bound.RULE,
        exposed_communication.rule(overall.straggler if late else None),
        no_mixed_precision.RULE,
    )
    found = filter(None, [late, *(rule.find(ranks) for rule in rules)])
    return tuple(sorted(found, key=lambda finding: -finding.at_stake_us))


def why_none(overall: Overall) -> str:
    """What to say where there are no findings, which does not always mean that all is well."""
    gpu = overall.gpu
    if gpu is None:
        return "None. There is no GPU work here, which most rules need."
    if gpu.idle_us > gpu.active_us:
        return (
            f"None, though the GPU was idle for {share(gpu.idle_us, gpu.span_us)} of its span. "
            "No one cause is large enough, or there are too few steps or kernels to tell."
        )
    return "None of the known causes of lost time stands out."
