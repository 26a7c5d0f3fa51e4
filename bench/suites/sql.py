"""SQL.

The literal form is one warm query. The lateral form joins 10,000 queries (the 4,000 repeated), and
its time is for all of them, registering included. pypaimon-rust has the smallest `nprobe` that
reaches recall 0.95. It refuses the key `nullable`, which pypaimon writes into a schema and Java
Paimon does not, so all three search a copy of the table without that key.
"""

import json
import os
import shutil
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np

from dataset import log
from engines.base import Engine, Ids, Request
from measure import STEADY, Timing
from report import Goal
from session import Session
from store import Table
from tuning import Tuner
from worker import Worker
from workloads import MILLION, NONE, TENTH, Filter, K, recall

ORDER = 85
BATCH = 10_000
BLOCK = 25
SINGLE_ROUNDS = 16
BATCH_ROUNDS = 5
PEER_SECONDS = 3.0  # After these, the peer gets no more queries in a cell.
PYTHON, SQL, PEER = "lakesift", "lakesift_sql", "pypaimon_rust"
LABELS = {PYTHON: "lakesift, Python", SQL: "lakesift, SQL", PEER: "pypaimon-rust, SQL"}


@dataclass
class Cell:
    """One engine's times and answers for one filter and form."""

    engine: str
    worker: Worker
    request: Request
    tuned_recall: float | None = None
    times: list[float] = field(default_factory=list)
    found: Ids = field(default_factory=list)

    @property
    def seconds_left(self) -> float:
        return PEER_SECONDS - sum(self.times) if self.engine == PEER else float("inf")


def run(session: Session) -> None:
    if not session.has("lakesift") or not session.workloads(MILLION):
        return
    for writer in ("lakesift", "pypaimon"):
        if not session.choices.tables or writer in session.choices.tables:
            compare_on(session, Table(MILLION, writer))


def compare_on(session: Session, table: Table) -> None:
    store, report = session.store, session.report
    source, filters = store.path(table), session.filters(NONE, TENTH)
    with ExitStack() as stack:
        path = Path(stack.enter_context(TemporaryDirectory(dir=store.root))) / "db.db/million"
        copy_without_nullable(source, path)
        workers = {engine: stack.enter_context(store.worker(engine)) for engine in (PYTHON, SQL)}
        if session.has("pypaimon"):
            workers[PEER] = stack.enter_context(Worker(PEER, store.peer_python, store.threads))
            report.facts["pypaimon-rust"] = workers[PEER].call(Engine.version)
        for worker in workers.values():
            worker.call(Engine.open, path, store.data(MILLION))
        for form, time in (("literal", time_literals), ("lateral", time_laterals)):
            rows = []
            for where in filters:
                cells = [cell_of(session, table, where, *pair) for pair in workers.items()]
                log(f"timing the {form} form: {table.owner}, {where.label}")
                time(session, cells)
                rows.append({c.engine: timing_of(session, table, form, c) for c in cells})
            timings = [timing for row in rows for timing in row.values()]
            report.timing_table(session.suite, f"million, {table.owner}, {form}", timings)
            for row in rows:
                check_goals(session, row)


def copy_without_nullable(source: Path, target: Path) -> None:
    """A type's name already says whether it is NOT NULL."""
    shutil.copytree(source, target, copy_function=os.link)
    for file in target.glob("schema/schema-*"):
        schema = json.loads(
            file.read_text(),
            object_pairs_hook=lambda pairs: {k: v for k, v in pairs if k != "nullable"},
        )
        file.unlink()
        file.write_text(json.dumps(schema))


def cell_of(session: Session, table: Table, where: Filter, engine: str, worker: Worker) -> Cell:
    if engine != PEER:
        return Cell(engine, worker, Request(where))
    tuner = Tuner(session.store, f"{engine}-on-{table.writer}", table, where, STEADY, False)
    tuned = tuner.best(worker)
    return Cell(engine, worker, Request(where, tuned.settings), tuned.recall)


def time_literals(session: Session, cells: list[Cell]) -> None:
    queries = session.store.data(MILLION).queries()
    for cell in cells:
        cell.worker.call(Engine.time_each, cell.request, queries[-BLOCK:], cell.seconds_left / 4)
    for rounds_left in range(SINGLE_ROUNDS, 0, -1):
        for cell in (cell for cell in cells if cell.seconds_left > 0):
            block, seconds = queries[len(cell.found) :][:BLOCK], cell.seconds_left / rounds_left
            times, found = cell.worker.call(Engine.time_each, cell.request, block, seconds)
            cell.times += times
            cell.found += found


def time_laterals(session: Session, cells: list[Cell]) -> None:
    queries = session.store.data(MILLION).queries()
    queries = np.resize(queries, (BATCH, queries.shape[1]))
    for cell in cells:
        cell.worker.call(Engine.time_batch, cell.request, queries[-STEADY:])
    for _ in range(BATCH_ROUNDS):
        for cell in (cell for cell in cells if cell.seconds_left > 0):
            seconds, cell.found = cell.worker.call(Engine.time_batch, cell.request, queries)
            cell.times.append(seconds)


def timing_of(session: Session, table: Table, form: str, cell: Cell) -> Timing:
    data, where = session.store.data(MILLION), cell.request.where
    truth, mask = data.truth(where), data.mask(where)
    mean, counted = recall(cell.found, truth), min(len(cell.found), len(truth))
    if counted < STEADY and cell.tuned_recall is not None:
        mean, counted = cell.tuned_recall, STEADY
    wrong = any(
        not mask[ids].all() or len(set(ids)) < (len(ids) if cell.engine == PEER else K)
        for ids in cell.found
    )
    return Timing(
        MILLION.name, where.label, form, cell.engine if cell.engine == PEER else "lakesift",
        table.owner, table.kind, LABELS[cell.engine], cell.request.settings,
        1000 * median(cell.times), len(cell.found), mean, counted, wrong,
    )  # fmt: skip


def check_goals(session: Session, row: dict[str, Timing]) -> None:
    sql, python = row[SQL], row[PYTHON]
    case = f"{sql.table}, {sql.filter}"
    if sql.state == "literal":
        goal, value = Goal("literal: ms added to Python's", 2, at_most=True), sql.ms - python.ms
    else:
        goal, value = Goal("lateral: time over Python's", 1.3, at_most=True), sql.ms / python.ms
    session.report.check(goal, case, value, sql)
    if PEER in row:
        goal = Goal(f"{sql.state}: speed over pypaimon-rust", 10)
        session.report.check(goal, case, row[PEER].ms / sql.ms, sql)
