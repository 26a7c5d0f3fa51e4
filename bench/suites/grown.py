"""Tables that grew in ordinary ways.

Warm queries after `create_index`, beside the same rows written in one commit without partitions.
The vectors are like `million`'s, and the filter's column has no index.

- `commits`: 3,000 commits of 100 rows, indexed after every 10.
- `partitions-100` and `partitions-2000`: 400,000 rows in that many partitions.
- `appends`: 300,000 rows in 20 partitions, filled by 15 appends and then indexed.
- `skewed`: 99,850 rows in one partition, and 150 in one each.
"""

from measure import Contender
from report import Goal
from session import Session
from store import Table
from workloads import GROWN

ORDER = 45
GOAL = Goal("time over the same rows written at once", must=3, aim=1.5, at_most=True)


def run(session: Session) -> None:
    for workload in session.workloads(*GROWN):
        at_once = Contender("lakesift", Table(workload, "lakesift"))
        grown = Contender("lakesift", Table(workload, "lakesift", grown=True))
        rows = session.compare(workload.name, [at_once, grown], workload.filters)
        session.check_each(GOAL, rows, grown, at_once)
