"""Keep a user's text as text in the formats of the bundle."""

import re
import sys

import yaml


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True  # CloudFormation refuses them.


def _string(dumper: _Dumper, text: str) -> yaml.ScalarNode:
    # Go's parsers take more plain words for numbers and booleans than PyYAML does: 1e3, 0o17, y.
    doubtful = re.fullmatch(r"[-+.\d].*|[yYnN]", text)
    style = "|" if "\n" in text else '"' if doubtful else None
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, style)


_Dumper.add_representer(str, _string)


def yaml_text(document: object, *comments: str) -> str:
    """All ASCII, since CloudFormation does not keep other characters."""
    heading = "".join(f"# {comment}\n" for comment in comments)
    return heading + yaml.dump(document, Dumper=_Dumper, sort_keys=False, width=sys.maxsize)


def replacement(text: str) -> str:
    """A relabelling's `replacement` that yields `text`.

    Helm may read `{{` as a template, and the Prometheus Operator's reloader reads `$(NAME)` as a
    variable. A reference to a group that does not exist parts those pairs, and expands to nothing.
    """
    return re.sub(r"\{(?=\{)|\$(?=\()", r"\g<0>${9}", text.replace("$", "$$"))


def filter_value(text: str) -> str:
    """A value of an EC2 filter that matches only `text`."""
    return re.sub(r"[*?\\]", r"\\\g<0>", text)
