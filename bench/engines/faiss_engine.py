"""Faiss: one index in memory, the filter's bitmap made beforehand, and ids only."""

from pathlib import Path
from time import perf_counter
from typing import Any

import faiss
import numpy as np

from dataset import Dataset
from engines.base import Engine, Ids, Request, Search, Settings
from workloads import Filter, K

FACTORIES = {
    "ivf-flat": "IVF{lists},Flat",
    "pq-fastscan": "IVF{lists},PQ{pairs}x4fs,RFlat",
    "rabitq-fastscan": "RR,IVF{lists},RaBitQfs,RFlat",
    "hnsw-sq8": "HNSW32,SQ8",
}
# Candidates that are reranked, over K. RaBitQ has half the bits, and may need more.
K_FACTORS = {"pq-fastscan": (5,), "rabitq-fastscan": (5, 10, 20)}
LARGEST_EF = 2048


class Faiss(Engine):
    def version(self) -> str:
        return str(faiss.__version__)

    def index(self, table: Path, data: Dataset, kind: str) -> float:
        base = np.concatenate([piece["embedding"] for piece in data.pieces()])
        rows, dimension = base.shape
        lists = data.workload.nlist or round(rows**0.5)
        factory = FACTORIES[kind].format(lists=lists, pairs=dimension // 2)
        start = perf_counter()
        index = faiss.index_factory(dimension, factory)
        index.train(base)
        index.add(base)
        seconds = perf_counter() - start
        faiss.write_index(index, str(table / "index"))
        return seconds

    def open(self, table: Path, data: Dataset) -> None:
        self._data = data
        self._index = faiss.read_index(str(table / "index"))
        self._ivf = faiss.try_extract_index_ivf(self._index)

    def effort(self) -> tuple[str, range]:
        if self._ivf is None:
            return "ef", range(K, LARGEST_EF + 1)
        return "nprobe", range(1, self._ivf.nlist + 1)

    def ladder(self, kind: str) -> list[Settings]:
        return [{"k_factor": factor} for factor in K_FACTORS.get(kind, ())] or [{}]

    def variants(self, where: Filter, batch: bool) -> list[Settings]:
        if not isinstance(self._index, faiss.IndexIVFFlat):
            # The others gain nothing from threads within one query, and pay for waking them.
            return [{} if batch else {"threads": 1}]
        # Mode 0 divides the queries among threads, 1 the lists of a query, and 3 is a finer 0.
        return [{}, {"parallel_mode": 3}] if batch else [{"threads": 1}, {"parallel_mode": 1}]

    def configure(self, settings: Settings) -> None:
        faiss.omp_set_num_threads(settings.get("threads", self.threads))
        if self._ivf is not None:
            self._ivf.parallel_mode = settings.get("parallel_mode", 0)

    def searcher(self, request: Request) -> Search:
        index, settings, selector = self._index, request.settings, None
        if request.where.column:
            bitmap = np.packbits(self._data.mask(request.where), bitorder="little")
            selector = faiss.IDSelectorBitmap(bitmap)
        if self._ivf is None:
            parameters = faiss.SearchParametersHNSW(sel=selector, efSearch=settings["ef"])
        else:
            parameters = faiss.SearchParametersIVF(sel=selector, nprobe=settings["nprobe"])
        if "k_factor" in settings:
            parameters = faiss.IndexRefineSearchParameters(
                k_factor=settings["k_factor"], base_index_params=parameters
            )
        dimension = index.d
        return lambda queries: index.search(queries.reshape(-1, dimension), K, params=parameters)[1]

    def ids(self, answer: Any, count: int) -> Ids:
        return [[row for row in rows if row >= 0] for rows in answer.tolist()]


ENGINE = Faiss
