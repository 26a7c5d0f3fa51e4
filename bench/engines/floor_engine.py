"""The floor of the needle workload: floor.cc, compiled for this machine."""

import ctypes
import os
import subprocess
import sys
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np

from dataset import Dataset
from engines.base import Engine, Ids, Request, Search
from workloads import Array, K

SOURCE = Path(__file__).parent.parent / "floor.cc"
PREFIX = Path(sys.prefix)


class Floor(Engine):
    def version(self) -> str:
        output = subprocess.check_output([_compiler(), "--version"], text=True)
        return output.splitlines()[0]

    def index(self, table: Path, data: Dataset, kind: str) -> float:
        flags = ["-std=c++20", "-O3", "-march=native", "-fopenmp", "-shared", "-fPIC"]
        paths = [f"-I{PREFIX / 'include'}", f"-Wl,-rpath,{PREFIX / 'lib'}"]
        start = perf_counter()
        subprocess.run([_compiler(), *flags, *paths, SOURCE, "-o", table / "floor.so"], check=True)
        return perf_counter() - start

    def open(self, table: Path, data: Dataset) -> None:
        (self._rows,) = data.pieces()
        self._library = ctypes.CDLL(str(table / "floor.so"))
        self._base = _aligned(self._rows["embedding"])

    def searcher(self, request: Request) -> Search:
        library, where = self._library, request.where
        base, words = self._base.ctypes, ctypes.c_size_t(self._base.size)
        if not where.column:
            return lambda query: library.ReadAll(base, words)
        rows = np.flatnonzero(where.mask(self._rows)).astype(np.uint32)
        allowed, count = rows.ctypes, ctypes.c_size_t(len(rows))

        def score(query: Array) -> Any:
            nearest = (ctypes.c_int64 * K)()
            library.ScoreRows(base, allowed, count, query.ctypes, nearest)
            return nearest

        if where.op != "LIKE":
            return score
        names = "".join(self._rows[where.column].tolist()).encode()
        text = _aligned(np.frombuffer(names + bytes(128), np.uint8)).ctypes
        size, word = ctypes.c_size_t(len(names)), str(where.value).strip("%").encode()

        def scan_and_score(query: Array) -> Any:
            library.CountCandidates(text, size, word)
            return score(query)

        return scan_and_score

    def ids(self, answer: Any, count: int) -> Ids:
        return [[] if isinstance(answer, int) else list(answer)]


def _compiler() -> str:
    bundled = sorted(PREFIX.glob("bin/*-conda-linux-gnu-g++"))
    return str(bundled[0]) if bundled else os.environ.get("CXX", "c++")


def _aligned(values: Array) -> Array:
    """A copy that starts on a cache line."""
    room = np.empty(values.nbytes + 64, np.uint8)
    start = -room.ctypes.data % 64
    copy = room[start : start + values.nbytes].view(values.dtype)
    copy[:] = values.reshape(-1)
    return copy


ENGINE = Floor
