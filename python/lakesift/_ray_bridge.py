"""Runs the rounds of `lakesift --ray` on Ray. The command starts it, and cli/ray_bridge.h has the
messages, which cross the socket that is its standard input."""

from __future__ import annotations

import contextlib
import logging
import os
import signal
import socket
import struct
import sys
import warnings
from typing import BinaryIO

from lakesift import _errors, _native
from lakesift._ray import RayExecutor, scheduler_of

_NUMBER = struct.Struct("<q")
_FAILED = -1
# In the order of ErrorKind.
_KINDS = ("InvalidArgument", "NotFound", "Corrupt", "Unsupported", "Conflict", "IoError")


class _Channel:
    def __init__(self, stream: BinaryIO) -> None:
        self._stream = stream

    def read(self, size: int) -> bytes:
        data = self._stream.read(size)
        if len(data) < size:
            raise EOFError
        return data

    def number(self) -> int:
        return int(_NUMBER.unpack(self.read(_NUMBER.size))[0])

    def task(self) -> _native.Task:
        name, request = self.read(self.number()), self.read(self.number())
        inputs = [(self.number(), self.number()) for _ in range(self.number())]
        handoff_count, affinity = self.number(), self.number()
        return name.decode(), request, inputs, handoff_count, None if affinity < 0 else affinity

    def send(self, *values: int | bytes) -> None:
        for value in values:
            if isinstance(value, bytes):
                self._stream.writelines([_NUMBER.pack(len(value)), value])
            else:
                self._stream.write(_NUMBER.pack(value))
        self._stream.flush()


def _serve(channel: _Channel, concurrency: int | None) -> None:
    scheduler = scheduler_of(RayExecutor(concurrency))
    from lakesift._ray_scheduler import join_cluster

    join_cluster(logging_level=logging.ERROR, log_to_driver=False)
    channel.send(scheduler.settings()[0])
    while True:
        scheduler.run([channel.task() for _ in range(channel.number())], channel.send)


def main() -> None:
    # The command stops a round by this signal, even if it was started with the signal ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    warnings.simplefilter("ignore", FutureWarning)  # Ray's, which are for programmers.
    channel = _Channel(socket.socket(fileno=os.dup(0)).makefile("rwb"))  # type: ignore[arg-type]
    try:
        cache_dir, cache_dir_bytes, *concurrency = sys.argv[1:]
        with contextlib.suppress(_errors.InvalidArgument):  # The command goes without it too.
            _native.configure(None, None, os.fsencode(cache_dir), int(cache_dir_bytes))
        _serve(channel, int(concurrency[0]) if concurrency else None)
    except _errors.Error as error:
        # The command answers an error with the signal.
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        kinds = (n for n, name in enumerate(_KINDS) if isinstance(error, getattr(_errors, name)))
        channel.send(_FAILED, next(kinds, len(_KINDS) - 1), str(error).encode())
    except (EOFError, ConnectionError, KeyboardInterrupt):
        pass
    finally:
        signal.signal(signal.SIGINT, signal.SIG_IGN)


if __name__ == "__main__":
    main()
