"""Primary-key tables.

Warm queries on `million` as Java Paimon writes it by key, with a tenth of its rows updated, beside
the same rows as lakesift's append table. With deletion vectors, both have the same scalar indexes
and the same number of `ivf-flat` shards. A table that is merged on read can have no index, so
there neither uses one. This suite needs Maven and a JDK.
"""

import lakesift
from keyed_tables import build_keyed
from measure import Contender
from report import Goal
from session import Session
from store import FLAT, Store, Table
from worker import EngineError
from workloads import MILLION

ORDER = 47
GOAL = Goal("time over the append table's", must=2, at_most=True)
LEVELS = 2


def run(session: Session) -> None:
    store = session.store
    for workload in session.workloads(MILLION) if session.has("lakesift") else []:
        shards = count_shards(store, Table(workload, "lakesift"))
        for kind, title in ((FLAT, f"{shards} shards"), (None, "merged on read")):
            settings = None if kind else {"use_indexes": False}
            append = Contender("lakesift", Table(workload, "lakesift", kind), settings=settings)
            keyed = Contender("lakesift", Table(workload, "java", kind), settings=settings)
            if not session.contenders(keyed):
                continue
            build_keyed(store, keyed.table, buckets=shards // LEVELS)
            if kind and count_shards(store, keyed.table) != shards:
                raise EngineError(f"the primary-key table does not have {shards} shards")
            rows = session.compare(f"{workload.name}, {title}", [append, keyed], workload.filters)
            session.check_each(GOAL, rows, keyed, append)


def count_shards(store: Store, table: Table) -> int:
    indexes = lakesift.open(store.path(table)).info().to_dict()["indexes"]
    return sum(index["files"] for index in indexes if index["kind"] == table.kind)
