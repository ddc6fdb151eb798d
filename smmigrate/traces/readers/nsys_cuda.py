"""An export's CUDA tables: work on the GPU, and calls on the host."""

import re
from collections.abc import Callable
from functools import cache

from smmigrate.traces.events import NO_CORRELATION, Device, Kind
from smmigrate.traces.readers.copy_names import UNKNOWN, copy_name, set_name
from smmigrate.traces.readers.nsys_database import Database
from smmigrate.traces.readers.nsys_processes import Process, Processes

# CUPTI's numbers. Older exports have no ENUM_ tables to look them up in.
_DIRECTIONS = {
    1: "HtoD",
    2: "DtoH",
    3: "HtoA",
    4: "AtoH",
    5: "AtoA",
    6: "AtoD",
    7: "DtoA",
    8: "DtoD",
    9: "HtoH",
    10: "PtoP",
    11: "HtoD",
    12: "DtoH",
    13: "DtoD",
}
_MEMORY = dict(
    enumerate(
        ("Pageable", "Pinned", "Device", "Array", "Managed", "Device Static", "Managed Static")
    )
)
_VERSION = re.compile(r"(?:_v\d+|_pt[sd][sz]){1,3}$")
_PLACE = ("start", "end", "globalPid", "deviceId", "streamId", "correlationId", "bytes")


def add_gpu_work(database: Database, processes: Processes) -> None:
    def add(table: str, kind: Kind, name: Callable[..., str], *columns: str) -> None:
        for row in database.rows(f"CUPTI_ACTIVITY_KIND_{table}", *_PLACE, *columns):
            start, end, pid, device, stream, correlation, size, *naming = row
            try:
                process, track = processes.stream(pid, device, stream)
                link = correlation or NO_CORRELATION
                process.rows.add(kind, name(*naming), track, start, end, link, size or 0)
                process.has_graphs |= table == "GRAPH_TRACE"
            except (TypeError, OverflowError):
                database.is_damaged = True

    def kernel(full: int | None, short: int) -> str:
        return database.string(short if full is None else full)

    def copy(direction: int, source: int, target: int) -> str:
        return copy_name(_DIRECTIONS.get(direction, UNKNOWN), *map(_MEMORY.get, (source, target)))

    add("KERNEL", Kind.KERNEL, kernel, "demangledName", "shortName")
    add("MEMCPY", Kind.MEMCPY, copy, "copyKind", "srcKind", "dstKind")
    add("MEMSET", Kind.MEMSET, lambda memory: set_name(_MEMORY.get(memory)), "memKind")
    add("GRAPH_TRACE", Kind.KERNEL, "CUDA graph {}".format, "graphId")


def add_calls(database: Database, processes: Processes) -> None:
    @cache
    def name(key: int) -> str:
        return _VERSION.sub("", database.string(key))

    columns = ("start", "end", "globalTid", "correlationId", "nameId")
    for start, end, tid, correlation, key in database.rows("CUPTI_ACTIVITY_KIND_RUNTIME", *columns):
        try:
            process, track = processes.thread(tid)
            link = correlation or NO_CORRELATION
            process.rows.add(Kind.API_CALL, name(key), track, start, end, link)
        except (TypeError, OverflowError):
            database.is_damaged = True


def describe_devices(database: Database, process: Process) -> list[Device]:
    """CUDA_VISIBLE_DEVICES gives each process its own numbering of the machine's GPUs."""
    numbering = database.rows("TARGET_INFO_CUDA_DEVICE", "pid", "cudaId", "gpuId")
    physical = {index: gpu for pid, index, gpu in numbering if pid == process.pid}
    columns = ("id", "name", "totalMemory", "computeMajor", "computeMinor")
    known = {gpu: facts for gpu, *facts in database.rows("TARGET_INFO_GPU", *columns)}
    devices = []
    for index in sorted(process.devices):
        if facts := known.get(physical.get(index, index)):
            name, memory, major, minor = facts
            is_rated = isinstance(major, int) and isinstance(minor, int)
            size = memory if isinstance(memory, int) else None
            devices.append(Device(index, str(name), size, (major, minor) if is_rated else None))
    return devices
