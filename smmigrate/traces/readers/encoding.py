"""Turn JSON in whatever encoding it was saved into clean UTF-8."""

import codecs
import json
from collections.abc import Iterable, Iterator

_STRAY_BYTES = "smmigrate-stray-bytes"


def _as_windows_text(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


codecs.register_error(_STRAY_BYTES, _as_windows_text)


def as_utf8(blocks: Iterable[bytes]) -> Iterator[bytes]:
    """The first block tells the encoding, so it must hold at least four bytes."""
    decoder = None
    for block in blocks:
        if decoder is None:
            encoding = json.detect_encoding(block)
            is_utf8 = encoding.startswith("utf-8")
            decoder = codecs.getincrementaldecoder(encoding)(_STRAY_BYTES if is_utf8 else "replace")
        if is_utf8 and block.isascii() and not decoder.getstate()[0]:
            yield block
        else:
            yield decoder.decode(block).encode()
