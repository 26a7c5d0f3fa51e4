"""Prepared filters.

The filter is evaluated beforehand. Faiss has its index in memory and returns only ids. A ratio is
against its fastest index for that filter, which the case names. A blank cell is an index that
cannot reach the recall target, or that a short trial found far slower than another.
"""

from measure import Contender, faiss_indexes
from report import Goal
from session import Session
from store import Table
from workloads import EMBEDDINGS, MAIN, NEEDLE

ORDER = 20
GOAL = Goal("our table: speed over the fastest Faiss index", must=1, aim=2)


def run(session: Session) -> None:
    for workload in session.workloads(*EMBEDDINGS, *MAIN):
        upstream = Contender("lakesift", Table(workload, "pypaimon"), prepared=True)
        ours = Contender("lakesift", Table(workload, "lakesift"), prepared=True)
        lakesift = [upstream, ours] if workload in MAIN else [ours]
        faiss = faiss_indexes(workload)
        rows = session.compare(workload.name, [*lakesift, *faiss], workload.filters)
        if workload is not NEEDLE:
            session.check_each(GOAL, rows, ours, *faiss)
