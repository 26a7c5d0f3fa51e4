"""DiskANN.

Warm queries on the index that pypaimon builds by default, whose search has the `l_search` that it
needs for recall 0.95. With "every code", lakesift searches as it does until it has derived codes of
its own. The last table times paimon-vindex's graph search of one shard alone, in memory and without
a filter, since walking the graphs would cost lakesift about that for each shard.
"""

from engines.base import Engine
from measure import STEADY, Contender
from report import Goal
from session import Session
from store import DISKANN, Table
from tuning import TARGET
from workloads import MILLION

ORDER = 75


def run(session: Session) -> None:
    for workload in session.workloads(MILLION):
        table = Table(workload, "pypaimon", DISKANN)
        ours, pypaimon = Contender("lakesift", table), Contender("pypaimon", table)
        every_code = Contender("lakesift", table, settings={"nprobe": 1}, note="every code")
        rows = session.compare(workload.name, [ours, every_code, pypaimon], workload.filters)
        session.check_each(Goal("speed over pypaimon", 1, 10), rows, ours, pypaimon)
        session.check_each(Goal("every code: speed over pypaimon", 1), rows, every_code, pypaimon)
        if session.contenders(pypaimon):
            store = session.store
            queries = store.data(workload).queries()[:STEADY]
            with store.worker("pypaimon") as worker:
                figures = worker.call(Engine.time_graph, store.path(table), queries, TARGET)
            session.report.figure_table(list(figures), [list(figures.values())])
