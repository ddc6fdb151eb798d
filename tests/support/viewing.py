"""`smmigrate view` as a running process, with a temporary folder of its own."""

import json
import os
import signal
import subprocess
import sys
import urllib.error
import urllib.request
from contextlib import contextmanager

import psutil

from tests.support.children import SUPPORT


@contextmanager
def viewing(*arguments, folder, env=None, stop=signal.SIGINT, status=0):
    """Yields its JSON and its process. Checks that `stop` leaves no child and no temporary file."""
    temporary = folder / "temporary"
    temporary.mkdir()
    env = dict(env or {})
    path = [str(SUPPORT / "child_site"), *filter(None, [env.pop("PYTHONPATH", None)])]
    process = subprocess.Popen(
        [sys.executable, "-m", "smmigrate", "view", *map(str, arguments), "--format=json"],
        cwd=folder,
        env={**os.environ, "PYTHONPATH": os.pathsep.join(path), "TMPDIR": str(temporary), **env},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        text=True,
        # A shell's background job, as CI may be, inherits SIGINT ignored.
        preexec_fn=lambda: signal.signal(stop, signal.SIG_DFL),
    )
    with process:
        try:
            lines = []
            while (line := process.stdout.readline()) not in ("", "}\n"):
                lines.append(line)
            assert line, f"view ended with {process.wait()}"
            parent = psutil.Process(process.pid)
            yield json.loads("".join([*lines, line])), parent
            children = parent.children(recursive=True)
        finally:
            process.send_signal(stop)
            process.wait(30)
    assert process.returncode == status
    _, alive = psutil.wait_procs(children, timeout=0.5)
    assert [each for each in alive if each.status() != psutil.STATUS_ZOMBIE] == []
    assert list(temporary.iterdir()) == []


def listening(process):
    """The addresses that it and its children listen on."""
    return [
        (each.laddr.ip.removeprefix("::ffff:"), each.laddr.port)
        for member in (process, *process.children(recursive=True))
        for each in member.net_connections()
        if each.status == psutil.CONN_LISTEN
    ]


def fetch(port, path, method="GET", **headers):
    request = urllib.request.Request(f"http://127.0.0.1:{port}{path}", None, headers, method=method)
    try:
        reply = urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
            request, None, 120
        )
    except urllib.error.HTTPError as error:
        reply = error
    with reply:
        return reply.status, reply.headers, reply.read()
