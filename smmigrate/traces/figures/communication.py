"""Time in collectives, and how much of it computation hid."""

from collections.abc import Sequence
from statistics import fmean

from smmigrate.traces.figures.intervals import microseconds
from smmigrate.traces.figures.model import Communication, DeviceFigures
from smmigrate.traces.figures.names import COMMUNICATION_OPERATOR, HOST_COLLECTIVE
from smmigrate.traces.figures.spans import Spans
from smmigrate.traces.figures.table import Table


def host_collectives(table: Table) -> Spans:
    annotations, operators = table.annotations, table.operators
    return (
        annotations[annotations.named(HOST_COLLECTIVE)]
        + operators[operators.named(HOST_COLLECTIVE)]
    )


def communication(
    table: Table, devices: Sequence[DeviceFigures], on_host: Spans
) -> Communication | None:
    work = table.work
    if work.communication.any():
        # One device's computation hides nothing of another's communication.
        times = [device.time for device in devices if device.time.communication_us]
        times = times or [device.time for device in devices]
        return Communication(
            on_host=False,
            count=int(work.communication.sum()),
            total_us=fmean(time.communication_us for time in times),
            exposed_us=fmean(time.exposed_communication_us for time in times),
            collectives=work.spans[work.communication].calls(),
        )
    if not len(on_host):
        return None
    operators, cover = table.operators, on_host.cover()
    talking = operators.named(COMMUNICATION_OPERATOR)
    on_gpu = work.cover(work.compute)
    # The operator around a call to a collective computes nothing while that call lasts.
    calls = operators[talking & ~operators.named(HOST_COLLECTIVE)].cover() | on_gpu
    computing = cover.overlap(operators[~talking].cover() | calls) - cover.overlap(calls)
    hidden = computing + cover.overlap(on_gpu)
    return Communication(
        on_host=True,
        count=len(on_host),
        total_us=microseconds(cover.total),
        exposed_us=microseconds(cover.total - hidden),
        collectives=on_host.calls(),
    )
