"""Kineto's names for copies and sets, which the event table uses for every format."""

UNKNOWN = "Unknown"


def copy_name(direction: str, source: str | None, target: str | None) -> str:
    return f"Memcpy {direction} ({source or UNKNOWN} -> {target or UNKNOWN})"


def set_name(memory: str | None) -> str:
    return f"Memset ({memory or UNKNOWN})"
