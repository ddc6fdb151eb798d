"""What the dashboard shows, row by row."""

from dataclasses import dataclass

from smmigrate.monitor.dcgm.alerts import HOT_CELSIUS, IDLE_RATIO, is_throttled
from smmigrate.monitor.dcgm.dashboard_queries import Queries
from smmigrate.monitor.dcgm.metrics import Counter
from smmigrate.monitor.dcgm.metrics_queries import EXPORTER, GPU, HELD_MIB

_HOST = "{{instance}}"
_GPU = "{{instance}} GPU {{gpu}}"
_DEVICE = "{{instance}} GPU {{gpu}} {{GPU_I_ID}}"


@dataclass(frozen=True)
class Panel:
    title: str
    unit: str  # Grafana's id for it.
    queries: dict[str, str]  # By legend.
    note: str = ""
    kind: str = "timeseries"
    limit: float | None = None


def rows(queries: Queries) -> dict[str, list[Panel]]:
    slurm = {"Slurm (needs a Slurm exporter)": _slurm(queries)}
    return {
        "Now": _now(queries),
        "GPU hours": _hours(queries),
        "Work": _work(queries),
        "Heat and power": _heat(queries),
        "Errors": _errors(queries),
        "Links": _links(queries),
        "Hosts (needs the node exporter)": _hosts(queries),
        "EFA (needs the EFA exporter)": _efa(queries),
        **(slurm if queries.cluster.target == "slurm" else {}),
    }


def _now(q: Queries) -> list[Panel]:
    figures = [
        ("GPUs", "none", f"count({q.per_gpu(Counter.MEMORY_USED)})"),
        ("Mean SM activity", "percentunit", f"avg({q.per_device(Counter.SM_ACTIVE)})"),
        ("Total power", "watt", f"sum({q.per_gpu(Counter.POWER)})"),
        ("Exporters down", "none", f"sum(1 - {q.hosts.series('up', EXPORTER)})"),
    ]
    return [Panel(title, unit, {title: query}, kind="stat") for title, unit, query in figures]


def _hours(q: Queries) -> list[Panel]:
    legend = "/".join("{{" + label + "}}" for label in q.cluster.job_labels)
    each = "job" if legend else "host"
    held = "Jobs that share a GPU share its hours equally, as do its MIG instances."
    if not legend:
        held = f"No scheduler names the jobs: a GPU counts while it holds over {HELD_MIB} MiB."
    return [
        Panel(title, "suffix: h", {legend or _HOST: q.gpu_hours(idle=idle)}, note, "bargauge")
        for title, idle, note in [
            (f"GPU hours per {each}", False, held),
            (f"Idle GPU hours per {each}", True, f"Those with SM activity under {IDLE_RATIO:.0%}."),
        ]
    ]


def _work(q: Queries) -> list[Panel]:
    used, free = q.per_device(Counter.MEMORY_USED), q.per_device(Counter.MEMORY_FREE)
    return [
        Panel(
            "GPU utilisation",
            "percent",
            {_GPU: q.per_gpu(Counter.UTILISATION)},
            "Time with any kernel running, however small. MIG instances do not report it.",
        ),
        Panel(
            "SM activity",
            "percentunit",
            {_DEVICE: q.per_device(Counter.SM_ACTIVE)},
            "How much of the GPU has work. The idle alert reads this.",
            limit=IDLE_RATIO,
        ),
        Panel(
            "Tensor Core activity",
            "percentunit",
            {_DEVICE: q.per_device(Counter.TENSOR_ACTIVE)},
            "Near zero on a busy GPU suggests that mixed precision is off.",
        ),
        Panel("Memory used", "mbytes", {_DEVICE: used}),
        Panel("Memory full", "percentunit", {_DEVICE: f"{used} / ({used} + {free})"}),
        Panel("Memory bandwidth", "percentunit", {_DEVICE: q.per_device(Counter.MEMORY_ACTIVE)}),
    ]


def _heat(q: Queries) -> list[Panel]:
    throttled = f"max by ({GPU}) ({is_throttled(q.series(Counter.CLOCK_REASONS))})"
    return [
        Panel("Temperature", "celsius", {_GPU: q.per_gpu(Counter.TEMPERATURE)}, limit=HOT_CELSIUS),
        Panel("Thermal throttling", "bool_yes_no", {_GPU: throttled}),
        Panel("Power", "watt", {_GPU: q.per_gpu(Counter.POWER)}),
        Panel("SM clock", "hertz", {_GPU: f"{q.per_gpu(Counter.SM_CLOCK)} * 1e6"}),
    ]


def _errors(q: Queries) -> list[Panel]:
    errors = q.series(Counter.XID_COUNT, 'xid!="0"')
    since = "Since the GPU's last reset."
    return [
        Panel(
            "XID errors",
            "none",
            {_GPU + " XID {{xid}}": f"max by ({GPU}, xid) ({errors})"},
            "In the exporter's window, with those that a program caused.",
        ),
        Panel("Double-bit ECC errors", "none", {_GPU: q.per_gpu(Counter.ECC_DOUBLE)}, since),
        Panel("Single-bit ECC errors", "none", {_GPU: q.per_gpu(Counter.ECC_SINGLE)}, since),
        Panel("Row remapping failed", "bool_yes_no", {_GPU: q.per_gpu(Counter.REMAP_FAILED)}),
    ]


def _links(q: Queries) -> list[Panel]:
    def traffic(sent: Counter, received: Counter) -> dict[str, str]:
        # These are rates already.
        return {f"{_GPU} sent": q.per_gpu(sent), f"{_GPU} received": q.per_gpu(received)}

    only = "Empty on GPUs that have no NVLink."
    return [
        Panel("NVLink traffic", "Bps", traffic(Counter.NVLINK_SENT, Counter.NVLINK_RECEIVED), only),
        Panel("NVLink retries", "none", {_GPU: q.per_gpu(Counter.NVLINK_REPLAYS)}, only),
        Panel("PCIe traffic", "Bps", traffic(Counter.PCIE_SENT, Counter.PCIE_RECEIVED)),
    ]


def _hosts(q: Queries) -> list[Panel]:
    series = q.hosts.series
    idle = series("node_cpu_seconds_total", 'mode="idle"')
    memory = f"{series('node_memory_MemAvailable_bytes')} / {series('node_memory_MemTotal_bytes')}"
    disks = 'fstype=~"ext4|xfs|lustre|nfs4?"'
    free, size = (series(f"node_filesystem_{part}_bytes", disks) for part in ("avail", "size"))
    busy = f"1 - avg by (instance) (rate({idle}[$__rate_interval]))"
    full = f"1 - min by (instance, mountpoint) ({free} / {size})"
    return [
        Panel("CPU", "percentunit", {_HOST: busy}),
        Panel("Host memory", "percentunit", {_HOST: f"1 - min by (instance) ({memory})"}),
        Panel("Disks", "percentunit", {_HOST + " {{mountpoint}}": full}),
    ]


def _efa(q: Queries) -> list[Panel]:
    def rates(**counters: str) -> dict[str, str]:
        return {
            f"{_HOST} {legend}": "sum by (instance) "
            f"(rate({q.hosts.series(f'node_amazonefa_{name}')}[$__rate_interval]))"
            for legend, name in counters.items()
        }

    return [
        Panel("EFA traffic", "Bps", rates(sent="tx_bytes", received="rx_bytes")),
        Panel("EFA packets lost", "pps", rates(dropped="rx_drops", resent="retrans_pkts")),
    ]


def _slurm(q: Queries) -> list[Panel]:
    series = q.cluster.series
    # The exporter leaves out a state that no job is in.
    none = f"0 * count({series('slurm_gpus_idle')})"
    jobs = {
        state: f"sum({series(f'slurm_queue_{state}')}) or {none}"
        for state in ("running", "pending")
    }
    gpus = {
        "allocated": f"max({series('slurm_gpus_alloc')})",
        "free": f"max({series('slurm_gpus_idle')})",
    }
    return [Panel("Slurm jobs", "none", jobs), Panel("Slurm GPUs", "none", gpus)]
