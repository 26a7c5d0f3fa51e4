"""A broad filter.

1M points on a line, and `id >= 10000`, which passes 99% of them but none that is near the query.
Warm queries, without and with a BTree on `id`.
"""

from measure import Contender
from report import Goal
from session import Session
from store import Table
from workloads import LINE, LINE_BTREE

ORDER = 90


def run(session: Session) -> None:
    for workload in session.workloads(LINE, LINE_BTREE):
        ours = Contender("lakesift", Table(workload, "lakesift"))
        timings = [row[ours] for row in session.compare(workload.name, [ours], workload.filters)]
        if len(timings) == 2:
            unfiltered, broad = timings
            goal = Goal("time over that of no filter", aim=2, at_most=True)
            session.report.check(goal, workload.name, broad.ms / unfiltered.ms, *timings)
