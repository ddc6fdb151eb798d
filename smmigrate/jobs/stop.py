"""Stop a job, whatever state it has come to meanwhile, and cancel the launch that it is of."""

from collections.abc import Iterable
from dataclasses import dataclass

from smmigrate.aws.clients import Aws, Client, Json
from smmigrate.aws.errors import AwsError
from smmigrate.aws.training_jobs import describe_job, stop_job
from smmigrate.errors import UserError
from smmigrate.launch.burst_record import standings
from smmigrate.launch.record import Attempt, Record
from smmigrate.launch.record_folder import RecordFolder
from smmigrate.launch.watch_clock import Clock

PERMISSIONS: tuple[str, ...] = ("sagemaker:DescribeTrainingJob", "sagemaker:StopTrainingJob")

# Pauses between looks for a job whose create call is under way.
_LOOKS = (0, 1, 3, 6)


def request_stop(sagemaker: Client, name: str) -> str:
    """Returns the job's status afterwards."""
    try:
        stop_job(sagemaker, name)
    except AwsError as error:
        # The job may have ended since it was looked at, or the reply may have been lost.
        job = None if error.permission else describe_job(sagemaker, name)
        if job is None or job["TrainingJobStatus"] == "InProgress":
            raise
        return str(job["TrainingJobStatus"])
    return "Stopping"


@dataclass(frozen=True)
class Origin:
    """The launch that a job is of, or one run of a burst. It reads the record anew each time."""

    records: RecordFolder
    launch: str
    # None for the whole launch.
    run: str | None

    def cancel(self) -> None:
        self.records.cancel(self._record(), self.run)

    def open_jobs(self) -> list[Attempt]:
        attempts = self._record().attempts
        return [each for each in attempts if each.may_be_live and self.run in (None, each.run)]

    def may_start_more(self) -> bool:
        record = self._record()
        if self.run in self.records.cancelled(record):
            return False
        return self.run is None or self.run in _open_runs(record)

    def has_other_runs(self) -> bool:
        record = self._record()
        return bool(_open_runs(record) - self.records.cancelled(record) - {self.run})

    def _record(self) -> Record:
        return self.records.find(self.launch)


def _open_runs(record: Record) -> set[str | None]:
    return {each.run for each in standings(record) if not each.over} if record.burst else set()


def origin_of(records: RecordFolder, job: Json, *, whole: bool) -> Origin | None:
    """None unless this machine has the record of the job's launch, and that is not over."""
    name = job["TrainingJobName"]
    region, account = job["TrainingJobArn"].split(":")[3:5]
    try:
        record = records.find(name)
    except UserError:
        return None
    own = [a for a in record.attempts if (a.name, a.placement.region) == (name, region)]
    if not own or record.account != account or not record.unfinished:
        return None
    return Origin(records, record.name, None if whole else own[0].run)


def find_created(aws: Aws, attempt: Attempt, pauses: Iterable[int] = _LOOKS) -> Json | None:
    sagemaker = aws.client("sagemaker", attempt.placement.region)
    for seconds in pauses:
        Clock().sleep(seconds)
        if job := describe_job(sagemaker, attempt.name):
            return job
    return None
