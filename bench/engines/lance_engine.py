"""Lance, on its own format, with the filter applied before the search."""

from datetime import timedelta
from pathlib import Path
from time import perf_counter
from typing import Any

import lance
import pyarrow as pa

from dataset import Dataset, to_batch, to_columns
from engines.access_lists import AccessListEngine
from engines.base import (
    Ids,
    Request,
    Search,
    Settings,
    default_lists,
    seconds_of,
    split_by_query,
)
from workloads import Array, Columns, Filter, K


class Lance(AccessListEngine):
    def version(self) -> str:
        return str(lance.__version__)

    def write(self, table: Path, data: Dataset) -> None:
        dataset = lance.write_dataset(data.reader(), table)
        for column, kind in data.workload.scalar_indexes:
            dataset.create_scalar_index(column, kind.upper())

    def write_indexing_groups(self, table: Path, rows: pa.Table) -> None:
        lance.write_dataset(rows, table).create_scalar_index("groups", "LABEL_LIST")

    def index(self, table: Path, data: Dataset, kind: str) -> float:
        lists = _lists(data)
        start = perf_counter()
        lance.dataset(table).create_index("embedding", "IVF_FLAT", num_partitions=lists)
        return perf_counter() - start

    def open(self, table: Path, data: Dataset) -> None:
        self._data = data
        self._dataset = lance.dataset(table)

    def index_key(self) -> None:
        self._dataset.create_scalar_index("id", "BTREE")

    def time_upsert(self, rows: Columns) -> float:
        data = pa.table(to_batch(rows))
        merge = self._dataset.merge_insert("id")
        merge = merge.when_matched_update_all().when_not_matched_insert_all()
        return seconds_of(lambda: merge.execute(data))

    def time_maintenance(self) -> dict[str, float]:
        dataset = self._dataset
        return {
            "compact_files": seconds_of(dataset.optimize.compact_files),
            "optimize_indices": seconds_of(dataset.optimize.optimize_indices),
            "cleanup_old_versions": seconds_of(lambda: dataset.cleanup_old_versions(timedelta(0))),
        }

    def count(self) -> int:
        return int(self._dataset.count_rows())

    def rows(self, where: str | None) -> Columns:
        return to_columns(self._dataset.to_table(filter=where))

    def load(self) -> None:
        for index in self._dataset.describe_indices():
            self._dataset.prewarm_index(index.name)

    def lists(self) -> int:
        return _lists(self._data)

    def variants(self, where: Filter, batch: bool) -> list[Settings]:
        variants: list[Settings] = [{}, {"use_index": False}]
        return [*variants, {"use_scalar_index": False}] if where.column else variants

    def searcher(self, request: Request) -> Search:
        settings = request.settings
        nearest = {"column": "embedding", "k": K, "use_index": settings.get("use_index", True)}
        if "nprobe" in settings:
            nearest["nprobes"] = settings["nprobe"]
        options = {
            "columns": ["id", "_distance"],
            "filter": request.where.sql,
            "prefilter": True,
            "use_scalar_index": settings.get("use_scalar_index", True),
        }

        def search(query: Array) -> Any:
            return self._dataset.to_table(nearest=nearest | {"q": query}, **options)

        return search

    def ids(self, answer: Any, count: int) -> Ids:
        if "query_index" not in answer.column_names:
            return super().ids(answer, count)
        return split_by_query(answer["query_index"].to_pylist(), answer["id"].to_pylist(), count)


def _lists(data: Dataset) -> int:
    """A workload of a fixed shape has as many lists as in all of upstream's shards."""
    workload = data.workload
    if workload.nlist is None or workload.shard_rows is None:
        return default_lists(data)
    return workload.nlist * sum(len(p["id"]) for p in data.pieces()) // workload.shard_rows


ENGINE = Lance
