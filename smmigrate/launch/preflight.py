"""Run every check and read the prices, all at once, and rank the placements."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field

from smmigrate.aws.clients import Aws, Json
from smmigrate.aws.concurrency import map_concurrently
from smmigrate.aws.patience import impatient
from smmigrate.aws.prices import Price
from smmigrate.insights import recent
from smmigrate.insights.track_record import LEAST_SAMPLE, TrackRecord
from smmigrate.launch import cost
from smmigrate.launch.checks import (
    data_region,
    disable_profiler,
    mlflow,
    observability,
    placement_score,
    quota,
    resume,
    role,
    software,
    time_limits,
    traces,
)
from smmigrate.launch.checks.facts import both
from smmigrate.launch.checks.result import Check
from smmigrate.launch.draft import Draft
from smmigrate.launch.ranking import (
    History,
    doubt_poor_pools,
    failures_of,
    forgive_low_scores,
    rank,
    score_of,
    telling,
    trust_history,
    why_first,
)
from smmigrate.launch.spec import JobSpec, Placement

PERMISSIONS = recent.PERMISSIONS

_NO_PAST = recent.Recent()

# A check that cannot get its facts says `unknown`; it does not raise.
CHECKS: tuple[Callable[[Aws, Draft], list[Check]], ...] = (
    placement_score.run,
    quota.run,
    disable_profiler.run,
    data_region.run,
    role.run,
    time_limits.run,
    resume.run,
    software.run,
    traces.run,
    observability.run,
    mlflow.run,
)


@dataclass(frozen=True)
class Preflight:
    checks: tuple[Check, ...]
    # Best first. Empty when the job should not be launched.
    ranking: tuple[Placement, ...]
    # How many more jobs of this spec the type's quota allows. None when unknown.
    free_slots: Mapping[Placement, int | None] = field(default_factory=dict)
    # The same for each region's limit across all types.
    account_slots: Mapping[str, int | None] = field(default_factory=dict)
    prices: Mapping[Placement, Price] = field(default_factory=dict)
    # Max run x instances x the on-demand price, for one job. None when unknown.
    most_usd: Mapping[Placement, float | None] = field(default_factory=dict)
    # For the ranked placements, in their order.
    bargains: tuple[cost.Bargain, ...] = ()
    # How the account's recent Spot jobs fared, and why a region's could not be read.
    track_records: Mapping[Placement, TrackRecord] = field(default_factory=dict)
    history_not_read: Mapping[str, str] = field(default_factory=dict)
    history_changed_ranking: bool = False

    @property
    def history(self) -> History:
        """The track records that had a say in the ranking, in its order."""
        records = telling(self.track_records)
        return {at: records[at] for at in self.ranking if at in records}

    @property
    def why(self) -> str | None:
        if not self.ranking:
            return None
        return why_first(self.ranking, self.checks, self.prices, self.history)

    def to_json(self) -> Json:
        return {
            "checks": [check.to_json() for check in self.checks],
            "ranking": [self._ranked(placement) for placement in self.ranking],
            "why": self.why,
            "history": {
                "used": bool(self.history),
                "changed_ranking": self.history_changed_ranking,
                "days": recent.DAYS,
                "least_sample": LEAST_SAMPLE,
                "not_read": [
                    {"region": region, "message": message}
                    for region, message in self.history_not_read.items()
                ],
            },
            "cost": self._cost(self.ranking[0]) if self.ranking else None,
            "cheaper_sizes": [
                {
                    "region": each.instead_of.region,
                    "instance_type": each.instance_type,
                    "instead_of": each.instead_of.instance_type,
                    "spot_usd": each.spot_usd,
                }
                for each in self.bargains
            ],
        }

    def _ranked(self, placement: Placement) -> Json:
        record = self.track_records.get(placement)
        return {
            **asdict(placement),
            "score": score_of(placement, self.checks),
            "history": record and {"verdict": record.verdict.value, **asdict(record)},
            "free_slots": self.free_slots.get(placement),
            "failed": failures_of(placement, self.checks),
            "cost": self._cost(placement),
        }

    def _cost(self, placement: Placement) -> Json:
        most = self.most_usd.get(placement)
        return {
            "estimate": True,
            "max_usd": most and float(f"{most:.8g}"),
            **asdict(self.prices.get(placement, Price())),
        }


def run_preflight(aws: Aws, draft: Draft, *, force: bool = False) -> Preflight:
    """With `force`, the placements that failed a check stay in the ranking, last."""
    spec = draft.spec
    with impatient(aws) as hurried:
        regions = spec.regions if spec.spot else ()
        reader = recent.RecentReader(hurried, regions, spec.instance_types, spec.instance_count)
        results, priced = both(
            lambda: map_concurrently(lambda run: run(hurried, draft), CHECKS),
            lambda: cost.read_prices(hurried, spec),
        )
        past = reader.finish()
    checks = [check for result in results for check in result]
    return decide(spec, checks, *priced, past=past, force=force)


def decide(
    spec: JobSpec,
    checks: Sequence[Check],
    prices: Mapping[Placement, Price],
    bargains: Sequence[cost.Bargain] = (),
    *,
    past: recent.Recent = _NO_PAST,
    force: bool = False,
) -> Preflight:
    checks = forgive_low_scores(spec.placements, checks)
    without_history = rank(spec.placements, checks, prices, {}, force=force)
    records = {Placement(*place): record for place, record in past.records.items()}
    history = telling(records)
    checks = trust_history(checks, history)
    if history:
        checks = doubt_poor_pools(spec.placements, checks, history)
    ranking = rank(spec.placements, checks, prices, history, force=force)
    quotas = {each.placement: each for each in checks if each.name == quota.NAME and each.placement}
    return Preflight(
        tuple(checks),
        ranking,
        free_slots={placement: check.free_slots for placement, check in quotas.items()},
        account_slots={at.region: check.account_slots for at, check in quotas.items()},
        prices=prices,
        most_usd={placement: cost.most_usd(spec, price) for placement, price in prices.items()},
        bargains=tuple(each for at in ranking for each in bargains if each.instead_of == at),
        track_records=records,
        history_not_read=past.not_read,
        history_changed_ranking=ranking != without_history,
    )
