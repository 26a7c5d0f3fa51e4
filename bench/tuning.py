"""Finds a peer's best settings at the recall target, and remembers them on disk."""

import json
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median

from dataset import log, making
from engines.base import Engine, Ids, Request, Settings
from store import FLAT, Store, Table
from worker import Worker
from workloads import Filter, recall

TARGET = 0.95
GLANCE = 30  # Queries that are enough to tell a recall far from the target.
FAR = 0.15


@dataclass(frozen=True)
class Tuned:
    settings: Settings
    recall: float


@dataclass(frozen=True)
class Tuner:
    """Tunes on the first `count` queries: the very ones that are timed, which favours the peer."""

    store: Store
    engine: str
    table: Table
    where: Filter
    count: int
    batch: bool

    def best(self, worker: Worker) -> Tuned:
        """`worker` has the table open."""
        remembered = self._recalled("best")
        if remembered is None:
            variants = worker.call(Engine.variants, self.where, self.batch)
            options = [
                Tuned({**tuned.settings, **variant}, tuned.recall)
                for tuned in self.sufficient(worker)
                for variant in variants
            ]
            if len(options) > 1:
                options.sort(key=lambda option: self._trial(worker, option.settings))
            remembered = self._remember("best", options[:1])
        return remembered[0]

    def sufficient(self, worker: Worker) -> list[Tuned]:
        """The cheapest settings that reach the target, or else those that come nearest."""
        remembered = self._recalled("sufficient")
        if remembered is not None:
            return remembered
        log(f"tuning {self.engine} on {self._name}")
        if (self.table.kind or FLAT) != FLAT:
            return self._remember("sufficient", [self._first_rung_that_reaches(worker)])
        lists, tried = worker.call(Engine.lists), []
        for rung in worker.call(Engine.ladder, FLAT):
            tried.append(self._smallest_nprobe(worker, rung, lists))
            reached = [tuned for tuned in tried if tuned.recall >= TARGET]
            # A rung that needs many lists may lose to the next one, so that is tried as well.
            if len(reached) == 2 or (reached and reached[0].settings["nprobe"] <= lists // 8):
                break
        return self._remember("sufficient", reached or [max(tried, key=lambda t: t.recall)])

    def _first_rung_that_reaches(self, worker: Worker) -> Tuned:
        """For a compressed index, which needs at least the lists that a flat one does.

        Each rung is tried with twice those. The first that reaches the target is then given the
        flat index's own number, which favours the peer, and its recall is reported as it is.
        """
        flat = replace(self, table=replace(self.table, kind=FLAT))._recalled("sufficient")
        lists = worker.call(Engine.lists)
        least = flat[0].settings["nprobe"] if flat else 1
        for rung in worker.call(Engine.ladder, self.table.kind or FLAT):
            if not flat:
                tuned = self._smallest_nprobe(worker, rung, lists)
            else:
                tuned = self._probe(worker, rung, min(2 * least, lists))
            if tuned.recall >= TARGET:
                return self._probe(worker, rung, least) if flat else tuned
        return tuned

    def _probe(self, worker: Worker, rung: Settings, nprobe: int) -> Tuned:
        settings = {**rung, "nprobe": nprobe}
        return Tuned(settings, self._recall(worker, settings))

    def _smallest_nprobe(self, worker: Worker, rung: Settings, lists: int) -> Tuned:
        low, high, before = 0, 1, 0.0
        while (best := self._probe(worker, rung, high)).recall < TARGET:
            limited_by_codes = best.recall > 0.2 and abs(best.recall - before) < 0.001
            if high == lists or limited_by_codes:
                return best
            low, high, before = high, min(2 * high, lists), best.recall
        while high - low > max(1, high // 50):
            middle = (low + high) // 2
            if (tuned := self._probe(worker, rung, middle)).recall >= TARGET:
                high, best = middle, tuned
            else:
                low = middle
        return best

    def _recall(self, worker: Worker, settings: Settings) -> float:
        data, request = self.store.data(self.table.workload), Request(self.where, settings)
        queries, truth = data.queries(), data.truth(self.where)
        found: Ids = worker.call(Engine.answers, request, queries[:GLANCE])
        if recall(found, truth) > TARGET - FAR:
            found += worker.call(Engine.answers, request, queries[GLANCE : self.count])
        return recall(found, truth)

    def _trial(self, worker: Worker, settings: Settings) -> float:
        queries = self.store.data(self.table.workload).queries()[-self.count :]
        request = Request(self.where, settings)
        if self.batch:
            return min(worker.call(Engine.time_batch, request, queries)[0] for _ in range(2))
        worker.call(Engine.time_each, request, queries[:10], 0.1)
        return median(worker.call(Engine.time_each, request, queries[10:], 0.3)[0])

    @property
    def _name(self) -> str:
        return f"{self.store.location(self.table).name}-{self.where.label}-{self.count}"

    def _file(self, stage: str) -> Path:
        name = f"{self.engine}-{self._name}-{self.store.threads}-threads.json"
        return self.store.root / "settings" / stage / name

    def _stamp(self) -> int:
        """Changes when the table is built again."""
        return self.store.path(self.table).stat().st_mtime_ns

    def _recalled(self, stage: str) -> list[Tuned] | None:
        if not self._file(stage).exists():
            return None
        kept = json.loads(self._file(stage).read_text())
        return [Tuned(**t) for t in kept["tuned"]] if kept["table"] == self._stamp() else None

    def _remember(self, stage: str, tuned: list[Tuned]) -> list[Tuned]:
        with making(self._file(stage)) as partial:
            partial.write_text(json.dumps({"table": self._stamp(), "tuned": [*map(vars, tuned)]}))
        return tuned
