"""Small .xplane.pb files, encoded without protobuf or the reader's schema. Times are in ns."""

import gzip


def varint(number):
    number &= (1 << 64) - 1
    data = bytearray()
    while number > 0x7F:
        data.append(number & 0x7F | 0x80)
        number >>= 7
    return bytes([*data, number])


def field(number, value):
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    data = value.encode() if isinstance(value, str) else value
    return varint(number << 3 | 2) + varint(len(data)) + data


def span(name, start, duration, display="", **stats):
    return name, display, start, duration, stats


def plane(name, lines, zero=0, **stats):
    """`lines` maps each line's name to its spans. A line's id is its place, from 1."""
    names, strings = {}, {}

    def stat(key, value):
        form = 4 if isinstance(value, int) else 7
        value = value if form == 4 else strings.setdefault(value, len(strings) + 1)
        return field(1, strings.setdefault(key, len(strings) + 1)) + field(form, value)

    def event(name, display, start, duration, stats):
        key = names.setdefault((name, display), len(names) + 1)
        times = field(1, key) + field(2, start * 1000) + field(3, duration * 1000)
        return field(4, times + b"".join(field(4, stat(*each)) for each in stats.items()))

    data = field(2, name)
    for number, (title, spans) in enumerate(lines.items(), start=1):
        head = field(1, number) + field(2, title) + field(3, zero)
        data += field(3, head + b"".join(event(*each) for each in spans))
    own = b"".join(field(6, stat(*each)) for each in stats.items())
    for (title, display), key in names.items():
        data += field(4, field(1, key) + field(2, field(2, title) + field(4, display)))
    for title, key in strings.items():
        data += field(5, field(1, key) + field(2, field(2, title)))
    return field(1, data + own)


def host(*spans):
    return plane("/host:CPU", {"python3": spans})


def write_xplane(path, *fields):
    data = b"".join(fields) or host(span("train", 0, 1000, step_num=0))
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(gzip.compress(data) if path.suffix == ".gz" else data)
    return path
