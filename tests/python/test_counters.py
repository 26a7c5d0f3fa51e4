"""What a search reads and evaluates, by the counters of an analysed plan."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import lakesift
from support import EVERY, TABLES, cases_of, ids, line

NAMES = sorted(path.name.removesuffix(".cases.json") for path in TABLES.glob("*.cases.json"))
ROWS = 100_000


def analysis(table, query, **options):
    return table.explain(query, analyze=True, **options).to_dict()["analysis"]


@pytest.fixture
def cold(configure):
    """Empties the cache."""
    size = configure()["cache_bytes"]

    def empty():
        configure(cache_bytes=0)
        configure(cache_bytes=size)

    empty()
    return empty


@pytest.fixture(scope="module")
def wide_path(tmp_path_factory):
    """One file of incompressible columns, with a BTree on `key`, which no statistic narrows."""
    rng = np.random.default_rng(0)
    columns = {
        "key": rng.permutation(ROWS),
        "price": rng.random(ROWS),
        "other": rng.random(ROWS),
        "v": pa.FixedSizeListArray.from_arrays(rng.random(ROWS * 8, np.float32), 8),
    }
    path = tmp_path_factory.mktemp("wide") / "t"
    lakesift.create(path, pa.table(columns)).create_index("key", "btree")
    return path


def stored_bytes(path, column):
    total = 0
    for file in (path / "bucket-0").glob("*.parquet"):
        metadata = pq.read_metadata(file).to_dict()
        chunks = (chunk for group in metadata["row_groups"] for chunk in group["columns"])
        total += sum(c["total_compressed_size"] for c in chunks if c["path_in_schema"] == column)
    return total


@pytest.mark.parametrize(
    ("where", "columns"),
    [("stock > 5", ["stock"]), ("stock > 5 OR brand LIKE '%a%'", ["brand", "stock"])],
)
def test_a_filter_uses_only_its_columns(plain, query, where, columns):
    assert analysis(plain, query, where=where)["stages"]["filter"]["columns"] == columns


def test_a_filter_reads_only_its_columns_bytes(wide_path, cold):
    stage = analysis(lakesift.open(wide_path), [0] * 8, where="price < 0.5")["stages"]["filter"]
    assert 1 <= stage["bytes_read"] / stored_bytes(wide_path, "price") < 1.25


def test_a_btree_answers_without_reading_the_column(wide_path, cold):
    counted = analysis(lakesift.open(wide_path), [0] * 8, where="key < 20")
    assert (counted["rows_allowed"], counted["filter_rows_checked"]) == (20, 0)
    assert counted["scalar_index_files"] >= 1
    assert counted["stages"]["filter"]["columns"] == []


def test_a_btree_prunes_the_read_of_another_column(wide_path, cold):
    table, where = lakesift.open(wide_path), "key = 77 AND price < 0.999"
    pruned = analysis(table, [0] * 8, where=where)
    cold()
    scanned = analysis(table, [0] * 8, where=where, use_indexes=False)
    assert pruned["rows_allowed"] == scanned["rows_allowed"] == pruned["filter_rows_checked"] == 1
    assert scanned["filter_rows_checked"] > ROWS
    assert pruned["stages"]["filter"]["columns"] == ["price"]
    assert pruned["stages"]["filter"]["bytes_read"] < scanned["stages"]["filter"]["bytes_read"]


def test_pypaimons_vector_index_leaves_no_row_raw(plain):
    for case in cases_of("plain"):
        counted = analysis(plain, case["vector"], where=case["where"], nprobe=1)
        assert counted["raw_rows_scored"] == 0
        assert counted["index_rows_scored"] >= counted["rows_returned"]
        assert counted["rows_returned"] == min(10, counted["rows_allowed"])


@pytest.mark.parametrize(
    ("where", "kind"), [("category = 'books'", "bitmap"), ("price < 10", "btree")]
)
def test_pypaimons_scalar_indexes_are_used(plain, query, cold, where, kind):
    plan = plain.explain(query, where=where, analyze=True).to_dict()
    assert kind in plan["filter"]["conjuncts"][0]["methods"]
    assert plan["analysis"]["scalar_index_files"] >= 1
    assert plan["analysis"]["filter_rows_checked"] == 0


@pytest.mark.parametrize("name", NAMES)
def test_only_stale_index_has_an_index_set_aside_as_stale(name):
    reasons = []
    for case in cases_of(name):
        table = lakesift.open(TABLES / name, snapshot=case["snapshot"], tag=case["tag"])
        plan = table.explain(case["vector"], where=case["where"], nprobe=1, analyze=True)
        reasons += plan.to_dict()["indexes_set_aside"]
    assert any(": stale" in reason for reason in reasons) == (name == "stale_index")


def test_a_batch_evaluates_its_filter_once(plain, query):
    one = analysis(plain, query, where="stock > 5")
    batch = analysis(plain, [query] * 200, where="stock > 5")
    assert batch["rows_returned"] == 2000
    assert batch["filter_evaluations"] == one["filter_evaluations"] == 1
    assert batch["filter_rows_checked"] == one["filter_rows_checked"] > 0


def test_a_prepared_filter_is_not_evaluated_again(plain, query, configure):
    prepared = plain.prepare("stock > 5 AND category = 'books'")
    configure(cache_bytes=0)
    for queries in (query, [query] * 3):
        counted = analysis(plain, queries, where=prepared)
        assert counted["rows_allowed"] == prepared.count() > 0
        for counter in ("filter_evaluations", "filter_rows_checked", "scalar_index_files"):
            assert counted[counter] == 0


@pytest.mark.parametrize("options", [{}, {"nprobe": EVERY}, {"use_indexes": False}], ids=str)
@pytest.mark.parametrize("holder", ["filter", "pin"])
def test_a_delete_after_planning_changes_nothing(holder, options, tmp_path, cold):
    table = lakesift.create(tmp_path / "t", line(range(600)))
    table.create_index("v", "ivf-sq")
    table.append(line(range(-5, 0)))
    table.delete("id = 2")
    even = "tag = 'even'"
    reader, where = (table, table.prepare(even)) if holder == "filter" else (table.pin(), even)
    planned = reader.explain([0.25, 0], where=where, **options).to_dict()

    table.delete("id < 5")
    cold()
    ran = reader.explain([0.25, 0], where=where, analyze=True, **options).to_dict()
    assert (ran["snapshot_id"], ran["rows"]) == (planned["snapshot_id"], planned["rows"])
    assert ran["analysis"]["rows_allowed"] == 301
    assert ids(reader.search([0.25, 0], 3, where=where, **options)) == [0, -2, 4]
    assert ids(table.search([0.25, 0], 3, where=even, **options)) == [6, 8, 10]
