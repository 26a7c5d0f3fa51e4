"""Random filters pass the same rows as in DuckDB, whatever the table's shape, indexes and place."""

import os

import duckdb
import pytest

import lakesift
from filter_language import Filters, make_rows

ROWS = 900
COMMITS = [600, 700, 750, 800, 850, ROWS]
DELETED = "id % 11 = 3 OR id BETWEEN 640 AND 660"
INDEXES = {
    "btree": ["n", "big", "price", "d", "f", "s", "ms", "seen"],
    "bitmap": ["tiny", "t", "flag", "day"],
    "multivalue": ["tags", "sizes"],
}
# For a longer run: LAKESIFT_FILTER_SEEDS=200.
SEEDS = int(os.environ.get("LAKESIFT_FILTER_SEEDS", "6"))
FILTERS_PER_SEED = 150


@pytest.fixture(scope="module")
def rows():
    return make_rows(ROWS, seed=17)


@pytest.fixture(scope="module")
def duck(rows):
    with duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False}) as connection:
        connection.execute("SET TimeZone = 'UTC'")
        # A copy, since DuckDB would leave the filters of an Arrow table to pyarrow.
        connection.from_arrow(rows).filter(f"NOT ({DELETED})").create("items")
        yield connection


@pytest.fixture(scope="module")
def tables(rows, minio, tmp_path_factory):
    folder = tmp_path_factory.mktemp("language")
    plain = lakesift.create(folder / "plain", rows)
    plain.delete(DELETED)

    grown = lakesift.create(folder / "grown", rows[: COMMITS[0]], partition_by=["part"])
    for commit, end in enumerate(COMMITS[1:]):
        if commit in (0, 3):
            for kind, columns in INDEXES.items():
                for column in columns:
                    grown.create_index(column, kind)
        grown.append(rows[COMMITS[commit] : end])
    grown.delete(DELETED)
    remote = lakesift.open(minio.upload(folder / "grown"), storage=minio.storage)
    return {"plain": plain, "grown and indexed": grown, "on S3": remote}


def passing(table, sql):
    found = table.scan(where=sql.ours, params=sql.params, select=["id"]).read_all()
    return sorted(found["id"].to_pylist())


@pytest.mark.parametrize("seed", range(SEEDS))
def test_random_filters_pass_the_same_rows_as_in_duckdb(seed, duck, tables):
    filters = Filters(seed)
    live = tables["plain"].count()
    selective = 0
    for number in range(FILTERS_PER_SEED):
        sql = filters.condition(number % 4)
        found = duck.execute(f"SELECT id FROM items WHERE {sql.duck} ORDER BY id").fetchall()
        expected = [row[0] for row in found]
        for name, table in tables.items():
            assert passing(table, sql) == expected, (name, sql)
        selective += 0 < len(expected) < live
    assert selective > FILTERS_PER_SEED // 2


@pytest.mark.parametrize(
    ("where", "kind"),
    [
        ("big = 2 * 3 + 1", "btree"),
        ("t = lower('ADA')", "bitmap"),
        ("array_has_any(tags, ['a', 'e'])", "multivalue"),
    ],
)
def test_the_indexed_table_uses_its_indexes(where, kind, tables):
    assert kind in str(tables["grown and indexed"].explain([0, 0], where=where))
