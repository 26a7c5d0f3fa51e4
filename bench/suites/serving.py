"""A process that keeps serving while its table changes.

A warm process searches a local table while another appends 100 rows, and then indexes them, ten
times over. The slowest of the 20 queries after each change is given. Then one process makes 1,000
one-row commits to a table of 500 columns, and searches for all columns after each, with a cache of
64 MB. Growth is its peak resident memory less that before the table was made.
"""

import tempfile
from pathlib import Path

from engines.base import Engine, Request
from engines.lakesift_engine import Lakesift
from report import Goal
from session import Session
from store import Table, copy_table
from workloads import GROWN, MILLION, NONE, TENTH, Filter

ORDER = 92
CHANGES = 10
NEW_ROWS = 100
WARM_UP = 200
QUERIES_AFTER = 20
COLUMNS = 500
COMMITS = 1000
CACHE_BYTES = 64_000_000


def run(session: Session) -> None:
    if not session.has("lakesift"):
        return
    rows = [
        _slowest_queries(session, Table(workload, "lakesift", grown=workload != MILLION), where)
        for workload in session.workloads(MILLION, GROWN[0])
        for where in session.filters(NONE, TENTH)
    ]
    session.report.figure_table(("case", "after an append, ms", "after a build, ms"), rows)
    if not session.choices.workloads:
        session.report.figure_table(("case", "cache, MB", "growth, MB"), [_growth(session)])


def _slowest_queries(session: Session, table: Table, where: Filter) -> list[str | float]:
    store, request = session.store, Request(where)
    data, source = store.data(table.workload), store.path(table)
    queries = data.queries()
    after_append: list[float] = []
    after_build: list[float] = []
    with (
        tempfile.TemporaryDirectory(dir=store.root) as folder,
        store.worker("lakesift") as server,
        store.worker("lakesift") as writer,
    ):
        path = Path(folder) / "table"
        copy_table(source, path)
        for worker in (server, writer):
            worker.call(Engine.open, path, data)
        server.call(Engine.time_each, request, queries[-WARM_UP:])
        for change in range(CHANGES):
            asked = queries[change * 2 * QUERIES_AFTER :]
            writer.call(Lakesift.append_like, data, NEW_ROWS)
            after_append += server.call(Engine.time_each, request, asked[:QUERIES_AFTER])[0]
            writer.call(Lakesift.index_new_rows)
            asked = asked[QUERIES_AFTER:]
            after_build += server.call(Engine.time_each, request, asked[:QUERIES_AFTER])[0]
    case = f"{table.workload.name}, {where.label}"
    slowest = [1000 * max(times) for times in (after_append, after_build)]
    session.report.check(Goal("slowest query, ms", 50, 10, at_most=True), case, max(slowest))
    return [case, *slowest]


def _growth(session: Session) -> list[str | float]:
    store = session.store
    with tempfile.TemporaryDirectory(dir=store.root) as folder, store.worker("lakesift") as worker:
        worker.call(Engine.limit_cache, CACHE_BYTES)
        path = Path(folder) / "table"
        growth = worker.call(Lakesift.commit_and_search, path, COLUMNS, COMMITS) / 1e6
    case = f"{COMMITS:,} commits and searches, {COLUMNS} columns"
    session.report.check(Goal("growth, MB", 128, at_most=True), case, growth)
    return [case, CACHE_BYTES / 1e6, growth]
