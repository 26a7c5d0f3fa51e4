"""Bounded memory.

An exact search of 200k x 768, half of which match, with a cache of 128 MB; and default searches of
`million` with a cache a tenth the size of its vector index. Growth is the process's peak resident
memory less that before the table was opened.
"""

from statistics import median

from engines.base import Engine, Request
from report import Goal
from session import Session
from store import Table
from tuning import TARGET
from workloads import MILLION, NONE, TAG, TENTH, WIDE, recall

ORDER = 91
HEADER = ("case", "cache, MB", "growth, MB", "ms", "recall")


def run(session: Session) -> None:
    if not session.has("lakesift"):
        return
    rows = []
    for workload in session.workloads(WIDE):
        table, request = Table(workload, "lakesift", None), Request(TAG, {"exact": True})
        rows.append(_measure(session, table, request, 128_000_000, queries=5, least_recall=1))
    for workload in session.workloads(MILLION):
        table = Table(workload, "lakesift")
        cache = session.store.vector_index_bytes(table) // 10
        for where in session.filters(NONE, TENTH):
            rows.append(_measure(session, table, Request(where), cache, 300, TARGET))
    session.report.figure_table(HEADER, rows)


def _measure(
    session: Session, table: Table, request: Request, cache: int, queries: int, least_recall: float
) -> list[str | float]:
    store = session.store
    data, path = store.data(table.workload), store.path(table)
    with store.worker("lakesift") as worker:
        worker.call(Engine.limit_cache, cache)
        before = worker.call(Engine.peak_memory)
        worker.call(Engine.open, path, data)
        times, found = worker.call(Engine.time_each, request, data.queries()[:queries])
        growth = worker.call(Engine.peak_memory) - before
    case = f"{table.workload.name}, {request.where.label}"
    mean = recall(found, data.truth(request.where))
    session.report.check(Goal("recall", least_recall), case, mean)
    session.report.check(Goal("growth over the cache", aim=1.5, at_most=True), case, growth / cache)
    return [case, cache / 1e6, growth / 1e6, 1000 * median(times), mean]
