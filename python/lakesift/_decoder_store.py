"""Gives the decoder's libraries the engine's bytes.

Lance takes no reader from its caller, only a path or an object store. So both libraries read from
a store of this process's own, on the loopback address. Its one bucket has a random name that
nobody else learns, and holds a file only during a call.
"""

from __future__ import annotations

import contextlib
import itertools
import re
import secrets
import socketserver
import threading
from collections.abc import Callable, Iterator
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from typing import NamedTuple

ReadBytes = Callable[[int, int], bytes]  # Takes an offset and a size.

_RANGE = re.compile(r"bytes=(\d+)-(\d+)")


class StoredFile(NamedTuple):
    name: str
    size: int


class LoopbackStore(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 1024

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.endpoint = f"http://127.0.0.1:{self.server_address[1]}"
        self._bucket = secrets.token_hex(16)
        self.folder = f"{self._bucket}/files"
        self.files: dict[str, tuple[int, ReadBytes]] = {}  # Their sizes too, by URL path.
        self._numbers = itertools.count()
        threading.Thread(target=self.serve_forever, args=[None], daemon=True).start()

    def new_file(self, size: int) -> StoredFile:
        return StoredFile(f"file-{next(self._numbers)}", size)

    @contextlib.contextmanager
    def serving(self, file: StoredFile, read: ReadBytes) -> Iterator[None]:
        path = f"/{self.folder}/{file.name}"
        self.files[path] = file.size, read
        try:
            yield
        finally:
            del self.files[path]

    def without_secret(self, text: str) -> str:
        return text.replace(self._bucket, "decoder")


class _Handler(BaseHTTPRequestHandler):
    """Refuses only with statuses that no client retries."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: LoopbackStore

    def do_HEAD(self) -> None:
        file = self.server.files.get(self.path)
        self._answer(HTTPStatus.OK if file else HTTPStatus.NOT_FOUND, file[0] if file else 0)

    def do_GET(self) -> None:
        file = self.server.files.get(self.path)
        if file is None:
            return self._answer(HTTPStatus.NOT_FOUND)
        size, read = file
        asked = _RANGE.fullmatch(self.headers.get("Range", ""))
        begin, end = (int(asked[1]), int(asked[2]) + 1) if asked else (0, size)
        if not begin <= end <= size:
            return self._answer(HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE)
        try:
            content = read(begin, end - begin)
        except OSError:  # The engine has failed to read it, and reports that itself.
            return self._answer(HTTPStatus.NOT_FOUND)
        status = HTTPStatus.PARTIAL_CONTENT if asked else HTTPStatus.OK
        self._answer(status, len(content), f"bytes {begin}-{end - 1}/{size}" if asked else "")
        self.wfile.write(content)
        return None

    def _answer(self, status: HTTPStatus, length: int = 0, content_range: str = "") -> None:
        self.send_response_only(status)
        self.send_header("Content-Length", str(length))
        # A client of S3 requires these two.
        self.send_header("ETag", '"0"')
        self.send_header("Last-Modified", "Thu, 01 Jan 1970 00:00:00 GMT")
        if content_range:
            self.send_header("Content-Range", content_range)
        self.end_headers()
