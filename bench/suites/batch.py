"""Batches.

1,000 queries in one call, under a prepared filter, on equal threads. Times are for the whole batch.
A ratio is against Faiss's fastest index for that filter, which the case names.
"""

from functools import partial

from measure import Contender, faiss_indexes, time_batches
from report import Goal
from session import Session
from store import Table
from workloads import EMBEDDINGS, FASHION_MNIST, MILLION

ORDER = 30
FIGURE = "our table: throughput over the fastest Faiss index"


def run(session: Session) -> None:
    for workload in session.workloads(*EMBEDDINGS, MILLION, FASHION_MNIST):
        ours = Contender("lakesift", Table(workload, "lakesift"), prepared=True)
        faiss = faiss_indexes(workload)
        # The median of one lap's three batches varies by a third.
        timer = partial(time_batches, laps=4)
        rows = session.compare(workload.name, [ours, *faiss], workload.filters, timer)
        if workload in EMBEDDINGS:
            session.check_each(Goal(FIGURE, must=1, aim=2), rows, ours, *faiss)
        else:
            session.check_each(Goal(FIGURE, aim=2), rows, ours, *faiss)
            session.check_mean(Goal(FIGURE, must=1), rows, ours, *faiss)
