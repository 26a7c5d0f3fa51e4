"""Keyword and hybrid searches.

A query is an example sentence: its words for BM25, and in a hybrid search also its vector, with the
10 best rows of each route fused by reciprocal rank. In brackets is the overlap with an exhaustive
search by Paimon's BM25. LanceDB has a tokenizer and scores of its own, so its overlap is no recall.
"""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from statistics import median

from dataset import Dataset, log
from engines.base import Engine, Ids, Request, Settings
from engines.text import TextEngine
from gloss_texts import Texts
from measure import FEWEST_FAST, OUTCLASSED, STEADY, WARM_UP, Contender, Timing
from report import Goal
from session import Row, Session
from store import FULL_TEXT, LANCEDB_KINDS, Store, Table, folder_bytes
from text_answers import Answer, Bm25, fuse, overlap
from tuning import Tuner
from worker import Worker
from workloads import GLOSSES, HUNDREDTH, NONE, TENTH, Array, Filter, K, Workload

ORDER = 17
TIMED = FEWEST_FAST
BLOCK = 50


@dataclass(frozen=True)
class Cell:
    """`TIMED` queries with their exact answers, and `WARM_UP` others."""

    where: Filter
    allowed: Array
    timed: Sequence[tuple[str, Array | None]]
    others: Sequence[tuple[str, Array | None]]
    answers: Sequence[Answer]

    @staticmethod
    def keyword(data: Dataset, texts: Texts, bm25: Bm25, where: Filter) -> "Cell":
        allowed, queries = data.mask(where), [(text, None) for text in texts.queries]
        answers = [bm25.answer(text, allowed) for text in texts.queries[:TIMED]]
        return Cell(where, allowed, queries[:TIMED], queries[-WARM_UP:], answers)

    def hybrid(self, data: Dataset, texts: Texts) -> "Cell":
        queries = list(zip(texts.queries, data.queries(), strict=True))
        answers = list(map(fuse, data.truth(self.where).tolist(), self.answers))
        return replace(self, timed=queries[:TIMED], others=queries[-WARM_UP:], answers=answers)

    def trial(self, worker: Worker, settings: Settings) -> float:
        """Warms up, and returns a rough time."""
        request = Request(self.where, settings)
        passes = (worker.call(TextEngine.time_texts, request, self.others)[0] for _ in range(2))
        return min(map(median, passes))

    def is_wrong(self, found: Ids, must_be_full: bool) -> bool:
        return any(
            not self.allowed[ids].all()
            or len(set(ids)) != (min(K, len(answer)) if must_be_full else len(ids))
            for ids, answer in zip(found, self.answers, strict=True)
        )


def run(session: Session) -> None:
    for workload in session.workloads(GLOSSES):
        compare(session, workload)


def compare(session: Session, workload: Workload) -> None:
    ours = Contender("lakesift", Table(workload, "lakesift_text"))
    by_words = Contender("lancedb", Table(workload, "lancedb", FULL_TEXT))
    by_both = [Contender("lancedb", Table(workload, "lancedb", kind)) for kind in LANCEDB_KINDS]
    filters, store = session.filters(NONE, TENTH, HUNDREDTH), session.store
    if not filters or not session.contenders(ours, by_words):
        return
    data, texts = store.data(workload), store.texts(workload)
    _report_builds(session, session.contenders(ours, by_words))
    bm25 = Bm25(texts.rows)
    keyword = [Cell.keyword(data, texts, bm25, where) for where in filters]
    hybrid = [cell.hybrid(data, texts) for cell in keyword]
    for form, cells, peers in (("keyword", keyword, [by_words]), ("hybrid", hybrid, by_both)):
        chosen = session.contenders(ours, *peers)
        with ExitStack() as stack:
            workers = {c: _open(store, c.table, stack) for c in chosen}
            rows = [_time(store, workers, form, cell) for cell in cells]
        timings = [timing for row in rows for timing in row.values()]
        title = f"{workload.name}, {form}"
        session.report.timing_table(session.suite, title, timings, [c.label for c in chosen])
        session.check_each(Goal(f"{form}: speed over LanceDB", must=3), rows, ours, *peers)


def _report_builds(session: Session, contenders: Sequence[Contender]) -> None:
    store, rows = session.store, list[list[str | float]]()
    for contender in contenders:
        table, scratch = replace(contender.table, kind=FULL_TEXT), store.root / "scratch"
        with store.worker(table.writer) as worker:
            seconds = store.build(table, worker, scratch)
        size = folder_bytes(scratch) - folder_bytes(store.path(replace(table, kind=None)))
        store.forget("scratch")
        rows.append([contender.engine, seconds, size / 1e6])
    session.report.figure_table(["engine", "full-text index build, s", "index, MB"], rows)


def _open(store: Store, table: Table, stack: ExitStack) -> Worker:
    path, data = store.path(table), store.data(table.workload)
    worker = stack.enter_context(store.worker(table.writer))
    worker.call(Engine.open, path, data)
    worker.call(Engine.load)
    worker.call(Engine.settle, Request(NONE), data.queries()[-WARM_UP:])
    return worker


def _options(store: Store, table: Table, worker: Worker, where: Filter) -> list[Settings]:
    """A peer's settings, with which a hybrid search's vector route reaches the recall target."""
    variants = worker.call(Engine.variants, where, False)
    if table.kind == FULL_TEXT:
        return variants
    tuned = Tuner(store, table.writer, table, where, STEADY, False).sufficient(worker)
    return [{**t.settings, **variant} for t in tuned if t.reaches_target for variant in variants]


def _fastest_settings(
    store: Store, workers: dict[Contender, Worker], cell: Cell
) -> dict[Contender, Settings]:
    """Leaves out those of the peer's indexes that miss the recall target or are outclassed."""
    best: dict[Contender, tuple[float, Settings]] = {}
    for c, worker in workers.items():
        if c.engine != "lakesift" and (options := _options(store, c.table, worker, cell.where)):
            best[c] = min(((cell.trial(worker, o), o) for o in options), key=lambda pair: pair[0])
    limit = OUTCLASSED * min((seconds for seconds, _ in best.values()), default=0)
    defaults: dict[Contender, Settings] = {c: {} for c in workers if c.engine == "lakesift"}
    return defaults | {c: settings for c, (seconds, settings) in best.items() if seconds <= limit}


def _time(store: Store, workers: dict[Contender, Worker], form: str, cell: Cell) -> Row:
    settings = _fastest_settings(store, workers, cell)
    log(f"timing {form} searches: {cell.where.label}")
    times: dict[Contender, list[float]] = {c: [] for c in settings}
    found: dict[Contender, Ids] = {c: [] for c in settings}
    for c in settings:
        cell.trial(workers[c], settings[c])
    for start in range(0, TIMED, BLOCK):
        for c in settings:
            request, block = Request(cell.where, settings[c]), cell.timed[start : start + BLOCK]
            seconds, ids = workers[c].call(TextEngine.time_texts, request, block)
            times[c] += seconds
            found[c] += ids
    return {
        c: Timing(
            c.table.workload.name, cell.where.label, form, c.engine, c.table.owner, c.table.kind,
            c.label, settings[c], 1000 * median(times[c]), TIMED, overlap(found[c], cell.answers),
            TIMED, cell.is_wrong(found[c], c.engine == "lakesift"),
        )
        for c in settings
    }  # fmt: skip
