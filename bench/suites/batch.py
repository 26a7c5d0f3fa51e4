"""Batches.

1,000 queries in one call, under a prepared filter. Times are for the whole batch.
"""

from measure import Contender, time_batches
from report import Goal
from session import Session
from store import Table
from workloads import FASHION_MNIST, MILLION

ORDER = 30


def run(session: Session) -> None:
    for workload in session.workloads(MILLION, FASHION_MNIST):
        ours = Contender("lakesift", Table(workload, "lakesift"), prepared=True)
        faiss = Contender("faiss", Table(workload, "faiss"), prepared=True)
        rows = session.compare(workload.name, [ours, faiss], workload.filters, time_batches)
        session.check_each(Goal("our table: throughput over Faiss", aim=2), rows, ours, faiss)
        session.check_mean(Goal("our table: throughput over Faiss", must=1), rows, ours, faiss)
