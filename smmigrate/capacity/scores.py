"""Placement scores within an allowance, so that a survey leaves queries for the day's launches."""

import contextlib
import json
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from smmigrate.aws import placement
from smmigrate.aws.clients import Aws
from smmigrate.aws.concurrency import map_concurrently
from smmigrate.aws.errors import AwsError
from smmigrate.files import write_whole
from smmigrate.home import home

_VERSION = 1
_DAY_SECONDS = 24 * 3600


@dataclass(frozen=True)
class _Query:
    instance_type: str
    count: int
    regions: tuple[str, ...]

    @property
    def key(self) -> str:
        return " ".join((self.instance_type, str(self.count), *self.regions))


class Ledger:
    """The distinct queries that EC2 answered in the last 24 hours, and when it first did."""

    def __init__(self, account: str) -> None:
        self._path = home() / "cache" / f"score-queries-{account}.json"

    def load(self) -> dict[str, float]:
        try:
            stored = json.loads(self._path.read_bytes())
            asked = stored["asked"] if stored["version"] == _VERSION else {}
            return {key: at for key, at in asked.items() if time.time() - at < _DAY_SECONDS}
        except (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError):
            return {}

    def remember(self, keys: Iterable[str]) -> None:
        asked = dict.fromkeys(keys, time.time()) | self.load()
        with contextlib.suppress(OSError):
            self._path.parent.mkdir(parents=True, exist_ok=True)
            write_whole(self._path, json.dumps({"version": _VERSION, "asked": asked}).encode())


def read_scores(
    aws: Aws,
    account: str,
    wanted: Sequence[tuple[str, str]],
    regions: Sequence[str],
    *,
    count: int,
    allowance: int,
) -> dict[tuple[str, str], placement.Score]:
    """By (region, type), for as many as the allowance reaches, in the order of `wanted`."""
    ledger = Ledger(account)
    asked = set(ledger.load())
    scores: dict[tuple[str, str], placement.Score] = {}
    groups = {at: tuple(group) for group in placement.region_groups(regions) for at in group}
    # As in pre-flight: the regions together, then alone those that the reply had no room for.
    for alone in (False, True):
        chosen = []
        for query in dict.fromkeys(
            _Query(kind, count, (region,) if alone else groups[region])
            for region, kind in wanted
            if (region, kind) not in scores
        ):
            if query.key in asked or len(asked) < allowance:
                asked.add(query.key)
                chosen.append(query)
        replies = map_concurrently(
            lambda each: placement.ask_once(aws, each.instance_type, count, each.regions),
            chosen,
            workers=4,
        )
        answered = []
        for query, reply in zip(chosen, replies, strict=True):
            scores |= {(region, query.instance_type): reply[region] for region in reply}
            if not any(isinstance(score, AwsError) for score in reply.values()):
                answered.append(query.key)
        ledger.remember(answered)
    return scores
