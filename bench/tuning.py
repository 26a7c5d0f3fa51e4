"""Finds a peer's best settings at the recall target.

The least effort that reaches the target depends on no timing, and is remembered on disk. A choice
between settings that all reach it is timed again in each run.
"""

import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np

from dataset import log, making
from engines.base import Engine, Request, Settings
from store import COMPRESSED, FLAT, Store, Table
from worker import Worker
from workloads import Array, Filter, K, hits

TARGET = 0.95
GLANCE = 30  # Queries that are enough to tell a recall far from the target.
FAR = 0.15
PLATEAU = 0.001  # If twice the effort gains less recall, the index's codes are the limit.
PRECISION = 50  # An effort is the least to within one part in this many.
TRIAL_SECONDS = 0.1
TRIAL_BATCH = 250


@dataclass(frozen=True)
class Tuned:
    settings: Settings
    recall: float

    @property
    def reaches_target(self) -> bool:
        return round(self.recall, 6) >= TARGET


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
        variants = worker.call(Engine.variants, self.where, self.batch)
        options = [
            Tuned({**tuned.settings, **variant}, tuned.recall)
            for tuned in self.sufficient(worker)
            for variant in variants
        ]
        if len(options) == 1:
            return options[0]
        return min(options, key=lambda option: self.trial(worker, option.settings))

    def sufficient(self, worker: Worker) -> list[Tuned]:
        """The cheapest settings that reach the target, or else those that come nearest."""
        remembered = self._recalled()
        if remembered is not None:
            return remembered
        log(f"tuning {self.engine} on {self._name}")
        if self.table.kind in COMPRESSED:
            return self._remember([self._first_rung_that_reaches(worker)])
        name, efforts = worker.call(Engine.effort)
        tried = []
        for rung in worker.call(Engine.ladder, self.table.kind or FLAT):
            tried.append(self._least_effort(worker, rung))
            reached = [tuned for tuned in tried if tuned.reaches_target]
            # A rung that needs much effort may lose to the next one, so that is tried as well.
            if len(reached) == 2 or (reached and reached[0].settings[name] <= efforts[-1] // 8):
                break
        return self._remember(reached or [max(tried, key=lambda t: t.recall)])

    def trial(self, worker: Worker, settings: Settings) -> float:
        """A rough time, from queries that are not among those measured."""
        queries = self.store.data(self.table.workload).queries()[-self.count :]
        request = Request(self.where, settings)
        worker.call(Engine.time_each, request, queries[:10], TRIAL_SECONDS / 4)
        if self.batch:
            return worker.call(Engine.time_batch, request, queries[-TRIAL_BATCH:])[0]
        return median(worker.call(Engine.time_each, request, queries[10:], TRIAL_SECONDS)[0])

    def _first_rung_that_reaches(self, worker: Worker) -> Tuned:
        """For a compressed index, which needs at least the lists that a flat one does.

        Each rung is tried with twice those. The first that reaches the target is then given the
        flat index's own number, which favours the peer, and its recall is reported as it is.
        """
        flat = replace(self, table=replace(self.table, kind=FLAT))._recalled()
        lists = worker.call(Engine.lists)
        least = flat[0].settings["nprobe"] if flat else 1
        for rung in worker.call(Engine.ladder, self.table.kind or FLAT):
            if not flat:
                tuned = self._least_effort(worker, rung)
            else:
                tuned = self._probe(worker, rung, min(2 * least, lists))
            if tuned.reaches_target:
                return self._probe(worker, rung, least) if flat else tuned
        return tuned

    def _probe(self, worker: Worker, rung: Settings, nprobe: int) -> Tuned:
        found = partial(self._hits, worker, rung, "nprobe", nprobe)
        recall = _recall(found(np.arange(GLANCE)))
        if recall > TARGET - FAR:
            recall = _recall(found(np.arange(self.count)))
        return Tuned({**rung, "nprobe": nprobe}, recall)

    def _least_effort(self, worker: Worker, rung: Settings) -> Tuned:
        name, efforts = worker.call(Engine.effort)
        effort, recall = least_effort(partial(self._hits, worker, rung, name), efforts, self.count)
        return Tuned({**rung, name: effort}, recall)

    def _hits(self, worker: Worker, rung: Settings, name: str, effort: int, asked: Array) -> Array:
        data = self.store.data(self.table.workload)
        request = Request(self.where, {**rung, name: effort})
        found = worker.call(Engine.answers, request, data.queries()[asked])
        return hits(found, data.truth(self.where)[asked])

    @property
    def _name(self) -> str:
        return f"{self.store.location(self.table).name}-{self.where.label}-{self.count}"

    @property
    def _file(self) -> Path:
        return self.store.root / "settings" / f"{self.engine}-{self._name}.json"

    def _stamp(self) -> int:
        """Changes when the table is built again."""
        return self.store.path(self.table).stat().st_mtime_ns

    def _recalled(self) -> list[Tuned] | None:
        if not self._file.exists():
            return None
        kept = json.loads(self._file.read_text())
        return [Tuned(**t) for t in kept["tuned"]] if kept["table"] == self._stamp() else None

    def _remember(self, tuned: list[Tuned]) -> list[Tuned]:
        with making(self._file) as file:
            file.write_text(json.dumps({"table": self._stamp(), "tuned": [*map(vars, tuned)]}))
        return tuned


def least_effort(
    hits_at: Callable[[int, Array], Array], efforts: range, count: int
) -> tuple[int, float]:
    """The least of `efforts` that reaches the target, or else the last tried, and its recall.

    `hits_at(effort, queries)` counts the true neighbours found by each of those query numbers.
    More effort seldom finds fewer, so a query that has the same hits at two efforts is not run at
    those between. The answer is then checked on all `count` queries.
    """

    def between(effort: int, below: Array, above: Array) -> Array:
        found, unsettled = below.copy(), np.flatnonzero(below != above)
        if len(unsettled):
            found[unsettled] = hits_at(effort, unsettled)
        return found

    low, high, most = efforts[0] - 1, efforts[0], efforts[-1]
    while (rough := _recall(hits_at(high, np.arange(GLANCE)))) <= TARGET - FAR:
        if high == most:
            return high, rough
        low, high = high, min(2 * high, most)

    below, perfect = np.full(count, -1), np.full(count, K)
    while _recall(above := between(high, below, perfect)) < TARGET:
        if high == most or _recall(above) - _recall(below) < PLATEAU:
            return high, _recall(above)
        low, high, below = high, min(2 * high, most), above

    while high - low > max(1, high // PRECISION):
        middle = (low + high) // 2
        if _recall(found := between(middle, below, above)) >= TARGET:
            high, above = middle, found
        else:
            low, below = middle, found

    step = max(1, high // PRECISION)
    while (recall := _recall(hits_at(high, np.arange(count)))) < TARGET and high < most:
        high, step = min(high + step, most), 2 * step
    return high, recall


def _recall(found: Array) -> float:
    return round(float(found.mean() / K), 6)
