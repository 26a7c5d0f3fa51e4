"""Search on Ray.

Warm queries on 2 workers of one thread, in milliseconds. Each engine has a Ray instance of its own.
The baseline evaluates lakesift's filter on the driver and sends each task its rows. `0 b` is the
table with `btree-index.fallback-scan-max-size` at that value.
"""

import shutil
from contextlib import ExitStack
from pathlib import Path
from statistics import median

import numpy as np

from dataset import making
from engines.base import Engine, Ids, Request
from engines.lakesift_ray_engine import LakesiftOnRay
from engines.on_ray import OnRay
from ray_workers import WORKERS, on_ray
from report import Goal
from session import Session
from store import Table
from worker import Worker
from workloads import LIKE, MILLION, NEEDLE, NONE, SMALL_NEEDLE, Filter, Workload, recall

ORDER = 90
ROUNDS = 5
PER_ROUND = 40
SECONDS_PER_ROUND = 0.5
BATCH = 10_000
BATCH_ROUNDS = 15
WARMING_ROUNDS = 2  # A list is cached on its second visit.
OURS, LOCAL, PEER = "lakesift on Ray", "lakesift, local", "pypaimon on Ray"
EMPTY = "a round of empty tasks"
SETTINGS = {
    OURS: {"workers": WORKERS},
    "lakesift on Ray, filter on the driver": {"workers": WORKERS, "on_driver": True},
    LOCAL: {},
}


def run(session: Session) -> None:
    if not session.has("lakesift"):
        return
    with ExitStack() as stack:
        ours = stack.enter_context(on_ray(session, "lakesift"))
        workloads = session.workloads(NEEDLE, SMALL_NEEDLE)
        with_peer = workloads and session.has("pypaimon")
        peer = stack.enter_context(on_ray(session, "pypaimon")) if with_peer else None
        columns: dict[str, dict[str, float]] = {}
        for workload in workloads:
            path = session.store.path(Table(workload, "pypaimon"))
            for where in session.filters(*workload.filters):
                case = f"{workload.name}, {where.label}"
                columns[case] = compare(session, case, ours, peer, path, workload, where)
                if workload is NEEDLE:
                    check_goals(session, case, columns[case], where)
            if workload is NEEDLE and session.filters(LIKE):
                case, path = "needle, like, 0 b", without_index_scans(session, ours, path)
                columns[case] = compare(session, case, ours, peer, path, workload, LIKE)
        labels = next(iter(columns.values()), {})
        session.report.figure_table(
            ["Single query", *columns],
            [[label, *(column[label] for column in columns.values())] for label in labels],
        )
        if session.workloads(MILLION):
            compare_batches(session, ours)


def compare(
    session: Session,
    case: str,
    ours: Worker,
    peer: Worker | None,
    path: Path,
    workload: Workload,
    where: Filter,
) -> dict[str, float]:
    data = session.store.data(workload)
    queries = data.queries()
    runs = {label: (ours, Request(where, settings)) for label, settings in SETTINGS.items()}
    if peer:
        runs[PEER] = (peer, Request(where))
    for worker in filter(None, (ours, peer)):
        worker.call(Engine.open, path, data)
    for worker, request in runs.values():
        worker.call(Engine.time_each, request, queries[-PER_ROUND:], 2)
    times: dict[str, list[float]] = {label: [] for label in [*runs, EMPTY]}
    found: dict[str, Ids] = {label: [] for label in runs}
    for _ in range(ROUNDS):
        for label, (worker, request) in runs.items():
            block = queries[len(found[label]) :][:PER_ROUND]
            seconds, ids = worker.call(Engine.time_each, request, block, SECONDS_PER_ROUND)
            times[label] += seconds
            found[label] += ids
        times[EMPTY] += ours.call(OnRay.time_empty_rounds, PER_ROUND)
    session.report.check(Goal("recall", 1), case, recall(found[OURS], data.truth(where)))
    if peer:
        same = [{*a} == {*b} for a, b in zip(found[OURS], found[PEER], strict=False)]
        goal = Goal("share of queries with pypaimon's ids", 1)
        session.report.check(goal, case, float(np.mean(same)))
    return {label: 1000 * median(seconds) for label, seconds in times.items()}


def check_goals(session: Session, case: str, ms: dict[str, float], where: Filter) -> None:
    if PEER in ms:
        goal = Goal("speed over pypaimon on Ray", 50 if where is LIKE else 3)
        session.report.check(goal, case, ms[PEER] / ms[OURS])
    goal = Goal("rounds of empty tasks beyond the local time", 2, at_most=True)
    session.report.check(goal, case, (ms[OURS] - ms[LOCAL]) / ms[EMPTY])


def without_index_scans(session: Session, ours: Worker, source: Path) -> Path:
    target = source.with_name(f"{source.name}-0b")
    if not target.exists():
        with making(target) as partial:
            shutil.copytree(source, partial)
            ours.call(Engine.open, partial, session.store.data(NEEDLE))
            ours.call(LakesiftOnRay.set_options, {"btree-index.fallback-scan-max-size": "0 b"})
    return target


def compare_batches(session: Session, ours: Worker) -> None:
    data = session.store.data(MILLION)
    ours.call(Engine.open, session.store.path(Table(MILLION, "lakesift")), data)
    queries = np.resize(data.queries(), (BATCH, data.queries().shape[1]))
    times: dict[int, list[float]] = {WORKERS: [], 1: []}
    recalls = {}
    for _ in range(WARMING_ROUNDS + BATCH_ROUNDS):
        for workers, seconds in times.items():
            took, found = ours.call(Engine.time_batch, Request(NONE, {"workers": workers}), queries)
            seconds.append(took)
            recalls[workers] = recall(found, data.truth(NONE))
    ms = {workers: 1000 * median(seconds[WARMING_ROUNDS:]) for workers, seconds in times.items()}
    session.report.figure_table(
        ["million, a batch of 10,000", "ms", "recall"],
        [[f"{workers} at once", ms[workers], recalls[workers]] for workers in sorted(ms)],
    )
    session.report.check(Goal("recall", 0.95), "million, batch", min(recalls.values()))
    session.report.check(Goal("2 workers over 1", 1.6), "million, batch", ms[1] / ms[WORKERS])
