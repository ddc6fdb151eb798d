"""Upload the source and create recorded jobs, any number to a launch.

    with folder.begin(new_record(draft, clock), again=again) as launch, Uploader(aws, launch) as up:
        attempt = plan_attempt(draft, placement, name=sibling_name(draft.name, "2"), run=run)
        up.upload(attempt)
        attempt = create_job(aws, launch, attempt, clock)  # LIVE or REFUSED, or it raises.
        note_status(launch, attempt, job_status(description))

Set the record's `pending` while more jobs are owed, and call `launch.close()` when all is over.
"""

import hashlib
import os
import tempfile
import threading
from collections.abc import Iterable
from pathlib import Path
from typing import IO

from smmigrate.aws.clients import Aws, Client, Json
from smmigrate.aws.errors import AwsError
from smmigrate.aws.s3 import NO_SUCH_BUCKET, S3Uri, create_bucket
from smmigrate.aws.training_jobs import JobStatus, describe_job, job_status, was_refused
from smmigrate.errors import UserError
from smmigrate.launch.cancellation import heed, struck_out
from smmigrate.launch.defaults import default_output
from smmigrate.launch.draft import Draft, request_for
from smmigrate.launch.record import Attempt, Record, State, fingerprint
from smmigrate.launch.record_folder import Busy, Launch, RecordFolder
from smmigrate.launch.source import Source, write_archive
from smmigrate.launch.spec import Placement, Run
from smmigrate.launch.watch_clock import Clock

PERMISSIONS: tuple[str, ...] = (
    "iam:PassRole",
    "s3:AbortMultipartUpload",
    "s3:CreateBucket",
    "s3:ListBucket",
    "s3:PutObject",
    "sagemaker:AddTags",
    "sagemaker:CreateTrainingJob",
    "sagemaker:DescribeTrainingJob",
)

_LONGEST_NAME = 63
# The time and the random digits that make a launch's name unique.
_UNIQUE_END = 25
_NO_ROOM = ("ResourceLimitExceeded", "CapacityError", "InsufficientCapacity")
# Pauses between looks for a job that an unanswered call may have made.
_LOOKS = (0, 1, 3, 6)
# AWS rejects a signature older than this, so a lost request can no longer arrive.
_IN_FLIGHT_SECONDS = 15 * 60
_VISIBLE_SECONDS = 60


def launch_fingerprint(draft: Draft) -> str:
    return fingerprint(draft.account, draft.spec, draft.source.files[draft.source.entry_point])


def new_record(
    draft: Draft, clock: Clock, attempts: Iterable[Attempt] = (), *, stall_seconds: int = 0
) -> Record:
    return Record(
        name=draft.name,
        account=draft.account,
        fingerprint=launch_fingerprint(draft),
        started_at=clock.now(),
        entry_point=draft.source.entry_point,
        source_files={name: os.path.abspath(path) for name, path in draft.source.files.items()},
        attempts=tuple(attempts),
        stall_seconds=stall_seconds,
    )


def sibling_name(name: str, suffix: str) -> str:
    """A name for another job of the launch `name`. Letters, digits and hyphens, 30 at most."""
    end = f"{name[-_UNIQUE_END:]}-{suffix}"
    return name[:-_UNIQUE_END][: _LONGEST_NAME - len(end)] + end


def plan_attempt(
    draft: Draft,
    placement: Placement,
    *,
    name: str,
    spot: bool | None = None,
    run: Run | None = None,
) -> Attempt:
    request = request_for(draft, placement, name=name, spot=spot, run=run)
    return Attempt(
        name,
        placement,
        spot=bool(request.get("EnableManagedSpotTraining")),
        request=request,
        archive=str(draft.archive_in(placement.region)),
        checkpoints=request.get("CheckpointConfig", {}).get("S3Uri"),
        run=run.name if run else None,
    )


class Uploader:
    """Sends the source once to each place. Threads may share it.

    It keeps the archive that it first packed, so later edits do not reach a later job.
    """

    def __init__(self, aws: Aws, launch: Launch) -> None:
        self._aws = aws
        self._launch = launch
        self._archive: IO[bytes] | None = None
        self._lock = threading.Lock()

    def __enter__(self) -> "Uploader":
        return self

    def __exit__(self, *_: object) -> None:
        if self._archive:
            self._archive.close()

    def upload(self, attempt: Attempt) -> None:
        with self._lock:
            record = self._launch.record
            if attempt.archive in record.uploaded:
                return
            self._archive = self._archive or self._pack(attempt)
            s3 = self._aws.client("s3", attempt.placement.region)
            target = S3Uri.parse(attempt.archive)
            if _is_default_bucket(record, attempt, target):
                _ensure_own_bucket(s3, target.bucket, record.account)
            self._archive.seek(0)
            # An upload closes the file that it is given.
            with open(self._archive.fileno(), "rb", closefd=False) as view:
                s3.upload(view, target.bucket, target.key, **write_options(record, attempt, target))
            self._launch.update(uploaded=(*record.uploaded, attempt.archive))

    def _pack(self, attempt: Attempt) -> IO[bytes]:
        record = self._launch.record
        files = {name: Path(path) for name, path in record.source_files.items()}
        changed = UserError(
            f"{record.name} needs its source in {attempt.placement.region}, but the files with "
            f"{files[record.entry_point]} have changed or gone since the launch. Put them back "
            "and resume. An upgrade of smmigrate changes those that --profile, --sync-traces, "
            "--mlflow and --pack add. To watch a waiting job where it is, resume with "
            "--stall-limit 0."
        )
        if record.uploaded and not all(map(os.path.isfile, files.values())):
            raise changed
        archive = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        try:
            write_archive(Source(record.entry_point, files), archive)
            archive.seek(0)
            digest = hashlib.sha256()
            while chunk := archive.read(1 << 20):
                digest.update(chunk)
            if record.source_sha256 not in (None, digest.hexdigest()):
                raise changed
            self._launch.update(source_sha256=digest.hexdigest())
        except BaseException:
            archive.close()
            raise
        return archive


def write_options(record: Record, attempt: Attempt, target: S3Uri) -> Json:
    """For any object that is written for this job."""
    options: Json = {}
    # Anyone can guess the default bucket's name, and so could have taken it first.
    if _is_default_bucket(record, attempt, target):
        options["ExpectedBucketOwner"] = record.account
    if key := attempt.request["OutputDataConfig"].get("KmsKeyId"):
        options |= {"ServerSideEncryption": "aws:kms", "SSEKMSKeyId": key}
    return options


def _is_default_bucket(record: Record, attempt: Attempt, target: S3Uri) -> bool:
    return target.bucket == default_output(record.account, attempt.placement.region).bucket


def _ensure_own_bucket(s3: Client, bucket: str, account: str) -> None:
    try:
        s3.call("head_bucket", Bucket=bucket, ExpectedBucketOwner=account)
    except AwsError as error:
        if error.permission:
            raise UserError(
                f"the bucket {bucket} is another account's, or {error.permission} on it is "
                "denied. Name a location of your own with --output."
            ) from error
        if error.code not in NO_SUCH_BUCKET:
            raise
        try:
            create_bucket(s3, bucket)
        except AwsError as refusal:
            if refusal.code != "BucketAlreadyOwnedByYou":
                raise


def create_job(aws: Aws, launch: Launch, attempt: Attempt, clock: Clock) -> Attempt:
    """Record the attempt, then create its job.

    Returns it LIVE, or REFUSED if it was cancelled or AWS lacks the quota or capacity.
    Any other failure raises AwsError, and leaves it as it was if the job surely does not exist,
    or CREATING if it may. Call again with the saved attempt to settle that: AWS allows a name once.
    """
    sagemaker = aws.client("sagemaker", attempt.placement.region)
    sent_before = attempt.state is State.CREATING
    if sent_before and describe_job(sagemaker, attempt.name):
        return launch.put(attempt, state=State.LIVE)
    sent = launch.put(attempt, state=State.CREATING, sent_at=clock.now())
    # Only after the save: `jobs stop` cancels and then reads the record, so one sees the other.
    if attempt.run in launch.cancelled():
        if sent_before and _appears(sagemaker, sent, _LOOKS, clock):
            return launch.put(sent, state=State.LIVE)
        return launch.put(struck_out(sent))
    try:
        sagemaker.call("create_training_job", **attempt.request)
    except AwsError as error:
        # An earlier try may have made the job, and so used up the quota that this one lacks.
        unsure = sent_before or error.may_have_happened
        looks = _LOOKS if was_refused(error) else _LOOKS[:1]
        if error.code == "ResourceInUse" or (unsure and _appears(sagemaker, sent, looks, clock)):
            return launch.put(sent, state=State.LIVE)
        if not was_refused(error):
            raise
        if error.code.startswith(_NO_ROOM) or error.detail.startswith(_NO_ROOM):
            return launch.put(sent, state=State.REFUSED, status=error.code, reason=error.detail)
        launch.put(sent, state=State.PLANNED)
        raise
    return launch.put(sent, state=State.LIVE)


def _appears(sagemaker: Client, attempt: Attempt, pauses: Iterable[int], clock: Clock) -> bool:
    for seconds in pauses:
        clock.sleep(seconds)
        if describe_job(sagemaker, attempt.name):
            return True
    return False


def look(aws: Aws, attempt: Attempt, clock: Clock) -> JobStatus | None:
    """The status of a job that was created, or None while it is too new to be seen."""
    job = describe_job(aws.client("sagemaker", attempt.placement.region), attempt.name)
    if job:
        return job_status(job)
    if clock.now() - (attempt.sent_at or 0) < _VISIBLE_SECONDS:
        return None
    return JobStatus("Deleting", "Deleted", failure="AWS no longer has this job.")


def note_status(launch: Launch, attempt: Attempt, job: JobStatus) -> Attempt:
    """Save what AWS says of a job. One that has ended becomes ENDED, or MOVED if it is to go on."""
    state = State.LIVE if attempt.state is State.CREATING else attempt.state
    if job.ended:
        ours = state is State.STOPPING and job.stopped_on_request
        failover = job.failed_for_capacity and launch.record.stall_seconds and not attempt.run
        moves = (ours or failover) and attempt.run not in launch.cancelled()
        state = State.MOVED if moves else State.ENDED
    values = {"status": job.status, "secondary_status": job.secondary, "reason": job.failure}
    return launch.put(launch.record.attempt(attempt.name), state=state, **values)


def unfinished_like(aws: Aws, folder: RecordFolder, draft: Draft, clock: Clock) -> Record | None:
    """An earlier run of this launch that is not over. Call it before `RecordFolder.begin`.

    It brings those records up to date, and only reads from AWS.
    """
    unfinished = None
    for record in folder.like(launch_fingerprint(draft)):
        try:
            with folder.hold(record) as launch:
                for attempt in launch.record.attempts:
                    if attempt.may_be_live:
                        _catch_up(aws, launch, attempt, clock)
                heed(launch)
                if launch.record.unfinished:
                    unfinished = launch.record
        except (Busy, AwsError):
            unfinished = record
    return unfinished


def _catch_up(aws: Aws, launch: Launch, attempt: Attempt, clock: Clock) -> None:
    if attempt.state is not State.CREATING:
        if status := look(aws, attempt, clock):
            note_status(launch, attempt, status)
    elif describe_job(aws.client("sagemaker", attempt.placement.region), attempt.name):
        # Even if it has ended since: the user has yet to hear that it ran.
        launch.put(attempt, state=State.LIVE)
    elif clock.now() - (attempt.sent_at or 0) > _IN_FLIGHT_SECONDS:
        launch.put(attempt, state=State.PLANNED)
