"""The driver on Ray, by the number of shards.

A filtered single query in 2 tasks, from a new process. CPU time and memory are the driver's alone;
the first query includes opening the table and reading each shard's header.
"""

from dataset import log, making
from engines.lakesift_ray_engine import LakesiftOnRay
from ray_workers import on_ray
from session import Session

ORDER = 91
SHARDS = (10, 100, 1000, 10_000)


def run(session: Session) -> None:
    if not session.has("lakesift"):
        return
    rows: list[list[str | float]] = []
    for shards in SHARDS:
        path = session.store.root / "tables/lakesift" / f"shards-{shards}"
        if not path.exists():
            log(f"building a table of {shards:,} shards")
            with making(path) as partial, session.store.worker("lakesift_ray") as writer:
                writer.call(LakesiftOnRay.write_shards, partial, shards)
        with on_ray(session, "lakesift") as worker:
            rows.append([f"{shards:,}", *worker.call(LakesiftOnRay.measure_driver, path, shards)])
    header = ["Shards", "First query, CPU ms", "Warm, CPU ms", "Warm, elapsed ms", "Memory, MiB"]
    session.report.figure_table(header, rows)
