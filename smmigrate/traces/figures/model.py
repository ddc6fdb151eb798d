"""The figures of one process. Times are microseconds; docs/figures.md defines each."""

from dataclasses import dataclass
from statistics import fmean, median


def percent(part: float, whole: float) -> float | None:
    return 100 * part / whole if whole else None


@dataclass(frozen=True)
class GpuTime:
    """Compute, exposed communication, memory and idle add up to the span."""

    span_us: float
    idle_us: float
    compute_us: float
    exposed_communication_us: float
    memory_us: float  # Copies and sets while no kernel ran.
    communication_us: float  # Exposed or not.

    @property
    def active_us(self) -> float:
        return self.compute_us + self.non_compute_us

    @property
    def non_compute_us(self) -> float:
        return self.exposed_communication_us + self.memory_us

    @property
    def active_pct(self) -> float | None:
        return percent(self.active_us, self.span_us)


@dataclass(frozen=True)
class DeviceFigures:
    index: int
    name: str | None
    memory_bytes: int | None
    compute_capability: tuple[int, int] | None
    time: GpuTime


@dataclass(frozen=True)
class IdleCauses:
    """Why the GPU was idle. The parts add up to GpuTime.idle_us."""

    data_us: float  # The host was waiting for a batch.
    sync_us: float  # A synchronisation had emptied the queue.
    launch_us: float  # Short gaps: the host launched work more slowly than the GPU ran it.
    host_us: float  # Long gaps: the host was doing something else.
    queued_us: float  # The next work was already launched.
    unknown_us: float  # The next work has no launch in the trace.


@dataclass(frozen=True)
class Kernel:
    name: str
    count: int
    total_us: float  # A sum of durations, so kernels that ran at once each count.
    min_us: float
    max_us: float
    communication: bool
    precision: str  # fp64, fp32, tf32, fp16, bf16, fp8, fp4, int8 or unknown.
    tensor_cores: bool | None  # None where the name does not say.
    in_steps_us: float = 0.0  # Launched between the first step's start and the last one's end.

    @property
    def mean_us(self) -> float:
        return self.total_us / self.count


@dataclass(frozen=True)
class HostRange:
    """An annotation or an operator, over all its occurrences."""

    name: str
    count: int
    total_us: float  # A sum, but an operator inside another of its name adds nothing.
    self_us: float  # Less the annotations (or operators) inside it.
    gpu_us: float  # The union of the GPU work that it launched.
    kernels: int
    max_us: float = 0.0

    @property
    def mean_us(self) -> float:
        return self.total_us / self.count


@dataclass(frozen=True)
class Step:
    name: str
    start_us: float  # From Trace.origin_ns.
    duration_us: float
    gpu_us: float  # The union of the GPU work that it launched, whenever that ran.
    compute_us: float
    communication_us: float
    kernels: int
    data_wait_us: float
    sync_us: float


@dataclass(frozen=True)
class StepTimes:
    count: int
    mean_us: float
    median_us: float
    min_us: float
    max_us: float
    gpu_us: float  # A mean. Above mean_us, the host ran ahead and this is the truer pace.

    @staticmethod
    def of(steps: tuple[Step, ...]) -> "StepTimes | None":
        times = [step.duration_us for step in steps]
        if not times:
            return None
        gpu = fmean(step.gpu_us for step in steps)
        return StepTimes(len(times), fmean(times), median(times), min(times), max(times), gpu)


@dataclass(frozen=True)
class Delays:
    """From the end of a launch call to its kernel's start, or 0 if the kernel started first."""

    count: int
    median_us: float
    p95_us: float
    max_us: float


@dataclass(frozen=True)
class Launches:
    kernels: int
    without_launch: int
    started_early: int  # Before the launch call returned.
    calls: int  # One graph launch owns many kernels.
    call_us: float  # Host time in those calls.
    median_kernel_us: float
    delay: Delays | None  # Of every kernel that has a launch.
    latency: Delays | None  # Of those that found their GPU free: the cost of a launch.
    queueing: Delays | None  # Of those that waited behind other work.


@dataclass(frozen=True)
class Call:
    name: str
    count: int
    total_us: float


@dataclass(frozen=True)
class Syncs:
    """Host calls that wait for the GPU."""

    count: int
    total_us: float
    calls: tuple[Call, ...]  # By API call: cudaStreamSynchronize.
    callers: tuple[Call, ...]  # By the outermost operator around the call: aten::item.


@dataclass(frozen=True)
class Transfer:
    """Copies or sets of one kind."""

    name: str
    count: int
    total_us: float
    bytes: int
    pageable: bool
    exposed_us: float  # While no kernel ran on the device; a mean over devices.

    @property
    def gigabytes_per_second(self) -> float | None:
        return self.bytes / self.total_us / 1e3 if self.bytes and self.total_us else None


@dataclass(frozen=True)
class DataWait:
    count: int
    total_us: float
    stalled_us: float  # The part with no GPU work running.
    names: tuple[str, ...]  # The ranges that were counted, longest first.


@dataclass(frozen=True)
class Communication:
    """Time in collectives: a mean over devices, or the host's where no kernel shows any."""

    on_host: bool
    count: int
    total_us: float
    exposed_us: float
    collectives: tuple[Call, ...]

    @property
    def overlap_us(self) -> float:
        return self.total_us - self.exposed_us

    @property
    def overlap_pct(self) -> float | None:
        return percent(self.overlap_us, self.total_us)


@dataclass(frozen=True)
class PeakMemory:
    device: int | None  # None on the host.
    allocated_bytes: int
    reserved_bytes: int | None
    capacity_bytes: int | None
    lower_bound: bool = False  # What was held before the trace began is not counted.


@dataclass(frozen=True)
class Precision:
    name: str
    count: int
    total_us: float


@dataclass(frozen=True)
class TensorCores:
    """Summed time of the compute kernels, by what their names say."""

    used_us: float
    unused_us: float
    unknown_us: float

    @property
    def used_pct(self) -> float | None:
        return percent(self.used_us, self.used_us + self.unused_us + self.unknown_us)


@dataclass(frozen=True)
class RankFigures:
    """Tables are sorted with the longest first, but steps by time and operators by self time."""

    format: str
    framework: str  # pytorch, lightning, tensorflow, jax or unknown.
    events: int
    duration_us: float  # From the first event's start to the last one's end.
    cpu_active_us: float
    gpu: GpuTime | None = None  # With all the devices on one time line.
    devices: tuple[DeviceFigures, ...] = ()
    idle: IdleCauses | None = None
    steps: tuple[Step, ...] = ()
    kernels: tuple[Kernel, ...] = ()
    annotations: tuple[HostRange, ...] = ()
    operators: tuple[HostRange, ...] = ()
    launches: Launches | None = None
    syncs: Syncs | None = None
    transfers: tuple[Transfer, ...] = ()
    data_wait: DataWait | None = None
    communication: Communication | None = None
    peak_memory: tuple[PeakMemory, ...] = ()
    precisions: tuple[Precision, ...] = ()
    tensor_cores: TensorCores | None = None
    incomplete: bool = False  # Some of the trace was lost.

    @property
    def step_times(self) -> StepTimes | None:
        return StepTimes.of(self.steps)

    @property
    def cpu_active_pct(self) -> float | None:
        return percent(self.cpu_active_us, self.duration_us)


def holds_work(figures: RankFigures) -> bool:
    """A window that opens as the loop ends has only the fetch that found no more data."""
    fetches = figures.data_wait.names if figures.data_wait else ()
    ranges = any(each.name not in fetches for each in figures.annotations)
    return bool(figures.steps or figures.gpu or figures.operators or ranges)
