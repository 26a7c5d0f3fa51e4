"""DiskANN.

Warm queries on the index that pypaimon builds by default, whose search has the `l_search` that it
needs for recall 0.95. With "every code", lakesift searches as it does until it has derived codes of
its own. On `one-shard`, paimon-vindex's graph search of the file in memory shows what lakesift
could gain by walking the graph.
"""

from engines.base import Engine
from measure import Contender
from report import Goal
from session import Session
from store import DISKANN, Store, Table
from tuning import TARGET
from workloads import ANSWERED, MILLION, NONE, ONE_SHARD

ORDER = 75


def time_graph(store: Store, table: Table, target: float) -> list[str | float]:
    data = store.data(table.workload)
    with store.worker("pypaimon") as worker:
        l_search, recall, seconds = worker.call(
            Engine.time_graph,
            store.path(table),
            data.queries()[:ANSWERED],
            data.truth(NONE),
            target,
        )
    return [f"{recall:.3f}", str(l_search), 1000 * seconds]


def run(session: Session) -> None:
    for workload in session.workloads(MILLION, ONE_SHARD):
        table = Table(workload, "pypaimon", DISKANN)
        ours, pypaimon = Contender("lakesift", table), Contender("pypaimon", table)
        every_code = Contender("lakesift", table, settings={"nprobe": 1}, note="every code")
        rows = session.compare(workload.name, [ours, every_code, pypaimon], workload.filters)
        session.check_each(Goal("speed over pypaimon", 1, 10), rows, ours, pypaimon)
        session.check_each(Goal("every code: speed over pypaimon", 1), rows, every_code, pypaimon)
        if workload is ONE_SHARD and rows and {ours, pypaimon} <= rows[0].keys():
            targets = (TARGET, rows[0][ours].recall or TARGET)
            figures = [time_graph(session.store, table, target) for target in targets]
            session.report.figure_table(["graph search's recall", "l_search", "ms"], figures)
