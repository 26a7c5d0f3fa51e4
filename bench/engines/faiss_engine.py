"""Faiss: one IVF-FLAT index in memory, the filter's bitmap made beforehand, and ids only."""

from pathlib import Path
from time import perf_counter
from typing import Any

import faiss
import numpy as np

from dataset import Dataset
from engines.base import Engine, Ids, Request, Search, Settings, default_lists
from workloads import Array, Filter, K


class Faiss(Engine):
    def version(self) -> str:
        return str(faiss.__version__)

    def index(self, table: Path, data: Dataset, kind: str) -> float:
        base = np.concatenate([piece["embedding"] for piece in data.pieces()])
        lists = data.workload.nlist or default_lists(data)
        start = perf_counter()
        index = faiss.index_factory(base.shape[1], f"IVF{lists},Flat")
        index.train(base)
        index.add(base)
        seconds = perf_counter() - start
        faiss.write_index(index, str(table / "index"))
        return seconds

    def open(self, table: Path, data: Dataset) -> None:
        self._data = data
        self._index = faiss.read_index(str(table / "index"))

    def lists(self) -> int:
        return int(self._index.nlist)

    def variants(self, where: Filter, batch: bool) -> list[Settings]:
        # Mode 0 divides the queries among threads, 1 the lists of a query, and 3 is a finer 0.
        return [{"parallel_mode": mode} for mode in (0, 3 if batch else 1)]

    def searcher(self, request: Request) -> Search:
        index, selector = self._index, None
        if request.where.column:
            bitmap = np.packbits(self._data.mask(request.where), bitorder="little")
            selector = faiss.IDSelectorBitmap(bitmap)
        parameters = faiss.SearchParametersIVF(sel=selector, nprobe=request.settings["nprobe"])
        mode, dimension = request.settings.get("parallel_mode", 0), index.d

        def search(queries: Array) -> Any:
            index.parallel_mode = mode
            return index.search(queries.reshape(-1, dimension), K, params=parameters)[1]

        return search

    def ids(self, answer: Any, count: int) -> Ids:
        return [[row for row in rows if row >= 0] for rows in answer.tolist()]


ENGINE = Faiss
