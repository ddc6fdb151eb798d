"""Hand one trace to Perfetto's page, which runs in the browser and fetches it from loopback."""

import os
import re
import secrets
import shutil
import socketserver
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from typing import Any

from smmigrate.viewers.choice import PERFETTO
from smmigrate.viewers.ports import LOOPBACK

ORIGIN = "https://ui.perfetto.dev"


class TraceServer(socketserver.ThreadingTCPServer):
    allow_reuse_address = os.name != "nt"
    daemon_threads = True

    def __init__(self, trace: Path, port: int) -> None:
        self.trace = trace
        # Other users of the machine can reach loopback too, but cannot guess this.
        self.route = f"/{secrets.token_hex(16)}/{re.sub(r'[^A-Za-z0-9._-]', '_', trace.name)}"
        super().__init__((LOOPBACK, port), _Handler)

    @property
    def url(self) -> str:
        """The page's content security policy lets it fetch from this one local port."""
        return f"{ORIGIN}/#!/?url=http://{LOOPBACK}:{PERFETTO.port}{self.route}"

    def wait(self) -> None:
        self.serve_forever()


class _Handler(BaseHTTPRequestHandler):
    server: TraceServer
    timeout = 60

    def do_OPTIONS(self) -> None:
        """Chrome asks before it lets a public page reach a private address."""
        if self._accept(HTTPStatus.NO_CONTENT):
            self.send_header("Access-Control-Allow-Methods", "GET")
            self.send_header("Access-Control-Allow-Private-Network", "true")
            self.end_headers()

    def do_GET(self) -> None:
        if self._accept(HTTPStatus.OK):
            self.send_header("Content-Type", "application/octet-stream")
            self.send_header("Content-Length", str(self.server.trace.stat().st_size))
            self.send_header("Cache-Control", "no-store")
            self.end_headers()
            with self.server.trace.open("rb") as trace:
                shutil.copyfileobj(trace, self.wfile)

    def handle(self) -> None:
        with suppress(OSError):  # The tab was closed.
            super().handle()

    def log_message(self, format: str, *args: Any) -> None:
        """A request's path holds the secret."""

    def _accept(self, status: HTTPStatus) -> bool:
        if self.headers.get("Origin", ORIGIN) != ORIGIN:
            self.send_error(HTTPStatus.FORBIDDEN)
        elif not secrets.compare_digest(self.path.encode(), self.server.route.encode()):
            self.send_error(HTTPStatus.NOT_FOUND)
        else:
            self.send_response(status)
            self.send_header("Access-Control-Allow-Origin", ORIGIN)
            return True
        return False
