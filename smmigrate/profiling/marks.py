"""Read a script, and what it imports, for what decides nsys's flags."""

import ast
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from smmigrate.launch.checks.scripts import UNREADABLE, Scripts, imported, parse
from smmigrate.launch.source import Source

_STARTS_RANGE = re.compile(
    r"(.*\.)?(cu(da)?ProfilerStart|cuda\.profiler\.(start|profile)|cuda\.profil(e_start|ing)"
    r"|cupyx\.profiler\.profile|runtime\.profilerStart|driver\.start_profiler)"
)
_TORCH_PROFILER = re.compile(
    r"torch\.(autograd\.)?profiler\.(profile|emit_nvtx|emit_itt)|.*\b(PyTorchProfiler|ProfileKwargs)"
)


@dataclass(frozen=True)
class Marks:
    # It calls cudaProfilerStart.
    range: bool
    torch_profiler: bool


def marks_in_source(source: Source) -> Marks:
    return _marks(tree for _, tree in Scripts(source))


def marks_in_command(command: Sequence[str]) -> Marks:
    return _marks(_trees(command))


def _trees(command: Sequence[str]) -> Iterator[ast.Module]:
    for before, word in pairwise(["", *command]):
        names = [word] if word.lower().endswith((".py", ".sh")) else []
        if before in ("-m", "--module"):
            names = [word.replace(".", "/") + end for end in (".py", "/__main__.py")]
        elif before == "-c":
            try:
                yield parse(os.fsencode(word))
            except UNREADABLE:  # A shell's command.
                names = re.findall(r"[\w./-]+\.(?:py|sh)\b", word)
        for name in filter(os.path.isfile, names):
            yield from (tree for _, tree in Scripts(Source(Path(name).as_posix(), _Disk())))


class _Disk(Mapping[str, Path]):
    """Any file, by its path from the working directory."""

    def __getitem__(self, name: str) -> Path:
        if not os.path.isfile(name):
            raise KeyError(name)
        return Path(name)

    def __iter__(self) -> Iterator[str]:
        return iter(())

    def __len__(self) -> int:
        return 0


def _marks(trees: Iterable[ast.Module]) -> Marks:
    names = {name for tree in trees for name in _names_used(tree)}
    return Marks(
        range=any(map(_STARTS_RANGE.fullmatch, names)),
        torch_profiler=any(map(_TORCH_PROFILER.fullmatch, names)),
    )


def _names_used(tree: ast.Module) -> Iterator[str]:
    """Dotted names, with the module's aliases spelt out."""
    aliases: dict[str, str] = {}
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            for alias, full in zip(node.names, imported(node), strict=True):
                aliases[alias.asname or alias.name] = full
    for node in ast.walk(tree):
        parts: list[str] = []
        while isinstance(node, ast.Attribute):
            parts.insert(0, node.attr)
            node = node.value
        if isinstance(node, ast.Name):
            parts.insert(0, aliases.get(node.id, node.id))
        yield ".".join(parts)
