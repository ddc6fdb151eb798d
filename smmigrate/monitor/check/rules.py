"""What a loaded rule's query says of the bundle that it came from."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from smmigrate.monitor.dcgm.alerts import IDLE
from smmigrate.monitor.dcgm.metrics import CLUSTER_LABEL, SLURM_JOB_LABEL

_CLUSTER = re.compile(rf'[{{,] ?{CLUSTER_LABEL}="((?:[^"\\]|\\.)*)"')
# Prometheus prints a string as Go does. Other servers keep the rule file's spelling.
_ESCAPE = re.compile(rb'\\(?:["\\]|x[0-9a-f]{2}|u[0-9a-f]{4}|U000[0-9a-f]{5})')
_JOB_MATCHERS = {"slurm": f'{SLURM_JOB_LABEL}!=""', "eks": 'exported_pod!=""'}


@dataclass(frozen=True)
class Rule:
    name: str
    query: str
    error: str  # Of its last evaluation, fit to show.

    @cached_property
    def cluster(self) -> str | None:
        """None for a rule that reads every cluster."""
        found = _CLUSTER.search(self.query)
        return _ESCAPE.sub(_meant, found[1].encode()).decode(errors="replace") if found else None

    def reads(self, cluster: str) -> bool:
        return self.cluster in (None, cluster)


def _meant(escape: re.Match[bytes]) -> bytes:
    is_byte = escape[0].startswith(b"\\x")
    return escape[0].decode("unicode_escape").encode("latin-1" if is_byte else "utf-8", "replace")


def expected_target(rules: Iterable[Rule], cluster: str) -> str | None:
    """The scheduler whose labels the cluster's idle alert waits for, if it waits for any."""
    queries = "".join(
        each.query for each in rules if each.name == IDLE.name and each.reads(cluster)
    )
    return next((target for target, matcher in _JOB_MATCHERS.items() if matcher in queries), None)
