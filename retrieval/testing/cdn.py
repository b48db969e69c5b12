"""A photo server on loopback, which can be slow and can be told to misbehave."""

import hashlib
import ssl
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, NamedTuple


class Served(NamedTuple):
    path: str
    status: int
    time: float


class Exchange(BaseHTTPRequestHandler):
    """One request and its reply."""

    server: Cdn
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        cdn, path = self.server, self.path.partition("?")[0]
        with cdn.counting(), suppress(ConnectionError):
            time.sleep(cdn.latency)
            if cdn.scripts.get(path):
                return cdn.scripts[path].pop(0)(self)
            if cdn.outage or (content := cdn.photo_at(path)) is None:
                return self.reply(cdn.outage or 404)
            etag = f'"{hashlib.md5(content).hexdigest()}"'
            if cdn.etags and self.headers["If-None-Match"] == etag:
                return self.reply(304)
            self.reply(200, content, {"ETag": etag} if cdn.etags else {})

    def reply(self, status: int, body: bytes = b"", headers: dict[str, str] | None = None) -> None:
        self.server.log.append(Served(self.path, status, time.monotonic()))
        self.send_response(status)
        for name, value in ({"Content-Length": str(len(body))} | (headers or {})).items():
            self.send_header(name, value)
        self.end_headers()
        self.close_connection = "Content-Length" in (headers or {})  # a reply that is cut short
        self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        pass


class Cdn(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, photo_at: Callable[[str], bytes | None], latency: float = 0) -> None:
        super().__init__(("127.0.0.1", 0), Exchange)
        self.address = f"http://127.0.0.1:{self.server_port}"
        self.photo_at, self.latency = photo_at, latency
        self.scripts: dict[str, list[Callable[[Exchange], None]]] = {}  # a path's next replies
        self.outage: int | None = None  # a status for every path
        self.etags = True
        self.log: list[Served] = []
        self.connections = self.most_at_once = self._at_once = 0
        self._lock = threading.Lock()

    def downloads(self) -> list[str]:
        """The paths whose content has been sent since the last call."""
        log, self.log = self.log, []
        return sorted(served.path for served in log if served.status == 200)

    def process_request(self, *arguments: Any) -> None:
        self.connections += 1
        super().process_request(*arguments)

    def handle_error(self, *arguments: Any) -> None:
        """Clients hang up on bad replies."""

    @contextmanager
    def counting(self) -> Iterator[None]:
        with self._lock:
            self._at_once += 1
            self.most_at_once = max(self.most_at_once, self._at_once)
        try:
            yield
        finally:
            with self._lock:
                self._at_once -= 1

    @contextmanager
    def running(self, tls: ssl.SSLContext | None = None) -> Iterator[Cdn]:
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        with self:
            try:
                yield self
            finally:
                self.shutdown()
