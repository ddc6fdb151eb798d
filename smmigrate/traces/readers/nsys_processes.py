"""Sort an export's rows by process. Correlation ids are unique only within one."""

from dataclasses import dataclass, field

from smmigrate.traces.readers.nsys_database import Database
from smmigrate.traces.readers.range_steps import Range
from smmigrate.traces.readers.rows import Rows

# A global id packs the machine, the process and the thread, with 24 bits for each of the last two.
_ID_BITS = 24
_ID_MASK = (1 << _ID_BITS) - 1


@dataclass
class Process:
    pid: int
    rows: Rows = field(default_factory=Rows)
    ranges: list[Range] = field(default_factory=list)
    devices: set[int] = field(default_factory=set)
    has_graphs: bool = False


class Processes:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._thread_names = dict(database.rows("ThreadNames", "globalTid", "nameId"))
        self._processes: dict[int, Process] = {}
        self._threads: dict[int, tuple[Process, int]] = {}
        self._streams: dict[tuple[int, int, int], tuple[Process, int]] = {}

    def all(self) -> list[Process]:
        return list(self._processes.values())

    def thread(self, global_tid: int) -> tuple[Process, int]:
        """Its process, and its track there."""
        if global_tid not in self._threads:
            process, label = self._process(global_tid), f"thread {global_tid & _ID_MASK}"
            if (name := self._thread_names.get(global_tid)) is not None:
                label += f" ({self._database.string(name)})"
            self._threads[global_tid] = process, process.rows.new_track(label)
        return self._threads[global_tid]

    def stream(self, global_pid: int, device: int, stream: int) -> tuple[Process, int]:
        key = global_pid, device, stream
        if key not in self._streams:
            process, device = self._process(global_pid), device & _ID_MASK
            process.devices.add(device)
            label = f"GPU {device} stream {stream}"
            self._streams[key] = process, process.rows.new_track(label, device)
        return self._streams[key]

    def _process(self, global_id: int) -> Process:
        key = global_id >> _ID_BITS
        return self._processes.setdefault(key, Process(key & _ID_MASK))
