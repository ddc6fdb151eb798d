"""Viewers get copies of the traces: XProf writes its caches beside whatever it opens."""

import re
import shutil
from collections.abc import Iterator, Sequence
from itertools import count
from pathlib import Path

from smmigrate.traces.readers.opening import open_unpacked
from smmigrate.traces.sources import TraceFile

_PROFILE = ("plugins", "profile")
_ENDING = re.compile(r"(\.xplane)?(\.pb)?(\.gz)?$", re.I)


def copy_unpacked(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    with target.open("xb") as copy:
        copy.writelines(_blocks(source))


def fill_logdir(files: Sequence[TraceFile], logdir: Path, *, with_scalars: bool) -> None:
    """As [FOLDER/]plugins/profile/RUN/HOST.xplane.pb, the only layout that XProf finds."""
    for file in files:
        target = _free_place(file, logdir)
        copy_unpacked(file.path, target)
        if with_scalars and _is_laid_out(file):
            beside = file.path.absolute().parents[3].glob("events.out.tfevents.*")
            for events in filter(Path.is_file, beside):
                if not (copy := target.parents[3] / events.name).exists():
                    shutil.copyfile(events, copy)


def _is_laid_out(file: TraceFile) -> bool:
    return file.path.absolute().parts[-4:-2] == _PROFILE


def _free_place(file: TraceFile, logdir: Path) -> Path:
    folders = file.relative.parts[:-1]
    prefix = folders[:-3] if _is_laid_out(file) else folders[:-1]
    run = file.path.absolute().parent.name if folders or _is_laid_out(file) else "trace"
    name = f"{_ENDING.sub('', file.path.name, count=1) or 'host'}.xplane.pb"
    runs = (run if number == 1 else f"{run}-{number}" for number in count(1))
    places = (logdir.joinpath(*prefix, *_PROFILE, each, name) for each in runs)
    return next(place for place in places if not place.exists())


def _blocks(source: Path) -> Iterator[bytes]:
    """Apart from the writing, so that a full disk is not reported as an unreadable trace."""
    with open_unpacked(source) as content:
        yield from iter(content.read, b"")
