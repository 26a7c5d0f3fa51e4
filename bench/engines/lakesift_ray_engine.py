"""lakesift on Ray. Its settings are `workers`, where none means no Ray, and `on_driver`."""

import re
from pathlib import Path
from statistics import median
from time import perf_counter, process_time

import numpy as np
import pyarrow as pa

import lakesift
from dataset import Dataset
from engines.base import Request, Search
from engines.lakesift_engine import Lakesift
from engines.on_ray import OnRay
from workloads import SEED, K

SHARD_ROWS = 64
DIMENSION = 16


class LakesiftOnRay(OnRay, Lakesift):
    def open(self, table: Path, data: Dataset) -> None:
        super().open(table, data)
        self._searches.clear()

    def searcher(self, request: Request) -> Search:
        table, sql, workers = self._table, request.where.sql, request.settings.get("workers")
        executor = lakesift.RayExecutor(workers) if workers else None
        if request.settings.get("on_driver"):
            return lambda query: table.search(
                query, K, where=table.prepare(sql), select=["id"], executor=executor
            )
        return lambda query: table.search(query, K, where=sql, select=["id"], executor=executor)

    def set_options(self, options: dict[str, str]) -> None:
        self._table.set_options(options)

    def write_shards(self, table: Path, shards: int) -> None:
        """Tiny ones: the driver's work depends on their number, not on their size."""
        values = np.random.default_rng(SEED).random(shards * SHARD_ROWS * DIMENSION, np.float32)
        rows = {
            "id": np.arange(shards * SHARD_ROWS),
            "embedding": pa.FixedSizeListArray.from_arrays(values, DIMENSION),
        }
        options = {"global-index.row-count-per-shard": SHARD_ROWS, "ivf-flat.nlist": 1}
        lakesift.create(table, pa.table(rows)).create_index("embedding", options=options)

    def measure_driver(self, path: Path, shards: int) -> list[float]:
        """This process's CPU ms for a first and for a warm query, the latter's elapsed ms, and the
        MiB by which the process grew."""
        executor = lakesift.RayExecutor(rows_per_task=shards * SHARD_ROWS // self.threads)
        self.time_empty_rounds(5)
        queries = np.random.default_rng(SEED).random((31, DIMENSION), np.float32)
        resident, cpu, elapsed, table = _resident_mib(), [], [], None
        for query in queries:
            cpu_start, start = process_time(), perf_counter()
            table = table or lakesift.open(path)
            table.search(query, K, where="id >= 5", select=["_ROW_ID"], executor=executor)
            cpu.append(1000 * (process_time() - cpu_start))
            elapsed.append(1000 * (perf_counter() - start))
        return [cpu[0], median(cpu[1:]), median(elapsed[1:]), _resident_mib() - resident]


def _resident_mib() -> float:
    found = re.search(r"RssAnon:\s*(\d+) kB", Path("/proc/self/status").read_text())
    assert found is not None
    return int(found[1]) / 1024


ENGINE = LakesiftOnRay
