"""Recall against throughput.

Single queries under the 10% filter. lakesift is given a range of recall targets, and each peer a
range of multiples of its tuned `nprobe`.
"""

from dataclasses import replace

from engines.base import Settings
from measure import Contender, Runner, Timing, opened, time_singles
from session import Session
from store import Table
from workloads import FASHION_MNIST, MILLION, TENTH

ORDER = 95
STEPS = ((0.8, 0.4), (0.9, 0.7), (0.95, 1.0), (0.99, 2.0))  # Our target, and the peers' multiple.


def run(session: Session) -> None:
    for workload in session.workloads(MILLION, FASHION_MNIST):
        contenders = session.contenders(
            Contender("lakesift", Table(workload, "lakesift"), prepared=True),
            Contender("faiss", Table(workload, "faiss"), prepared=True),
            *(Contender(e, Table(workload, e)) for e in ("lakesift", "lance", "pypaimon")),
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


def _scaled(settings: Settings, target: float, multiple: float) -> Settings:
    if "nprobe" not in settings:
        return {"recall": target}
    return {**settings, "nprobe": max(1, round(settings["nprobe"] * multiple))}
