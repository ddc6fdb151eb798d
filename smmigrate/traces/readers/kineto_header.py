"""What a Kineto file says beside its events. Any of it can be absent or of the wrong type."""

from collections.abc import Mapping
from typing import Any

from smmigrate.traces.events import Device
from smmigrate.traces.readers.kineto_numbers import whole_number

Header = Mapping[str, Any]
_SINCE_EPOCH_NS = 10**18


def distributed(header: Header, key: str) -> int | None:
    info = header.get("distributedInfo")
    number = whole_number(info.get(key)) if isinstance(info, dict) else None
    return number if number is not None and number >= 0 else None


def host(header: Header) -> str | None:
    return _text(header.get("host_name")) or None


def origin_ns(header: Header, first_ns: int) -> int:
    base = whole_number(header.get("baseTimeNanoseconds")) or 0
    return first_ns if first_ns >= _SINCE_EPOCH_NS else base + first_ns


def devices(header: Header) -> list[Device]:
    listed = header.get("deviceProperties")
    found = []
    for position, each in enumerate(listed if isinstance(listed, list) else []):
        if isinstance(each, dict):
            index = whole_number(each.get("id"))
            major, minor = (whole_number(each.get(key)) for key in ("computeMajor", "computeMinor"))
            found.append(
                Device(
                    index=position if index is None else index,
                    name=_text(each.get("name")),
                    memory_bytes=whole_number(each.get("totalGlobalMem")),
                    compute_capability=None if major is None or minor is None else (major, minor),
                )
            )
    return found


def gpu_recording_stopped_early(header: Header) -> bool:
    log = header.get("INFO")
    return isinstance(log, list) and any("stopped early? = 1" in _text(line) for line in log)


def _text(value: object) -> str:
    return value.encode(errors="replace").decode() if isinstance(value, str) else ""
