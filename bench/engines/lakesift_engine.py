"""lakesift, with default options throughout."""

from contextlib import suppress
from datetime import timedelta
from pathlib import Path
from time import perf_counter, sleep
from typing import Any

import numpy as np
import pyarrow as pa

import lakesift
from dataset import Dataset, to_batch, to_columns
from engines.access_lists import AccessListEngine
from engines.base import Ids, Request, Search, seconds_of, split_by_query
from workloads import SEED, Array, Columns, K

SETTLE_SECONDS = 60  # For deriving the codes of a table that has none, or loading a large index.


def works_in_background() -> bool:
    for name in Path("/proc/self/task").glob("*/comm"):
        with suppress(OSError):  # The thread has ended.
            if name.read_text().strip() == "lakesift-derive":
                return True
    return False


class Lakesift(AccessListEngine):
    def version(self) -> str:
        return lakesift.__version__

    def write(self, table: Path, data: Dataset) -> None:
        created = lakesift.create(table, data.reader())
        for column, kind in data.workload.scalar_indexes:
            created.create_index(column, kind)

    def write_indexing_groups(self, table: Path, rows: pa.Table) -> None:
        lakesift.create(table, rows).create_index("groups")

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

    def index_key(self) -> None:
        self._table.create_index("id", "btree")

    def time_upsert(self, rows: Columns) -> float:
        data = pa.table(to_batch(rows))
        return seconds_of(lambda: self._table.upsert(data, "id"))

    def time_maintenance(self) -> dict[str, float]:
        return {
            "compact": seconds_of(self._table.compact),
            "expire": seconds_of(lambda: self._table.expire(older_than=timedelta(0))),
        }

    def count(self) -> int:
        return self._table.count()

    def rows(self, where: str | None) -> Columns:
        return to_columns(self._table.scan(where=where).read_all())

    def use_disk_cache(self, directory: Path) -> None:
        lakesift.configure(cache_dir=directory)

    def limit_cache(self, size: int) -> None:
        lakesift.configure(cache_bytes=size)

    def searcher(self, request: Request) -> Search:
        table, settings = self._table, dict(request.settings)
        where = table.prepare(request.where.sql) if request.prepared else request.where.sql
        settings.setdefault("select", ["id"])
        return lambda query: table.search(query, K, where=where, **settings)

    def open_with_staleness(self, table: Path, seconds: float) -> None:
        self._table = lakesift.open(table, max_staleness=timedelta(seconds=seconds))

    def append_like(self, data: Dataset, rows: int) -> None:
        """Appends the workload's first rows once more."""
        self._table.append(data.reader().read_next_batch().slice(0, rows))

    def index_new_rows(self) -> None:
        self._table.create_index("embedding")

    def commit_and_search(self, table: Path, columns: int, commits: int) -> int:
        """Makes a table by one-row commits, and searches it for all columns after each.

        Returns the growth of the peak memory, in bytes.
        """
        rng = np.random.default_rng(SEED)

        def row() -> pa.Table:
            values = {f"c{n}": [value] for n, value in enumerate(rng.random(columns))}
            return pa.table({**values, "embedding": [rng.random(16, np.float32)]})

        first = row()  # pyarrow imports pandas for this, which is not the engine's memory.
        before = self.peak_memory()
        grown = lakesift.create(table, first)
        for _ in range(commits):
            grown.append(row())
            grown.search(rng.random(16, np.float32), K)
        return self.peak_memory() - before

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
