"""Data for a page's scripts, as base64 of zlib, so that no name can be read as markup.

unpack.js is the other half.
"""

import base64
import json
import zlib
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray


def pack_json(value: object) -> str:
    return _pack(json.dumps(value, separators=(",", ":"), allow_nan=False).encode())


def pack_columns(columns: Iterable[NDArray[Any]]) -> str:
    """Columns of one length, of whole numbers that are not negative.

    Each is its width in bytes, then every lowest byte, then every next one, and so on: bytes of
    like weight compress far better side by side.
    """
    parts = []
    for column in columns:
        width = (int(column.max(initial=0)).bit_length() + 7) // 8
        digits = column.astype("<u8").view(np.uint8).reshape(-1, 8)
        parts += [bytes([width]), digits[:, :width].T.tobytes()]
    return _pack(b"".join(parts))


def _pack(data: bytes) -> str:
    return base64.b64encode(zlib.compress(data, 4)).decode()
