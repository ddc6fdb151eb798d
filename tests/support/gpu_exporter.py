"""A stand-in for dcgm-exporter 4.8.2, and a loopback web server to put it on."""

import csv
import threading
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from smmigrate.monitor.dcgm.metrics import counters_csv

# A busy, healthy H100. A float is a DCGM double, which the exporter prints with six decimals.
BUSY = {
    "DCGM_FI_DEV_GPU_UTIL": 98,
    "DCGM_FI_PROF_SM_ACTIVE": 0.8,
    "DCGM_FI_PROF_PIPE_TENSOR_ACTIVE": 0.45,
    "DCGM_FI_PROF_DRAM_ACTIVE": 0.3,
    "DCGM_FI_DEV_FB_USED": 60_000,
    "DCGM_FI_DEV_FB_FREE": 20_000,
    "DCGM_FI_DEV_GPU_TEMP": 62,
    "DCGM_FI_DEV_POWER_USAGE": 500.0,
    "DCGM_FI_DEV_SM_CLOCK": 1980,
    "DCGM_FI_DEV_MEM_CLOCK": 2619,
    "DCGM_FI_DEV_CLOCKS_EVENT_REASONS": 0,
    "DCGM_FI_DEV_CLOCK_THROTTLE_REASONS": 0,
    "DCGM_FI_DEV_XID_ERRORS": None,
    "DCGM_FI_DEV_ECC_SBE_VOL_TOTAL": 0,
    "DCGM_FI_DEV_ECC_DBE_VOL_TOTAL": 0,
    "DCGM_FI_DEV_ROW_REMAP_FAILURE": 0,
    "DCGM_FI_PROF_NVLINK_TX_BYTES": 9_000_000_000,
    "DCGM_FI_PROF_NVLINK_RX_BYTES": 8_000_000_000,
    "DCGM_FI_DEV_NVLINK_REPLAY_ERROR_COUNT_TOTAL": 0,
    "DCGM_FI_PROF_PCIE_TX_BYTES": 70_000_000,
    "DCGM_FI_PROF_PCIE_RX_BYTES": 600_000_000,
    # Release 4.9.0's names.
    "DCGM_FI_DEV_GPU_TEMP_CELSIUS": 62,
    "DCGM_FI_DEV_GPU_UTIL_RATIO": 0.98,
    "DCGM_FI_DEV_FB_USED_BYTES": 60_000 * 2**20,
}
_SHORT_NAMES = {
    "util": "DCGM_FI_DEV_GPU_UTIL",
    "sm": "DCGM_FI_PROF_SM_ACTIVE",
    "used": "DCGM_FI_DEV_FB_USED",
    "temp": "DCGM_FI_DEV_GPU_TEMP",
    "reasons": "DCGM_FI_DEV_CLOCKS_EVENT_REASONS",
    "dbe": "DCGM_FI_DEV_ECC_DBE_VOL_TOTAL",
    "remap_failed": "DCGM_FI_DEV_ROW_REMAP_FAILURE",
    "last_xid": "DCGM_FI_DEV_XID_ERRORS",
}
FREE = {"util": 0, "sm": 0.0, "used": 0}


def counters(*names):
    return "".join(f"{name}, gauge, Help.\n" for name in names)


# Those of BUSY that NVIDIA's default-counters.csv enables and `monitor check` reads.
DEFAULT_COUNTERS = counters(
    "DCGM_FI_DEV_MEM_CLOCK",
    *(_SHORT_NAMES[name] for name in ("temp", "util", "last_xid", "used", "remap_failed")),
)


@dataclass
class Gpu:
    index: int
    values: dict
    jobs: tuple
    xids: dict
    mig: int | None


def gpu(index=0, *, jobs=(), xids=None, mig=None, **values):
    """A job is a Slurm job's ID, or (namespace, pod). A value of None is one that DCGM lacks."""
    named = {_SHORT_NAMES.get(name, name): value for name, value in values.items()}
    return Gpu(index, {**BUSY, **named}, tuple(jobs), xids or {}, mig)


@dataclass
class Exporter:
    gpus: list
    counters: str = field(default_factory=counters_csv)
    hostname: str = "node-1"

    def enabled(self):
        lines = [line for line in self.counters.splitlines() if line and line[0] != "#"]
        for row in csv.reader(lines):
            name, kind, text = (cell.strip(" ") for cell in row)  # It refuses any other count.
            assert kind in ("gauge", "counter")
            yield name, kind, text

    def samples(self, name):
        """(labels, value) for each line of one metric."""
        for each in self.gpus:
            for own, value in self._values(each, name):
                for job in each.jobs or [None]:
                    yield {**self._identity(each), **own, **_job_labels(job)}, value

    def page(self):
        lines = []
        for name, kind, text in self.enabled():
            if samples := list(self.samples(name)):
                lines += [f"# HELP {name} {text}", f"# TYPE {name} {kind}"]
            for labels, value in samples:
                # The real one escapes nothing either.
                pairs = ",".join(f'{key}="{label}"' for key, label in labels.items())
                number = f"{value:f}" if isinstance(value, float) else value
                lines.append(f"{name}{{{pairs}}} {number}")
        return "".join(f"{line}\n" for line in lines)

    def __call__(self, request):
        if request.path == "/metrics":
            return 200, self.page()
        return 404, "404 page not found\n"

    def _identity(self, each):
        mig = {"GPU_I_PROFILE": "3g.40gb", "GPU_I_ID": str(each.mig)}
        return {
            "gpu": str(each.index),
            "UUID": f"GPU-{self.hostname}-{each.index}",
            "pci_bus_id": f"00000000:{0x53 + each.index:02X}:00.0",
            "device": f"nvidia{each.index}",
            "modelName": "NVIDIA H100 80GB HBM3",
            **({} if each.mig is None else mig),
            "Hostname": self.hostname,
        }

    @staticmethod
    def _values(each, name):
        if name == "DCGM_EXP_XID_ERRORS_COUNT":
            # The zero has no `xid`, so a first error starts a series rather than raising one.
            window = {"window_size_in_ms": "300000"}
            errors = [({**window, "xid": str(code)}, seen) for code, seen in each.xids.items()]
            return errors or [(window, 0)]
        return [] if each.values[name] is None else [({}, each.values[name])]


def _job_labels(job):
    if job is None:
        return {}
    if isinstance(job, str):
        return {"hpc_job": job}
    return {"container": "main", "namespace": job[0], "pod": job[1]}


@contextmanager
def serving(answer):
    """Yields the URL. `answer(request)` gives (status, body[, headers]); a body may be chunks."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            status, body, *headers = answer(self)
            self.send_response(status)
            for name, value in {"Content-Type": "text/plain", **dict(*headers)}.items():
                self.send_header(name, value)
            self.end_headers()
            try:
                for chunk in [body] if isinstance(body, str | bytes) else body:
                    self.wfile.write(chunk.encode() if isinstance(chunk, str) else chunk)
            except ConnectionError:
                pass

        def log_message(self, *_arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
