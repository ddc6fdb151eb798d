"""What detailed observability will collect on each type, and what cannot be known of it."""

from collections.abc import Iterator

from smmigrate.aws.clients import Aws
from smmigrate.launch import observability
from smmigrate.launch.checks.result import Check, Status
from smmigrate.launch.draft import Draft
from smmigrate.launch.spec import JobSpec, Placement

NAME = "observability"
_GROUPS = {
    "DcgmMetrics": "GPU",
    "HostMetrics": "host",
    "NcclMetrics": "NCCL",
    "NetworkMetrics": "EFA",
}


def run(aws: Aws, draft: Draft) -> list[Check]:
    spec = draft.spec
    if not spec.detailed_observability:
        return []
    doubt = (
        "not every region has detailed observability, and no API says which do. "
        "CloudWatch's charge for it is not in the estimate"
    )
    return [
        *(_groups(spec, placement) for placement in spec.placements),
        *_nccl(spec),
        Check(NAME, Status.UNKNOWN, doubt, fix="Look both up in SageMaker's developer guide."),
    ]


def _groups(spec: JobSpec, placement: Placement) -> Check:
    groups = observability.config(spec, placement.instance_type)
    message = (
        f"{spec.detailed_observability} metrics: {', '.join(map(_GROUPS.__getitem__, groups))}"
    )
    if "DcgmMetrics" in groups:
        return Check(NAME, Status.PASS, message, placement)
    return Check(NAME, Status.WARN, f"{message} only, as no NVIDIA GPU is known there", placement)


def _nccl(spec: JobSpec) -> Iterator[Check]:
    taken = [name for name in observability.NCCL_VARIABLES if name in spec.environment]
    if taken and spec.detailed_observability == "advanced":
        message = f"no NCCL metrics, which SageMaker refuses beside {taken[0]}"
        yield Check(NAME, Status.WARN, message, fix="To have them, drop that variable.")
    elif any("NcclMetrics" in observability.config(spec, kind) for kind in spec.instance_types):
        message = "without NCCL 2.28 and glibc 2.34 in the image, the job has no NCCL metrics"
        yield Check(NAME, Status.UNKNOWN, message)
