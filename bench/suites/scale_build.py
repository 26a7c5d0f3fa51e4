"""Ten times the rows: import and index.

One process streams the rows into a new table, then builds the scalar indexes and IVF-FLAT. One slow
flush can double the smaller table's time, so its figures are medians of three.
"""

from statistics import median

from engines.base import Engine
from report import Goal
from session import Session
from store import Table
from workloads import MILLION, TEN_MILLION

ORDER = 80


def run(session: Session) -> None:
    if not session.has("lakesift") or not session.workloads(TEN_MILLION):
        return
    store, report = session.store, session.report
    rows: list[list[str | float]] = []
    totals = []
    for workload, repeats in ((MILLION, 3), (TEN_MILLION, 1)):
        with store.worker("lakesift") as worker:
            tables = (Table(workload, "lakesift", None), Table(workload, "lakesift"))
            seconds = [
                median(store.build(table, worker, store.location(table)) for _ in range(repeats))
                for table in tables
            ]
            peak = worker.call(Engine.peak_memory) / 1e9
        rows.append([workload.name, *seconds, peak])
        totals.append(sum(seconds))
    header = ["workload", "import and scalar indexes, s", "vector index, s", "peak memory, GB"]
    report.figure_table(header, rows)
    report.check(Goal("time over that at 1M", 12, at_most=True), "10M", totals[1] / totals[0])
    report.check(Goal("peak memory, GB", 3, at_most=True), "10M", peak)
