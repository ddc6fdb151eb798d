"""The SPEC argument, and the flags that describe a job."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from smmigrate.launch.spec import JobSpec

# The flag, its key in the spec, what it takes, and its help. The spec's readers parse the values.
_SINGLE = (
    ("--entry-point", "entry_point", "FILE", "The script to run."),
    ("--source-dir", "source_dir", "DIR", "What to upload.  [default: the script alone]"),
    ("--name", "name", "NAME", "How the job's name starts.  [default: the script's name]"),
    ("--role", "role", "ARN", "The job's role.  [default: the only one that trusts SageMaker]"),
    ("--image", "image", "URI", "The container.  [default: AWS's image of the framework]"),
    ("--framework", "framework", "NAME", "pytorch or tensorflow.  [default: pytorch]"),
    ("--framework-version", "framework_version", "VERSION", "Such as 2.8.  [default: the newest]"),
    ("--py-version", "py_version", "VERSION", "Such as py312.  [default: the image's]"),
    ("--instance-count", "instance_count", "N", "Instances in the job.  [default: 1]"),
    ("--distribution", "distribution", "NAME", "torchrun or none.  [default: none]"),
    ("--volume-gb", "volume_gb", "N", "Disk on each instance.  [default: 30]"),
    ("--output", "output", "S3URI", "Where results go.  [default: s3://sagemaker-REGION-ACCOUNT]"),
    ("--checkpoints", "checkpoints", "S3URI", "Where checkpoints are.  [default: a new folder]"),
    (
        "--checkpoint-dir",
        "checkpoint_dir",
        "DIR",
        "Where the script saves them.  [default: /opt/ml/checkpoints]",
    ),
    ("--max-run", "max_run", "TIME", "Run limit, in seconds or such as 6h.  [default: a day]"),
    (
        "--max-wait",
        "max_wait",
        "TIME",
        "Limit on waiting for Spot plus running.  [default: twice --max-run]",
    ),
    ("--profile", "profile", "TOOL", "Profile the script: torch, nsys or none.  [default: none]"),
    (
        "--detailed-observability",
        "detailed_observability",
        "LEVEL",
        "Send detailed metrics to CloudWatch: basic, advanced or none.  [default: none]",
    ),
    (
        "--mlflow",
        "mlflow.tracking_uri",
        "URI",
        "Log system metrics to this MLflow: a URI, an ARN or none.  [default: none]",
    ),
    ("--mlflow-experiment", "mlflow.experiment", "NAME", "Their experiment.  [default: --name]"),
    ("--mlflow-interval", "mlflow.interval", "TIME", "Between samples.  [default: 10s]"),
    ("--mlflow-secret", "mlflow.secret", "ARN", "MLflow's password or token, in Secrets Manager."),
    ("--kms-key", "kms.output", "KEY", "The key that encrypts the job's output."),
    ("--volume-kms-key", "kms.volume", "KEY", "The key that encrypts the job's disk."),
)
_REPEATED = (
    ("--instance-type", "instance_types", "TYPE", "A type to consider.  [default: ml.g5.xlarge]"),
    (
        "--region",
        "regions",
        "REGION",
        "A region to consider.  [default: where the data or image is, "
        "else us-east-1, us-east-2, us-west-2 and eu-west-1]",
    ),
    ("--input", "inputs", "NAME=S3URI", "A channel of data."),
    ("--hyperparameter", "hyperparameters", "NAME=VALUE", "An argument for the script."),
    ("--env", "environment", "NAME=VALUE", "An environment variable."),
    ("--metric", "metrics", "NAME=REGEX", "A metric to read from the log."),
    ("--tag", "tags", "KEY=VALUE", "A tag for the job."),
    ("--subnet", "vpc.subnets", "ID", "A subnet to run in."),
    ("--security-group", "vpc.security_groups", "ID", "A security group for those subnets."),
)


def spec_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add SPEC, --spot and the job's flags, and pass `load_spec: Callable[[], JobSpec]`."""

    @functools.wraps(command)
    def described(
        spec_file: Path | None, spot: bool | None, sync_traces: bool | None, **options: Any
    ) -> None:
        given = [(flag, key, options.pop(_name(key))) for flag, key, *_ in (*_SINGLE, *_REPEATED)]
        if sync_traces is not None:
            given.append(("--sync-traces", "sync_traces", str(sync_traces)))

        def load_spec() -> "JobSpec":
            from smmigrate.launch.spec_loading import Flag, load

            flags = [Flag(*each) for each in given if each[2] not in (None, ())]
            return load(spec_file, flags, spot=spot)

        command(load_spec=load_spec, **options)

    decorators = [
        click.argument(
            "spec_file", metavar="[SPEC]", required=False, type=click.Path(path_type=Path)
        ),
        click.option(
            "--spot/--no-spot",
            default=None,
            help="Use Managed Spot Training.  [default: on demand]",
        ),
        *(click.option(flag, _name(key), metavar=m, help=text) for flag, key, m, text in _SINGLE),
        *(
            click.option(flag, _name(key), metavar=m, multiple=True, help=_repeatable(text))
            for flag, key, m, text in _REPEATED
        ),
        click.option(
            "--sync-traces/--no-sync-traces",
            default=None,
            help="Send traces to S3 while the job runs.  [default: when it ends]",
        ),
    ]
    decorated: Callable[..., None] = described
    for decorator in reversed(decorators):
        decorated = decorator(decorated)
    return decorated


def _name(key: str) -> str:
    return "job_" + key.replace(".", "_")


def _repeatable(text: str) -> str:
    return text.replace(".", "; repeat for more.", 1)
