"""Where in S3 a request reads and writes."""

from itertools import islice

from smmigrate.aws.clients import Aws, Json
from smmigrate.aws.s3 import S3Uri
from smmigrate.launch.tracing import SYNCED_PREFIX

PERMISSIONS: tuple[str, ...] = ("s3:ListBucket",)

MOST_KEYS = 1000
_PAGE = 100


class Undecided(Exception):
    """The first keys are all empty, and there are more."""


def inputs(request: Json) -> dict[str, S3Uri]:
    return {
        channel["ChannelName"]: S3Uri.parse(channel["DataSource"]["S3DataSource"]["S3Uri"])
        for channel in request.get("InputDataConfig", ())
        if "S3DataSource" in channel["DataSource"]
    }


def output(request: Json) -> S3Uri:
    return S3Uri.parse(request["OutputDataConfig"]["S3OutputPath"])


def checkpoints(request: Json) -> S3Uri | None:
    config = request.get("CheckpointConfig")
    return S3Uri.parse(config["S3Uri"]) if config else None


def synced_traces(request: Json) -> S3Uri | None:
    if not (config := request.get("TensorBoardOutputConfig")):
        return None
    return S3Uri.parse(config["S3OutputPath"]) / f"{request['TrainingJobName']}/{SYNCED_PREFIX}/"


def first_object(aws: Aws, uri: S3Uri, region: str | None) -> S3Uri | None:
    """The first that holds data. Folder markers and files such as _SUCCESS hold none."""
    entries = aws.client("s3", region).items(
        "list_objects_v2", "Contents", Bucket=uri.bucket, Prefix=uri.key, MaxKeys=_PAGE
    )
    for entry in islice(entries, MOST_KEYS):
        if entry["Size"]:
            return S3Uri(uri.bucket, entry["Key"])
    if next(entries, None):
        raise Undecided
    return None
