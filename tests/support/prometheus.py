"""A real Prometheus on loopback."""

import re
import socket
import subprocess
import time
from contextlib import contextmanager

import requests
import yaml

from tests.support.tools import tool

PATIENCE_SECONDS = 180


def eventually(attempt):
    """Repeat until no assertion fails."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while True:
        try:
            return attempt()
        except (AssertionError, requests.ConnectionError):
            if time.monotonic() > deadline:
                raise
            time.sleep(0.2)


@contextmanager
def prometheus(folder, config, *, agent=False):
    """Yields the URL. The child inherits the guard's fake credentials, but not its socket rules."""
    text = yaml.safe_dump(config)
    assert "_sd_configs" not in text, "discovery would reach beyond this machine"
    assert all(each["url"].startswith("http://127.") for each in config.get("remote_write", ()))
    folder.mkdir(exist_ok=True)
    (folder / "prometheus.yml").write_text(text)
    mode = _agent_flag() if agent else "--web.enable-remote-write-receiver"
    log = folder / "log"
    address = f"127.0.0.1:{_free_port()}"
    command = [tool("prometheus"), mode, f"--web.listen-address={address}"]
    with log.open("w") as output:
        process = subprocess.Popen(command, cwd=folder, stdout=output, stderr=output)

    def ready():
        if process.poll() is not None:
            raise RuntimeError(log.read_text())
        assert requests.get(f"http://{address}/-/ready", timeout=60).ok

    try:
        eventually(ready)
        yield f"http://{address}"
    finally:
        process.kill()
        process.wait()


def api(url, path, **parameters):
    reply = requests.get(f"{url}/api/v1/{path}", params=parameters, timeout=60)
    if reply.status_code == 400:  # No wait will mend the query.
        raise ValueError(f"{reply.text} for {parameters}")
    assert reply.ok, reply.text
    return reply.json()["data"]


def _agent_flag():
    usage = subprocess.run([tool("prometheus"), "--help"], capture_output=True, text=True)
    has_flag = re.search(r"--(\[no-\])?agent\b", usage.stdout + usage.stderr)
    return "--agent" if has_flag else "--enable-feature=agent"


def _free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]
