"""Embed the chart library, a page's own scripts and their data, for any page with charts."""

import base64
import hashlib
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from markupsafe import Markup

from smmigrate.errors import UserError

_BUNDLES = ("bokeh.min.js", "bokeh-api.min.js")
# Either would change where HTML ends the element. In a JavaScript string, \x3C is "<".
_MARKUP = re.compile(r"<(?=/script|!--)", re.IGNORECASE)


@dataclass(frozen=True)
class Scripts:
    policy: str  # A Content-Security-Policy that lets these run, and lets nothing be fetched.
    elements: Markup  # For the end of the body.


def embed(own_scripts: Iterable[str], packed: Mapping[str, str]) -> Scripts:
    """`own_scripts` run as one, after BokehJS. `packed` maps an id to what packing.py made."""
    own = "\n".join(['"use strict";', *own_scripts])
    scripts = [_MARKUP.sub(r"\\x3C", script) for script in (_chart_library(), own)]
    hashes = " ".join(f"'sha256-{_digest(script)}'" for script in scripts)
    data = Markup('<script type="text/plain" id="{}">{}</script>')
    return Scripts(
        # Bokeh makes style elements as it draws, and its icons are data: URLs.
        f"default-src 'none'; script-src {hashes}; style-src 'unsafe-inline'; img-src data:; "
        "base-uri 'none'; form-action 'none'",
        Markup("\n").join(
            [
                *(data.format(*each) for each in packed.items()),
                *(Markup(f"<script>{script}</script>") for script in scripts),
            ]
        ),
    )


def _chart_library() -> str:
    spec = find_spec("bokeh")  # Importing it would take longer than the rest of the page.
    try:
        if spec is None or spec.origin is None:
            raise FileNotFoundError("bokeh is not installed")
        folder = Path(spec.origin).parent / "server" / "static" / "js"
        return "\n".join((folder / name).read_text(encoding="utf-8") for name in _BUNDLES)
    except OSError as error:
        raise UserError(
            f"cannot read the page's chart library: {error}. "
            "Run: pip install --force-reinstall 'bokeh>=3.6,<4'"
        ) from error


def _digest(script: str) -> str:
    return base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
