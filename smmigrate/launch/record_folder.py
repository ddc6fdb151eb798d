"""Launch records on disk, and the locks that give each launch one driver."""

import json
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import filelock

from smmigrate.errors import UserError
from smmigrate.launch.record import VERSION, Attempt, Record

_CLAIM_SECONDS = 30
# Of an empty file beside the record, which only its driver may write: LAUNCH[.RUN].cancelled
_CANCELLED = ".cancelled"


class Busy(UserError):
    """Another process is driving the launch."""


class Unfinished(UserError):
    """The same launch was made before, and may still cost money."""

    def __init__(self, record: Record) -> None:
        self.record = record
        super().__init__(f"the same launch, {record.name}, is not over. Nothing was started.")


class Launch:
    """A record that this process holds. Threads may share it; a change is on disk on return."""

    def __init__(self, path: Path, record: Record) -> None:
        self._path = path
        self._lock = threading.RLock()
        self.record = record

    def change(self, how: Callable[[Record], Record]) -> Record:
        with self._lock:
            changed = how(self.record)
            if changed != self.record:
                _write(self._path, changed)
                self.record = changed
            return changed

    def update(self, **values: Any) -> Record:
        return self.change(lambda record: replace(record, **values))

    def put(self, attempt: Attempt, **values: Any) -> Attempt:
        """Save the attempt, new or known, with these fields changed."""
        changed = replace(attempt, **values)
        self.change(lambda record: record.with_attempt(changed))
        return changed

    def close(self) -> None:
        self.change(Record.as_closed)

    def cancelled(self) -> set[str | None]:
        return RecordFolder(self._path.parent).cancelled(self.record)


class RecordFolder:
    def __init__(self, path: Path) -> None:
        self.path = path

    def like(self, fingerprint: str) -> list[Record]:
        """Launches with this fingerprint that are not closed, oldest first."""
        records = map(_read, self._files(f".{fingerprint}.json"))
        return sorted((r for r in records if not r.closed), key=lambda r: r.started_at)

    def find(self, name: str) -> Record:
        """By the name of the launch or of any of its jobs."""
        paths = self._files(".json")
        for path in paths:
            if path.name.partition(".")[0] == name:
                return _read(path)
        for path in paths:
            try:
                record = _read(path)
            except UserError:
                continue
            if any(each.name == name for each in record.attempts):
                return record
        raise UserError(
            f"no launch named {name!r} is recorded in {self.path}. Check the name, and use the "
            "machine, SMMIGRATE_HOME and --sandbox setting that it was launched with."
        )

    def cancel(self, record: Record, run: str | None = None) -> None:
        """Have the launch, or one run of it, start no more jobs, whoever drives it."""
        with _explaining_errors(self.path):
            self._marker(record, run).touch(mode=0o600)

    def cancelled(self, record: Record) -> set[str | None]:
        """The runs that were cancelled. With None among them, it is the whole launch."""
        runs: set[str | None] = {None, *(record.burst["runs"] if record.burst else ())}
        with _explaining_errors(self.path):
            if self._marker(record, None).exists():
                return runs
            names = set(os.listdir(self.path)) if record.burst else set()
        return {run for run in runs if _marker_name(record, run) in names}

    @contextmanager
    def begin(self, record: Record, *, again: bool = False) -> Iterator[Launch]:
        """Save a new launch and hold it. Unless `again`, raise `Unfinished` beside its like."""
        with ExitStack() as held:
            # One step, or two commands started together would each find no other.
            with self._locked(record.fingerprint, _CLAIM_SECONDS):
                for earlier in self.like(record.fingerprint):
                    if not self._retire(earlier, again=again) and not again:
                        raise Unfinished(earlier)
                held.enter_context(self._locked(record.name))
                _write(self._file(record), record)
            yield Launch(self._file(record), record)

    @contextmanager
    def hold(self, record: Record) -> Iterator[Launch]:
        """Take over a saved launch, as it now stands, or raise `Busy`."""
        with self._locked(record.name):
            yield Launch(self._file(record), _read(self._file(record)))

    def _retire(self, record: Record, *, again: bool) -> bool:
        """Close a launch that has no job left, so that resuming it cannot start one."""
        try:
            with self.hold(record) as launch:
                live = any(each.may_be_live for each in launch.record.attempts)
                if live or (launch.record.unfinished and not again):
                    return False
                launch.close()
        except Busy:
            return False
        return True

    @contextmanager
    def _locked(self, name: str, seconds: float = 0) -> Iterator[None]:
        # The system frees it when its process ends, however that comes about.
        lock = filelock.FileLock(self.path / f"{name}.lock", mode=0o600, thread_local=False)
        with _explaining_errors(self.path):
            self.path.mkdir(parents=True, exist_ok=True, mode=0o700)
            try:
                lock.acquire(timeout=seconds)
            except filelock.Timeout as error:
                raise Busy(
                    f"another smmigrate process is driving the launch {name}. "
                    "Let it go on, or end it with Ctrl-C and run this again."
                ) from error
        try:
            yield
        finally:
            lock.release()

    def _file(self, record: Record) -> Path:
        return self.path / f"{record.name}.{record.fingerprint}.json"

    def _marker(self, record: Record, run: str | None) -> Path:
        return self.path / _marker_name(record, run)

    def _files(self, ending: str) -> list[Path]:
        # Not glob, which takes a folder that it may not read for an empty one.
        with _explaining_errors(self.path):
            try:
                return sorted(path for path in self.path.iterdir() if path.name.endswith(ending))
            except FileNotFoundError:
                return []


def _marker_name(record: Record, run: str | None) -> str:
    return f"{record.name}.{run}{_CANCELLED}" if run else f"{record.name}{_CANCELLED}"


def _read(path: Path) -> Record:
    with _explaining_errors(path.parent):
        content = path.read_bytes()
    try:
        saved = json.loads(content)
        if saved["version"] > VERSION:
            raise UserError(f"the launch record {path} is from a newer smmigrate. Upgrade.")
        return Record.from_json(saved)
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise UserError(
            f"the launch record {path} is damaged. Check that no job of "
            f"{path.name.partition('.')[0]} is running, then delete the file."
        ) from error


def _write(path: Path, record: Record) -> None:
    draft = path.with_suffix(".tmp")
    with _explaining_errors(path.parent):
        try:
            with open(draft, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
                file.write(json.dumps(record.to_json()).encode())
                file.flush()
                os.fsync(file.fileno())
            os.replace(draft, path)
        finally:
            draft.unlink(missing_ok=True)
        if os.name == "posix":  # The new name must outlast a power cut too.
            folder = os.open(path.parent, os.O_RDONLY)
            try:
                os.fsync(folder)
            finally:
                os.close(folder)


@contextmanager
def _explaining_errors(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UserError(
            f"launch records cannot be kept in {folder}: {error.strerror or error}. "
            "Fix that, or set SMMIGRATE_HOME to a folder that you can write to."
        ) from error
