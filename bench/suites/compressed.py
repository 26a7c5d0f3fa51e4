"""Compressed indexes.

Warm queries on each kind as pypaimon builds it, and as lakesift does. pypaimon has the refine
factor and `nprobe` that it needs for recall 0.95.
"""

from functools import partial

from measure import Contender, time_singles
from report import Goal
from session import Session
from store import FLAT, Table
from workloads import FASHION_MNIST, MILLION

ORDER = 70
KINDS = ("ivf-sq", "ivf-rq", "ivf-pq")
BUILT_BY_US = ("ivf-sq", "ivf-rq")


def run(session: Session) -> None:
    sizes: list[list[str | float]] = []
    for workload in session.workloads(MILLION, FASHION_MNIST):
        for kind in (FLAT, *KINDS):
            upstream = Contender("lakesift", Table(workload, "pypaimon", kind))
            ours = Contender("lakesift", Table(workload, "lakesift", kind))
            pypaimon = Contender("pypaimon", upstream.table)
            lakesift = [upstream, ours] if kind in (FLAT, *BUILT_BY_US) else [upstream]
            for contender in session.contenders(*lakesift):
                size = session.store.vector_index_bytes(contender.table) / 1e6
                sizes.append([workload.name, kind, contender.table.owner, size])
            if kind == FLAT:
                continue
            title, briefly = f"{workload.name}, {kind}", partial(time_singles, seconds=0.3)
            rows = session.compare(title, [*lakesift, pypaimon], workload.filters, briefly)
            session.check_each(Goal(f"{kind}: speed over pypaimon", 10), rows, upstream, pypaimon)
    session.report.figure_table(["workload", "kind", "table", "index, MB"], sizes)
