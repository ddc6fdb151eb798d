"""Walk a Kineto file, and hand over its events a batch at a time.

A batch is cut where one event seems to end and the next to begin. A name can look like that too,
but then the batch is not valid JSON, so decoding it proves the cut. A batch that fails is halved
until one event is left, which is measured by a real parser or, if it is broken, salvaged.
"""

import json
import re
from collections.abc import Iterator
from typing import Any

from smmigrate.traces.readers import kineto_records
from smmigrate.traces.readers.kineto_cursor import Cursor, CutShort, TooLarge
from smmigrate.traces.readers.kineto_records import Record

MAX_LOST_IN_A_ROW = 1000
MAX_HEADER_KEYS = 10_000
_HEADER_KEYS = {
    "INFO",
    "baseTimeNanoseconds",
    "deviceProperties",
    "distributedInfo",
    "host_name",
    "schemaVersion",
}
_SEARCH_FOR_CUT = 1 << 14
_TOKEN = re.compile(rb"[^\s,]")
_CUT = re.compile(rb'\}(?=\s*,\s*\{\s*"[^"\\]{1,40}"\s*:)')
_KEY = re.compile(rb'"([^"\\]*(?:\\.[^"\\]*)*)"\s*:')
_ARRAY_END = re.compile(rb'\][\s,\0]*(?:["}\[]|\Z)')
_BROKEN_EVENT_END = re.compile(
    rb'\}(?=[\s,]{0,99}\{\s*"(?:ph|name|cat|args|pid|tid|ts|dur|id|bp)"\s*:'
    rb'|[\s,]{0,99}\]\s*(?:\}?\s*\Z|,\s*"\w+"\s*:)'
    rb"|\s{0,99},\s*\Z)"
)
_BROKEN_VALUE_END = re.compile(
    rb'(?="(?:traceEvents|%b)"\s*:|\}\s*\Z)' % "|".join(sorted(_HEADER_KEYS)).encode()
)


class Scan:
    """Its fields are whole once batches() has ended."""

    def __init__(self, blocks: Iterator[bytes], batch_bytes: int) -> None:
        self._cursor = Cursor(blocks)
        self._batch_bytes = batch_bytes
        self.header: dict[str, Any] = {}
        self.has_events = False
        self.lost = 0
        self.lost_bytes = 0
        self.cut_short = False
        self.too_large = False
        self.gave_up = False
        self.more_follows = False

    @property
    def position(self) -> int:
        return self._cursor.position

    def batches(self) -> Iterator[list[Record]]:
        batch: list[Record] = []
        began = 0
        try:
            for records in self._document():
                batch += records
                if self.position - began >= self._batch_bytes:
                    yield batch
                    batch, began = [], self.position
        except CutShort:
            self.cut_short = True
        except TooLarge:
            self.too_large = True
        yield batch

    def _document(self) -> Iterator[list[Record]]:
        opening = self._cursor.next_of(_TOKEN)
        if opening not in (b"[", b"{"):
            return
        yield from self._events() if opening == b"[" else self._members()
        if not self.gave_up:
            self.more_follows = b"{" in bytes(self._cursor.peek(_SEARCH_FOR_CUT))

    def _members(self) -> Iterator[list[Record]]:
        cursor = self._cursor
        cursor.advance(1)
        for _ in range(MAX_HEADER_KEYS):
            if cursor.next_of(_TOKEN) == b"}":
                cursor.advance(1)
                return
            named = _KEY.match(cursor.peek(1024))
            if named is None:
                cursor.advance(cursor.distance_to(_BROKEN_VALUE_END) or 1)
                continue
            key = named[1].decode()
            cursor.advance(named.end())
            if cursor.next_of(_TOKEN) == b"[" and key == "traceEvents":
                yield from self._events()
                if self.gave_up:
                    return
            else:
                self._header_value(key)
        self.gave_up = True

    def _header_value(self, key: str) -> None:
        length = self._cursor.value_length()
        if length is None:
            self._cursor.advance(self._cursor.distance_to(_BROKEN_VALUE_END))
        elif key in _HEADER_KEYS:
            self.header[key] = json.loads(self._cursor.take(length), strict=False)
        else:
            self._cursor.advance(length)

    def _events(self) -> Iterator[list[Record]]:
        self.has_events = True
        self._cursor.advance(1)
        reach = self._batch_bytes
        lost_in_a_row = 0
        while not self._at_end_of_events():
            records = self._many(reach) if reach else self._one()
            if records is not None:
                yield records
                reach = min(2 * reach + 1, self._batch_bytes)
                lost_in_a_row = 0
            elif reach:
                reach //= 2
            else:
                lost_in_a_row += 1
                if lost_in_a_row == MAX_LOST_IN_A_ROW:
                    self.gave_up = True
                    return
        self._cursor.advance(1)

    def _at_end_of_events(self) -> bool:
        cursor = self._cursor
        return cursor.next_of(_TOKEN) == b"]" and bool(_ARRAY_END.match(cursor.peek(1024)))

    def _many(self, reach: int) -> list[Record] | None:
        window = self._cursor.peek(reach + _SEARCH_FOR_CUT)
        cut = _CUT.search(window, reach)
        if cut is None:
            return None
        records = kineto_records.decode(b"".join([b"[", window[: cut.end()], b"]"]))
        if records is not None:
            self._cursor.advance(cut.end())
        return records

    def _one(self) -> list[Record] | None:
        cursor = self._cursor
        event = cursor.take(cursor.value_length() or cursor.distance_to(_BROKEN_EVENT_END))
        # Some writers end the array with this, to follow their last comma.
        if event == b"{}" and self._at_end_of_events():
            return []
        records = kineto_records.decode(b"[%b]" % event) or kineto_records.salvage(event)
        if records is None:
            self.lost += 1
            self.lost_bytes += len(event)
        return records
