"""An export's NVTX ranges: the user's, PyTorch's operators, and those of NVIDIA's libraries."""

import re
from functools import lru_cache
from operator import index

from smmigrate.traces.events import Kind
from smmigrate.traces.readers.nsys_database import Database
from smmigrate.traces.readers.nsys_processes import Process, Processes
from smmigrate.traces.readers.range_steps import Range

_PUSH_POP = 59
_RANGES = (_PUSH_POP, 60, 70, 71)
_DOMAIN_CREATED = 75
_LIBRARY = re.compile(r"nccl|cublas|cudnn|cccl|cub$|thrust|nvshmem|tensorrt|tsl$|ucx$", re.I)
# What emit_nvtx() appends, which makes every name unique.
_TORCH_SUFFIX = re.compile(r", (?:seq|op_id|sizes|input_op_ids|stashed seq) ?= ?")
_TORCH_OPERATOR = re.compile(r"[a-z_][a-z0-9_]*::|\w+Backward\d*$")
_COLUMNS = ("start", "end", "eventType", "globalTid", "domainId", "text", "textId")


def add_nvtx(database: Database, processes: Processes) -> None:
    """Operators go to a process's rows, and other ranges to its `ranges`."""
    libraries = _library_domains(database, processes)
    began, stopped = _session(database)
    for start, end, form, tid, domain, text, key in database.rows("NVTX_EVENTS", *_COLUMNS):
        if form not in _RANGES:
            continue
        try:
            process, track = processes.thread(tid)
            name, *suffix = _TORCH_SUFFIX.split(_text(database, text, key), maxsplit=1)
            # nsys 2026.1 ends an open range itself, but on the machine's clock, not the session's.
            is_misdated = end is not None and max(began, stopped - began) < end <= stopped
            if is_misdated and form == _PUSH_POP and start >= began:
                start -= began
            if end is None or is_misdated:
                process.ranges.append(Range(name, track, index(start), start, closed=False))
            elif (process.pid, domain) in libraries or (suffix and _is_operator(name)):
                process.rows.add(Kind.OPERATOR, name, track, start, end)
            else:
                process.ranges.append(Range(name, track, index(start), index(end)))
        except (TypeError, OverflowError):
            database.is_damaged = True


def ended_ranges(process: Process) -> list[Range]:
    """Those that were left open last as long as anything else in the process."""
    last = max([process.rows.extent()[1], *(each.end for each in process.ranges)])
    return [each if each.closed else each._replace(end=last) for each in process.ranges]


def _library_domains(database: Database, processes: Processes) -> set[tuple[int, int]]:
    return {
        (processes.thread(tid)[0].pid, domain)
        for tid, domain, text, key in database.rows(
            "NVTX_EVENTS", *_COLUMNS[3:], where=f"eventType = {_DOMAIN_CREATED}"
        )
        if isinstance(tid, int) and _LIBRARY.match(_text(database, text, key))
    }


def _session(database: Database) -> tuple[int, int]:
    for began, stopped in database.rows("ANALYSIS_DETAILS", "startTime", "stopTime"):
        if isinstance(began, int) and isinstance(stopped, int):
            return began, stopped
    return 0, 0


def _text(database: Database, text: str | None, key: int | None) -> str:
    if text is not None:
        return str(text)
    return "(unnamed)" if key is None else database.string(key)


@lru_cache(maxsize=4096)
def _is_operator(name: str) -> bool:
    return bool(_TORCH_OPERATOR.match(name))
