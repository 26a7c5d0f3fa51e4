"""A small cache.

Warm queries on local disk with `cache_bytes` a quarter of the vectors' size, and with four times
their size. The files are in the system's cache.
"""

from measure import Contender
from report import Goal
from session import Session
from store import Table
from workloads import EMBEDDINGS

ORDER = 46
GOAL = Goal("time over that with ample cache", must=2, aim=1.3, at_most=True)


def run(session: Session) -> None:
    if not session.has("lakesift"):
        return
    for workload in session.workloads(*EMBEDDINGS):
        table, size = Table(workload, "lakesift"), session.store.data(workload).vector_bytes()
        ample, small = (Contender("lakesift", table, cache_bytes=n) for n in (4 * size, size // 4))
        session.store.read_through(table)
        rows = session.compare(workload.name, [ample, small], workload.filters)
        session.check_each(GOAL, rows, small, ample)
