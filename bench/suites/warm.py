"""Warm queries.

The filter is a string, evaluated again on each call. The floor reads 64 MB for no filter, scores
100,000 scattered rows for `tag`, and for `like` also makes one SIMD pass over the names.
"""

from measure import Contender
from report import Goal
from session import Session
from store import GRAPH, Table
from workloads import EMBEDDINGS, MAIN, NEEDLE

ORDER = 10


def run(session: Session) -> None:
    _on_embeddings(session)
    _beside_pypaimon(session)


def _on_embeddings(session: Session) -> None:
    for workload in session.workloads(*EMBEDDINGS):
        ours, lance = (Contender(e, Table(workload, e)) for e in ("lakesift", "lance"))
        zvec = Contender("zvec", Table(workload, "zvec", GRAPH))
        rows = session.compare(workload.name, [ours, zvec, lance], workload.filters)
        session.check_each(Goal("our table: speed over zvec", must=1, aim=3), rows, ours, zvec)
        session.check_each(Goal("our table: speed over Lance"), rows, ours, lance)


def _beside_pypaimon(session: Session) -> None:
    for workload in session.workloads(*MAIN):
        upstream = Contender("lakesift", Table(workload, "pypaimon"))
        ours, pypaimon, lance, floor = (
            Contender(engine, Table(workload, engine))
            for engine in ("lakesift", "pypaimon", "lance", "floor")
        )
        contenders = [upstream, ours, pypaimon, lance, *([floor] if workload is NEEDLE else [])]
        rows = session.compare(workload.name, contenders, workload.filters)
        if workload is NEEDLE:
            goals = [
                (Goal("upstream's table: speed over pypaimon", 20), upstream, pypaimon),
                (Goal("upstream's table: speed over Lance", 3), upstream, lance),
                (Goal("upstream's table: time over the floor", 3, 1.5, True), upstream, floor),
            ]
        else:
            goals = [
                (Goal("upstream's table: speed over pypaimon", 20, 100), upstream, pypaimon),
                (Goal("our table: speed over Lance", 5, 20), ours, lance),
            ]
        for goal, mine, other in goals:
            session.check_each(goal, rows, mine, other)
        if workload is NEEDLE and (timed := [row[upstream] for row in rows if upstream in row]):
            lowest = min(timing.recall or 0 for timing in timed)
            session.report.check(Goal("upstream's table: lowest recall", 1), "needle", lowest)
