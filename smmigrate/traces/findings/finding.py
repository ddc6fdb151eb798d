"""What a rule reports."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Finding:
    # input-bound, launch-bound, host-syncs, pageable-copies, exposed-communication, straggler
    # or no-mixed-precision.
    rule: str
    title: str
    at_stake_us: float  # A mean over the ranks that it was found on.
    share_pct: float  # Of the traced time.
    evidence: str
    fix: str
    ranks: tuple[int, ...]
