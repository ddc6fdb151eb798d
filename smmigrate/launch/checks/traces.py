"""A job that is to be profiled will record something, and keep it."""

import difflib
from collections.abc import Iterator

from smmigrate.aws.clients import Aws
from smmigrate.launch.checks.result import Check, Status
from smmigrate.launch.draft import Draft
from smmigrate.launch.tracing import SYNCED_PREFIX
from smmigrate.profiling import job, nsys
from smmigrate.profiling.marks import marks_in_source
from smmigrate.profiling.settings import PREFIX, Settings

NAME = "traces"


def run(aws: Aws, draft: Draft) -> list[Check]:
    return list(_judge(draft))


def _judge(draft: Draft) -> Iterator[Check]:
    spec = draft.spec
    if spec.profile == "nsys":
        yield from _nsys(draft)
    elif spec.profile:
        yield from _torch(draft)
    if spec.sync_traces:
        where = f"JOB/{SYNCED_PREFIX}/ under the output"
        yield Check(NAME, Status.PASS, f"$SM_OUTPUT_DATA_DIR/tensorboard is synced to {where}")
    elif spec.profile and spec.spot:
        message = "traces reach S3 only when the job ends, so an interruption loses them"
        yield Check(NAME, Status.WARN, message, fix="Add --sync-traces.")


def _torch(draft: Draft) -> Iterator[Check]:
    environment = draft.spec.environment
    window = Settings.read(environment)
    if marks_in_source(draft.source).torch_profiler:
        message = "the script has a profiler of its own, and if it starts that, ours gives way"
        fix = "See that it writes under $SM_OUTPUT_DATA_DIR/tensorboard, or its traces may be lost."
        yield Check(NAME, Status.WARN, message, fix=fix)
    else:
        steps = f"{window.active} steps, after the first {window.wait + window.warmup}"
        yield Check(NAME, Status.PASS, f"torch.profiler records each rank for {steps}")
    if window.exit_after:
        message = "training ends after those steps, and the job completes with no trained model"
        yield Check(NAME, Status.WARN, message, fix=f"To train on, drop {PREFIX}EXIT_AFTER.")
    known = [PREFIX + name.upper() for name in vars(window)]
    for name in environment:
        if name.upper().startswith(PREFIX) and name not in known:
            [nearest] = difflib.get_close_matches(name.upper(), known, n=1, cutoff=0)
            yield Check(NAME, Status.WARN, f"{name} has no effect", fix=f"Did you mean {nearest}?")


def _nsys(draft: Draft) -> Iterator[Check]:
    message = "cannot tell whether the image has nsys; without it the job still trains"
    if draft.spec.framework == "pytorch":
        message += ", with torch.profiler"
    fix = "If nsys is in the image but not on PATH, add --env SMMIGRATE_NSYS=PATH."
    yield Check(NAME, Status.UNKNOWN, message, fix=fix)
    if job.MARKS_RANGE not in draft.source.variables.get(job.SCRIPT_FACTS, ""):
        message = "the script marks no range, so nsys records the whole job, and may fill its disk"
        fix = (
            "Mark one with `smmigrate rewrite --instrument --profiler nvtx`, or keep the job short."
        )
        yield Check(NAME, Status.WARN, message, fix=fix)
        if draft.spec.spot and draft.spec.sync_traces:
            message = "nsys writes that report only as the script ends, so an interruption loses it"
            yield Check(NAME, Status.WARN, message, fix="Use --no-spot, or --profile torch.")
    yield Check(NAME, Status.WARN, nsys.HOLDS_ENVIRONMENT)
