"""Random histories of primary-key tables, against Java's own reads."""

import pytest

import lake
import lakesift
import plain_values
from interop import DECLARED, KEYS, array
from keyed_table import KeyedTable, spelt
from s3_proxy import Proxy, round_trips

VECTORS = {"deletion-vectors.enabled": "true"}
INDEXES = VECTORS | {
    "pk-vector.index.columns": "v",
    "fields.v.pk-vector.index.type": "ivf-flat",
    "pk-btree.index.columns": "price",
    "pk-bitmap.index.columns": "tag",
}
# So that a level has several files, which Java rolls over every 1,000 rows at the earliest.
SMALL_FILES = {"target-file-size": "1 kb", "parquet.page.row.count.limit": "100"}
VARIANTS = {
    "merge-on-read": {},
    "never compacted": {"write-only": "true"},
    "small files": SMALL_FILES,
    "thin files": {"data-file.thin-mode": "true"},
    "orc at level 0": {"file.format.per.level": "0:orc"},
    "ignore-delete": {"ignore-delete": "true"},
    "sequence.field": {"sequence.field": "price"},
    "two descending": {"sequence.field": "rank,tag", "sequence.field.sort-order": "descending"},
    "snapshot ordering": {"sequence.snapshot-ordering": "true", "write-only": "true"},
    "deletion vectors": VECTORS,
    "64-bit vectors": VECTORS | {"deletion-vectors.bitmap64": "true", "sequence.field": "rank"},
    "vectors and level 0": VECTORS | {"deletion-vectors.merge-on-read": "true"},
    "first-row": {"merge-engine": "first-row", "ignore-delete": "true"},
    "partial-update": VECTORS | {"merge-engine": "partial-update", "ignore-delete": "true"},
    "indexes": INDEXES,
    "indexes of many files": INDEXES | SMALL_FILES | {"index-file-in-data-file-dir": "true"},
}
STEPS = 8


def write_randomly(table, keys, options):
    rng = table.random
    rows = []
    for _ in range(rng.choice([1, 20, keys // 4, keys])):
        kind = rng.choices(["+I", "+U", "-U", "-D"], [6, 2, 1, 2])[0]
        rows.append(table.row(rng.randrange(keys), kind=kind))
        if rng.random() < 0.03:
            rows[-1]["v"] = None
        # Java's ORC reader gives a batch of zeros the sign of its first.
        if table.has_orc_files and rows[-1]["rank"] == 0:
            rows[-1]["rank"] = 0.0
    table.ask("write_by_key", rows=rows, options=options)


def take_a_step(table, keys):
    choice = table.random.random()
    if choice < 0.2:
        table.ask("compact_buckets", fully=choice < 0.12, options={"write-only": "false"})
    else:
        write_randomly(table, keys, {"write-only": "true"} if choice < 0.4 else {})


@pytest.mark.parametrize(("seed", "partition_by"), [(1, []), (2, ["shop"])])
@pytest.mark.parametrize("variant", VARIANTS)
def test_random_history(peer, tmp_path, minio, variant, seed, partition_by):
    options = VARIANTS[variant]
    columns = {"v": array("FLOAT")} if "orc" in variant else {}  # ORC cannot hold a VECTOR.
    table = KeyedTable(peer, tmp_path, options, partition_by, columns, f"{variant} {seed}")
    keys = 8000 if "target-file-size" in options else 400
    metric = "inner_product" if "pk-vector.index.columns" in options else "l2"
    opened = lakesift.open(table.path)
    history = {}
    write_randomly(table, keys, {})
    for _ in range(STEPS):
        take_a_step(table, keys)
        history[opened.snapshot_id] = table.peer_rows()
        table.check(history[opened.snapshot_id], opened, metric)
    assert any(history.values())
    report = opened.check().to_dict()
    assert (report["problems"], report["unverified"]) == ([], [])

    uri = minio.upload(table.path)
    for snapshot in table.random.sample(sorted(history), 2):
        earlier = lakesift.open(uri, snapshot=snapshot, storage=minio.storage)
        table.check(history[snapshot], earlier, metric)


def test_an_index_covers_all_the_files_of_its_level(peer, tmp_path):
    table = KeyedTable(peer, tmp_path, INDEXES | SMALL_FILES | {"bucket": "1"})
    table.ask("write_by_key", rows=[table.row(key) for key in range(5000)], options={})
    table.ask("write_by_key", rows=[table.row(key) for key in range(0, 5000, 7)], options={})
    info = lakesift.open(table.path).info().to_dict()
    assert [(index["files"], index["coverage"]) for index in info["indexes"]] == [(2, 1)] * 3
    assert info["files"] > 2
    table.check(table.peer_rows(), metric="inner_product")


def test_index_files_in_many_buckets_are_found_together(peer, tmp_path, minio):
    options = INDEXES | {"index-file-in-data-file-dir": "true", "bucket": "12"}
    table = KeyedTable(peer, tmp_path, options)
    for keys in (range(3000), range(0, 3000, 10)):
        table.ask("write_by_key", rows=[table.row(key) for key in keys], options={})
    with Proxy(minio, lake.DELAY) as proxy:
        remote = lakesift.open(minio.upload(table.path), storage=proxy.storage)
        remote.search(table.vector(), where="price < 30", select=["id"])
        assert round_trips(proxy.take()) < 20  # It has 48 index files and 12 of deletion vectors.


def test_an_earlier_snapshot_keeps_its_rows_when_the_options_change(peer, tmp_path):
    table = KeyedTable(peer, tmp_path, {"write-only": "true"})
    for _ in range(2):
        table.ask("write_by_key", rows=[table.row(key) for key in range(50)], options={})
    before = table.peer_rows()
    table.ask("set_options", options={"sequence.field": "price"})
    assert spelt(table.peer_rows()) != spelt(before)
    table.check(table.peer_rows())
    table.check(before, lakesift.open(table.path, snapshot=2))


def test_a_level_without_vectors_has_an_empty_index(peer, tmp_path):
    table = KeyedTable(peer, tmp_path, INDEXES)
    table.ask("write_by_key", rows=[table.row(key) for key in range(200)], options={})
    table.ask("write_by_key", rows=[table.row(key, v=None) for key in range(20)], options={})
    assert any(file.stat().st_size == 0 for file in table.path.glob("index/*"))
    table.check(table.peer_rows(), metric="inner_product")
    assert lakesift.open(table.path).check().to_dict()["problems"] == []


def test_columns_change_between_a_keys_rows(peer, tmp_path):
    table = KeyedTable(peer, tmp_path, {"write-only": "true"})
    table.ask("write_by_key", rows=[table.row(key) for key in range(100)], options={})
    table.ask("add_column", column="version", kind="INT")
    table.ask("retype_column", column="price", kind="BIGINT")
    table.ask("set_options", options={"sequence.field": "version,price"})
    for _ in range(2):
        rows = [table.row(key, version=table.random.choice([None, 1])) for key in range(50, 150)]
        table.ask("write_by_key", rows=rows, options={})
    table.check(table.peer_rows())


@pytest.mark.parametrize("name", [*KEYS, *DECLARED])
def test_each_type_of_key_and_of_sequence_field(peer, tmp_path, name):
    column = (KEYS | DECLARED)[name]
    options = {"write-only": "true", "sequence.field": "tag", "primary-key": "id,shop"}
    table = KeyedTable(peer, tmp_path, options, columns={"id": column.paimon, "tag": column.paimon})
    for _ in range(4):
        rows = [table.row(key, tag=table.random.choice(column.values)) for key in column.values]
        table.ask("write_by_key", rows=rows, options={})
    found = plain_values.from_table(lakesift.open(table.path).scan().read_all())
    assert spelt(found) == spelt(table.peer_rows())


@pytest.mark.parametrize("engine", ["partial-update", "aggregation"])
def test_other_engines_are_read_until_a_key_repeats(peer, tmp_path, engine):
    options = {"merge-engine": engine}
    options |= {"fields.price.aggregate-function": "sum"} if engine == "aggregation" else {}
    table = KeyedTable(peer, tmp_path, options)
    for keys in (range(0, 100, 2), range(1, 100, 2)):
        table.ask("write_by_key", rows=[table.row(key) for key in keys], options={})
    table.check(table.peer_rows())
    table.ask("write_by_key", rows=[table.row(7, tag=None)], options={})
    with pytest.raises(lakesift.Unsupported, match=f"merge-engine = {engine}"):
        lakesift.open(table.path).count()
    table.ask("compact_buckets", fully=True, options={})
    table.check(table.peer_rows())


def test_postponed_rows_are_hidden(peer, tmp_path):
    options = {"bucket": "-2", "postpone.batch-write-fixed-bucket": "false"}
    table = KeyedTable(peer, tmp_path, options)
    table.ask("write_by_key", rows=[table.row(key) for key in range(30)], options={})
    assert table.peer_rows() == []
    table.check([])
    assert lakesift.open(table.path).info().to_dict()["pending_rows"] == 30
    table.ask("set_options", options={"postpone.merge-on-read": "true"})
    with pytest.raises(lakesift.Unsupported, match="postpone.merge-on-read"):
        lakesift.open(table.path).count()
