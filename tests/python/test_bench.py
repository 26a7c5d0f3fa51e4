"""The benchmark's own logic: tuning, ratios, changed tables and index sizes. No peer is needed."""

import contextlib
import json
import subprocess
import sys

import numpy as np
import pytest

import lakesift
from support import HANG, ROOT

sys.path.append(str(ROOT / "bench"))

import workloads
from dataset import Dataset
from engines.base import Request
from engines.lakesift_engine import Lakesift
from engines.lakesift_text_engine import LakesiftText
from gloss_texts import Texts
from measure import Contender, Timing, faiss_indexes
from report import Goal
from session import Choices, Session
from store import Store, Table
from suites import changes, text
from suites.build import added_index_bytes
from text_answers import Bm25, fuse, overlap
from tuning import TARGET, least_effort
from worker import EngineError
from workloads import GLOSSES, HALF, Growth, K

QUERIES = 400


def index_that_needs(needs):
    """Finds a query's neighbour once the effort reaches that neighbour's entry in `needs`."""
    return lambda effort, asked: (needs[asked] <= effort).sum(axis=1)


@pytest.mark.parametrize("scale", [0.1, 3, 100])
def test_tuning_finds_the_least_effort_that_reaches_the_target(scale):
    needs = np.random.default_rng(1).exponential(scale, (QUERIES, K))
    effort, recall = least_effort(index_that_needs(needs), range(1, 1025), QUERIES)
    least = next(n for n in range(1, 1025) if (needs <= n).mean() >= TARGET)
    assert least <= effort <= least * 1.02
    assert recall == pytest.approx((needs <= effort).mean())


@pytest.mark.parametrize("never_found", [1, 5])
def test_tuning_reports_an_index_that_cannot_reach_the_target(never_found):
    needs = np.random.default_rng(1).exponential(3, (QUERIES, K))
    needs[:, :never_found] = np.inf
    _, recall = least_effort(index_that_needs(needs), range(1, 1025), QUERIES)
    assert recall == pytest.approx(1 - never_found / K, abs=0.01)


@pytest.mark.parametrize(("recall", "verdict"), [(0.96, "met"), (0.94, "MISSED: recall or rows")])
def test_a_ratio_is_against_the_fastest_index_that_was_timed(tmp_path, recall, verdict):
    def timing(c, ms):
        return Timing(
            "glosses", "none", "prepared", c.engine, c.table.owner, c.table.kind, c.label, {},
            ms, QUERIES, recall, QUERIES, False,
        )  # fmt: skip

    ours, faiss = Contender("lakesift", Table(GLOSSES, "lakesift")), faiss_indexes(GLOSSES)
    row = {c: timing(c, ms) for c, ms in ((ours, 1.0), (faiss[0], 4.0), (faiss[1], 1.5))}
    session = Session(Store(tmp_path, sys.executable, 1), Choices())
    session.check_each(Goal("speed", must=1), [row], ours, *faiss)
    (outcome,) = session.report.outcomes
    assert (outcome.case, outcome.value) == ("glosses, none (pq-fastscan)", 1.5)
    assert outcome.verdict == verdict


@pytest.mark.parametrize(
    ("growth", "partitions", "skewed"),
    [
        (Growth(commits=7, index_every=2), 1, False),
        (Growth(commits=3, index_every=3, partition_by=("part",)), 4, False),
        (Growth(partition_by=("part",)), 6, True),
    ],
)
def test_a_grown_table_has_every_row_once(tmp_path, monkeypatch, growth, partitions, skewed):
    workload = workloads.grown("small", 1000, growth, partitions, skewed)
    monkeypatch.setitem(workloads.WORKLOADS, "small", workload)
    data, engine = Dataset.of(workload, tmp_path / "data"), Lakesift(threads=1)
    engine.grow(tmp_path / "table", data, "ivf-flat")
    table = lakesift.open(tmp_path / "table")
    assert table.count() == 1000
    assert table.count("part = 1") == (1 if skewed else 0 if partitions == 1 else 250)
    assert len(list((tmp_path / "table").glob("part=*"))) == partitions * len(growth.partition_by)
    engine.open(tmp_path / "table", data)
    found = engine.answers(Request(HALF, {"exact": True}), data.queries()[:20])
    assert workloads.recall(found, data.truth(HALF)) == 1


class LocalStore(Store):
    """Runs lakesift in this process, which alone knows the tests' workloads."""

    def worker(self, name, *_):
        engine = (LakesiftText if name == "lakesift_text" else Lakesift)(threads=1)
        engine.call = lambda method, *args: getattr(engine, method.__name__)(*args)
        return contextlib.nullcontext(engine)


@pytest.fixture
def changing(tmp_path, monkeypatch):
    """A session, a small workload, and the same after five upserts."""
    base = workloads.Workload("small", lambda rng: workloads.million(rng, rows=2000), ())
    upserted = workloads.upserted(base, 5)
    for workload in (base, upserted):
        monkeypatch.setitem(workloads.WORKLOADS, workload.name, workload)
    monkeypatch.setattr(changes, "TIMED", 2)
    monkeypatch.setattr("os.sync", lambda: None)
    return Session(LocalStore(tmp_path, "", 1), Choices(engines=["lakesift"])), base, upserted


def test_changed_tables_hold_the_models_rows_and_leave_no_copies(changing, tmp_path):
    session, base, upserted = changing
    changes.upsert_at_scale(session, base, base)
    changes.compact(session, base, upserted)
    assert [outcome.goal.must for outcome in session.report.outcomes] == [None, 2, 2, 1.2, 1.5, 1.5]
    assert not any(timing.misses_target for timing in session.report.timings[""])
    assert sorted(path.name for path in tmp_path.iterdir()) == ["data", "tables"]
    assert not list(tmp_path.glob("tables/*/*-grown"))


@pytest.mark.parametrize(
    ("upsert", "message"),
    [
        (lambda table, data, key: None, "wrong values of"),
        (lambda table, data, key: table.append(data), "2,500 rows, not 2,000"),
    ],
    ids=["lost", "appended"],
)
def test_a_wrong_upsert_fails_the_suite(changing, monkeypatch, upsert, message):
    session, base, upserted = changing
    monkeypatch.setattr(lakesift.Table, "upsert", upsert)
    with pytest.raises(EngineError, match=message):
        changes.upsert_beside_lance(session, base)
    with pytest.raises(EngineError, match=message):
        changes.compact(session, base, upserted)


def test_exact_text_answers_are_filtered_first_and_accept_any_row_of_a_tie():
    texts = ["rain", "rain rain", "sun", *["rain coat"] * 12, "rain coat with a hood"]
    answer = Bm25(texts).answer("rain", np.arange(len(texts)) != 1)
    assert list(answer) == [0, *range(3, 15)]
    assert overlap([[0, *range(6, 15)], [1, 2, 15, 0]], [answer, answer]) == 11 / 20
    assert fuse([7, 8], [9, 7]) == pytest.approx({7: 1 / 61 + 1 / 62, 9: 1 / 61, 8: 1 / 62})
    assert set(fuse(range(20), range(100, 120))) == {*range(5), *range(100, 105)}


@pytest.fixture
def worded(tmp_path, monkeypatch):
    """A session, a small workload, its texts, and a model that gives their vectors."""
    rng = np.random.default_rng(1)
    drawn = (rng.integers(0, 300, rng.integers(2, 9)) for _ in range(2400))
    sentences = [" ".join(f"w{word}" for word in words) for words in drawn]
    vectors = {s: v / np.linalg.norm(v) for s in sentences for v in [rng.normal(size=16)]}
    texts = Texts(sentences[:2000], sentences[2000:])

    def embed(some):
        return np.array([vectors[sentence] for sentence in some], np.float32)

    rows = {"id": np.arange(2000), "price": np.arange(2000) * 50, "embedding": embed(texts.rows)}
    workload = workloads.Workload(
        "small",
        lambda _: (embed(texts.queries), [rows]),
        GLOSSES.filters[:1] + workloads.PRICES,
        (),
    )
    monkeypatch.setitem(workloads.WORKLOADS, "small", workload)
    return (
        Session(LocalStore(tmp_path, "", 1), Choices(engines=["lakesift"])),
        workload,
        texts,
        embed,
    )


def test_texts_are_kept_only_beside_their_own_vectors(worded):
    session, workload, texts, embed = worded
    data = session.store.data(workload)
    for stale in (Texts(texts.rows[::-1], texts.queries), Texts(texts.rows, texts.queries[::-1])):
        with pytest.raises(SystemExit, match="are of other texts"):
            stale.save(data, embed)
    assert not Texts.file(data).exists()
    texts.save(data, embed)
    assert session.store.texts(workload) == texts


@pytest.mark.parametrize("ignores_filter", [False, True])
def test_the_text_suite_checks_its_answers(worded, monkeypatch, ignores_filter):
    session, workload, texts, embed = worded
    texts.save(session.store.data(workload), embed)
    if ignores_filter:
        monkeypatch.setattr(workloads.Filter, "sql", None)
    text.compare(session, workload)
    cells = {(t.state, t.filter): (t.wrong, t.misses_target) for t in session.report.timings[""]}
    assert cells == {
        (form, label): (ignores_filter and label != "none",) * 2
        for form in ("keyword", "hybrid")
        for label in ("none", "10%", "1%")
    }


def test_index_size_counts_only_the_files_that_a_build_adds(tmp_path):
    files = {
        "before/index/btree-1": 5,
        "after/index/btree-1": 5,
        "after/index/vector-1": 100,
        "after/index/lakesift-1": 20,
        "after/manifest/index-manifest-1": 7,
    }
    for name, size in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(bytes(size))
    added = added_index_bytes(tmp_path / "before", tmp_path / "after")
    assert added == {"vector-1": 100, "lakesift-1": 20}


def test_a_narrowed_run_that_selects_nothing_builds_nothing(tmp_path):
    suites = ["warm", "prepared", "batch", "grown", "small-cache", "build", "changes", "text"]
    narrowing = ["--only", *suites, "--workload", "line", "--engine", "lakesift"]
    command = [sys.executable, ROOT / "bench/run.py", "--cache", tmp_path, *narrowing]
    done = subprocess.run(command, capture_output=True, text=True, timeout=HANG)
    assert done.returncode == 0, done.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["results"]
    assert json.loads((tmp_path / "results/results.json").read_text())["failures"] == []
