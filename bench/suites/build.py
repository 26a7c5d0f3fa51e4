"""Index builds.

IVF-FLAT with each engine's default training, once. Faiss starts from an array and ends in memory;
the others read their table and commit files. Then pypaimon searches, by its defaults, its own
table and ours.
"""

from measure import Contender
from report import Goal
from session import Session
from store import Table
from workloads import FASHION_MNIST, MILLION, NONE, TENTH, Workload

ORDER = 60


def run(session: Session) -> None:
    for workload in session.workloads(MILLION):
        _time_builds(session, workload)
    for workload in session.workloads(MILLION, FASHION_MNIST):
        _search_with_pypaimon(session, workload)


def _time_builds(session: Session, workload: Workload) -> None:
    store, seconds = session.store, {}
    for engine in filter(session.has, ("lakesift", "pypaimon", "faiss")):
        with store.worker(engine) as worker:
            seconds[engine] = store.build(Table(workload, engine), worker, store.root / "scratch")
        store.forget("scratch")
    session.report.figure_table(
        ["workload", "engine", "index build, s"], [[workload.name, *s] for s in seconds.items()]
    )
    for peer, must in (("pypaimon", 5), ("faiss", 1)):
        if {"lakesift", peer} <= seconds.keys():
            ratio = seconds[peer] / seconds["lakesift"]
            session.report.check(Goal(f"build speed over {peer}", must), workload.name, ratio)


def _search_with_pypaimon(session: Session, workload: Workload) -> None:
    own, ours = (
        Contender("pypaimon", Table(workload, writer), settings={})
        for writer in ("pypaimon", "lakesift")
    )
    slowdown = Goal("pypaimon: time on our index over its own", 1.5, at_most=True)
    loss = Goal("pypaimon: recall on our index less that on its own", 0)
    for row in session.compare(workload.name, [own, ours], [NONE, TENTH]):
        case = f"{workload.name}, {row[ours].filter}"
        session.report.check(slowdown, case, row[ours].ms / row[own].ms)
        session.report.check(loss, case, round((row[ours].recall or 0) - (row[own].recall or 0), 6))
