"""The placements of a launch in the order they are tried, and the step to the next one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from smmigrate.aws.clients import Aws
from smmigrate.aws.errors import AwsError
from smmigrate.aws.training_jobs import describe_job, stop_job
from smmigrate.launch.cancellation import heed
from smmigrate.launch.draft import Draft
from smmigrate.launch.failover_checkpoints import copy_checkpoints
from smmigrate.launch.record import Attempt, Record, State
from smmigrate.launch.record_folder import Launch
from smmigrate.launch.spec import Placement
from smmigrate.launch.submit import Uploader, create_job, plan_attempt, sibling_name
from smmigrate.launch.watch_clock import Clock


def plan(draft: Draft, ranking: Sequence[Placement], *, on_demand_last: bool) -> list[Attempt]:
    choices = [(placement, draft.spec.spot) for placement in ranking]
    if on_demand_last:
        choices.append((ranking[0], False))
    names = [draft.name, *(sibling_name(draft.name, str(n + 1)) for n in range(1, len(choices)))]
    return [
        plan_attempt(draft, placement, name=name, spot=spot)
        for (placement, spot), name in zip(choices, names, strict=True)
    ]


def current(record: Record) -> Attempt | None:
    """The latest job that exists or may."""
    return next((a for a in reversed(record.attempts) if a.exists or a.may_be_live), None)


def upcoming(record: Record) -> Attempt | None:
    if record.closed:
        return None
    return next((each for each in record.attempts if each.state is State.PLANNED), None)


def where(attempt: Attempt) -> str:
    market = "Spot" if attempt.spot else "on demand"
    return f"{attempt.placement.instance_type} in {attempt.placement.region} ({market})"


@dataclass(frozen=True)
class Failover:
    aws: Aws
    launch: Launch
    uploader: Uploader
    clock: Clock
    note: Callable[[str], None]

    def ensure_job(self) -> Attempt | None:
        """The launch's job, created now if it has none. None when no placement is left.

        Every step goes by the record, so after any failure a second call carries on.
        """
        while True:
            heed(self.launch)
            latest = current(self.launch.record)
            if latest and latest.state is State.CREATING:
                self._create(latest)
            elif latest and latest.state is not State.MOVED:
                return latest
            elif attempt := upcoming(self.launch.record):
                self._start(attempt, latest)
            else:
                self.launch.close()
                return None

    def prepare(self) -> Attempt | None:
        """The next attempt, with its source in place: no job is stopped for one that has none."""
        while attempt := upcoming(self.launch.record):
            try:
                self.uploader.upload(attempt)
            except AwsError as error:
                if not self._may_pass_over(attempt, error):
                    raise
                self._pass_over(attempt, error)
            else:
                return attempt
        return None

    def _start(self, attempt: Attempt, moved: Attempt | None) -> None:
        self.uploader.upload(attempt)
        if moved and (count := copy_checkpoints(self.aws, self.launch.record, moved, attempt)):
            files = f"{count:,} checkpoint file{'' if count == 1 else 's'}"
            self.note(f"Copied {files} to {attempt.checkpoints}")
        if moved:
            attempt = self._with_time_left(attempt, moved)
        try:
            self._create(attempt)
        except AwsError as error:
            # With a job already given up, one placement's objection must not end the launch.
            if not (moved and self._may_pass_over(attempt, error)):
                raise
            self._pass_over(attempt, error)

    def _with_time_left(self, attempt: Attempt, moved: Attempt) -> Attempt:
        """Max run is for the whole launch, so that moving adds no hours to the bill."""
        job = describe_job(self.aws.client("sagemaker", moved.placement.region), moved.name) or {}
        allowed = moved.request["StoppingCondition"]["MaxRuntimeInSeconds"]
        left = max(1, allowed - job.get("TrainingTimeInSeconds", 0))
        limits = {**attempt.request["StoppingCondition"], "MaxRuntimeInSeconds": left}
        if left < allowed:
            self.note(f"After the training so far, {left:,} s of max run are left")
        return self.launch.put(attempt, request={**attempt.request, "StoppingCondition": limits})

    def _create(self, attempt: Attempt) -> None:
        # Said first, so that the name is known however this process ends.
        self.note(f"Submitting {attempt.name}: {where(attempt)}")
        attempt = create_job(self.aws, self.launch, attempt, self.clock)
        if attempt.run in self.launch.cancelled():
            self._withdraw(attempt)
        elif attempt.state is State.REFUSED:
            self.note(f"AWS refused {where(attempt)}: {attempt.reason}")

    def _withdraw(self, attempt: Attempt) -> None:
        """The cancellation may have come while the job was too new for `jobs stop` to find."""
        if not attempt.exists:
            self.note(f"Cancelled with `jobs stop`, so {attempt.name} was not started")
            return
        self.note(f"Cancelled with `jobs stop`. Stopping {attempt.name}")
        try:
            stop_job(self.aws.client("sagemaker", attempt.placement.region), attempt.name)
        except AwsError as error:
            self.note(f"{error} If {attempt.name} goes on, stop it with `smmigrate jobs stop`.")

    def _pass_over(self, attempt: Attempt, error: AwsError) -> None:
        self.launch.put(attempt, state=State.REFUSED, status=error.code, reason=error.detail)
        self.note(f"Passing over {where(attempt)}: {error}")

    def _may_pass_over(self, attempt: Attempt, error: AwsError) -> bool:
        """Not one that may have a job, nor the last, which a resume can try once more."""
        planned = [a.name for a in self.launch.record.attempts if a.state is State.PLANNED]
        local = bool(error.permission) or error.code in ("ValidationException", "NoSuchBucket")
        return local and attempt.name in planned[:-1]
