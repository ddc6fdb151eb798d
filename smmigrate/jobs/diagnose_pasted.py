"""A pasted message or a saved log, as a case. An error from the create call leaves no job."""

import re
from collections import defaultdict
from typing import BinaryIO

from smmigrate.errors import UserError
from smmigrate.files import decode_text
from smmigrate.jobs.diagnoses import KNOWN_ERRORS, log_text
from smmigrate.jobs.diagnoses.case import Case, Line, Start

LARGEST_MIB = 32
_LAST_CHARACTERS = 2_000_000
# As `jobs logs` and `launch --wait` print it.
_HOST = re.compile(r"\[(algo-\d+)[^\]]{0,40}\] ")
# What a web page or a chat makes of spaces and quotes.
_AS_TYPED = str.maketrans("\xa0\u202f\u2018\u2019\u201c\u201d", "  ''\"\"")
_TIME_LIMIT = re.compile(r"\bMax(WaitTime|Runtime)Exceeded\b")


def read_pasted(file: BinaryIO, name: str) -> Case:
    data = file.read(LARGEST_MIB * 2**20 + 1)
    if len(data) > LARGEST_MIB * 2**20:
        raise UserError(f"{name} is over {LARGEST_MIB} MiB. Give its end, as with `tail -n 5000`.")
    # PowerShell's `>` writes UTF-16. The errors looked for are ASCII, so no other encoding matters.
    text = decode_text(data, "replace")
    if data.startswith((b"\x1f\x8b", b"PK\x03\x04")) or "\0" in text[:1024]:
        raise UserError(f"{name} is not text. If it is compressed, unpack it first.")
    if not text.strip():
        raise UserError(f"{name} is empty. Give it the error message or the log.")
    return pasted_case(text)


def pasted_case(text: str) -> Case:
    by_host = defaultdict(list)
    secondary = ""
    # A line's position stands in for its time.
    for position, line in enumerate(log_text.split(text[-_LAST_CHARACTERS:].translate(_AS_TYPED))):
        prefix = _HOST.match(line)
        host = prefix[1] if prefix else "text"
        by_host[host].append(Line(host, line[prefix.end() if prefix else 0 :], position))
        if limit := _TIME_LIMIT.search(line):
            secondary = limit[0]
        elif secondary and any(each.pattern.search(line) for each in KNOWN_ERRORS):
            secondary = ""  # The text goes on to another job.
    starts = tuple(Start(host, tail=tuple(lines)) for host, lines in by_host.items())
    return Case("Stopped" if secondary else "", secondary, starts=starts)
