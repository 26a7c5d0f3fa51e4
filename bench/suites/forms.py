"""A filter for each query, groups, ranges and pages.

Each is set beside the plain search that it extends, on one table and in turns. A batch has 1,000
queries. Rows and queries belong to 300 tenants, at random: equally, or with the n-th tenant 1/n the
size of the first. `id <> ?` leaves out each query's nearest row. A document is five neighbouring
rows. The `min_score` of a query is that of its tenth row. No scalar index is built.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from statistics import mean, median

import numpy as np

from dataset import Dataset, log, making
from engines.base import Ids, Settings
from engines.lakesift_forms_engine import LakesiftForms
from measure import BATCH, Timing
from report import Goal
from session import Session
from store import FLAT, Store
from worker import Worker
from workloads import GLOSSES, SEED, Array, Columns, K

ORDER = 16
TENANTS = 300
DOCUMENT_ROWS = 5
BATCH_ROUNDS = 15
BLOCK = 50


@dataclass
class Form:
    """One way to search, with each query's exact answer and what was measured."""

    label: str
    truth: Sequence[Array]
    ask: Callable[[Worker, slice], tuple[list[float], Ids]]
    base: "Form | None" = None
    must: float | None = None
    passes: Callable[[int, list[int]], bool] = lambda number, ids: True
    is_never_short: bool = True
    times: list[float] = field(default_factory=list)
    found: Ids = field(default_factory=list)

    def timing(self, workload: str, state: str) -> Timing:
        pairs = list(zip(self.found, self.truth, strict=True))
        recall = mean(len({*ids} & {*best.tolist()}) / len(best) for ids, best in pairs)
        wrong = any(
            not self.passes(number, ids)
            or len({*ids}) < max(len(ids), len(best) if self.is_never_short else 0)
            for number, (ids, best) in enumerate(pairs)
        )
        return Timing(
            workload, state, state, "lakesift", "ours", FLAT, self.label, {},
            1000 * median(self.times), len(pairs), recall, len(pairs), wrong,
        )  # fmt: skip


class Oracle:
    """Every row's distance to every query, by numpy."""

    def __init__(self, data: Dataset) -> None:
        (piece,) = data.pieces()
        rows, self.queries = piece["embedding"].astype(np.float64), data.queries()[:BATCH]
        self.count, squares = len(rows), np.square(rows).sum(axis=1)
        self.distances = np.vstack(
            [
                (squares - 2 * some @ rows.T + np.square(some).sum(1)[:, None]).astype(np.float32)
                for some in np.array_split(self.queries.astype(np.float64), 10)
            ]
        )

    def nearest(self, number: int, count: int = K, among: Array | None = None) -> Array:
        ids = np.arange(self.count) if among is None else np.flatnonzero(among)
        if len(ids) > count:
            ids = ids[np.argpartition(self.distances[number, ids], count)[:count]]
        return ids[np.argsort(self.distances[number, ids], kind="stable")]

    def documents(self, number: int, size: int) -> Array:
        ranked = dict.fromkeys((self.nearest(number, K * DOCUMENT_ROWS) // DOCUMENT_ROWS).tolist())
        document = np.arange(self.count) // DOCUMENT_ROWS
        return np.concatenate([self.nearest(number, size, document == n) for n in [*ranked][:K]])


def run(session: Session) -> None:
    for workload in session.workloads(GLOSSES) if session.has("lakesift") else []:
        data = session.store.data(workload)
        oracle, columns = Oracle(data), draw_columns(data.count(), SEED)
        with session.store.worker("lakesift_forms") as worker:
            _open(session.store, worker, data, columns)
            batches, singles = batch_forms(oracle, columns), single_forms(oracle)
            _take_turns(worker, batches, [slice(BATCH)] * BATCH_ROUNDS)
            _take_turns(worker, singles, [slice(n, n + BLOCK) for n in range(0, BATCH, BLOCK)])
        for state, forms in (("1,000 queries", batches), ("one query", singles)):
            _report(session, workload.name, state, forms)


def draw_columns(count: int, seed: int) -> Columns:
    rng, shares = np.random.default_rng(seed), 1 / np.arange(1, TENANTS + 1)
    return {
        "tenant": rng.integers(0, TENANTS, count),
        "skewed_tenant": rng.choice(TENANTS, count, p=shares / shares.sum()),
        "doc": np.arange(count) // DOCUMENT_ROWS,
    }


def batch_forms(oracle: Oracle, columns: Columns) -> list[Form]:
    numbers = range(len(oracle.queries))
    nearest = np.array([oracle.nearest(number, 1)[0] for number in numbers])
    own = {**draw_columns(len(numbers), SEED + 1), "id": nearest}
    stored = {**columns, "id": np.arange(oracle.count)}

    def form(names: Sequence[str], base: Form | None, must: float | None, joins: bool) -> Form:
        def allowed(number: int, ids: Array | slice | list[int]) -> Array:
            mask = np.ones(len(stored["id"][ids]), bool)
            for name in names:
                mask &= (stored[name][ids] == own[name][number]) == (name != "id")
            return mask

        def ask(worker: Worker, _: slice) -> tuple[list[float], Ids]:
            call = LakesiftForms.time_join if joins else LakesiftForms.time_own_filters
            seconds, found = worker.call(call, oracle.queries, where, {n: own[n] for n in names})
            return [seconds], found

        where = " AND ".join(
            ("r.{0} {1} q.{0}" if joins else "{0} {1} ?").format(n, "<>" if n == "id" else "=")
            for n in names
        )
        truth = [oracle.nearest(number, K, allowed(number, slice(None))) for number in numbers]
        return Form(
            where or "no filter", truth, ask, base, must, lambda n, ids: bool(allowed(n, ids).all())
        )

    plain = form([], None, None, joins=False)
    tenants = form(["tenant"], plain, 2, joins=False)
    return [
        plain,
        tenants,
        form(["tenant"], tenants, 1.5, joins=True),
        form(["skewed_tenant"], plain, 2, joins=False),
        form(["id"], plain, None, joins=False),
        form(["tenant", "id"], tenants, None, joins=False),
    ]


def single_forms(oracle: Oracle) -> list[Form]:
    numbers = range(len(oracle.queries))
    best = [oracle.nearest(number, 2 * K) for number in numbers]

    def form(label: str, truth: Sequence[Array], each: Sequence[Settings]) -> Form:
        def ask(worker: Worker, block: slice) -> tuple[list[float], Ids]:
            return worker.call(LakesiftForms.time_singles, oracle.queries[block], each[block])

        return Form(label, truth, ask)

    plain = form("plain", [ids[:K] for ids in best], [{"k": K}] * len(best))
    forms = [plain]
    for size in (1, DOCUMENT_ROWS):
        truth = [oracle.documents(number, size) for number in numbers]
        arguments = {"k": K, "group_by": "doc", "group_size": size}
        forms.append(form(f"10 documents, {size} of each", truth, [arguments] * len(best)))
        forms[-1].base, forms[-1].must = plain, 3
        # The last document has fewer rows.
        forms[-1].is_never_short = False
        forms[-1].passes = lambda _, ids: len({row // DOCUMENT_ROWS for row in ids}) == K

    # Halfway between the tenth row and the next, so that rounding decides nothing.
    radii = [float(oracle.distances[n, best[n][K - 1 : K + 1]].mean()) for n in numbers]
    within = [{"k": None, "min_score": 1 / (1 + radius)} for radius in radii]
    ranges = form("min_score, without k", plain.truth, within)
    ranges.base, ranges.must, ranges.is_never_short = plain, 2, False
    ranges.passes = lambda n, ids: bool((oracle.distances[n, ids] <= radii[n] + 1e-4).all())
    page = form("the second page", [ids[K:] for ids in best], [{"k": K, "offset": K}] * len(best))
    page.base = plain
    return [*forms, ranges, page]


def _open(store: Store, worker: Worker, data: Dataset, columns: Columns) -> None:
    path = store.root / "tables/lakesift/forms/db.db" / data.workload.name
    if not path.exists():
        log(f"building {data.workload.name} with tenants and documents")
        with making(path) as partial:
            worker.call(LakesiftForms.write_with_columns, partial, data, columns)
    worker.call(LakesiftForms.open, path, data)


def _take_turns(worker: Worker, forms: Sequence[Form], blocks: Sequence[slice]) -> None:
    log(f"timing {', '.join(form.label for form in forms)}")
    for form in forms:
        for block in blocks[:2]:
            form.ask(worker, block)
    for block in blocks:
        for form in forms:
            times, form.found[block] = form.ask(worker, block)
            form.times += times


def _report(session: Session, workload: str, state: str, forms: Sequence[Form]) -> None:
    timings = {form.label: form.timing(workload, state) for form in forms}
    session.report.timing_table(session.suite, workload, list(timings.values()))
    for form in forms:
        if form.base is not None:
            ours, base = timings[form.label], timings[form.base.label]
            goal = Goal(f"time over that of {base.label}", form.must, at_most=True)
            session.report.check(goal, f"{workload}, {form.label}", ours.ms / base.ms, ours)
