"""LanceDB, with its native full-text index and the filter applied before the search."""

import asyncio
from pathlib import Path
from typing import Any

import lancedb
from lancedb import index

from dataset import Dataset
from engines.base import Ids, Request, Search, Settings, default_lists, seconds_of
from engines.text import TextEngine, TextSearch
from gloss_texts import rows_with_text
from store import FLAT, FULL_TEXT, GRAPH
from workloads import Array, Filter, K

NAME = "rows"
LINKS = 24
EF_CONSTRUCTION = 100
LARGEST_EF = 2048


class LanceDb(TextEngine):
    def version(self) -> str:
        return str(lancedb.__version__)

    def write(self, table: Path, data: Dataset) -> None:
        created = lancedb.connect(table).create_table(NAME, rows_with_text(data))
        for column, kind in data.workload.scalar_indexes:
            created.create_index(
                column, config=index.BTree() if kind == "btree" else index.Bitmap()
            )

    def index(self, table: Path, data: Dataset, kind: str) -> float:
        opened = lancedb.connect(table).open_table(NAME)
        seconds = seconds_of(lambda: opened.create_index("text", config=index.FTS()))
        if kind == FULL_TEXT:
            return seconds
        lists = default_lists(data)
        config = {
            FLAT: index.IvfFlat(num_partitions=lists),
            "ivf-sq8": index.IvfSq(num_partitions=lists),
            "ivf-rabitq": index.IvfRq(num_partitions=lists),
            GRAPH: index.HnswSq(num_partitions=1, m=LINKS, ef_construction=EF_CONSTRUCTION),
        }[kind]
        return seconds_of(lambda: opened.create_index("embedding", config=config))

    def open(self, table: Path, data: Dataset) -> None:
        self._data, self._wait = data, asyncio.new_event_loop().run_until_complete
        self._table = lancedb.connect(table).open_table(NAME)
        self._async_table = self._wait(self._wait(lancedb.connect_async(table)).open_table(NAME))

    def load(self) -> None:
        for built in self._table.list_indices():
            self._table.prewarm_index(built.name)
            self._wait(self._async_table.prewarm_index(built.name))

    def lists(self) -> int:
        return default_lists(self._data)

    def effort(self) -> tuple[str, range]:
        if any("hnsw" in built.index_type.lower() for built in self._table.list_indices()):
            return "ef", range(K, LARGEST_EF + 1)
        return super().effort()

    def ladder(self, kind: str) -> list[Settings]:
        return [{}] if kind == FLAT else [{}, *({"refine_factor": n} for n in (2, 4, 8))]

    def variants(self, where: Filter, batch: bool) -> list[Settings]:
        return [
            {"async": is_async, "bypass_vector_index": bypass}
            for is_async in (False, True)
            for bypass in (False, True)
        ]

    def searcher(self, request: Request) -> Search:
        def search(vector: Array) -> Any:
            query = _with_effort(self._table.search(vector), request.settings)
            return _limited(query, request, ["id", "_distance"]).to_arrow()

        return search

    def answers(self, request: Request, queries: Array) -> Ids:
        return self.time_each(request, queries)[1]

    def text_searcher(self, request: Request) -> TextSearch:
        settings = request.settings

        def finished(query: Any, is_hybrid: bool) -> Any:
            if is_hybrid:
                return _limited(_with_effort(query, settings), request, ["id"]).to_arrow()
            return _limited(query, request, ["id", "_score"]).to_arrow()

        def search(text: str, vector: Array | None) -> Any:
            if vector is None:
                return finished(self._table.search(text, query_type="fts"), False)
            query = self._table.search(query_type="hybrid", vector_column_name="embedding")
            return finished(query.vector(vector).text(text), True)

        def search_async(text: str, vector: Array | None) -> Any:
            query = self._async_table.query().nearest_to_text(text)
            if vector is not None:
                query = query.nearest_to(vector).column("embedding")
            return self._wait(finished(query, vector is not None))

        return search_async if settings.get("async") else search


def _with_effort(query: Any, settings: Settings) -> Any:
    if settings.get("bypass_vector_index"):
        return query.bypass_vector_index()
    refine = settings.get("refine_factor")
    if refine:
        query = query.refine_factor(refine)
    if "ef" in settings:
        return query.ef(max(settings["ef"], K * (refine or 1)))  # It refuses fewer.
    return query.nprobes(settings["nprobe"])


def _limited(query: Any, request: Request, columns: list[str]) -> Any:
    """Both of its interfaces filter first by default."""
    query = query.select(columns).limit(K)
    return query.where(request.where.sql) if request.where.sql else query


ENGINE = LanceDb
