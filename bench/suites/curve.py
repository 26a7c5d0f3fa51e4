"""Recall against throughput.

Single queries under the 10% filter. lakesift is given a range of recall targets, and each peer a
range of multiples of its tuned `nprobe` or `ef`. Faiss has its fastest index at the tuned effort.
"""

from dataclasses import replace

from engines.base import Settings
from measure import Contender, Runner, Timing, faiss_indexes, opened, time_singles
from session import Session
from store import GRAPH, Table
from workloads import EMBEDDINGS, FASHION_MNIST, MILLION, TENTH, Workload

ORDER = 95
STEPS = ((0.8, 0.4), (0.9, 0.7), (0.95, 1.0), (0.99, 2.0))  # Our target, and the peers' multiple.


def run(session: Session) -> None:
    for workload in session.workloads(*EMBEDDINGS, MILLION, FASHION_MNIST):
        contenders = session.contenders(
            Contender("lakesift", Table(workload, "lakesift"), prepared=True),
            *_fastest_faiss(session, workload),
            *(Contender(e, Table(workload, e)) for e in ("lakesift", "lance")),
            Contender("zvec", Table(workload, "zvec", GRAPH))
            if workload in EMBEDDINGS
            else Contender("pypaimon", Table(workload, "pypaimon")),
        )
        timings: list[Timing] = []
        with opened(session.store, contenders) as workers:
            tuned = {c: Runner(session.store, c, w, TENTH).request for c, w in workers.items()}
            for target, multiple in STEPS:
                step = {
                    replace(c, settings=_scaled(tuned[c].settings, target, multiple)): worker
                    for c, worker in workers.items()
                }
                row = time_singles(session.store, step, TENTH, seconds=0.3)
                timings += [replace(t, filter=f"{target:g}, x{multiple:g}") for t in row.values()]
        session.report.timing_table(session.suite, workload.name, timings)


def _fastest_faiss(session: Session, workload: Workload) -> list[Contender]:
    with opened(session.store, session.contenders(*faiss_indexes(workload))) as workers:
        row = time_singles(session.store, workers, TENTH, seconds=0.1)
    return sorted(row, key=lambda contender: row[contender].ms)[:1]


def _scaled(settings: Settings, target: float, multiple: float) -> Settings:
    for effort in ("nprobe", "ef"):
        if effort in settings:
            return {**settings, effort: max(1, round(settings[effort] * multiple))}
    return {"recall": target}
