"""Runs one engine in a process of its own, and calls it from the benchmark's process."""

import ctypes
import importlib
import os
import pickle
import signal
import subprocess
import sys
import traceback
from collections.abc import Callable
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from engines.base import Engine

P = ParamSpec("P")
R = TypeVar("R")

PR_SET_PDEATHSIG = 1
THREAD_VARIABLES = (
    "LAKESIFT_THREADS",
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "RAYON_NUM_THREADS",
    "LANCE_CPU_THREADS",
)
# Settings that would hold an engine away from its defaults.
UNSET_VARIABLES = (
    "OPENBLAS_CORETYPE",
    "OPENBLAS_L2_SIZE",
    "LAKESIFT_CACHE_BYTES",
    "LAKESIFT_CACHE_DIR",
)


class EngineError(Exception):
    """An engine raised an exception or died."""


class Worker:
    """A process that holds `engines.<engine>_engine.ENGINE`, confined to `threads` cores.

    It is stopped between calls, so that its spinning threads take nothing from the next engine.
    """

    def __init__(self, engine: str, python: str, threads: int) -> None:
        environment = {k: v for k, v in os.environ.items() if k not in UNSET_VARIABLES}
        environment |= dict.fromkeys(THREAD_VARIABLES, str(threads))
        environment["LANCEDB_LOG"] = "error"  # It would print two warnings for each hybrid search.
        if python != sys.executable:
            environment.pop("PYTHONPATH", None)
        cores = sorted(os.sched_getaffinity(0))[:threads]
        self._engine = engine
        self._process = subprocess.Popen(
            [python, __file__, engine, str(threads)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=environment,
            preexec_fn=lambda: os.sched_setaffinity(0, cores),
        )

    def call(
        self, method: Callable[Concatenate[Any, P], R], *args: P.args, **kwargs: P.kwargs
    ) -> R:
        """Calls the engine's method of the same name as `method`, such as `Engine.open`."""
        assert self._process.stdin is not None and self._process.stdout is not None
        try:
            self._process.send_signal(signal.SIGCONT)
            pickle.dump((method.__name__, args, kwargs), self._process.stdin)
            self._process.stdin.flush()
            reply: tuple[str | None, R] = pickle.load(self._process.stdout)
        except (EOFError, BrokenPipeError):
            raise EngineError(f"{self._engine} ended with status {self._process.wait()}") from None
        self._process.send_signal(signal.SIGSTOP)
        if reply[0] is not None:
            raise EngineError(f"{self._engine}: {reply[0]}")
        return reply[1]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._process.kill()
        self._process.communicate()


def serve(name: str, threads: int) -> None:
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
    # Whatever an engine prints must stay out of the replies.
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    engine: Engine = importlib.import_module(f"engines.{name}_engine").ENGINE(threads)
    requests = os.fdopen(0, "rb")
    while requests.peek(1):
        method, args, kwargs = pickle.load(requests)
        try:
            pickle.dump((None, getattr(engine, method)(*args, **kwargs)), replies)
        except Exception as error:
            traceback.print_exc()
            pickle.dump((f"{type(error).__name__}: {error}", None), replies)
        replies.flush()


if __name__ == "__main__":
    serve(sys.argv[1], int(sys.argv[2]))
