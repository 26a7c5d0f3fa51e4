"""The process that decodes Vortex and Lance files for the engine, which starts it.

src/format/external/decoder_call.h has the messages. A request names a `format`, a `key` for one
opening of the file, its `size` and a `column`. With `rows`, a half-open range, the reply is an
Arrow IPC stream of those. Without, it is JSON: the file's `rows` and column `names`.
"""

from __future__ import annotations

import contextlib
import importlib
import json
import os
import re
import resource
import socket
import struct
import threading
from collections import OrderedDict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import pyarrow as pa

from lakesift._decoder_formats import LIBRARIES, Library, Reader
from lakesift._decoder_store import LoopbackStore, StoredFile

_NUMBER = struct.Struct("<q")
_HEADER = struct.Struct("<qqq")
_LOADED, _READ, _REPLY, _NOT_LOADED, _FAILED = range(5)
# Each holds a file's metadata. Opening one again takes a few reads.
_MOST_IDLE_READERS = 256
_MOST_CALLS = 1024  # At once. More wait for their turn.
_LONGEST_MESSAGE = 500
# Lance would take any other for an option of its S3 client, even TOKEN or PROXY_URL.
_KEPT_VARIABLE = re.compile(r"HOME|PATH|TMPDIR|TZ|TZDIR|(LANCE|VORTEX)_\w+|\w+_THREADS")


class _Call:
    """One call's socket. The library's threads share it."""

    def __init__(self, connection: socket.socket) -> None:
        self._connection = connection
        self._lock = threading.RLock()

    def request(self) -> Any:
        return json.loads(self._receive(_NUMBER.unpack(self._receive(_NUMBER.size))[0]))

    def send(self, kind: int, content: bytes | pa.Buffer = b"") -> None:
        with self._lock:
            self._connection.sendall(_HEADER.pack(kind, 0, len(content)))
            if len(content):
                self._connection.sendall(content)

    def read_file(self, offset: int, size: int) -> bytes:
        with self._lock:
            self._connection.sendall(_HEADER.pack(_READ, offset, size))
            return self._receive(size)

    def _receive(self, size: int) -> bytes:
        data = b""
        while len(data) < size:
            part = self._connection.recv(size - len(data), socket.MSG_WAITALL)
            if not part:
                raise ConnectionError("the call has ended")
            data += part
        return data


def _serialize(table: pa.Table) -> pa.Buffer:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return sink.getvalue()


class _Decoder:
    def __init__(self) -> None:
        self._store = LoopbackStore()
        self._lock = threading.Lock()
        self._libraries: dict[str, Library] = {}
        # The key of each idle reader, the least recently used first.
        self._idle: OrderedDict[tuple[Reader, StoredFile], str] = OrderedDict()

    def serve(self, connection: socket.socket) -> None:
        with connection, contextlib.suppress(OSError):  # The call was cancelled.
            call = _Call(connection)
            call.send(*self._answer(call))

    def _answer(self, call: _Call) -> tuple[int, bytes | pa.Buffer]:
        request = call.request()
        try:
            library = self._library(request["format"])
        except Exception as error:
            return _NOT_LOADED, self._describe_error(error)
        call.send(_LOADED)
        try:
            with self._reader(library, request, call) as reader:
                if "rows" in request:
                    return _REPLY, _serialize(reader.read(*request["rows"]))
                return _REPLY, json.dumps({"rows": reader.rows, "names": reader.names}).encode()
        except BaseException as error:  # A panic in Rust is no Exception.
            return _FAILED, f"{library.name} cannot read it: ".encode() + self._describe_error(
                error
            )

    def _describe_error(self, error: BaseException) -> bytes:
        text = self._store.without_secret(str(error) or type(error).__name__)
        return " ".join(text.split())[:_LONGEST_MESSAGE].encode(errors="backslashreplace")

    def _library(self, file_format: str) -> Library:
        with self._lock:
            if file_format not in self._libraries:
                importlib.invalidate_caches()  # It may have been installed since the last try.
                self._libraries[file_format] = LIBRARIES[file_format](self._store)
            return self._libraries[file_format]

    @contextlib.contextmanager
    def _reader(self, library: Library, request: Any, call: _Call) -> Iterator[Reader]:
        """Lends a reader to one call, which supplies its bytes. One that fails is not kept."""
        with self._lock:
            keys = reversed(self._idle.items())
            idle = next((held for held, key in keys if key == request["key"]), None)
            if idle:
                del self._idle[idle]
        file = idle[1] if idle else self._store.new_file(request["size"])
        with self._store.serving(file, call.read_file):
            reader = idle[0] if idle else library.open(file.name, request["column"])
            yield reader
        with self._lock:
            self._idle[reader, file] = request["key"]
            if len(self._idle) > _MOST_IDLE_READERS:
                self._idle.popitem(last=False)


def _isolate() -> None:
    """Drops what it has inherited and must not use: descriptors, credentials and proxies."""
    for name in list(os.environ):
        if not _KEPT_VARIABLE.fullmatch(name):
            del os.environ[name]
    # A backtrace would be most of an error's text, and a core dump is no use to the engine.
    os.environ["RUST_BACKTRACE"] = os.environ["RUST_LIB_BACKTRACE"] = "0"
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    for descriptor in map(int, os.listdir("/proc/self/fd")):
        with contextlib.suppress(OSError):  # One was that of the listing.
            if descriptor > 2 and os.get_inheritable(descriptor):
                os.close(descriptor)


def main() -> None:
    try:
        _isolate()
        decoder = _Decoder()
        # Its threads never end: Vortex 0.70 can crash once a thread that has used it does.
        threads = ThreadPoolExecutor(_MOST_CALLS)
        control = socket.socket(fileno=0)
        while descriptors := socket.recv_fds(control, 1, 1)[1]:
            threads.submit(decoder.serve, socket.socket(fileno=descriptors[0]))
    finally:
        os._exit(0)  # Without waiting for calls, or for the libraries' threads.


if __name__ == "__main__":
    main()
