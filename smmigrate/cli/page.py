"""Fill in and write the pages of --html. They have nothing to fetch."""

from pathlib import Path

import jinja2

from smmigrate import __version__
from smmigrate.cli.output import printable, warn
from smmigrate.errors import UserError
from smmigrate.files import write_whole


def render_page(template: str, **values: object) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("smmigrate.cli", ""),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: printable(str(value)),
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    return environment.get_template(template).render(version=__version__, **values)


def write_page(path: Path, text: str) -> None:
    """An earlier page is replaced whole or not at all."""
    name = printable(str(path))
    try:
        write_whole(path, text.encode())
    except OSError as error:
        raise UserError(
            f"cannot write the page to {name}: {error.strerror or error}. "
            "Give --html a file in a folder that you can write to."
        ) from error
    warn(f"Wrote the page to {name}")
