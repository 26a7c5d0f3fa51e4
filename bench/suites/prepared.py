"""Prepared filters.

The filter is evaluated beforehand. Faiss has one index in memory and returns only ids.
"""

from measure import Contender
from report import Goal
from session import Session
from store import Table
from workloads import MAIN, NEEDLE

ORDER = 20


def run(session: Session) -> None:
    for workload in session.workloads(*MAIN):
        upstream = Contender("lakesift", Table(workload, "pypaimon"), prepared=True)
        ours = Contender("lakesift", Table(workload, "lakesift"), prepared=True)
        faiss = Contender("faiss", Table(workload, "faiss"), prepared=True)
        rows = session.compare(workload.name, [upstream, ours, faiss], workload.filters)
        if workload is not NEEDLE:
            session.check_each(Goal("our table: speed over Faiss", aim=2), rows, ours, faiss)
            session.check_mean(Goal("our table: speed over Faiss", must=1), rows, ours, faiss)
