"""Write a monitoring bundle, and run its scripts under a scratch root with stand-in commands."""

import os
import shutil
import subprocess

from smmigrate.monitor.dcgm import folder
from smmigrate.monitor.dcgm.bundle import bundle
from smmigrate.monitor.dcgm.settings import Settings
from tests.support.tools import tool

ODD = "a \"b\" 'c' $HOME $1 ${x} $(Y) `z` 5% %i {{{ .v }} {{resolve:ssm:p}} *?\\ (a|b). #: é🚀 <i>"
WORKSPACE = "ws-0a1b2c3d-1111-2222-3333-444455556666"
WORKSPACE_URL = (
    f"https://aps-workspaces.us-east-1.amazonaws.com/workspaces/{WORKSPACE}/api/v1/remote_write"
)
OWN_URL = "http://prometheus.internal:9090/api/v1/write"
# All that an installer can run unless a test gives it a stand-in. None reaches beyond files.
_HARMLESS = """bash cat cmp cp dirname grep gzip head install mkdir mktemp mv realpath rm sed
sha256sum stat tar timeout touch tr"""


def written(path, target, cluster=ODD, **settings):
    folder.write(path, folder.plan(path, bundle(Settings(target, cluster, **settings))))
    return path


class Machine:
    def __init__(self, path):
        self.root, self.bin, self._log = path / "root", path / "bin", path / "calls"
        self.root.mkdir(parents=True)
        self.bin.mkdir()
        tool("bash")
        for name in _HARMLESS.split():
            (self.bin / name).symlink_to(shutil.which(name))

    def command(self, name, body=""):
        script = self.bin / name
        script.write_text(f'#!{tool("bash")}\necho "{name} $*" >>"$CALLS"\n{body}\n')
        script.chmod(0o755)
        return script

    def file(self, path, text=""):
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path).write_text(text)
        return self.root / path

    def run(self, script, *arguments, status=0):
        """Returns what it printed. `calls` then holds the stand-ins' command lines."""
        self._log.write_text("")
        env = {"PATH": self.bin, "GPU_MONITOR_ROOT": self.root, "CALLS": self._log}
        result = subprocess.run(
            [self.bin / "bash", script, *arguments],
            env={**env, "TMPDIR": self.bin.parent},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=120,
        )
        assert result.returncode == status, result.stdout + result.stderr
        self.calls = self._log.read_text().splitlines()
        return result.stdout + result.stderr

    def files(self):
        return sorted(
            os.path.relpath(path, self.root) for path in self.root.rglob("*") if path.is_file()
        )
