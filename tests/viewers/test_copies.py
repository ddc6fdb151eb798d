from pathlib import Path

import pytest

from smmigrate.traces.sources import open_sources
from smmigrate.viewers.copies import fill_logdir
from tests.support.xplanes import host, span, write_xplane

RUN = "plugins/profile/2026_01_02"


def copied(tmp_path, *locations, with_scalars=False):
    with open_sources([tmp_path / each for each in locations]) as sources:
        fill_logdir(sources.files, tmp_path / "copy", with_scalars=with_scalars)
    files = filter(Path.is_file, (tmp_path / "copy").rglob("*"))
    return sorted(each.relative_to(tmp_path / "copy").as_posix() for each in files)


@pytest.mark.parametrize(
    ("file", "given", "place"),
    [
        (f"logs/rank0/{RUN}/a.xplane.pb", "logs", f"rank0/{RUN}/a.xplane.pb"),
        (f"logs/{RUN}/a.xplane.pb", f"logs/{RUN}", f"{RUN}/a.xplane.pb"),
        (f"logs/{RUN}/a.xplane.pb", "logs/plugins", f"{RUN}/a.xplane.pb"),
        ("logs/monday/A.XPLANE.PB.gz", "logs", "plugins/profile/monday/A.xplane.pb"),
        ("download", "download", "plugins/profile/trace/download.xplane.pb"),
    ],
)
def test_a_trace_is_unpacked_where_xprof_looks(tmp_path, file, given, place):
    write_xplane(tmp_path / file, host(span("load", 0, 1)))

    assert copied(tmp_path, given) == [place]
    assert (tmp_path / "copy" / place).read_bytes() == host(span("load", 0, 1))


def test_two_traces_of_one_name_are_two_runs(tmp_path):
    for name in ("before", "after"):
        write_xplane(tmp_path / name / RUN / "a.xplane.pb", host(span(name, 0, 1)))

    assert copied(tmp_path, "before", "after") == [f"{RUN}-2/a.xplane.pb", f"{RUN}/a.xplane.pb"]


def test_tensorboard_gets_the_scalars_too(tmp_path):
    write_xplane(tmp_path / "logs/train" / RUN / "a.xplane.pb")
    (tmp_path / "logs/train/events.out.tfevents.1.a").write_bytes(b"scalars")

    assert copied(tmp_path, "logs", with_scalars=True) == [
        "train/events.out.tfevents.1.a",
        f"train/{RUN}/a.xplane.pb",
    ]
