"""What the SQL engines share: a single query is a literal, and a batch is a lateral join."""

from abc import abstractmethod
from pathlib import Path
from typing import Any

import pyarrow as pa

from dataset import Dataset
from engines.base import Engine, Ids, Request, Search, split_by_query
from workloads import Array, K


class SqlEngine(Engine):
    @abstractmethod
    def connect(self, warehouse: Path) -> None: ...

    @abstractmethod
    def register(self, name: str, rows: pa.RecordBatch) -> None: ...

    @abstractmethod
    def sql(self, text: str) -> pa.Table: ...

    def open(self, table: Path, data: Dataset) -> None:
        """`table` is in the folder `db.db` of a warehouse."""
        self._call = f"vector_search('paimon.db.{table.name}', 'embedding'"
        self._nprobe = None
        self.connect(table.parents[1])

    def searcher(self, request: Request) -> Search:
        where = f" WHERE {request.where.sql}" if request.where.sql else ""

        def search(query: Array) -> pa.Table:
            if (nprobe := request.settings.get("nprobe")) != self._nprobe:
                self.sql(f"SET 'paimon.ivf.nprobe' = '{nprobe}'")
                self._nprobe = nprobe
            if query.ndim == 1:
                return self.sql(f"SELECT id FROM {self._call}, '{query.tolist()}', {K}){where}")
            vectors = pa.FixedSizeListArray.from_arrays(query.reshape(-1), query.shape[1])
            self.register("q", pa.record_batch({"n": range(len(query)), "vec": vectors}))
            lateral = f"q CROSS JOIN LATERAL {self._call}, q.vec, {K}) r"
            return self.sql(f"SELECT q.n, r.id FROM {lateral}{where}")

        return search

    def ids(self, answer: Any, count: int) -> Ids:
        if "n" not in answer.column_names:
            return super().ids(answer, count)
        return split_by_query(answer["n"].to_pylist(), answer["id"].to_pylist(), count)
