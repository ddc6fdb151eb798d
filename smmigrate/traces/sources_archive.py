"""Take the traces out of a tar archive in one pass, as far as it can be read.

Unlike a download, this writes only what may be a trace, and keeps the part of one that was cut off.
"""

import gzip
import shutil
import tarfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from io import BufferedIOBase
from pathlib import Path
from typing import IO, cast

from smmigrate.jobs.download_archive import MOST_MEMBERS
from smmigrate.jobs.download_folder import Refused, relative_path
from smmigrate.traces.readers.opening import GZIP_MAGIC
from smmigrate.traces.sources_names import may_be_trace

_CHUNK = 1 << 20
_MOST_HEADER_BYTES = 512 << 20
_MAGIC = slice(257, 262)


@dataclass
class Extracted:
    # (where it is now, its path in the archive). Two hosts can have written the same path.
    files: list[tuple[Path, Path]] = field(default_factory=list)
    # (member, why)
    skipped: list[tuple[str, str]] = field(default_factory=list)
    damaged: bool = False


class _Stream:
    """Reads forward only, and ends quietly where the archive is cut off or damaged."""

    def __init__(self, file: BufferedIOBase) -> None:
        self._file = file
        self._position = 0
        self.broken = False
        self.last_read = b""

    def read(self, size: int) -> bytes:
        # tarfile reads a header whole, however large it claims to be.
        if not 0 <= size <= _CHUNK:
            raise tarfile.ReadError("a header is too large")
        parts = []
        try:
            # read() would throw away what it had unpacked before the damage.
            while size and not self.broken and (part := self._file.read1(size)):
                parts.append(part)
                size -= len(part)
        except (EOFError, zlib.error, gzip.BadGzipFile):
            self.broken = True
        self.last_read = b"".join(parts)
        self._position += len(self.last_read)
        return self.last_read

    def chunks(self, size: int) -> Iterator[bytes]:
        while size > 0 and (chunk := self.read(min(size, _CHUNK))):
            size -= len(chunk)
            yield chunk

    def seek(self, position: int) -> None:
        if position < self._position:
            raise tarfile.ReadError("a member has a negative size")
        for _ in self.chunks(position - self._position):
            pass

    def tell(self) -> int:
        return self._position


@contextmanager
def _opened(archive: Path) -> Iterator[_Stream]:
    with archive.open("rb") as file:
        yield _Stream(gzip.GzipFile(fileobj=file) if file.peek(2)[:2] == GZIP_MAGIC else file)


def is_archive(path: Path) -> bool:
    with _opened(path) as stream:
        first = stream.read(tarfile.BLOCKSIZE)
    return first[_MAGIC] == b"ustar" or first == bytes(tarfile.BLOCKSIZE)


def extract_traces(archive: Path, folder: Path, most_bytes: int) -> Extracted:
    """Into an empty folder. Raises `Refused` past a limit."""
    extracted = Extracted()
    with _opened(archive) as stream:
        try:
            with tarfile.TarFile(fileobj=cast(IO[bytes], stream)) as tar:
                for member in _members(tar, most_bytes):
                    _extract(member, stream, folder, extracted)
        except (tarfile.TarError, RecursionError, ValueError):
            extracted.damaged = True
        else:
            # tarfile takes a header that is cut off or garbled for the archive's end.
            ended = stream.last_read == bytes(tarfile.BLOCKSIZE)
            stream.read(_CHUNK)  # Reaching the end is what checks the checksum.
            extracted.damaged = stream.broken or not ended
    return extracted


def _members(tar: tarfile.TarFile, most_bytes: int) -> Iterator[tarfile.TarInfo]:
    total = 0
    for number, member in enumerate(tar):
        total += max(member.size, 0)
        if number == MOST_MEMBERS:
            raise Refused(f"it has over {MOST_MEMBERS:,} members")
        if tar.offset - total > _MOST_HEADER_BYTES:
            raise Refused(f"its headers take over {_MOST_HEADER_BYTES >> 20} MiB")
        if total > most_bytes:
            raise Refused(f"it unpacks to over {most_bytes / 2**30:g} GiB. Raise --max-extract-gib")
        if not member.isdir() and may_be_trace(member.name):
            yield member


def _extract(member: tarfile.TarInfo, stream: _Stream, folder: Path, extracted: Extracted) -> None:
    try:
        relative = relative_path(member.name)
        if not member.isreg() or member.issparse():
            raise Refused("it is not a plain file")
    except Refused as why:
        extracted.skipped.append((member.name, str(why)))
        return
    if member.size > shutil.disk_usage(folder).free:
        raise Refused("its traces do not fit in the temporary folder. Set TMPDIR to a larger disk")
    try:
        path = _new_file(folder / "first" / relative)
    except (FileExistsError, NotADirectoryError):
        path = _new_file(folder / str(member.offset) / relative)
    with path.open("wb") as file:
        file.writelines(stream.chunks(member.size))
    extracted.files.append((path, relative))


def _new_file(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch(exist_ok=False)
    return path
