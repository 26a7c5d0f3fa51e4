"""An HTTP proxy on 127.0.0.1, in front of MinIO, that counts, delays and fails requests."""

import contextlib
import http.client
import http.server
import math
import threading
import time
from dataclasses import dataclass, field
from urllib.parse import unquote

from loopback_server import LoopbackServer


@dataclass
class Request:
    method: str
    path: str
    query: str
    headers: http.client.HTTPMessage
    sent: int  # The sizes of the two bodies.
    received: int = 0
    start: float = field(default_factory=time.monotonic)
    end: float = math.inf  # Just before the answer is sent.

    def is_in(self, *folders):
        return any(f"/{folder}" in self.path for folder in folders)

    @property
    def is_commit(self):
        return self.method == "PUT" and self.is_in("snapshot/snapshot-")


def round_trips(requests):
    """The length of the longest chain of requests that do not overlap."""
    count, free_at = 0, -math.inf
    for request in sorted(requests, key=lambda request: request.end):
        if request.start >= free_at:
            count, free_at = count + 1, request.end
    return count


def megabytes(requests):
    return sum(request.received for request in requests) / 1e6


class Exchange(http.server.BaseHTTPRequestHandler):
    """One request. Its public methods are the ways to treat it."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def relay(self):
        self._send(*self._ask_server())

    def refuse(self, status=503, code="SlowDown", message="Not now.", headers=()):
        body = f"<Error><Code>{code}</Code><Message>{message}</Message></Error>".encode()
        self._send(status, [("Content-Length", len(body)), *headers], body)

    def answer(self, text):
        self._send(200, [("Content-Length", len(text))], text.encode())

    def drop_request(self):
        self.close_connection = True

    def drop_answer(self):
        self._ask_server()
        self.close_connection = True

    def refuse_after_relaying(self):
        self._ask_server()
        self.refuse(500, "InternalError")

    def cut_answer(self):
        status, headers, body = self._ask_server()
        self._send(status, headers, body[: len(body) // 2])
        self.close_connection = True

    def misreport_range(self):
        status, headers, body = self._ask_server()
        self._send(status, [(n, str(v).replace("bytes 0-", "bytes 1-")) for n, v in headers], body)

    def stall(self):
        self.rfile.read()  # Until the client gives up.
        self.close_connection = True

    def _ask_server(self):
        with contextlib.closing(http.client.HTTPConnection(*self.server.target)) as connection:
            connection.request(self.command, self.path, self._body or None, dict(self.headers))
            answer = connection.getresponse()
            body = answer.read()
        headers = [
            h for h in answer.getheaders() if h[0] not in ("Transfer-Encoding", "Connection")
        ]
        if answer.getheader("Content-Length") is None and answer.status != 204:
            headers.append(("Content-Length", len(body)))
        return answer.status, headers, body

    def _send(self, status, headers, body):
        body = b"" if self.command == "HEAD" else body
        self.seen.received, self.seen.end = len(body), time.monotonic()
        self.send_response_only(status)
        for name, value in headers:
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def _serve(self):
        self._body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        path, _, query = self.path.partition("?")
        self.seen = Request(self.command, unquote(path), query, self.headers, len(self._body))
        treatment = self.server.treatment_of(self.seen)
        time.sleep(self.server.delay)
        treatment(self)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = _serve

    def handle(self):
        with contextlib.suppress(ConnectionError):
            super().handle()


class Proxy(LoopbackServer):
    """A context manager. `storage` and `env` are the server's, with the proxy as the endpoint.

    Each request waits for `delay` seconds, so that those which are sent together overlap.
    """

    def __init__(self, minio, delay=0):
        super().__init__(Exchange)
        self.delay = delay
        self.target = ("127.0.0.1", minio.port)
        self.endpoint = self.uri
        self.storage = minio.storage | {"s3.endpoint": self.endpoint}
        self.env = {k: self.endpoint if v == minio.endpoint else v for k, v in minio.env.items()}
        self._lock = threading.Lock()
        self._requests = []
        self._rules = []

    def treat(self, matches, treatment, times=float("inf")):
        """Calls `treatment` with the Exchange of the next `times` requests that match."""
        with self._lock:
            self._rules.append([matches, treatment, times])

    def heal(self):
        with self._lock:
            self._rules.clear()

    def take(self):
        """The requests since the last call."""
        with self._lock:
            taken, self._requests = self._requests, []
        return taken

    def treatment_of(self, request):
        with self._lock:
            self._requests.append(request)
            for rule in self._rules:
                matches, treatment, times = rule
                if times > 0 and matches(request):
                    rule[2] -= 1
                    return treatment
        return Exchange.relay
