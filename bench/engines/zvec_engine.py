"""zvec: HNSW on 8-bit vectors, inverted indexes, and the filter as a string."""

from importlib.metadata import version
from pathlib import Path
from time import perf_counter
from typing import Any

import zvec  # type: ignore[import-not-found]

from dataset import Dataset
from engines.base import Engine, Ids, Request, Search, Settings
from workloads import Array, K

LINKS = 24
EF_CONSTRUCTION = 100
LARGEST_EF = 2048  # zvec refuses more.
INSERTED_AT_ONCE = 1000


class Zvec(Engine):
    def __init__(self, threads: int) -> None:
        super().__init__(threads)
        zvec.init(query_threads=threads, optimize_threads=threads)

    def version(self) -> str:
        return version("zvec")

    def index(self, table: Path, data: Dataset, kind: str) -> float:
        """Writes the rows too: zvec changes its files in place, so tables cannot share them."""
        start = perf_counter()
        collection = zvec.create_and_open(str(table / "collection"), _schema(data))
        for batch in data.reader():
            for first in range(0, len(batch), INSERTED_AT_ONCE):
                rows = batch.slice(first, INSERTED_AT_ONCE).to_pylist()
                for status in collection.insert([_document(row) for row in rows]):
                    if not status.ok():
                        raise RuntimeError(f"a row was not inserted: {status}")
        collection.optimize()
        collection.close()
        return perf_counter() - start

    def open(self, table: Path, data: Dataset) -> None:
        option = zvec.CollectionOption(read_only=True)
        self._collection = zvec.open(str(table / "collection"), option)

    def effort(self) -> tuple[str, range]:
        return "ef", range(K, LARGEST_EF + 1)

    def ladder(self, kind: str) -> list[Settings]:
        return [{}, {"is_using_refiner": True}]

    def searcher(self, request: Request) -> Search:
        collection, where = self._collection, request.where.sql
        parameters = zvec.HnswQueryParam(**request.settings)

        def search(vector: Array) -> Any:
            # Its quickest way to the rows' keys, which makes no documents.
            query = zvec.Query(field_name="embedding", vector=vector, param=parameters)
            found = collection.query_internal_ids(query, topk=K, filter=where)
            return collection.resolve_internal_ids(found)

        return search

    def ids(self, answer: Any, count: int) -> Ids:
        return [[int(key) for key in answer if key is not None]]

    def answers(self, request: Request, queries: Array) -> Ids:
        return self.time_each(request, queries)[1]


def _schema(data: Dataset) -> Any:
    fields = [
        zvec.FieldSchema(
            column,
            zvec.DataType.INT64,
            index_param=zvec.InvertIndexParam(enable_range_optimization=kind == "btree"),
        )
        for column, kind in data.workload.scalar_indexes
    ]
    graph = zvec.HnswIndexParam(
        metric_type=zvec.MetricType.L2,
        m=LINKS,
        ef_construction=EF_CONSTRUCTION,
        quantize_type=zvec.QuantizeType.INT8,
    )
    dimension = data.queries().shape[1]
    vectors = zvec.VectorSchema(
        "embedding", zvec.DataType.VECTOR_FP32, dimension, index_param=graph
    )
    return zvec.CollectionSchema("rows", fields=fields, vectors=vectors)


def _document(row: dict[str, Any]) -> Any:
    key, vector = row.pop("id"), row.pop("embedding")
    return zvec.Doc(id=str(key), vectors={"embedding": vector}, fields=row)


ENGINE = Zvec
