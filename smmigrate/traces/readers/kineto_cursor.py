"""A place in a stream of JSON, of which only a small window is ever in memory."""

import json
import re
from collections.abc import Iterator

MAX_VALUE_BYTES = 32 * 10**6
_FIRST_WINDOW = 1 << 11
# More than a pattern looks ahead, so that a window's end is not taken for the file's.
_MARGIN = 1 << 8
_CLOSER = re.compile(rb"[}\]]")
_REST_OF_NUMBER = re.compile(rb"[-+.eE]*")
# It only measures values, so each object is let go as soon as it is parsed.
_LENIENT = json.JSONDecoder(strict=False, object_pairs_hook=len)


class CutShort(Exception):
    """The stream ends before its JSON does."""


class TooLarge(Exception):
    """One value goes on for more than MAX_VALUE_BYTES."""


class Cursor:
    def __init__(self, blocks: Iterator[bytes]) -> None:
        self._blocks = blocks
        self._buffer = b""
        self._at = 0
        self.position = 0

    def peek(self, size: int) -> memoryview:
        """The next `size` bytes, and fewer only at the end."""
        missing = self._at + size - len(self._buffer)
        if missing > 0:
            pieces = []
            while missing > 0 and (block := next(self._blocks, None)) is not None:
                pieces.append(block)
                missing -= len(block)
            if pieces:
                self._buffer = b"".join([memoryview(self._buffer)[self._at :], *pieces])
                self._at = 0
        return memoryview(self._buffer)[self._at : self._at + size]

    def advance(self, size: int) -> None:
        self._at += size
        self.position += size

    def take(self, size: int) -> bytes:
        taken = bytes(self.peek(size))
        self.advance(size)
        return taken

    def next_of(self, pattern: re.Pattern[bytes]) -> bytes:
        """Move to the next byte that matches, and return it without passing it."""
        for window, _ in self._windows():
            if found := pattern.search(window):
                self.advance(found.start())
                return found[0]
        raise CutShort

    def distance_to(self, pattern: re.Pattern[bytes]) -> int:
        """How far it is to the end of the first match."""
        for window, is_last in self._windows():
            found = pattern.search(window)
            if found and (is_last or found.end() < len(window) - _MARGIN):
                return found.end()
        raise CutShort

    def value_length(self) -> int | None:
        """The length of the JSON value that starts here, or None if it is not valid."""
        for window, _ in self._windows():
            try:
                # Latin-1 gives one character for each byte, so that the offsets agree.
                end = _LENIENT.raw_decode(str(window, "latin-1"))[1]
            except json.JSONDecodeError as error:
                # With no bracket after it, the fault may only be that the window ends there.
                goes_on = _CLOSER.search(window, error.pos)
                if goes_on and not error.msg.startswith("Unterminated string"):
                    return None
            except (RecursionError, ValueError):
                return None
            else:
                # A number may go on past the window.
                if window[end - 1] in b'}]"' or not _REST_OF_NUMBER.fullmatch(window, end):
                    return end
        raise CutShort

    def _windows(self) -> Iterator[tuple[memoryview, bool]]:
        size = _FIRST_WINDOW
        while len(window := self.peek(size)) == size:
            yield window, False
            if size > MAX_VALUE_BYTES:
                raise TooLarge
            size = min(size * 8, MAX_VALUE_BYTES + _MARGIN)
        yield window, True
