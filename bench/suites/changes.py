"""Upserts, and the compaction after many.

An upsert gives 100 random rows new values, by `id`; Lance's is `merge_insert`. The engines take
turns on copies of their tables, without and with a BTree on `id`. At ten times the rows, neither of
our two tables has a vector index.

`million-upserted` is `million` with that BTree after 1,000 upserts. A new process of each engine
compacts it, updates its indexes and removes its old versions, all by its defaults. Ours, shown as
`grown`, is then set beside a fresh copy: the same rows, written at once and indexed.
"""

import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from statistics import median

import numpy as np

from dataset import Dataset, log, making
from engines.base import Engine
from measure import Contender
from report import Goal
from session import Session
from store import Store, Table, copy_table, folder_bytes, read_through
from worker import EngineError, Worker
from workloads import MILLION, TEN_MILLION, UPSERTED, Columns, Workload, draw_upserts

ORDER = 85
WARM_UP = 3
TIMED = 30
KEY_INDEXES = {False: "no index on the key", True: "BTree on the key"}


def run(session: Session) -> None:
    for workload in session.workloads(MILLION):
        upsert_beside_lance(session, workload)
    for workload in session.workloads(TEN_MILLION) if session.has("lakesift") else []:
        upsert_at_scale(session, MILLION, workload)
    for workload in session.workloads(UPSERTED):
        compact(session, MILLION, workload)


def upsert_beside_lance(session: Session, workload: Workload) -> None:
    tables = [Table(workload, engine) for engine in ("lakesift", "lance") if session.has(engine)]
    goal = Goal("upsert: time over Lance's merge_insert", must=1, at_most=True)
    for indexed, times in _time_upserts(session, tables).items():
        if len(times) == 2:
            case = f"{workload.name}, {KEY_INDEXES[indexed]}"
            session.report.check(goal, case, times[0] / times[1])


def upsert_at_scale(session: Session, small: Workload, large: Workload) -> None:
    tables = [Table(workload, "lakesift", None) for workload in (small, large)]
    for indexed, (few, many) in _time_upserts(session, tables).items():
        goal = Goal(f"upsert: time over that on {small.name}", 2 if indexed else None, at_most=True)
        session.report.check(goal, f"{large.name}, {KEY_INDEXES[indexed]}", many / few)


def compact(session: Session, base: Workload, workload: Workload) -> None:
    store, report = session.store, session.report
    ours = Table(workload, "lakesift", grown=True)
    seconds, rows = {}, list[list[str | float]]()
    with ExitStack() as stack:
        for engine in filter(session.has, ("lakesift", "lance")):
            before = _upserted(store, Table(base, engine), workload)
            path = store.location(Table(workload, engine, grown=True))
            stack.enter_context(_copied(before, path))
            steps, peak = _maintain(store, engine, path, store.data(workload))
            seconds[engine] = sum(steps.values())
            each = ", ".join(f"{step} {time:.2f}" for step, time in steps.items())
            sizes = [folder_bytes(folder) / 1e6 for folder in (before, path)]
            rows.append([engine, each, seconds[engine], *sizes, peak / 1e9])
            if engine == "lakesift":
                goal = Goal("compact and expire: peak memory, GB", must=2, at_most=True)
                report.check(goal, workload.name, peak / 1e9)
        header = ["engine", "steps, s", "total, s", "before, MB", "after, MB", "peak memory, GB"]
        report.figure_table(header, rows)
        if len(seconds) == 2:
            goal = Goal("compact and expire: time over Lance's", must=1, at_most=True)
            report.check(goal, workload.name, seconds["lakesift"] / seconds["lance"])
        if "lakesift" in seconds:
            _compare_with_fresh_copy(session, ours)


def _compare_with_fresh_copy(session: Session, table: Table) -> None:
    store, workload = session.store, table.workload
    fresh, compacted = (Contender("lakesift", t) for t in (Table(workload, "lakesift"), table))
    ratio = folder_bytes(store.path(table)) / folder_bytes(store.path(fresh.table))
    goal = Goal("compacted: size over a fresh copy's", must=1.2, at_most=True)
    session.report.check(goal, workload.name, ratio)
    rows = session.compare(workload.name, [fresh, compacted], workload.filters)
    goal = Goal("compacted: search time over a fresh copy's", must=1.5, at_most=True)
    session.check_each(goal, rows, compacted, fresh)


def _time_upserts(session: Session, tables: Sequence[Table]) -> dict[bool, list[float]]:
    """Each table's median in milliseconds, without and with an index on the key."""
    times = {indexed: _take_turns(session.store, tables, indexed) for indexed in KEY_INDEXES}
    names = [f"{table.writer}, {table.workload.name}, {table.kind or 'rows'}" for table in tables]
    rows = list(zip(names, *times.values(), strict=True))
    session.report.figure_table(["upsert, ms", *KEY_INDEXES.values()], rows)
    return times


def _take_turns(store: Store, tables: Sequence[Table], indexed: bool) -> list[float]:
    with ExitStack() as stack:
        runs = []
        for number, table in enumerate(tables):
            data = store.data(table.workload)
            path = stack.enter_context(_copied(store.path(table), store.root / f"scratch-{number}"))
            worker = stack.enter_context(store.worker(table.writer))
            worker.call(Engine.open, path, data)
            if indexed:
                worker.call(Engine.index_key)
            runs.append((worker, draw_upserts(list(data.pieces()), WARM_UP + TIMED), list[float]()))
        log(f"timing upserts: {KEY_INDEXES[indexed]}")
        os.sync()  # What was just built would otherwise be flushed by somebody's commit.
        for turn in range(WARM_UP + TIMED):
            for worker, upserts, seconds in runs:
                seconds.append(worker.call(Engine.time_upsert, upserts[turn]))
        for table, (worker, upserts, _) in zip(tables, runs, strict=True):
            expected = last_versions(upserts)
            where = f"id IN ({', '.join(map(str, expected['id']))})"
            count = store.data(table.workload).count()
            _verify(table.writer, worker, where, expected, count)
    return [1000 * median(seconds[WARM_UP:]) for _, _, seconds in runs]


def _upserted(store: Store, base: Table, workload: Workload) -> Path:
    """The table after the workload's upserts. It is kept, and only copies of it are compacted."""
    path = store.root / "tables" / base.writer / f"{workload.name}-uncompacted"
    if not path.exists():
        source, data = store.path(base), store.data(base.workload)
        log(f"upserting {workload.upserts:,} times by {base.writer}")
        with making(path) as partial, store.worker(base.writer) as worker:
            copy_table(source, partial)
            worker.call(Engine.open, partial, data)
            worker.call(Engine.index_key)
            for rows in draw_upserts(list(data.pieces()), workload.upserts):
                worker.call(Engine.time_upsert, rows)
    return path


def _maintain(store: Store, engine: str, path: Path, data: Dataset) -> tuple[dict[str, float], int]:
    """The seconds of each step, and the peak memory of a process that does nothing else."""
    log(f"compacting by {engine}")
    read_through(path)
    os.sync()
    with store.worker(engine) as worker:
        worker.call(Engine.open, path, data)
        steps, peak = worker.call(Engine.time_maintenance), worker.call(Engine.peak_memory)
    with store.worker(engine) as worker:
        worker.call(Engine.open, path, data)
        (expected,) = data.pieces()
        _verify(engine, worker, None, expected, data.count())
    return steps, peak


def last_versions(upserts: Sequence[Columns]) -> Columns:
    """The rows that these upserts leave, in the order of their ids."""
    rows = {name: np.concatenate([u[name] for u in upserts])[::-1] for name in upserts[0]}
    _, newest = np.unique(rows["id"], return_index=True)
    return {name: values[newest] for name, values in rows.items()}


def _verify(engine: str, worker: Worker, where: str | None, expected: Columns, count: int) -> None:
    if (found := worker.call(Engine.count)) != count:
        raise EngineError(f"{engine} has {found:,} rows, not {count:,}")
    rows = worker.call(Engine.rows, where)
    order = np.argsort(rows["id"])
    for name, values in expected.items():
        if not np.array_equal(rows[name][order], values):
            raise EngineError(f"{engine} has wrong values of {name} after upserts")


@contextmanager
def _copied(source: Path, target: Path) -> Iterator[Path]:
    shutil.rmtree(target, ignore_errors=True)
    try:
        copy_table(source, target)
        yield target
    finally:
        shutil.rmtree(target, ignore_errors=True)
