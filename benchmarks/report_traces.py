"""Make a large Kineto trace by repeating a real one along its time axis."""

import gzip
import itertools
import json
import re
from dataclasses import dataclass
from pathlib import Path

# Each copy gets its own times, ids and step numbers. The bytes between them stay as they are.
_NUMBER = re.compile(rb'("ts": |"correlation": |"[Ee]xternal id": |"id": |ProfilerStep#)(\d+)')
_GAP_US = 1000


@dataclass(frozen=True)
class Repeater:
    head: bytes
    template: bytes
    tail: bytes
    numbers: list[tuple[int, int]]
    """Each number in the template, and what it grows by from one copy to the next."""
    kernels: int
    copy_bytes: int

    @classmethod
    def of(cls, source: Path) -> "Repeater":
        content = source.read_bytes()
        content = gzip.decompress(content) if source.suffix == ".gz" else content
        text = content.decode("latin-1")
        start = text.index("[", text.index('"traceEvents"'))
        events, end = json.JSONDecoder().raw_decode(text, start)
        spans = [event for event in events if event["ph"] == "X"]
        period = max(each["ts"] + each["dur"] for each in spans) - min(each["ts"] for each in spans)

        body = content[start + 1 : end - 1].rstrip()
        pieces = _NUMBER.split(body.replace(b"%", b"%%"))
        keys, values = pieces[1::3], list(map(int, pieces[2::3]))
        steps = [value for key, value in zip(keys, values, strict=True) if key.endswith(b"#")]
        strides = {b'"ts": ': int(period) + _GAP_US, b"ProfilerStep#": len(set(steps))}
        ids = 1 + max(value for key, value in zip(keys, values, strict=True) if key not in strides)
        pieces[2::3] = itertools.repeat(b"%d", len(values))
        return cls(
            head=content[: start + 1],
            template=b"".join(pieces),
            tail=b"\n" + content[end - 1 :],
            numbers=[
                (value, strides.get(key, ids)) for key, value in zip(keys, values, strict=True)
            ],
            kernels=sum(each["cat"].lower() == "kernel" for each in spans),
            copy_bytes=len(body),
        )

    def write(self, path: Path, copies: int, rank: int = 0) -> None:
        with path.open("wb") as file:
            file.write(re.sub(rb'"rank": \d+', b'"rank": %d' % rank, self.head, count=1))
            for copy in range(copies):
                file.write(b"," if copy else b"")
                file.write(self.template % tuple(n + copy * stride for n, stride in self.numbers))
            file.write(self.tail)
