"""lakesift, with default options throughout."""

from contextlib import suppress
from pathlib import Path
from time import perf_counter, sleep
from typing import Any

import lakesift
from dataset import Dataset
from engines.base import Engine, Ids, Request, Search, split_by_query
from workloads import Array, K

SETTLE_SECONDS = 60  # For deriving the codes of a table that has none, or loading a large index.


def works_in_background() -> bool:
    for name in Path("/proc/self/task").glob("*/comm"):
        with suppress(OSError):  # The thread has ended.
            if name.read_text().strip() == "lakesift-derive":
                return True
    return False


class Lakesift(Engine):
    def version(self) -> str:
        return lakesift.__version__

    def write(self, table: Path, data: Dataset) -> None:
        created = lakesift.create(table, data.reader())
        for column, kind in data.workload.scalar_indexes:
            created.create_index(column, kind)

    def index(self, table: Path, data: Dataset, kind: str) -> float:
        start = perf_counter()
        lakesift.open(table).create_index("embedding", kind)
        return perf_counter() - start

    def grow(self, table: Path, data: Dataset, kind: str) -> float:
        growth, rows = data.workload.growth, data.reader().read_all()
        size = len(rows) // growth.commits
        start = perf_counter()
        grown = lakesift.create(table, rows.slice(0, size), partition_by=growth.partition_by)
        for commits in range(1, growth.commits):
            if commits % growth.index_every == 0:
                grown.create_index("embedding", kind)
            last = commits == growth.commits - 1
            grown.append(rows.slice(commits * size, None if last else size))
        grown.create_index("embedding", kind)
        return perf_counter() - start

    def open(self, table: Path, data: Dataset) -> None:
        self._table = lakesift.open(table)

    def limit_cache(self, size: int) -> None:
        lakesift.configure(cache_bytes=size)

    def searcher(self, request: Request) -> Search:
        table, settings = self._table, dict(request.settings)
        where = table.prepare(request.where.sql) if request.prepared else request.where.sql
        return lambda query: table.search(query, K, where=where, select=["id"], **settings)

    def settle(self, request: Request, queries: Array) -> None:
        deadline = perf_counter() + SETTLE_SECONDS
        while perf_counter() < deadline:
            plan = self._table.explain(queries[0], K, **request.settings).to_dict()
            if plan["strategy"]["name"] != "doubling" and not works_in_background():
                return
            self._table.search(queries[0], K, select=[], **request.settings)
            sleep(0.1)

    def ids(self, answer: Any, count: int) -> Ids:
        if "_query" not in answer.column_names:
            return super().ids(answer, count)
        return split_by_query(answer["_query"].to_pylist(), answer["id"].to_pylist(), count)


ENGINE = Lakesift
