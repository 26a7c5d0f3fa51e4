"""pypaimon, with paimon-vindex."""

import shutil
from bisect import bisect_left
from contextlib import closing, suppress
from functools import partial
from importlib import import_module
from importlib.metadata import version
from pathlib import Path
from statistics import median
from time import perf_counter
from typing import Any

import pyarrow as pa
from paimon_vindex import SearchParams, VectorIndexReader
from pypaimon import CatalogFactory, Schema
from pypaimon.table.file_store_table import FileStoreTable

from dataset import Dataset
from engines.base import Engine, Ids, Request, Search, Settings, seconds_of
from workloads import Array, K, recall

PREDICATES = {"=": "equal", "<": "less_than", ">=": "greater_or_equal", "LIKE": "like"}
DISKANN_FILES = "index/vector-diskann-*"
L_SEARCHES = range(K, 2049)

# What a first query would import; a cold time excludes imports.
LATE_IMPORTS = (
    "pypaimon.branch.filesystem_branch_manager",
    "pypaimon.filesystem.local_file_io",
    "pypaimon.globalindex.bitmap.lazy_filtered_bitmap_reader",
    "pypaimon.globalindex.btree.lazy_filtered_btree_reader",
    "pypaimon.globalindex.lumina.lumina_vector_global_index_reader",
    "pypaimon.globalindex.vindex.vindex_vector_global_index_reader",
    "pypaimon.read.reader.parquet_page_index_reader",
)


class FileInMemory:
    def __init__(self, path: Path) -> None:
        self._content = path.read_bytes()

    def pread_many(self, ranges: list[tuple[int, int]]) -> list[bytes]:
        return [self._content[start : start + size] for start, size in ranges]


class Pypaimon(Engine):
    def __init__(self, threads: int) -> None:
        super().__init__(threads)
        for module in LATE_IMPORTS:
            with suppress(ModuleNotFoundError):
                import_module(module)

    def version(self) -> str:
        return f"{version('pypaimon')}, paimon-vindex {version('paimon-vindex')}"

    def write(self, table: Path, data: Dataset) -> None:
        warehouse = table.with_name(table.name + ".warehouse")
        shutil.rmtree(warehouse, ignore_errors=True)
        catalog = CatalogFactory.create({"warehouse": str(warehouse)})
        catalog.create_database("db", False)
        options = {
            "row-tracking.enabled": "true",
            "data-evolution.enabled": "true",
            "file.format": "parquet",
            "fields.embedding.distance.metric": "l2",
        }
        rows = data.reader().read_all()
        catalog.create_table(
            "db.t", Schema.from_pyarrow_schema(rows.schema, options=options), False
        )
        builder = catalog.get_table("db.t").new_batch_write_builder()
        with closing(builder.new_write()) as write, closing(builder.new_commit()) as commit:
            write.write_arrow(rows)
            commit.commit(write.prepare_commit())
        for column, kind in data.workload.scalar_indexes:
            catalog.get_table("db.t").create_global_index(column, index_type=kind)
        (warehouse / "db.db" / "t").rename(table)
        shutil.rmtree(warehouse)

    def index(self, table: Path, data: Dataset, kind: str) -> float:
        options = {
            "global-index.build.parallelism": self.threads,
            "global-index.row-count-per-shard": data.workload.shard_rows,
            f"{kind}.nlist": data.workload.nlist,
        }
        start = perf_counter()
        FileStoreTable.from_path(str(table)).create_global_index(
            "embedding", index_type=kind, options={k: str(v) for k, v in options.items() if v}
        )
        return perf_counter() - start

    def open(self, table: Path, data: Dataset) -> None:
        self._nlist, self._path = data.workload.nlist, table
        self._table = FileStoreTable.from_path(str(table)).copy(
            {
                "global-index.filter.refine-from-data": "true",
                "global-index.thread-num": str(self.threads),
            }
        )

    def lists(self) -> int:
        return self._nlist or 256  # Upstream's choice for its shards of 60,000 to 100,000 rows.

    def effort(self) -> tuple[str, range]:
        has_graphs = any(self._path.glob(DISKANN_FILES))
        return ("l_search", L_SEARCHES) if has_graphs else super().effort()

    def ladder(self, kind: str) -> list[Settings]:
        factors = () if kind == "ivf-flat" else (2, 4, 8, 16, 32, 64)
        return [{}, *({"refine_factor": factor} for factor in factors)]

    def searcher(self, request: Request) -> Search:
        settings = dict(request.settings)

        def find(query: Array) -> Any:
            builder = self._table.new_vector_search_builder()
            builder = self._configure(builder, Request(request.where, settings), K)
            try:
                return builder.with_query_vector(query.tolist()).execute_local()
            except RuntimeError as error:
                # Its IVF-PQ search fails if the probed lists of a shard hold too few allowed rows.
                if "length mismatch" not in str(error) or settings["nprobe"] >= self.lists():
                    raise
                settings["nprobe"] *= 2
                return find(query)

        def search(query: Array) -> pa.Table:
            found = find(query)
            reading = self._table.new_read_builder().with_projection(["id"])
            splits = reading.new_scan().with_global_index_result(found).plan().splits()
            return reading.new_read().to_arrow(splits)

        return search

    def answers(self, request: Request, queries: Array) -> Ids:
        # Ids equal row ids, and refining keeps every true neighbour that is among its candidates.
        # So the candidates have the same recall as the answer, and no row need be read.
        settings = dict(request.settings)
        limit = K * settings.pop("refine_factor", 1)
        builder = self._table.new_batch_vector_search_builder()
        builder = self._configure(builder, Request(request.where, settings), limit)
        found = builder.with_query_vectors(queries.tolist()).execute_batch_local()
        return [list(result.results()) for result in found]

    def time_graph(
        self, table: Path, queries: Array, truth: Array, target: float
    ) -> tuple[int, float, float]:
        (file,) = table.glob(DISKANN_FILES)
        with VectorIndexReader(FileInMemory(file)) as reader:
            reader.optimize_for_search()

            def recall_at(l_search: int) -> float:
                params = SearchParams.diskann(K, l_search)
                return recall((reader.search(query, params)[0] for query in queries), truth)

            l_search = L_SEARCHES[bisect_left(L_SEARCHES[:-1], target, key=recall_at)]
            reached, params = recall_at(l_search), SearchParams.diskann(K, l_search)
            times = [seconds_of(partial(reader.search, query, params)) for query in queries]
            return l_search, reached, median(times)

    def _configure(self, builder: Any, request: Request, limit: int) -> Any:
        kind = "diskann" if "l_search" in request.settings else "ivf"
        options = {f"{kind}.{name}": str(value) for name, value in request.settings.items()}
        builder = builder.with_vector_column("embedding").with_limit(limit).with_options(options)
        where = request.where
        if not where.column:
            return builder
        predicates = self._table.new_read_builder().new_predicate_builder()
        compare = getattr(predicates, PREDICATES[where.op])
        return builder.with_filter(compare(where.column, where.value))


ENGINE = Pypaimon
