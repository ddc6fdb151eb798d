"""XProf's XSpace messages, declared at run time so that no generated code pins protobuf."""

from collections.abc import Iterator
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.message import DecodeError

# Only the fields that are read, as (name, number, type). A list is a repeated field. Text is
# declared as bytes, since a name need not be valid UTF-8, and a map as the list that encodes it.
_MESSAGES: dict[str, list[tuple[str, int, str | list[str]]]] = {
    "Stat": [
        ("metadata_id", 1, "int64"),
        ("double_value", 2, "double"),
        ("uint64_value", 3, "uint64"),
        ("int64_value", 4, "int64"),
        ("str_value", 5, "bytes"),
        ("ref_value", 7, "uint64"),
    ],
    "Event": [
        ("metadata_id", 1, "int64"),
        ("offset_ps", 2, "int64"),
        ("duration_ps", 3, "int64"),
        ("stats", 4, ["Stat"]),
        ("num_occurrences", 5, "int64"),
    ],
    "Line": [
        ("id", 1, "int64"),
        ("name", 2, "bytes"),
        ("timestamp_ns", 3, "int64"),
        ("events", 4, ["Event"]),
    ],
    "EventMetadata": [("name", 2, "bytes"), ("display_name", 4, "bytes"), ("stats", 5, ["Stat"])],
    "StatMetadata": [("name", 2, "bytes")],
    "EventEntry": [("key", 1, "int64"), ("value", 2, "EventMetadata")],
    "StatEntry": [("key", 1, "int64"), ("value", 2, "StatMetadata")],
    "Plane": [
        ("name", 2, "bytes"),
        # Each is decoded as it is needed, which keeps one thread's events in memory at a time.
        ("lines", 3, ["bytes"]),
        ("event_metadata", 4, ["EventEntry"]),
        ("stat_metadata", 5, ["StatEntry"]),
        ("stats", 6, ["Stat"]),
    ],
}
PLANE, ERROR, WARNING, HOSTNAME = 1, 2, 3, 4
_LENGTH_DELIMITED = 2
_LONGEST_VARINT = 10


def _declare() -> Any:
    field_type = descriptor_pb2.FieldDescriptorProto
    file = descriptor_pb2.FileDescriptorProto(name="xplane.proto", package="xplane")
    for message_name, fields in _MESSAGES.items():
        message = file.message_type.add(name=message_name)
        for name, number, declared in fields:
            field = message.field.add(name=name, number=number, label=field_type.LABEL_OPTIONAL)
            if isinstance(declared, list):
                field.label, declared = field_type.LABEL_REPEATED, declared[0]
            if declared in _MESSAGES:
                field.type, field.type_name = field_type.TYPE_MESSAGE, f".xplane.{declared}"
            else:
                field.type = getattr(field_type, f"TYPE_{declared.upper()}")
            if name.endswith("_value"):
                field.oneof_index = 0
        if message_name == "Stat":
            message.oneof_decl.add(name="value")
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return pool


_POOL = _declare()
PlaneMessage: Any = message_factory.GetMessageClass(_POOL.FindMessageTypeByName("xplane.Plane"))
LineMessage: Any = message_factory.GetMessageClass(_POOL.FindMessageTypeByName("xplane.Line"))


def space_fields(data: memoryview) -> Iterator[tuple[int, memoryview]]:
    """XSpace's fields by number, then DecodeError at any damage. protobuf gives all or nothing."""
    place = 0
    while place < len(data):
        tag, place = _varint(data, place)
        length, place = _varint(data, place)
        if tag & 7 != _LENGTH_DELIMITED or place + length > len(data):
            raise DecodeError
        yield tag >> 3, data[place : place + length]
        place += length


def _varint(data: memoryview, place: int) -> tuple[int, int]:
    value = 0
    for index, byte in enumerate(data[place : place + _LONGEST_VARINT]):
        value |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return value, place + index + 1
    raise DecodeError
