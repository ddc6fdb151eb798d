from types import SimpleNamespace

from smmigrate.viewers.choice import choose


def test_of_many_runs_the_newest_is_shown_and_the_next_newest_are_named(tmp_path):
    files = []
    for run in range(12):
        (path := tmp_path / f"rank0.{1800000000000 + run}.json").touch()
        relative = path.relative_to(tmp_path)
        files.append(
            SimpleNamespace(path=path, relative=relative, label=path.name, format="kineto")
        )

    choice = choose(files, None, None)

    assert choice.shown == (files[11],)
    assert f"--only: {files[10].label}, {files[9].label}" in choice.notes[0]
