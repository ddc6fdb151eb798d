"""Helpers for the cases of TensorFlow, Keras, JAX and torch_xla."""

import re

from tests.codemods.cases import manual, rewrite, text

_DEFINITION = re.compile(
    r"\n*(?:@contextlib\.contextmanager\n)?^(?:class|def) _\w+.*\n(?:[ \t].*\n|\n)*"
    r"(?:_profiler = .*\n+)?",
    re.M,
)


def own_code(source):
    """The script less what was defined for it, whose behaviour has tests of its own."""
    source = _DEFINITION.sub("\n", source)
    source = re.sub(
        r"^import (atexit|contextlib|gc|json|os|sys|threading)\n", "", source, flags=re.M
    )
    return [line for line in source.splitlines() if line]


def assert_becomes(source, expected, reports=(), **options):
    result = rewrite(source, **options)
    assert own_code(result.source) == own_code(text(expected))
    assert manual(result) == list(reports)
    return result


def assert_marked(marked, **options):
    """Lines that start with "+" are what --instrument adds."""
    lines = text(marked).splitlines(keepends=True)
    source = "".join(line[1:] if line != "\n" else line for line in lines if line[0] != "+")
    expected = "".join(line[1:] if line != "\n" else line for line in lines)
    return assert_becomes(source, expected, instrument=True, **options)


def messages(result):
    return "\n".join(finding.message for finding in result.findings)
