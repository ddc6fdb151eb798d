"""Write a file so that a crash leaves the old content or the new, and decode what users save."""

import codecs
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO


def write_whole(path: Path, content: bytes, *, private: bool = False) -> None:
    with replacing(path, private=private) as file:
        file.write(content)


@contextmanager
def replacing(path: Path, *, private: bool = False) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` if the block ends well. Raises OSError.

    A link is followed and an existing file's mode kept. A new `private` file is for its owner only.
    """
    if path.exists() and not path.is_file():
        with path.open("wb") as pipe_or_device:
            yield pipe_or_device
        return
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".smmigrate-{os.urandom(8).hex()}.tmp")
    mode = 0o600 if private else 0o666
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            if target.exists():
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, target)
    finally:
        draft.unlink(missing_ok=True)


def decode_text(data: bytes, errors: str = "strict") -> str:
    """UTF-8 with or without a BOM, or the UTF-16 that Windows' editors and shells save."""
    wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return data.decode("utf-16" if wide else "utf-8-sig", errors)
