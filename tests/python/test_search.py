"""What search, prepare, scan, count and open mean."""

import datetime as dt
import gc
import json
import shutil

import numpy as np
import pyarrow as pa
import pytest

import lakesift
from support import EVERY, PLAIN, TABLES, cases_of, copy_table, ids, nearest

SCALARS = ["id", "category", "brand", "title", "price", "stock", "tags"]
TIME_TRAVEL = TABLES / "time_travel"


def is_cheap(row):
    return row["price"] is not None and row["price"] < 100


def test_result_has_the_rows_values_and_the_score_last(plain, plain_rows, query):
    found = plain.search(query, exact=True)
    assert isinstance(found, pa.Table)
    found.validate(full=True)
    assert found.column_names == [*SCALARS, "_score"]
    assert found.schema.field("_score").type == pa.float32()
    assert found.select(SCALARS).to_pylist() == [
        {name: plain_rows[id_][name] for name in SCALARS} for id_ in nearest(plain_rows, query, 10)
    ]


def test_select_names_vectors_row_ids_and_distances(plain, query):
    found = plain.search(query, 5, select=["_distance", "EMBEDDING", "_ROW_ID"])
    assert found.column_names == ["_distance", "embedding", "_ROW_ID", "_score"]
    distances = np.square(np.subtract(found["embedding"].to_pylist(), query)).sum(axis=1)
    assert found["_distance"].to_pylist() == pytest.approx(distances, rel=1e-5)
    assert found["_score"].to_pylist() == pytest.approx(1 / (1 + distances), rel=1e-5)
    assert plain.search(query, select=[]).column_names == ["_score"]
    assert plain.search(query, select="id").column_names == ["id", "_score"]


def test_no_match_keeps_the_columns(plain, query):
    found = plain.search(query, where="price < -1")
    assert found.num_rows == 0
    assert found.schema == plain.search(query).schema


def test_batch_equals_its_single_searches(plain):
    queries = [case["vector"] for case in cases_of("plain")]
    batch = plain.search(queries, 3, where="price < 100", nprobe=2)
    assert batch.column_names == ["_query", *SCALARS, "_score"]
    assert batch.to_pylist() == [
        {"_query": position} | row
        for position, query in enumerate(queries)
        for row in plain.search(query, 3, where="price < 100", nprobe=2).to_pylist()
    ]


@pytest.mark.parametrize("count", [0, 1])
def test_small_batch_is_still_a_batch(plain, count):
    found = plain.search(np.zeros((count, 16)), 2, select=["id"])
    assert (found.column_names, found.num_rows) == (["_query", "id", "_score"], 2 * count)


def test_k_may_be_huge(plain, plain_rows, query):
    found, expected = ids(plain.search(query, 2**63 - 1)), nearest(plain_rows, query, EVERY)
    assert sorted(found) == sorted(expected)
    # Two of the rows are nearer to each other's distance than a float32 can tell.
    vectors = {row["id"]: row["embedding"] for row in plain_rows.values()}
    ours, true = (
        np.square(np.subtract([vectors[n] for n in order], query)).sum(1)
        for order in (found, expected)
    )
    assert ours == pytest.approx(true, rel=2**-22, abs=0)


def test_min_score_drops_worse_rows(plain, query):
    best = plain.search(query, exact=True)
    threshold = (best["_score"][3].as_py() + best["_score"][4].as_py()) / 2
    assert plain.search(query, exact=True, min_score=threshold) == best.slice(0, 4)


def test_another_metric_needs_exact(plain, plain_rows, query):
    with pytest.raises(lakesift.InvalidArgument, match="exact"):
        plain.search(query, metric="inner_product")
    rows = [row for row in plain_rows.values() if row["embedding"] is not None]
    best = max(rows, key=lambda row: np.dot(row["embedding"], query))
    assert ids(plain.search(query, 1, metric="inner_product", exact=True)) == [best["id"]]


def test_indexed_only_skips_unindexed_rows():
    table = lakesift.open(TABLES / "partly_indexed")
    query = cases_of("partly_indexed")[0]["vector"]
    everything = table.search(query, EVERY, select=["_ROW_ID"])["_ROW_ID"].to_pylist()
    indexed = table.search(query, EVERY, select=["_ROW_ID"], indexed_only=True)
    assert indexed["_ROW_ID"].to_pylist() == [row for row in everything if row < 800]


def test_row_ids_are_anded_with_where(plain, plain_rows, query):
    stored = ids(plain.scan(select=["id"]))
    allowed = {stored[row] for row in range(0, 600, 3)}
    found = plain.search(query, where="price < 100", row_ids=[*range(0, 600, 3), 3, 10**12])
    assert ids(found) == nearest(
        plain_rows, query, 10, lambda r: is_cheap(r) and r["id"] in allowed
    )
    assert plain.search(query, row_ids=[]).num_rows == 0


def test_prepared_filter_serves_every_verb(plain, plain_rows, query):
    cheap = plain.prepare("price < ?", params=[100])
    expected = {id_ for id_, row in plain_rows.items() if is_cheap(row)}
    assert cheap.count() == plain.count(cheap) == plain.count("price < 100") == len(expected)
    assert cheap.snapshot_id == plain.snapshot_id
    assert set(ids(plain.scan(where=cheap))) == expected
    assert ids(plain.search(query, where=cheap, exact=True)) == nearest(
        plain_rows, query, 10, is_cheap
    )
    assert plain.prepare(cheap, row_ids=range(100)).count() == plain.count(
        "price < 100 AND _ROW_ID < 100"
    )
    assert lakesift.open(PLAIN).pin().count(cheap) == len(expected)


def test_filter_keeps_its_snapshot():
    old = lakesift.open(TIME_TRAVEL, snapshot=2).prepare()
    newest = lakesift.open(TIME_TRAVEL)
    assert (newest.count(), newest.count(old)) == (1600, 800)
    with pytest.raises(lakesift.InvalidArgument, match=r"snapshot 2 .* pinned to snapshot 12"):
        newest.pin().count(old)


def test_another_table_refuses_a_filter(plain, query, tmp_path):
    twin = lakesift.open(copy_table("plain", tmp_path / "twin"))
    everything = plain.prepare()
    for verb in (
        lambda: twin.search(query, where=everything),
        lambda: twin.explain(query, where=everything),
        lambda: twin.scan(where=everything),
        lambda: twin.count(everything),
        lambda: twin.prepare(everything),
        lambda: twin.delete(everything),
    ):
        with pytest.raises(lakesift.InvalidArgument, match="another table"):
            verb()


def test_a_new_table_at_the_same_path_refuses_a_filter(tmp_path):
    table = lakesift.open(copy_table("plain", tmp_path / "t"))
    everything = table.prepare()
    shutil.rmtree(tmp_path / "t")
    copy_table("cosine", tmp_path / "t")
    with pytest.raises(lakesift.InvalidArgument, match="another table"):
        lakesift.open(tmp_path / "t").count(everything)


def test_scan_streams_rows_in_row_id_order(plain, plain_rows):
    reader = plain.scan()
    assert isinstance(reader, pa.RecordBatchReader)
    assert reader.schema == plain.schema
    assert {row["id"]: row for row in reader.read_all().to_pylist()} == plain_rows
    row_ids = plain.scan(select=["_ROW_ID"]).read_all()["_ROW_ID"].to_pylist()
    assert row_ids == list(range(len(plain_rows))) == list(range(plain.count()))


@pytest.mark.parametrize("limit", [0, 1, 7, EVERY])
def test_scan_limit_counts_rows_that_pass(plain, limit):
    everything = ids(plain.scan(where="price < 100"))
    assert ids(plain.scan(where="price < 100", limit=limit)) == everything[:limit]


def test_scan_of_no_columns_still_has_rows(plain):
    assert sum(batch.num_rows for batch in plain.scan(select=[], limit=5)) == 5


def test_results_outlive_their_table_and_the_cache(plain_rows, query, configure):
    table = lakesift.open(PLAIN)
    reader, found = table.scan(), table.search(query, exact=True)
    del table
    gc.collect()
    configure(cache_bytes=0)
    assert pa.table(reader).num_rows == len(plain_rows)
    assert ids(found) == nearest(plain_rows, query, 10)


def test_as_of_takes_the_last_snapshot_by_then():
    millis = json.loads((TIME_TRAVEL / "snapshot/snapshot-7").read_text())["timeMillis"]
    moment = dt.datetime(1970, 1, 1, tzinfo=dt.UTC) + dt.timedelta(milliseconds=millis)
    elsewhere = moment.astimezone(dt.timezone(dt.timedelta(hours=-9, minutes=-30)))
    assert lakesift.open(TIME_TRAVEL, as_of=elsewhere).snapshot_id == 7
    assert lakesift.open(TIME_TRAVEL, as_of=moment - dt.timedelta(microseconds=1)).snapshot_id == 6


def test_branch_is_a_table_of_its_own(tmp_path):
    path = copy_table("time_travel", tmp_path / "t")
    shutil.copytree(path / "schema", path / "branch/branch-dev/schema")
    (path / "branch/branch-dev/snapshot").mkdir()
    shutil.copy(path / "snapshot/snapshot-2", path / "branch/branch-dev/snapshot")
    branch = lakesift.open(path, branch="dev")
    assert (branch.snapshot_id, branch.count()) == (2, 800)
    with pytest.raises(lakesift.InvalidArgument, match="another table"):
        lakesift.open(path).count(branch.prepare())


def test_path_may_be_relative_or_a_uri(plain, monkeypatch, tmp_path):
    monkeypatch.chdir(TABLES)
    tables = [lakesift.open(path) for path in ("plain", "./plain/", PLAIN.as_uri())]
    monkeypatch.chdir(tmp_path)
    assert [table.count() for table in tables] == [plain.count()] * 3


def test_reports_are_text_and_dicts(plain, query):
    plan = plain.explain(query, where="category = 'books'", analyze=True)
    assert isinstance(plan, lakesift.Plan)
    assert "category = 'books'" in str(plan)
    assert "category = 'books'" in json.dumps(plan.to_dict())
    assert "ivf-flat" in str(plain.info())
    assert "ivf-flat" in json.dumps(plain.info().to_dict())
    assert repr(plain.pin()).endswith(f"plain' pinned at snapshot {plain.snapshot_id}>")


def test_a_repeated_scan_checks_only_the_chunk_that_a_range_cuts(tmp_path):
    rows = 400_000
    vectors = pa.FixedSizeListArray.from_arrays(np.arange(rows, dtype=np.float32), 1)
    table = lakesift.create(tmp_path / "table", pa.table({"id": np.arange(rows), "v": vectors}))
    checked = []
    for _ in range(2):
        plan = table.explain([0], where="id >= 10000", analyze=True).to_dict()
        checked.append(plan["analysis"]["filter_rows_checked"])
        assert plan["analysis"]["rows_allowed"] == rows - 10_000
    assert checked[0] == rows > 3 * checked[1]
    assert table.count("id < 10000 OR id > 399990") == 10_009


def test_a_wrong_length_is_an_error_even_when_no_vector_is_left(tmp_path):
    table = lakesift.create(tmp_path / "table", pa.table({"id": [1], "v": [[1.0, 2.0]]}))
    table.delete("id = 1")
    assert table.search([0, 0]).num_rows == 0
    with pytest.raises(lakesift.InvalidArgument, match='3 dimensions, but column "v" has 2'):
        table.search([0, 0, 0])


@pytest.mark.parametrize("kind", [None, "ivf-flat", "ivf-rq"])
@pytest.mark.parametrize("options", [{}, {"refine": 0}], ids=str)
def test_a_cosine_stays_within_its_range(tmp_path, kind, options):
    vectors = np.vstack([[1, 1, 4], np.random.default_rng(0).integers(1, 9, (300, 3))])
    rows = pa.table({"v": pa.array(vectors.tolist(), pa.list_(pa.float32()))})
    table = lakesift.create(tmp_path, rows, metric="cosine")
    if kind:
        table.create_index("v", kind)
    found = table.search(np.vstack([vectors, -vectors]), 301, select=["_distance"], **options)
    scores, distances = found["_score"].to_numpy(), found["_distance"].to_numpy()
    assert (scores.min(), scores.max()) == (-1, 1)
    assert (distances.min(), distances.max()) == (0, 2)
