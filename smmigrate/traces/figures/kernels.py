"""Time by kernel, by precision, by use of Tensor Cores, and by kind of copy."""

from collections.abc import Sequence

import numpy as np

from smmigrate.traces.figures import kernel_names
from smmigrate.traces.figures.intervals import Mask, merge, microseconds, sums
from smmigrate.traces.figures.model import Kernel, Precision, TensorCores, Transfer
from smmigrate.traces.figures.names import COMMUNICATION_KERNEL, PAGEABLE
from smmigrate.traces.figures.table import Work


def kernel_table(work: Work, in_steps: Mask) -> tuple[Kernel, ...]:
    spans = work.spans[work.kernel]
    names, counts, duration = spans.names, spans.counts(), spans.duration
    total = sums(spans.name, duration, len(names))
    stepped = sums(spans.name, duration * in_steps[work.kernel], len(names))
    shortest, longest = np.full(len(names), np.iinfo(np.int64).max), np.zeros(len(names), np.int64)
    np.minimum.at(shortest, spans.name, duration)
    np.maximum.at(longest, spans.name, duration)

    def kernel(number: int) -> Kernel:
        name = names[number]
        communication = bool(COMMUNICATION_KERNEL.search(name))
        return Kernel(
            name=name,
            count=int(counts[number]),
            total_us=microseconds(total[number]),
            min_us=microseconds(shortest[number]),
            max_us=microseconds(longest[number]),
            communication=communication,
            # NCCL runs most collectives through one kernel, whatever type its name gives.
            precision="unknown" if communication else kernel_names.precision(name),
            tensor_cores=False if communication else kernel_names.tensor_cores(name),
            in_steps_us=microseconds(stepped[number]),
        )

    kernels = map(kernel, np.flatnonzero(counts).tolist())
    return tuple(sorted(kernels, key=lambda each: (-each.total_us, each.name)))


def precisions(kernels: Sequence[Kernel]) -> tuple[Precision, ...]:
    groups: dict[str, list[Kernel]] = {}
    for kernel in kernels:
        if not kernel.communication:
            groups.setdefault(kernel.precision, []).append(kernel)
    rows = (
        Precision(name, sum(each.count for each in group), sum(each.total_us for each in group))
        for name, group in groups.items()
    )
    return tuple(sorted(rows, key=lambda row: (-row.total_us, row.name)))


def tensor_cores(kernels: Sequence[Kernel]) -> TensorCores | None:
    compute = [kernel for kernel in kernels if not kernel.communication]

    def time(use: bool | None) -> float:
        return sum((kernel.total_us for kernel in compute if kernel.tensor_cores is use), 0.0)

    return TensorCores(time(True), time(False), time(None)) if compute else None


def transfers(work: Work) -> tuple[Transfer, ...]:
    spans = work.spans[~work.kernel]
    names = len(spans.names)
    size = sums(spans.name, work.size[~work.kernel], names)
    exposed = np.zeros(names)
    for device in work.devices:
        own = work.spans[~work.kernel & (work.device == device)]
        name, start, end = merge(own.name, own.start, own.end)
        hidden = work.cover(work.kernel & (work.device == device)).within(start, end)
        exposed += sums(name, end - start - hidden, names) / len(work.devices)
    number = {spans.names[each]: each for each in np.flatnonzero(spans.counts()).tolist()}
    return tuple(
        Transfer(
            name=call.name,
            count=call.count,
            total_us=call.total_us,
            bytes=int(size[number[call.name]]),
            pageable=bool(PAGEABLE.search(call.name)),
            exposed_us=microseconds(exposed[number[call.name]]),
        )
        for call in spans.calls()
    )
