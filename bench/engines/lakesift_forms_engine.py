"""lakesift's other forms of search, from Python and from SQL in one process."""

from collections.abc import Sequence
from pathlib import Path
from time import perf_counter

import numpy as np

import lakesift
from dataset import Dataset, to_batch
from engines.base import Ids, Settings, split_by_query
from engines.lakesift_engine import Lakesift
from workloads import Array, Columns, K


class LakesiftForms(Lakesift):
    def write_with_columns(self, table: Path, data: Dataset, more: Columns) -> None:
        (piece,) = data.pieces()
        lakesift.create(table, to_batch({**piece, **more})).create_index("embedding")

    def open(self, table: Path, data: Dataset) -> None:
        """`table` is in the folder `db.db` of a warehouse."""
        import lakesift_sql  # Every run imports this file, and most need no SQL.

        super().open(table, data)
        self._connection, self._name = lakesift_sql.connect(table.parents[1]), table.name

    def time_singles(self, queries: Array, each: Sequence[Settings]) -> tuple[list[float], Ids]:
        """Each query has arguments of its own."""
        times, answers = [], []
        for query, arguments in zip(queries, each, strict=True):
            start = perf_counter()
            answers.append(self._table.search(query, select=["id"], **arguments))
            times.append(perf_counter() - start)
        return times, [answer["id"].to_pylist() for answer in answers]

    def time_own_filters(self, queries: Array, where: str, values: Columns) -> tuple[float, Ids]:
        """Without `where`, the batch has no filter."""
        rows = list(zip(*(column.tolist() for column in values.values()), strict=True))
        start = perf_counter()
        answer = self._table.search(
            queries, K, where=where or None, query_params=rows or None, select=["id"]
        )
        return perf_counter() - start, self.ids(answer, len(queries))

    def time_join(self, queries: Array, where: str, values: Columns) -> tuple[float, Ids]:
        """Registering the queries is part of the time."""
        left = to_batch({"n": np.arange(len(queries)), "vec": queries, **values})
        start = perf_counter()
        self._connection.register("q", left)
        answer = self._connection.sql(
            "SELECT q.n, r.id FROM q CROSS JOIN LATERAL "
            f"vector_search('db.{self._name}', 'embedding', q.vec, {K}) r WHERE {where}"
        )
        seconds = perf_counter() - start
        numbers, ids = answer["n"].to_pylist(), answer["id"].to_pylist()
        return seconds, split_by_query(numbers, ids, len(queries))


ENGINE = LakesiftForms
