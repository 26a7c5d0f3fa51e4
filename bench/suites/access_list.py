"""Access lists.

Each row is in 1 to 5 of 2,000 groups, and each query may see the rows of 1, 20 or 200 groups:
`array_has_any(groups, [...])`. Both engines get that as a string, with other groups on every call.
lakesift has a `multivalue` index on the column, and Lance a `LABEL_LIST` index.
"""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from statistics import median

import numpy as np

from dataset import Dataset, log, making
from engines.access_lists import NO_GROUP, AccessList, AccessListEngine
from engines.base import Engine, Ids, Request, Settings
from measure import WARM_UP, Contender, Timing
from report import Goal
from session import Row, Session
from store import FLAT, Store, Table
from tuning import least_effort
from worker import Worker
from workloads import GLOSSES, NONE, SEED, Array, K, Workload, exact, hits, recall

ORDER = 15
GROUPS = 2000
MOST_GROUPS_PER_ROW = 5
LIST_SIZES = (1, 20, 200)
TIMED = 400
BLOCK = 50


@dataclass(frozen=True)
class Cell:
    """`TIMED` queries with their lists and exact answers, and then `WARM_UP` others."""

    label: str
    groups: Array
    queries: Array
    lists: Sequence[AccessList]
    truth: Array

    @staticmethod
    def draw(data: Dataset, groups: Array, size: int) -> "Cell":
        rng, label = np.random.default_rng([SEED, size]), f"{size} of {GROUPS:,} groups"
        queries = data.queries()[: TIMED + WARM_UP]
        lists = [
            AccessList(label, groups=tuple(rng.choice(GROUPS, size, replace=False).tolist()))
            for _ in queries
        ]
        (piece,) = data.pieces()
        rows = [{**piece, "groups": groups}]
        truth = np.vstack([exact(rows, queries[n : n + 1], lists[n]) for n in range(TIMED)])
        return Cell(label, groups, queries, lists, truth)

    def ask(self, worker: Worker, settings: Settings, numbers: Array) -> tuple[list[float], Ids]:
        lists = [self.lists[number] for number in numbers]
        return worker.call(
            AccessListEngine.time_access_lists, settings, lists, self.queries[numbers]
        )

    def warm_up(self, worker: Worker, settings: Settings) -> float:
        """Returns a rough time."""
        return median(self.ask(worker, settings, np.arange(TIMED, TIMED + WARM_UP))[0])

    def is_wrong(self, found: Ids, fewest: int) -> bool:
        return any(
            not where.mask({"groups": self.groups[ids]}).all()
            or len(set(ids)) < max(fewest, len(ids))
            for where, ids in zip(self.lists, found, strict=False)
        )


def run(session: Session) -> None:
    for workload in session.workloads(GLOSSES):
        compare(session, workload)


def compare(session: Session, workload: Workload) -> None:
    ours, lance = (Contender(e, Table(workload, e)) for e in ("lakesift", "lance"))
    chosen = session.contenders(ours, lance)
    if not chosen:
        return
    store = session.store
    data = store.data(workload)
    groups = draw_groups(data.count())
    with ExitStack() as stack:
        workers = {c: stack.enter_context(store.worker(c.engine)) for c in chosen}
        for contender, worker in workers.items():
            _open(store, contender, worker, groups)
        rows = [_time(workers, Cell.draw(data, groups, size)) for size in LIST_SIZES]
    timings = [timing for row in rows for timing in row.values()]
    session.report.timing_table(session.suite, workload.name, timings)
    session.check_each(Goal("speed over Lance", must=5), rows, ours, lance)


def draw_groups(rows: int) -> Array:
    rng = np.random.default_rng(SEED)
    groups = rng.integers(0, GROUPS, (rows, MOST_GROUPS_PER_ROW))
    counts = rng.integers(1, MOST_GROUPS_PER_ROW + 1, (rows, 1))
    return np.where(np.arange(MOST_GROUPS_PER_ROW) < counts, groups, NO_GROUP)


def _open(store: Store, contender: Contender, worker: Worker, groups: Array) -> None:
    workload = contender.table.workload
    data = store.data(workload)
    path = store.location(contender.table).with_name(f"{workload.name}-access-list")
    if not path.exists():
        log(f"building {path.name} by {contender.engine}")
        with making(path) as partial, store.worker(contender.engine) as writer:
            writer.call(AccessListEngine.write_with_groups, partial, data, groups)
            writer.call(Engine.index, partial, data, FLAT)
    worker.call(Engine.open, path, data)
    worker.call(Engine.load)
    worker.call(Engine.settle, Request(NONE), data.queries()[-WARM_UP:])


def _tune(worker: Worker, cell: Cell) -> Settings:
    """The faster of the least effort that reaches the recall target, and no vector index."""
    name, efforts = worker.call(Engine.effort)

    def hits_at(effort: int, numbers: Array) -> Array:
        return hits(cell.ask(worker, {name: effort}, numbers)[1], cell.truth[numbers])

    effort, _ = least_effort(hits_at, efforts, TIMED)
    options = [{name: effort, **variant} for variant in worker.call(Engine.variants, NONE, False)]
    return min(options, key=lambda settings: min(cell.warm_up(worker, settings) for _ in range(2)))


def _time(workers: dict[Contender, Worker], cell: Cell) -> Row:
    log(f"timing access lists: {cell.label}")
    settings = {c: {} if c.engine == "lakesift" else _tune(w, cell) for c, w in workers.items()}
    times: dict[Contender, list[float]] = {c: [] for c in workers}
    found: dict[Contender, Ids] = {c: [] for c in workers}
    for c, worker in workers.items():
        cell.warm_up(worker, settings[c])
    for block in np.array_split(np.arange(TIMED), max(1, TIMED // BLOCK)):
        for c, worker in workers.items():
            seconds, ids = cell.ask(worker, settings[c], block)
            times[c] += seconds
            found[c] += ids
    return {
        c: Timing(
            c.table.workload.name, cell.label, "warm", c.engine, c.table.owner, FLAT, c.label,
            settings[c], 1000 * median(times[c]), TIMED, recall(found[c], cell.truth), TIMED,
            cell.is_wrong(found[c], K if c.engine == "lakesift" else 0),
        )
        for c in workers
    }  # fmt: skip
