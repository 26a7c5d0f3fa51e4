"""Round trips and bytes on S3.

The tables are copied to MinIO on this machine, behind a proxy that delays each request by 100 ms.
Round trips are the longest chain of requests that do not overlap. A new process opens the table
and searches (cold), repeats that query, and goes on with 20 others. No times are given: loopback
is not S3. Lance has the `nprobe` that reaches the recall target, or for few rows whichever of its
index and a scan takes fewer round trips.
"""

import os
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest import mock

from engines.base import Engine, Ids, Request, Settings
from engines.lakesift_engine import Lakesift
from measure import STEADY, Contender
from report import Goal
from session import Session
from store import Table
from tuning import Tuner
from workloads import (
    GLOSSES,
    MANY_COLUMNS,
    MILLION,
    NONE,
    PRICES,
    TAG,
    TEN_MILLION,
    TENTH,
    Filter,
    exact,
    recall,
)

sys.path.append(str(Path(__file__).resolve().parents[2] / "tests/python"))

ORDER = 95
DELAY = 0.1
NEXT_QUERIES = 20
NEW_ROWS = 100
# About ten rows, or a hundred of ten million.
FEW = {
    MILLION: Filter("few", "price", "=", 4242),
    GLOSSES: Filter("few", "price", "<", 9),
    TEN_MILLION: Filter("few", "price", "=", 4242),
}
PHASES = ("cold", "again", f"next {NEXT_QUERIES}")
UNITS = ("round trips", "requests", "MB")
# By phase, for our `million`: round trips, and then megabytes.
BOUNDS = (((12, 8), (8, 3)), ((1, None), (0, None)), ((100, 60), (40, 15)))


@dataclass(frozen=True)
class Cost:
    round_trips: int
    requests: int
    megabytes: float
    index_megabytes: float  # Of Paimon's vector index files.

    def cells(self) -> list[str | float]:
        return [str(self.round_trips), f"{self.requests:,}", self.megabytes]


@dataclass(frozen=True)
class Uploaded:
    """A table behind the proxy."""

    table: Table
    uri: Any
    proxy: Any

    def cost(self) -> Cost:
        """Of the requests since the last call."""
        from s3_proxy import megabytes, round_trips

        requests = self.proxy.take()
        of_index = megabytes(request for request in requests if request.is_in("index/vector-"))
        return Cost(round_trips(requests), len(requests), megabytes(requests), of_index)


def run(session: Session) -> None:
    searches: list[list[str | float]] = []
    others: list[list[str | float]] = []
    for workload in session.workloads(MILLION, GLOSSES, TEN_MILLION):
        offered = [Contender(name, Table(workload, name)) for name in ("lakesift", "lance")]
        if workload == MILLION:
            offered.append(Contender("lakesift", Table(workload, "pypaimon")))
        for contender in session.contenders(*offered):
            filters = [NONE, TENTH, FEW[workload]]
            filters += [TAG, *PRICES[:2]] if contender.table.writer == "pypaimon" else []
            with _uploaded(session, contender.table) as place:
                for where in session.filters(*filters):
                    searches.append(_search(session, contender, place, where))
                if contender.table == Table(MILLION, "lakesift"):
                    others += _serve(session, place) + _write(session, place)
    for workload in session.workloads(MANY_COLUMNS) if session.has("lakesift") else []:
        with _uploaded(session, Table(workload, "lakesift")) as place:
            others.append(_select_all(session, place))
    header = [f"{phase}, {unit}" for phase in PHASES for unit in UNITS]
    session.report.figure_table(("case", *header, "recall"), searches)
    session.report.figure_table(("case", *UNITS), others)


@contextmanager
def _uploaded(session: Session, table: Table) -> Iterator[Uploaded]:
    from minio_server import Minio  # It needs pyarrow's S3 support, which other suites do not.
    from s3_proxy import Proxy

    path = session.store.path(table)
    with (
        tempfile.TemporaryDirectory(dir=session.store.root) as folder,
        Minio(folder) as minio,
        Proxy(minio, DELAY) as proxy,
        mock.patch.dict(os.environ, proxy.env | {"AWS_ALLOW_HTTP": "true"}),
    ):
        yield Uploaded(table, minio.upload(path), proxy)


def _search(
    session: Session, contender: Contender, place: Uploaded, where: Filter
) -> list[str | float]:
    table, data = place.table, session.store.data(place.table.workload)
    runs = [
        _run_phases(session, contender.engine, place, Request(where, settings))
        for settings in _settings_to_try(session, contender, where)
    ]
    costs, found = min(runs, key=lambda run: run[0][0].round_trips)
    case = f"{table.workload.name}, {contender.label}, {where.label}"
    if table == Table(MILLION, "lakesift"):
        for phase, cost, (trips, size) in zip(PHASES, costs, BOUNDS, strict=True):
            _check(session, f"{phase}, round trips", trips, case, cost.round_trips)
            _check(session, f"{phase}, MB", size, case, cost.megabytes)
    if table.writer == "pypaimon":
        share = costs[0].index_megabytes * 1e6 / session.store.vector_index_bytes(table)
        _check(session, "cold, share of the index", (None, 0.25), case, share)
    known = where in table.workload.filters
    truth = (
        data.truth(where) if known else exact(data.pieces(), data.queries()[: len(found)], where)
    )
    matching = min(truth.shape[1], int(data.mask(where).sum()))
    mean = recall(found, truth) * truth.shape[1] / matching
    return [case, *(cell for cost in costs for cell in cost.cells()), mean]


def _settings_to_try(session: Session, contender: Contender, where: Filter) -> Sequence[Settings]:
    if contender.engine == "lakesift":
        return [{}]
    store, table = session.store, contender.table
    if where.label == "few":
        return [{}, {"use_index": False}]
    with store.worker(contender.engine) as worker:
        worker.call(Engine.open, store.path(table), store.data(table.workload))
        tuned_on = where if where in table.workload.filters else TENTH
        tuner = Tuner(store, contender.engine, table, tuned_on, STEADY, batch=False)
        return [tuner.sufficient(worker)[0].settings]


def _run_phases(
    session: Session, engine: str, place: Uploaded, request: Request
) -> tuple[list[Cost], Ids]:
    """What each phase cost, and the answers to the different queries."""
    data = session.store.data(place.table.workload)
    queries = data.queries()
    costs, answers = [], []
    with session.store.worker(engine) as worker:
        worker.call(Engine.open, place.uri, data)
        for asked in (queries[:1], queries[:1], queries[1 : 1 + NEXT_QUERIES]):
            answers += worker.call(Engine.time_each, request, asked)[1]
            costs.append(place.cost())
    return costs, answers[1:]


def _serve(session: Session, place: Uploaded) -> list[list[str | float]]:
    store = session.store
    query = store.data(MILLION).queries()[:1]
    costs = []
    with tempfile.TemporaryDirectory(dir=store.root) as cache_dir:
        for _ in range(2):
            with store.worker("lakesift") as worker:
                worker.call(Lakesift.use_disk_cache, Path(cache_dir))
                worker.call(Lakesift.open_with_staleness, place.uri, 3600)
                for _ in range(2):
                    worker.call(Engine.time_each, Request(NONE), query)
                    costs.append(place.cost())
    _, stale, from_disk, _ = costs
    _check(
        session, "again with max_staleness, round trips", (0, None), "million", stale.round_trips
    )
    _check(session, "cold with cache_dir, MB", (0.1, None), "million", from_disk.megabytes)
    return [
        ["the same query again, with max_staleness", *stale.cells()],
        ["a new process with a filled cache_dir", *from_disk.cells()],
    ]


def _write(session: Session, place: Uploaded) -> list[list[str | float]]:
    store, data = session.store, session.store.data(MILLION)
    query = data.queries()[:1]
    rows: list[list[str | float]] = []

    def note(case: str) -> Cost:
        cost = place.cost()
        rows.append([case, *cost.cells()])
        return cost

    with store.worker("lakesift") as first, store.worker("lakesift") as second:
        first.call(Engine.open, place.uri, data)
        second.call(Engine.time_cold, place.uri, data, Request(NONE), query[0])
        place.cost()
        for case in ("a process's first small append", "a later one"):
            first.call(Lakesift.append_like, data, NEW_ROWS // 4)
            _check(session, "append, round trips", (6, 4), case, note(case).round_trips)
        second.call(Engine.time_each, Request(NONE), query)
        note("the same query, after another process's two appends")
        second.call(Lakesift.append_like, data, NEW_ROWS // 4)
        place.cost()
        first.call(Lakesift.append_like, data, NEW_ROWS // 4)
        case = "an append after another process's"
        _check(session, "append, round trips", (6, 4), case, note(case).round_trips)
    with store.worker("lakesift") as worker:
        worker.call(Engine.open, place.uri, data)
        worker.call(Lakesift.index_new_rows)
        case = f"a new process indexes {NEW_ROWS} new rows"
        _check(session, "small build, MB", (10, 3), case, note(case).megabytes)
    return rows


def _select_all(session: Session, place: Uploaded) -> list[str | float]:
    data = session.store.data(MANY_COLUMNS)
    with session.store.worker("lakesift") as worker:
        request = Request(NONE, {"select": None})
        worker.call(Engine.time_cold, place.uri, data, request, data.queries()[0])
    case, cost = "cold, 40 result columns", place.cost()
    _check(session, "cold with 40 columns, round trips", (14, 8), case, cost.round_trips)
    return [case, *cost.cells()]


def _check(
    session: Session, name: str, bounds: tuple[float | None, float | None], case: str, value: float
) -> None:
    session.report.check(Goal(name, *bounds, at_most=True), case, value)
