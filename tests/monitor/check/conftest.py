import json

import pytest
from click.testing import CliRunner

from smmigrate.cli.main import main
from tests.support.gpu_exporter import serving


@pytest.fixture
def run():
    def invoke(url, *arguments, **options):
        command = ["monitor", "check", url, *map(str, arguments)]
        result = CliRunner().invoke(main, command, catch_exceptions=False, **options)
        assert "unexpected" not in result.stderr
        return result

    return invoke


@pytest.fixture
def check(run):
    """The JSON for a server that answers so, with the exit status as `exit`."""

    def invoke(answer, *arguments):
        with serving(answer) as url:
            result = run(url, *arguments, "--format", "json")
        assert result.stdout, result.stderr
        return {"exit": result.exit_code, **json.loads(result.stdout)}

    return invoke
