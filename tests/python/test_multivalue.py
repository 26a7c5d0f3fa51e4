"""The multivalue index of an array column, through a table's life. Python's sets are the oracle."""

import datetime
import math
import random
from decimal import Decimal

import pyarrow as pa
import pytest

import lakesift
from support import cli, ids

GROUPS = [f"g{n}" for n in range(40)] + ["", "é"]
LISTS = [["g1"], ["", "é"], GROUPS[3:23], ["g7", "nobody", "g7"], ["nobody"]]
SHARD_ROWS = "global-index.row-count-per-shard"


def draw_array(rng, values):
    """It may be NULL or empty, and may hold NULLs and repeats."""
    return None if rng.random() < 0.1 else rng.choices([*values, None], k=rng.randrange(5))


def draw(numbers, values=GROUPS, seed=0):
    rng = random.Random(seed + numbers[0])
    return {n: draw_array(rng, values) for n in numbers}


def arrow(rows, element=pa.string()):  # noqa: B008
    return pa.table(
        {
            "id": list(rows),
            "part": [n % 3 for n in rows],
            "groups": pa.array(rows.values(), pa.list_(element)),
            "v": pa.array([[n, 0] for n in rows], pa.list_(pa.float32())),
        }
    )


def holding_any(rows, wanted):
    return sorted(n for n, held in rows.items() if set(held or []) & set(wanted))


def passing(table, where, wanted):
    return sorted(ids(table.scan(where=where, params=[wanted], select=["id"])))


def assert_filters(table, rows, lists=LISTS):
    arrays = {n: set(held) for n, held in rows.items() if held is not None}
    for wanted in lists:
        expected = holding_any(rows, wanted)
        assert passing(table, "array_has_any(groups, ?)", wanted) == expected
        assert passing(table, "NOT array_has_any(groups, ?)", wanted) == sorted(
            {*arrays} - {*expected}
        )
        with_all = sorted(n for n, held in arrays.items() if held >= set(wanted[:2]))
        assert passing(table, "array_has_all(groups, ?)", wanted[:2]) == with_all
    assert table.count("groups IS NULL") == len(rows) - len(arrays)


def explain(table, wanted=LISTS[2], where="array_has_any(groups, ?)"):
    options = {"where": where, "params": [wanted], "column": "v", "analyze": True}
    return table.explain([0, 0], **options).to_dict()


def assert_indexed(table, rows, lists=LISTS):
    """The index alone answers, rightly, and `check` agrees."""
    plan = explain(table, lists[0])
    assert "multivalue" in plan["filter"]["conjuncts"][0]["methods"]
    assert plan["analysis"]["filter_rows_checked"] == 0
    assert_filters(table, rows, lists)
    assert index_info(table)["coverage"] == 1
    assert table.check().to_dict()["problems"] == []


def index_info(table):
    (info,) = (i for i in table.info().to_dict()["indexes"] if i["kind"] == "multivalue")
    return info


@pytest.fixture
def uncached(configure):
    """With nothing cached, an index is cheaper than the column even in a small table."""
    configure(cache_bytes=0)


@pytest.fixture
def indexed(tmp_path, uncached):
    rows = draw(range(600))
    table = lakesift.create(tmp_path / "t", arrow(rows))
    table.create_index("groups")
    return table, rows


def test_it_is_the_default_for_an_array_and_answers_all_but_negations(indexed):
    table, rows = indexed
    assert_indexed(table, rows)
    assert explain(table, ["g1", "g2"], "array_has_all(groups, ?)")["analysis"][
        "scalar_index_files"
    ]
    (negated,) = explain(table, where="NOT array_has_any(groups, ?)")["filter"]["conjuncts"]
    assert negated["methods"] == ["column scan"]
    assert table.create_index("groups") == table.snapshot_id == 2


NOON = datetime.datetime(2026, 1, 1, 12)


@pytest.mark.parametrize(
    ("element", "values"),
    [
        (pa.bool_(), [False, True]),
        (pa.int8(), [-128, -1, 0, 127]),
        (pa.int64(), [-(2**63), -1, 1, 256, 2**63 - 1]),
        (pa.decimal128(5, 2), [Decimal("-1.25"), Decimal(0), Decimal("999.99")]),
        (pa.decimal128(38, 0), [Decimal(-(10**27)), Decimal(128), Decimal(10**27)]),
        (pa.date32(), [datetime.date(1960, 1, 1), NOON.date()]),
        (pa.timestamp("ns"), [NOON.replace(year=1960, microsecond=1), NOON]),
        (pa.float64(), [-math.inf, -2.5, 0.0, 1.5]),
    ],
    ids=str,
)
def test_each_type_of_element(tmp_path, uncached, element, values):
    rows = draw(range(300), values)
    table = lakesift.create(tmp_path / "t", arrow(rows, element))
    table.create_index("groups", "multivalue")
    assert_indexed(table, rows, [[value] for value in values] + [values[::2]])


def test_nan_equals_itself_and_the_zeros_each_other(tmp_path, uncached):
    rows = dict(enumerate([[0.0], [-0.0, 0.0], [-0.0], [math.nan], [-math.nan, 1.0], [None]] * 50))
    table = lakesift.create(tmp_path / "t", arrow(rows, pa.float64()))
    table.create_index("groups", "multivalue")
    for wanted, kinds in (([0.0], (0, 1, 2)), ([-0.0], (0, 1, 2)), ([math.nan], (3, 4))):
        assert explain(table, wanted)["analysis"]["filter_rows_checked"] == 0
        assert passing(table, "array_has_any(groups, ?)", wanted) == [
            n for n in rows if n % 6 in kinds
        ]


def test_arrays_without_any_element_are_covered_too(tmp_path, uncached):
    rows = {0: None, 1: [], 2: [None]}
    table = lakesift.create(tmp_path / "t", arrow(rows))
    table.create_index("groups")
    assert index_info(table)["coverage"] == 1
    assert_filters(table, rows)


def test_an_array_of_floats_is_a_vector_column_that_may_have_both_indexes(tmp_path, uncached):
    table = lakesift.create(tmp_path / "t", arrow(draw(range(300))))
    table.create_index("v", "multivalue")
    table.create_index("v")
    table.append(arrow(draw(range(300, 400))))
    table.compact()
    indexes = table.info().to_dict()["indexes"]
    assert {(i["kind"], i["coverage"]) for i in indexes} == {("multivalue", 1), ("ivf-flat", 1)}
    assert ids(table.search([0, 0], where="array_has_any(v, [350, 7])")) == [7, 350]
    assert table.check().to_dict()["problems"] == []
    table.drop_index("v", "multivalue")
    assert ids(table.search([0, 0], 2)) == [0, 1]


def test_an_array_of_doubles_is_indexed_with_a_warning(tmp_path):
    lakesift.create(tmp_path / "t", arrow({0: [0.5]}, pa.float64()))
    assert "vectors are of FLOAT" in cli("index", tmp_path / "t", "groups").stderr


@pytest.mark.parametrize(
    ("column", "kind", "options", "message"),
    [
        ("id", "multivalue", {}, "multivalue index cannot be built on column .id. of type BIGINT"),
        ("groups", "btree", {}, "the kind for an array is multivalue"),
        ("grid", None, {}, "cannot be built on column .grid. of type ARRAY<ARRAY<INT>>"),
        ("groups", "multivalu", {}, 'did you mean "multivalue"'),
        ("groups", None, {"bitmap-index.compression": "zstd"}, "multivalue-index.compression"),
        ("groups", None, {"multivalue-index.dictionary-block-size": "0"}, "must be from 1"),
    ],
)
def test_refusals(indexed, column, kind, options, message):
    table, _ = indexed
    table.add_column("grid", "ARRAY<ARRAY<INT>>")
    with pytest.raises(lakesift.InvalidArgument, match=message):
        table.create_index(column, kind, options=options)


def test_options_cut_files_and_compress_blocks(indexed):
    table, rows = indexed
    table.drop_index("groups")
    assert_filters(table, rows)
    table.set_options({"multivalue-index.compression": "zstd"})
    options = {"multivalue-index.dictionary-block-size": "64 b", SHARD_ROWS: 300}
    table.create_index("groups", options=options | {"sorted-index.records-per-file": 200})
    assert index_info(table)["files"] == 4
    assert_filters(table, rows)
    assert table.check().to_dict()["problems"] == []


def test_appends_updates_and_deletions_before_and_after_a_refresh(indexed):
    table, rows = indexed
    appended, updated = draw(range(600, 900)), draw(range(0, 900, 7), seed=1)
    table.append(arrow(appended))
    rows |= appended
    assert_filters(table, rows)
    table.update(arrow(updated).select(["id", "groups"]), key="id")
    rows |= updated
    assert_filters(table, rows)
    assert "stale" in index_info(table)["set_aside"][0]["reason"]
    table.delete("array_contains(groups, 'g5')")
    rows = {n: held for n, held in rows.items() if "g5" not in (held or [])}
    table.refresh_indexes()
    assert_indexed(table, rows)


def test_widening_builds_it_again(tmp_path, uncached):
    rows, lists = draw(range(600), [-1, 1, 256]), [[1], [-1, 256]]
    table = lakesift.create(tmp_path / "t", arrow(rows, pa.int32()))
    table.create_index("groups")
    table.widen_column("groups", "ARRAY<BIGINT>")
    assert_indexed(table, rows, lists)


def test_restoring(indexed):
    table, rows = indexed
    snapshot = table.snapshot_id
    table.upsert(arrow(draw(range(300, 700), seed=1)), "id")
    table.compact(purge=True)
    table.restore(snapshot=snapshot)
    assert_indexed(table, rows)


def test_a_purge_erases_the_elements_of_deleted_rows(indexed, tmp_path):
    table, rows = indexed
    table.append(arrow({600: ["!a secret"], 601: ["g1"]}))
    table.refresh_indexes()

    def index_bytes():
        return b"".join(file.read_bytes() for file in (tmp_path / "t/index").iterdir())

    assert b"a secret" in index_bytes()
    table.delete("id = 600")
    table.compact(purge=True)
    table.expire(older_than=datetime.timedelta(0))
    assert b"a secret" not in index_bytes()
    assert_indexed(table, rows | {601: ["g1"]})


def test_check_finds_a_row_under_an_element_that_it_lacks(tmp_path):
    for name, arrays in (("ours", [["b"], ["a", "c"], []]), ("other", [[], ["a", "c"], ["b"]])):
        lakesift.create(tmp_path / name, arrow(dict(enumerate(arrays)))).create_index("groups")
    (ours,), (other,) = ((tmp_path / name / "index").iterdir() for name in ("ours", "other"))
    table = lakesift.open(tmp_path / "ours")
    table.delete("id = 0")  # No live row then holds "b".
    assert table.check().to_dict()["problems"] == []
    ours.write_bytes(other.read_bytes())
    (problem,) = table.check().to_dict()["problems"]
    assert ours.name in problem and "_ROW_ID 2:" in problem


def grow(path):
    """A partitioned table with 30 small shards, and rows that none covers."""
    rows = draw(range(1100))
    pieces = [arrow(rows).slice(first, 100) for first in range(0, 1100, 100)]
    table = lakesift.create(path, pieces[0], partition_by=["part"])
    for piece in pieces[1:]:
        table.create_index("groups")
        table.append(piece)
    table.delete("id = 5")
    del rows[5]
    return table, rows


def test_small_shards_are_merged_in_the_cache_and_by_compaction(tmp_path, configure):
    table, rows = grow(tmp_path / "t")
    assert explain(table)["analysis"]["scalar_index_files"] > 10
    for _ in range(4):
        assert_filters(table, rows)
    assert explain(table)["analysis"]["scalar_index_files"] == 1  # The merged copy.
    assert "multivalue" in explain(table)["filter"]["conjuncts"][0]["methods"]
    table.compact()
    configure(cache_bytes=0)
    assert index_info(table)["files"] == 3
    assert_indexed(table, rows)


def test_on_s3(tmp_path, minio):
    _, rows = grow(tmp_path / "t")
    table = lakesift.open(minio.upload(tmp_path / "t"), storage=minio.storage)
    assert_filters(table, rows)
    table.refresh_indexes()
    assert_indexed(table, rows)
