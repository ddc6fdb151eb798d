"""The CreateTrainingJob request for a script-mode job."""

import logging
import re
import secrets
from datetime import datetime, timezone
from pathlib import PurePosixPath
from typing import Any

from smmigrate.aws import gpus
from smmigrate.aws.clients import Json
from smmigrate.aws.s3 import S3Uri
from smmigrate.launch import observability
from smmigrate.launch.hyperparameters import encode
from smmigrate.launch.images import default_image
from smmigrate.launch.source import Source
from smmigrate.launch.spec import JobSpec, Placement, Run

_LONGEST_NAME = 63


def new_job_name(entry_point: str, name: str | None = None) -> str:
    """The random end makes a job of this name ours, which settles a create whose reply was lost."""
    suffix = f"-{datetime.now(timezone.utc):%Y%m%d-%H%M%S}-{secrets.token_hex(4)}"
    stem = re.sub(r"[^A-Za-z0-9]+", "-", name or PurePosixPath(entry_point).stem)
    return (stem[: _LONGEST_NAME - len(suffix)].strip("-") or "job") + suffix


def archive_uri(output: S3Uri, name: str) -> S3Uri:
    return output / name / "source/sourcedir.tar.gz"


def build_request(
    spec: JobSpec,
    source: Source,
    placement: Placement,
    name: str,
    output: S3Uri,
    *,
    launch: str | None = None,
    spot: bool | None = None,
    checkpoints: S3Uri | None = None,
    run: Run | None = None,
) -> Json:
    """`launch` names the folder of the archive and the checkpoints, which outlive one job."""
    region, launch = placement.region, launch or name
    spot = spec.spot if spot is None else spot
    values = {
        **spec.hyperparameters_of(run),
        **_distribution(spec, placement),
        "sagemaker_container_log_level": logging.INFO,
        "sagemaker_job_name": name,
        "sagemaker_program": source.program,
        "sagemaker_region": region,
        "sagemaker_submit_directory": str(archive_uri(output, launch)),
    }
    kms, vpc = spec.kms_in(region), spec.vpc_in(region)
    return _given(
        TrainingJobName=name,
        RoleArn=spec.role,
        AlgorithmSpecification=_given(
            TrainingImage=spec.image_in(region) or _image(spec, placement),
            TrainingInputMode="File",
            EnableSageMakerMetricsTimeSeries=True,
            MetricDefinitions=[{"Name": key, "Regex": text} for key, text in spec.metrics.items()],
        ),
        HyperParameters={key: encode(key, value) for key, value in values.items()},
        InputDataConfig=[_channel(*channel) for channel in spec.inputs_in(region).items()],
        OutputDataConfig=_given(S3OutputPath=str(output), KmsKeyId=kms.output),
        ResourceConfig=_given(
            InstanceType=placement.instance_type,
            InstanceCount=spec.instance_count,
            VolumeSizeInGB=spec.volume_gb,
            VolumeKmsKeyId=None if has_local_disk(placement.instance_type) else kms.volume,
        ),
        StoppingCondition=_given(
            MaxRuntimeInSeconds=spec.run_seconds, MaxWaitTimeInSeconds=spot and spec.wait_seconds
        ),
        EnableManagedSpotTraining=spot,
        CheckpointConfig=_checkpoint_config(
            spec, checkpoints or _checkpoints(spec, region, output / launch, spot, run)
        ),
        ProfilerConfig={"DisableProfiler": True},
        DetailedObservabilityConfig=observability.config(spec, placement.instance_type),
        TensorBoardOutputConfig=spec.sync_traces and {"S3OutputPath": str(output)},
        Environment={**spec.environment, **source.variables},
        Tags=[{"Key": key, "Value": value} for key, value in spec.tags.items()],
        VpcConfig=vpc and {"Subnets": [*vpc.subnets], "SecurityGroupIds": [*vpc.security_groups]},
    )


def has_local_disk(instance_type: str) -> bool:
    """Such a disk is encrypted by its hardware, and AWS takes no key for it."""
    instance = gpus.instance(instance_type)
    return bool(instance and instance.nvme_gb)


def _given(**fields: Any) -> Json:
    """AWS refuses an empty list where it accepts none."""
    return {key: value for key, value in fields.items() if value}


def _image(spec: JobSpec, placement: Placement) -> str:
    choice = (spec.framework, spec.framework_version, spec.py_version)
    return default_image(placement.region, placement.instance_type, *choice)


def _distribution(spec: JobSpec, placement: Placement) -> Json:
    if spec.distribution is None:
        return {}
    return {
        "sagemaker_torch_distributed_enabled": True,
        "sagemaker_instance_type": placement.instance_type,
    }


def _checkpoints(
    spec: JobSpec, region: str, folder: S3Uri, spot: bool, run: Run | None
) -> S3Uri | None:
    """A Spot launch that ends on demand keeps them. Runs never share a folder."""
    named = spec.checkpoints_in(region)
    if not (named or spot or spec.spot or spec.checkpoint_dir):
        return None
    location = named or folder / "checkpoints"
    # With the slash, the prefix of run-1 does not take in run-10.
    return location / f"{run.name}/" if run else location


def _checkpoint_config(spec: JobSpec, location: S3Uri | None) -> Json | None:
    return _given(S3Uri=str(location), LocalPath=spec.checkpoint_dir) if location else None


def _channel(name: str, uri: S3Uri) -> Json:
    location = {
        "S3DataType": "S3Prefix",
        "S3Uri": str(uri),
        "S3DataDistributionType": "FullyReplicated",
    }
    return {"ChannelName": name, "DataSource": {"S3DataSource": location}}
