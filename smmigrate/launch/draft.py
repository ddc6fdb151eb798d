"""A launch that is worked out in full but has created nothing yet."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from smmigrate.aws.account import identify
from smmigrate.aws.clients import Aws, Json
from smmigrate.aws.limits import violations
from smmigrate.aws.s3 import S3Uri
from smmigrate.errors import UserError
from smmigrate.launch.defaults import complete, default_output
from smmigrate.launch.hyperparameters import hyperparameter_warnings
from smmigrate.launch.mlflow_source import with_mlflow
from smmigrate.launch.observability import refuse_unknown_to_botocore
from smmigrate.launch.request import archive_uri, build_request, has_local_disk, new_job_name
from smmigrate.launch.source import Source, find_source
from smmigrate.launch.spec import JobSpec, Placement, Run
from smmigrate.launch.spec_regions import refuse_misplaced, region_warnings
from smmigrate.launch.tracing import with_tracing

_SECRET_NAME = re.compile(
    r"(^|[_-])"
    r"(secret|password|(api|access)[_-]?key|(hf|hub|auth|api|access|session|tracking)[_-]token)$",
    re.I,
)


@dataclass(frozen=True)
class Draft:
    account: str
    name: str
    spec: JobSpec
    source: Source
    requests: Mapping[Placement, Json]
    # About hyperparameters and the source: things that work, but perhaps not as meant.
    warnings: tuple[str, ...] = ()

    def output_in(self, region: str) -> S3Uri:
        return self.spec.output_in(region) or default_output(self.account, region)

    def archive_in(self, region: str) -> S3Uri:
        """Where every job of this launch in that region expects the source."""
        return archive_uri(self.output_in(region), self.name)


def draft_launch(aws: Aws, spec: JobSpec) -> Draft:
    source = find_source(spec.entry_point, spec.source_dir, torchrun=bool(spec.distribution))
    source = with_mlflow(with_tracing(source, spec), spec)
    shape = aws.client("sagemaker").model.operation_model("CreateTrainingJob").input_shape
    refuse_unknown_to_botocore(spec, shape)
    identity = identify(aws)
    spec = complete(aws, identity, spec)
    refuse_misplaced(spec)
    draft = Draft(identity.account, new_job_name(source.entry_point, spec.name), spec, source, {})
    requests = {each: request_for(draft, each, name=draft.name) for each in spec.placements}
    of_runs = [request_for(draft, spec.placements[0], name=draft.name, run=r) for r in spec.runs]
    for request in (*requests.values(), *of_runs):
        if problems := sorted(violations(shape, request)):
            raise UserError(f"AWS would refuse this job, so correct it: {'; '.join(problems)}")
    return replace(draft, requests=requests, warnings=(*source.warnings, *_warnings(spec)))


def _warnings(spec: JobSpec) -> Iterator[str]:
    yield from hyperparameter_warnings(spec)
    yield from region_warnings(spec)
    distinct = {json.dumps(spec.hyperparameters_of(run), sort_keys=True) for run in spec.runs}
    if len(distinct) < len(spec.runs):
        yield "some runs have the same hyperparameters, and each is billed. Check that it is meant."
    if secrets := list(filter(_SECRET_NAME.search, (*spec.environment, *spec.hyperparameters))):
        yield (
            f"anyone who may describe the job can read {', '.join(secrets)}. "
            "Have the script fetch secrets from Secrets Manager."
        )
    local = list(filter(has_local_disk, spec.instance_types))
    if local and any(spec.kms_in(region).volume for region in spec.regions):
        yield (
            f"the volume key is not sent for {', '.join(local)}: "
            "AWS encrypts a local NVMe disk in hardware, and takes no key for it."
        )


def request_for(
    draft: Draft,
    placement: Placement,
    *,
    name: str,
    spot: bool | None = None,
    checkpoints: S3Uri | None = None,
    run: Run | None = None,
) -> Json:
    """The request for one attempt or run.

    Jobs in one region share the draft's archive and, unless `checkpoints` names another place,
    its checkpoint folder, in which each run has a folder of its own.
    """
    return build_request(
        draft.spec,
        draft.source,
        placement,
        name,
        draft.output_in(placement.region),
        launch=draft.name,
        spot=spot,
        checkpoints=checkpoints,
        run=run,
    )
