"""Ten times the rows: search.

Warm queries on our tables, under the 10% filter.
"""

from dataclasses import replace

from measure import Contender, opened, time_singles
from report import Goal
from session import Session
from store import Table
from workloads import MILLION, TEN_MILLION, TENTH

ORDER = 81


def run(session: Session) -> None:
    if not session.has("lakesift") or not session.workloads(TEN_MILLION):
        return
    small, large = (Contender("lakesift", Table(w, "lakesift")) for w in (MILLION, TEN_MILLION))
    with opened(session.store, [small, large]) as workers:
        row = time_singles(session.store, workers, TENTH)
    timings = [replace(timing, label=timing.workload) for timing in row.values()]
    session.report.timing_table(session.suite, "lakesift, ours", timings)
    goal = Goal("time over that at 1M", 5, 3, at_most=True)
    session.report.check(goal, "10M, 10%", row[large].ms / row[small].ms, *timings)
