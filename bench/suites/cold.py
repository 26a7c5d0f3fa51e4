"""Cold queries.

A new process opens the table and searches once; imports are excluded and the files are in the
system's cache. Each figure is of up to three processes, so its recall is only a rough one.
"""

from measure import Contender, time_cold
from report import Goal
from session import Session
from store import Table
from workloads import MAIN

ORDER = 50


def run(session: Session) -> None:
    for workload in session.workloads(*MAIN):
        upstream = Contender("lakesift", Table(workload, "pypaimon"))
        ours, pypaimon, lance = (
            Contender(e, Table(workload, e)) for e in ("lakesift", "pypaimon", "lance")
        )
        contenders = [upstream, ours, pypaimon, lance]
        for table in {contender.table for contender in session.contenders(*contenders)}:
            session.store.read_through(table)
        rows = session.compare(workload.name, contenders, workload.filters, time_cold)
        session.check_each(
            Goal("upstream's table: speed over pypaimon", 2, 10), rows, upstream, pypaimon
        )
