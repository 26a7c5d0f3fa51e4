"""Two threads over one.

A batch of 1,000 under a prepared filter, in a process that is confined to that many cores.
"""

from functools import partial

from measure import Contender, time_batches
from report import Goal
from session import Session
from store import Table
from workloads import FASHION_MNIST, MILLION, NONE, TENTH

ORDER = 40


def run(session: Session) -> None:
    for workload in session.workloads(MILLION, FASHION_MNIST):
        table = Table(workload, "lakesift")
        one, two = (Contender("lakesift", table, prepared=True, threads=n) for n in (1, 2))
        rows = session.compare(
            workload.name, [one, two], [NONE, TENTH], partial(time_batches, laps=10)
        )
        session.check_each(Goal("2 threads over 1", 1.7, 1.9), rows, two, one)
