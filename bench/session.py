"""What a suite is given: the user's choices, the store and the report."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from statistics import geometric_mean
from typing import TypeAlias

from measure import Contender, Timing, opened, time_singles
from report import Goal, Report
from store import PAIMON_WRITERS, Store
from worker import Worker
from workloads import Filter, Workload

Row: TypeAlias = dict[Contender, Timing]
Method: TypeAlias = Callable[[Store, dict[Contender, Worker], Filter], Row]


@dataclass(frozen=True)
class Choices:
    """What the user narrowed the run to. An empty collection allows everything."""

    workloads: Collection[str] = ()
    engines: Collection[str] = ()
    filters: Collection[str] = ()
    kinds: Collection[str] = ()
    tables: Collection[str] = ()


@dataclass
class Session:
    store: Store
    choices: Choices
    suite: str = ""
    report: Report = field(default_factory=Report)

    def workloads(self, *offered: Workload) -> list[Workload]:
        return [w for w in offered if _allows(self.choices.workloads, w.name)]

    def filters(self, *offered: Filter) -> list[Filter]:
        return [f for f in offered if _allows(self.choices.filters, f.label)]

    def has(self, engine: str) -> bool:
        return _allows(self.choices.engines, engine)

    def contenders(self, *offered: Contender) -> list[Contender]:
        return [
            c
            for c in offered
            if self.has(c.engine)
            and (c.table.writer not in PAIMON_WRITERS or _allows(self.choices.kinds, c.table.kind))
            and (c.engine != "lakesift" or _allows(self.choices.tables, c.table.writer))
        ]

    def compare(
        self,
        title: str,
        contenders: Sequence[Contender],
        filters: Sequence[Filter],
        method: Method = time_singles,
    ) -> list[Row]:
        """Times the chosen contenders on the chosen filters, and prints their table."""
        chosen, filters = self.contenders(*contenders), self.filters(*filters)
        if not chosen or not filters:
            return []
        with opened(self.store, chosen) as workers:
            rows = [method(self.store, workers, where) for where in filters]
        timings = [timing for row in rows for timing in row.values()]
        self.report.timing_table(self.suite, title, timings, [c.label for c in chosen])
        return rows

    def check_each(
        self, goal: Goal, rows: Sequence[Row], ours: Contender, *others: Contender
    ) -> None:
        """Checks, for each filter, our speed over the fastest other's; our time if `at_most`."""
        for mine, fastest, ratio in _ratios(goal, rows, ours, others):
            case = f"{mine.workload}, {mine.filter}"
            case += f" ({fastest.kind})" if len(others) > 1 else ""
            self.report.check(goal, case, ratio, mine)

    def check_mean(
        self, goal: Goal, rows: Sequence[Row], ours: Contender, *others: Contender
    ) -> None:
        """Checks the geometric mean of the same ratios."""
        if cells := list(_ratios(goal, rows, ours, others)):
            mine, _, ratios = zip(*cells, strict=True)
            case = f"{mine[0].workload}, geometric mean"
            self.report.check(goal, case, geometric_mean(ratios), *mine)


def _allows(chosen: Collection[str], name: str | None) -> bool:
    return not chosen or name in chosen


def _ratios(
    goal: Goal, rows: Sequence[Row], ours: Contender, others: Sequence[Contender]
) -> Iterator[tuple[Timing, Timing, float]]:
    """Our timing, the fastest of the others', and the ratio, for each row that has both."""
    for row in rows:
        timed = [row[other] for other in others if other in row]
        if ours in row and timed:
            fastest = min(timed, key=lambda timing: timing.ms)
            slowness = row[ours].ms / fastest.ms
            yield row[ours], fastest, slowness if goal.at_most else 1 / slowness
