"""Index builds.

Each engine builds once, with its default training and equal threads: lakesift and pypaimon
IVF-FLAT, and Faiss its two FastScan indexes. Faiss starts from an array and ends in memory; the
others read their table and commit files. Our size is that of all the files that the build adds
under `index/`, over that of Paimon's own among them. Then pypaimon searches, by its defaults, its
own table and ours.
"""

from pathlib import Path

from measure import Contender
from report import Goal
from session import Session
from store import FAISS_FASTSCAN, Table
from workloads import EMBEDDINGS, FASHION_MNIST, MILLION, NONE, TENTH, Workload

ORDER = 60
TIME = Goal("build time over Faiss's faster FastScan build", must=1, at_most=True)
SIZE = Goal("index size over that of Paimon's files alone", must=1.3, at_most=True)


def run(session: Session) -> None:
    for workload in session.workloads(*EMBEDDINGS, MILLION, FASHION_MNIST):
        _time_builds(session, workload)
    for workload in session.workloads(MILLION, FASHION_MNIST):
        _search_with_pypaimon(session, workload)


def _time_builds(session: Session, workload: Workload) -> None:
    store, report = session.store, session.report
    ours, pypaimon = Table(workload, "lakesift"), Table(workload, "pypaimon")
    faiss = [Table(workload, "faiss", kind) for kind in FAISS_FASTSCAN]
    offered = [ours, *faiss, *([pypaimon] if workload is MILLION else [])]
    seconds, rows = {}, list[list[str | float]]()
    for table in (table for table in offered if session.has(table.writer)):
        scratch, plain = store.root / "scratch", Table(workload, table.writer, None)
        with store.worker(table.writer) as worker:
            seconds[table] = store.build(table, worker, scratch)
        sizes = added_index_bytes(store.path(plain), scratch)
        store.forget("scratch")
        total = sum(sizes.values())
        rows.append([workload.name, table.writer, str(table.kind), seconds[table], total / 1e6])
        if table == ours:
            paimons = sum(size for name, size in sizes.items() if name.startswith("vector-"))
            report.check(SIZE, workload.name, total / paimons)
    report.figure_table(["workload", "engine", "kind", "index build, s", "index, MB"], rows)
    if ours in seconds and session.has("faiss"):
        fastest = min(faiss, key=seconds.__getitem__)
        report.check(TIME, f"{workload.name} ({fastest.kind})", seconds[ours] / seconds[fastest])
    if {ours, pypaimon} <= seconds.keys():
        goal = Goal("build speed over pypaimon", must=5)
        report.check(goal, workload.name, seconds[pypaimon] / seconds[ours])


def added_index_bytes(before: Path, after: Path) -> dict[str, int]:
    """The size of each file that is new under `index/`. Faiss's `index` is itself one file."""
    files = (file for file in (after / "index", *after.glob("index/**/*")) if file.is_file())
    return {f.name: f.stat().st_size for f in files if not (before / f.relative_to(after)).exists()}


def _search_with_pypaimon(session: Session, workload: Workload) -> None:
    own, ours = (
        Contender("pypaimon", Table(workload, writer), settings={})
        for writer in ("pypaimon", "lakesift")
    )
    slowdown = Goal("pypaimon: time on our index over its own", 1.5, at_most=True)
    loss = Goal("pypaimon: recall on our index less that on its own", 0)
    for row in session.compare(workload.name, [own, ours], [NONE, TENTH]):
        case = f"{workload.name}, {row[ours].filter}"
        session.report.check(slowdown, case, row[ours].ms / row[own].ms)
        session.report.check(loss, case, round((row[ours].recall or 0) - (row[own].recall or 0), 6))
