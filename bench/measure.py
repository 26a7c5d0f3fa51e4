"""Times engines against one another: in turn, in short blocks of queries."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from statistics import median

from dataset import Dataset, log
from engines.base import Engine, Ids, Request, Settings
from store import FAISS_KINDS, FLAT, PEERS, Store, Table
from tuning import TARGET, Tuned, Tuner
from worker import Worker
from workloads import ANSWERED, Filter, K, Workload, recall

WARM_UP = 20
TIMED = ANSWERED
ROUNDS = 20
FEWEST_FAST = 300
FEWEST_SLOW = 3
PATIENCE = 2.0  # Seconds, after which a slow peer gets no more queries in a cell.
STEADY = 200  # The fewest queries whose mean recall is more than noise.
BATCH = ANSWERED
BATCH_ROUNDS = 3
OUTCLASSED = 3  # An index this many times slower than another of its engine is not timed.
SLOW_ENGINES = ("pypaimon", "lance")


@dataclass(frozen=True)
class Contender:
    """An engine on a table. With no `settings`, a peer is tuned and lakesift has its defaults."""

    engine: str
    table: Table
    prepared: bool = False
    settings: Settings | None = field(default=None, hash=False)
    threads: int | None = None
    cache_bytes: int | None = None
    wheel_python: str | None = None  # A Python that has lakesift's wheel, in place of this one.
    note: str = ""  # For the label, where only the settings tell two contenders apart.

    @property
    def label(self) -> str:
        shared_format = self.engine == "lakesift" or self.engine != self.table.writer
        name = f"{self.engine}, {self.table.owner}" if shared_format else self.engine
        name += ", prepared" if self.prepared and self.engine == "lakesift" else ""
        name += f", {self.table.kind}" if self.engine in ("faiss", "lancedb") else ""
        name += ", grown" if self.table.grown else ""
        name += f", cache {self.cache_bytes / 1e6:,.0f} MB" if self.cache_bytes else ""
        name += ", wheel" if self.wheel_python else ""
        name += f", {self.note}" if self.note else ""
        return name if self.threads is None else f"{name}, threads={self.threads}"


def faiss_indexes(workload: Workload) -> list[Contender]:
    """A workload of a fixed shape is compared with that shape alone."""
    kinds = (FLAT,) if workload.nlist else FAISS_KINDS
    return [Contender("faiss", Table(workload, "faiss", kind), prepared=True) for kind in kinds]


@dataclass(frozen=True)
class Timing:
    """A median. For a batch, `ms` is for the whole batch."""

    workload: str
    filter: str
    state: str
    engine: str
    table: str
    kind: str | None
    label: str
    settings: Settings
    ms: float
    timed_queries: int
    recall: float | None  # None where the engine only reads the data.
    recall_queries: int
    wrong: bool  # A row failed the filter or came twice, or lakesift returned too few.

    @property
    def misses_target(self) -> bool:
        steady = self.recall is not None and self.recall_queries >= STEADY
        return self.wrong or (steady and round(self.recall or 0, 6) < TARGET)


@dataclass
class Runner:
    """A contender in its worker, and what it has answered so far for one filter."""

    store: Store
    contender: Contender
    worker: Worker
    where: Filter
    batch: bool = False
    times: list[float] = field(default_factory=list)
    found: Ids = field(default_factory=list)

    def __post_init__(self) -> None:
        c = self.contender
        self.slow = c.engine in SLOW_ENGINES
        self.data: Dataset = self.store.data(c.table.workload)
        self.queries = self.data.queries()
        count = BATCH if self.batch else STEADY if self.slow else TIMED
        self.tuner = Tuner(self.store, c.engine, c.table, self.where, count, self.batch)
        self.tuned: Tuned | None = None
        if c.engine in PEERS and c.settings is None:
            self.tuned = self.tuner.best(self.worker)
        settings = self.tuned.settings if self.tuned else c.settings or {}
        self.request = Request(self.where, settings, c.prepared)

    def trial(self) -> float:
        return self.tuner.trial(self.worker, self.request.settings)

    def warm_up(self, seconds: float) -> None:
        # Lance has caches to fill. pypaimon opens its files again for every query.
        limit = seconds / 4 if self.contender.engine == "pypaimon" else float("inf")
        self.worker.call(Engine.time_each, self.request, self.queries[-WARM_UP:], limit)
        self.worker.call(Engine.settle, self.request, self.queries[-WARM_UP:])

    def advance(self, share: float, seconds: float) -> None:
        """Times queries until `share` of the queries, or of the `seconds`, is used up."""
        if self.slow:
            self._time(int(share * FEWEST_SLOW), PATIENCE - sum(self.times))
        else:
            self._time(int(share * FEWEST_FAST), float("inf"))
        # A fast peer is tuned on all the queries, so it and its rivals get longer to finish them.
        allowance = seconds if self.slow else 3 * seconds
        self._time(int(share * TIMED), share * allowance - sum(self.times))

    def _time(self, until: int, seconds: float) -> None:
        block = self.queries[len(self.times) : until]
        if len(block) and seconds > 0:
            times, found = self.worker.call(Engine.time_each, self.request, block, seconds)
            self.times += times
            self.found += found

    def timing(self, state: str) -> Timing:
        c, truth = self.contender, self.data.truth(self.where)
        counted = min(len(self.found), ANSWERED)
        mean = None if c.engine == "floor" and not self.where.column else recall(self.found, truth)
        if self.slow and counted < STEADY and state != "cold":
            counted, mean = STEADY, self._steady_recall()
        mask = self.data.mask(self.where)
        wrong = any(
            not mask[ids].all() or len(set(ids)) < (K if c.engine == "lakesift" else len(ids))
            for ids in self.found
        )
        return Timing(
            c.table.workload.name, self.where.label, state, c.engine, c.table.owner, c.table.kind,
            c.label, self.request.settings, 1000 * median(self.times), len(self.found), mean,
            counted, wrong,
        )  # fmt: skip

    def _steady_recall(self) -> float:
        if self.tuned:
            return self.tuned.recall
        found = self.worker.call(Engine.answers, self.request, self.queries[:STEADY])
        return recall(found, self.data.truth(self.where))


@contextmanager
def opened(store: Store, contenders: Sequence[Contender]) -> Iterator[dict[Contender, Worker]]:
    """A new worker for each contender, with its table open."""
    with ExitStack() as stack:
        workers = {}
        for c in contenders:
            path = store.path(c.table)
            workers[c] = stack.enter_context(store.worker(c.engine, c.threads, c.wheel_python))
            if c.cache_bytes is not None:
                workers[c].call(Engine.limit_cache, c.cache_bytes)
            workers[c].call(Engine.open, path, store.data(c.table.workload))
            workers[c].call(Engine.load)
        yield workers


def time_singles(
    store: Store, workers: dict[Contender, Worker], where: Filter, seconds: float = 1.0
) -> dict[Contender, Timing]:
    """Warm single queries. Each contender gets its fewest, and more while `seconds` last."""
    runners = _shortlist([Runner(store, c, worker, where) for c, worker in workers.items()])
    _announce(runners, "single queries")
    for runner in runners:
        runner.warm_up(seconds)
    for done in range(1, ROUNDS + 1):
        for runner in runners:
            runner.advance(done / ROUNDS, seconds)
    return {r.contender: r.timing("prepared" if r.contender.prepared else "warm") for r in runners}


def time_batches(
    store: Store, workers: dict[Contender, Worker], where: Filter, laps: int = 1
) -> dict[Contender, Timing]:
    """Batches of different queries, `laps` times over, after a warm-up. Recall is of the first."""
    runners = _shortlist([Runner(store, c, w, where, batch=True) for c, w in workers.items()])
    _announce(runners, "batches")
    for runner in runners:
        runner.worker.call(Engine.time_batch, runner.request, runner.queries[-BATCH:])
    for start in [*range(0, BATCH_ROUNDS * BATCH, BATCH)] * laps:
        for runner in runners:
            block = runner.queries[start : start + BATCH]
            seconds, found = runner.worker.call(Engine.time_batch, runner.request, block)
            runner.times.append(seconds)
            runner.found += found
    return {runner.contender: runner.timing("batch") for runner in runners}


def time_cold(
    store: Store, workers: dict[Contender, Worker], where: Filter, processes: int = 3
) -> dict[Contender, Timing]:
    """The first query of new processes. The given `workers` serve only for tuning."""
    runners = [Runner(store, c, worker, where) for c, worker in workers.items()]
    _announce(runners, "cold queries")
    for number in range(processes):
        for runner in runners:
            if runner.slow and sum(runner.times) > PATIENCE:
                continue
            c, query = runner.contender, runner.queries[number]
            with store.worker(c.engine, c.threads, c.wheel_python) as fresh:
                seconds, found = fresh.call(
                    Engine.time_cold, store.path(c.table), runner.data, runner.request, query
                )
            runner.times.append(seconds)
            runner.found += found
    return {runner.contender: runner.timing("cold") for runner in runners}


def _shortlist(runners: list[Runner]) -> list[Runner]:
    """Leaves out those of Faiss's indexes that miss the recall target or are outclassed."""
    indexes = {r.contender: r for r in runners if r.contender.engine == "faiss" and r.tuned}
    if len(indexes) < 2:
        return runners
    trials = {c: r.trial() for c, r in indexes.items() if r.tuned and r.tuned.reaches_target}
    kept = {c for c, seconds in trials.items() if seconds <= OUTCLASSED * min(trials.values())}
    return [r for r in runners if r.contender in kept or r.contender not in indexes]


def _announce(runners: Sequence[Runner], what: str) -> None:
    if runners:
        log(f"timing {what}: {runners[0].data.workload.name}, {runners[0].where.label}")
