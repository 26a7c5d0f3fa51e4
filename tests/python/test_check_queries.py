"""Which queries `check` measures, and what it reports of them."""

import math

import numpy as np
import pyarrow as pa
import pytest

import lakesift
from support import PLAIN, cli, cli_rows, ids, line

K = 5
VECTORS = np.random.default_rng(3).normal(size=(600, 8)).astype(np.float32)
TENANTS = np.arange(600) % 3
QUERIES = np.random.default_rng(4).normal(size=(45, 8)).astype(np.float32)


def grow(path, **arguments):
    """Small commits to three partitions. A coarse index without reranking has poor recall."""
    rows = pa.table({"id": range(600), "tenant": TENANTS, "v": list(VECTORS)})
    table = lakesift.create(
        path, rows[:100], partition_by=["tenant"], options={"refine_factor": 1}, **arguments
    )
    for first in range(100, 600, 100):
        table.append(rows.slice(first, 100))
    table.create_index("v", "ivf-rq", options={"ivf-rq.rq.bits": 1, "ivf-rq.nlist": 2})
    return table


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    path = tmp_path_factory.mktemp("check") / "t"
    grow(path)
    return path


@pytest.fixture
def table(path):
    return lakesift.open(path)


def recall_of(table, query, where, allowed):
    nearest = allowed[np.argsort(np.square(VECTORS[allowed] - query).sum(axis=1))[:K]]
    return len(set(ids(table.search(query, K, where=where))) & set(nearest)) / K


def measure(table, *args, **options):
    [measured] = table.check(*args, k=K, **options).to_dict()["searches"]
    return measured


def assert_reports(measured, recalls):
    worst = np.mean(sorted(recalls)[: math.ceil(len(recalls) / 10)])
    assert worst < np.mean(recalls) < 1
    assert measured["queries"] == len(recalls)
    assert measured["recall"] == pytest.approx(np.mean(recalls))
    assert measured["worst_tenth_recall"] == pytest.approx(worst)
    assert measured["lowest_recall"] == min(recalls)


def untimed(measured):
    return {key: value for key, value in measured.items() if not key.endswith("_ms")}


@pytest.mark.parametrize("prepared", [False, True])
def test_queries_are_drawn_from_the_rows_that_pass(table, prepared):
    allowed = np.flatnonzero(TENANTS == 1)
    recalls = [
        recall_of(table, VECTORS[own], f"tenant = 1 AND id <> {own}", allowed[allowed != own])
        for own in allowed
    ]
    measured = measure(
        table, table.prepare("tenant = 1") if prepared else "tenant = 1", queries=200
    )
    assert_reports(measured, recalls)
    assert (measured["query_source"], measured["queries_from_allowed_rows"]) == ("table", 200)


@pytest.mark.parametrize("where", [None, "tenant = 1"])
def test_given_queries_are_all_measured(table, where):
    allowed = np.flatnonzero(TENANTS == 1) if where else np.arange(600)
    measured = measure(table, where, queries=QUERIES)
    assert_reports(measured, [recall_of(table, query, where, allowed) for query in QUERIES])
    assert measured["query_source"] == "given"
    assert untimed(measure(table, where, queries=QUERIES.tolist())) == untimed(measured)


def test_given_queries_on_s3(minio):
    table = grow(minio.new_uri(), storage=minio.storage)
    recalls = [recall_of(table, query, None, np.arange(600)) for query in QUERIES]
    assert_reports(measure(table, queries=QUERIES), recalls)


def test_the_command_takes_queries_as_search_does(table, path, tmp_path):
    np.save(tmp_path / "q.npy", QUERIES)
    for flags, queries in [
        (["--queries", tmp_path / "q.npy"], QUERIES),
        (["--vector", QUERIES[0].tolist()], QUERIES[0]),
        (["--similar-to", "id = 7"], VECTORS[7]),
    ]:
        [printed] = cli_rows("check", path, "-k", K, *flags)[0]["searches"]
        assert untimed(printed) == untimed(measure(table, queries=queries))
    assert "the worst tenth" in cli("check", path, "--queries", 3).stdout
    assert "absent.npy" in cli("check", path, "--queries", "absent.npy", status=1).stderr
    assert "excludes" in cli("check", path, "--queries", 3, "--vector", "[1]", status=2).stderr
    assert "1 dimensions" in cli("check", PLAIN, "--vector", "[1]", status=1).stderr


@pytest.mark.parametrize(
    ("queries", "message"),
    [
        ([1, 2], 'has 2 dimensions, but column "v" has 8'),
        ([[0] * 8, [0] * 7 + [math.nan]], "component 7 of query 1 is NaN"),
        (np.zeros((0, 8)), "no query vector"),
        ([], "no query vector"),
        (np.zeros((2, 2, 8)), "one dimension, or two"),
    ],
)
def test_bad_queries_are_errors(table, queries, message):
    with pytest.raises(lakesift.InvalidArgument, match=message):
        table.check(queries=queries)


def test_given_queries_need_one_column(tmp_path):
    rows = line(range(9))
    table = lakesift.create(tmp_path / "t", rows.append_column("w", rows["v"]))
    with pytest.raises(lakesift.InvalidArgument, match="column"):
        table.check(queries=[0, 0])
    assert measure(table, queries=[0, 0], column="w")["column"] == "w"


@pytest.mark.parametrize("passing", [0, 7])
def test_other_rows_make_up_the_number_when_few_pass(table, passing):
    report = table.check(f"id < {passing}")
    [measured] = report.to_dict()["searches"]
    assert (measured["queries"], measured["queries_from_allowed_rows"]) == (100, passing)
    assert f"{passing} of their vectors and {100 - passing} of other rows" in str(report)
