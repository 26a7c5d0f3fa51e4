"""Primary-key tables that pypaimon and Paimon's guides write. tests/java has Java's histories."""

import json
import re

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import lakesift
from keyed_table import KeyedTable
from manifests import replace_in_manifest
from ray_support import local_cluster
from support import GUIDES, alter_schema, cli, cli_rows, contents, copy_table, ids, nearest
from test_guides import GUIDE_FILES, check_case

NAMES = [name for name in GUIDE_FILES if name.startswith("pk_")]


def upsert_in_turns(table, commits, key=lambda row: row["id"]):
    """The rows after each commit, by the rule that a key's last row stays."""
    latest, history = {}, []
    for _ in range(commits):
        rows = [table.row(number) for number in table.random.sample(range(150), 40)]
        table.ask("append", rows=rows)
        latest |= {key(row): row for row in rows}
        history.append(list(latest.values()))
    return history


@pytest.fixture(scope="module")
def grown(peer, tmp_path_factory):
    table = KeyedTable(peer, tmp_path_factory.mktemp("keyed"), {}, ["shop"])
    return table, upsert_in_turns(table, 12, lambda row: (row["shop"], row["id"]))


def test_every_snapshot_of_a_partitioned_table(grown):
    table, history = grown
    for snapshot, rows in enumerate(history, start=1):
        table.check(rows, lakesift.open(table.path, snapshot=snapshot))


@pytest.mark.parametrize("settings", [{"threads": 1}, {"cache_bytes": 0}, {}], ids=str)
def test_on_s3(grown, minio, configure, settings):
    table, history = grown
    configure(**settings)
    table.check(history[-1], lakesift.open(minio.upload(table.path), storage=minio.storage))


def test_an_open_table_follows_new_commits(peer, tmp_path):
    table = KeyedTable(peer, tmp_path, {"bucket": "-1"})
    opened, latest = lakesift.open(table.path), {}
    for _ in range(4):
        latest |= {row["id"]: row for row in upsert_in_turns(table, 1)[0]}
        table.check(list(latest.values()), opened)


def test_only_the_touched_buckets_are_merged_and_from_keys_alone(grown, tmp_path):
    table, history = grown
    path = copy_table(table.path, tmp_path / "t")
    for file in path.glob("shop=south/*/*.parquet"):
        file.unlink()
    for file in path.glob("shop=north/*/*.parquet"):
        damage_column(file, "v")
    north = [row for row in history[-1] if row["shop"] == "north"]
    south = [row for row in history[-1] if row["shop"] == "south"]
    assert north and south
    assert lakesift.open(path).count("shop = 'north'") == len(north)


def damage_column(file, name):
    group = pq.read_metadata(file).row_group(0)
    columns = map(group.column, range(group.num_columns))
    column = next(c for c in columns if c.path_in_schema.split(".")[0] == name)
    with file.open("r+b") as out:
        out.seek(column.dictionary_page_offset or column.data_page_offset)
        out.write(b"\xff" * column.total_compressed_size)


@pytest.mark.parametrize("column", ["_KEY_id", "_SEQUENCE_NUMBER", "_VALUE_KIND"])
def test_a_damaged_column_of_the_merge_is_an_error(tmp_path, column):
    path = copy_table(GUIDES / "pk_pypaimon", tmp_path / "t")
    file = min(path.glob("bucket-0/*.parquet"))
    damage_column(file, column)
    with pytest.raises(lakesift.Corrupt, match=file.name):
        lakesift.open(path).count()
    assert any(file.name in text for text in lakesift.open(path).check().to_dict()["problems"])


@pytest.mark.parametrize(("order", "stays"), [("ascending", 50), ("descending", 10)])
def test_a_sequence_field_outranks_the_order_of_commits(peer, tmp_path, order, stays):
    table = KeyedTable(peer, tmp_path, {"sequence.field": "price"})
    for price in (30, 50, 10, 20, None):
        table.ask("append", rows=[table.row(1, price=price), table.row(2, price=7)])
    alter_schema(table.path, lambda s: s["options"].update({"sequence.field.sort-order": order}))
    rows = lakesift.open(table.path).scan(select=["id", "price", "serial"]).read_all()
    assert rows.sort_by("id")["price"].to_pylist() == [stays, 7]
    assert rows.sort_by("id")["serial"][1].as_py() == 10  # Of equal values, the last stays.


def test_rows_that_only_combining_would_make_are_refused_not_missed(peer, tmp_path):
    table = KeyedTable(peer, tmp_path, {"merge-engine": "partial-update"})
    first = table.row(1, tag="a", price=None)
    table.ask("append", rows=[first])
    table.ask("append", rows=[table.row(1, tag=None, price=10)])
    for where in (None, "tag = 'a' AND price = 10"):
        with pytest.raises(lakesift.Unsupported, match="merge-engine = partial-update"):
            lakesift.open(table.path).search(table.vector(), where=where)
    table.check([first], lakesift.open(table.path, snapshot=1))
    assert len(lakesift.open(table.path).history()) == 2


def test_level_0_is_hidden_under_deletion_vectors(peer, tmp_path):
    table = KeyedTable(peer, tmp_path, {"deletion-vectors.enabled": "true"})
    history = upsert_in_turns(table, 2)
    table.check([])
    assert "Pending   80 rows, unseen until Paimon compacts" in cli("info", table.path).stdout
    merging = {"deletion-vectors.merge-on-read": "true"}
    alter_schema(table.path, lambda schema: schema["options"].update(merging))
    table.check(history[-1])


def test_the_vector_btree_and_bitmap_indexes_answer_without_their_columns(tmp_path):
    path = copy_table(GUIDES / "pk_vector_index", tmp_path / "t")
    for file in path.glob("bucket-*/*.parquet"):
        for column in ("embedding", "category", "price"):
            damage_column(file, column)
    for case in GUIDE_FILES["pk_vector_index"]["cases"]:
        check_case(lakesift.open(path), case)


@pytest.mark.parametrize(
    ("edit", "reason"),
    [
        (lambda m: m[:14] + b"x" + m[15:], "stale: the table no longer has"),
        (lambda m: m[:-1] + bytes([m[-1] ^ 1]), "wrong row count"),
        (lambda m: m[:3] + b"\2" + m[4:], "unknown layout"),
        (lambda m: m[:8] + b"\x7f" + m[9:], "unknown layout"),
    ],
    ids=["another file", "other rows", "a later version", "a huge count"],
)
def test_an_index_that_does_not_fit_its_files_is_set_aside(tmp_path, edit, reason):
    path = copy_table(GUIDES / "pk_vector_index", tmp_path / "t")
    latest = (path / "snapshot/LATEST").read_text()
    newest = json.loads((path / f"snapshot/snapshot-{latest}").read_text())
    manifest = path / "manifest" / newest["indexManifest"]
    plain = replace_in_manifest(manifest, b"", b"", keeps_size=False)
    one_source = rb"\0\0\0\x01\0\0\0.\0\0\0\x01\0.data-[^.]*\.parquet.{8}"
    sources = re.search(one_source, plain, re.DOTALL)[0]
    replace_in_manifest(manifest, sources, edit(sources), keeps_size=False)
    table = lakesift.open(path)
    for index in table.info().to_dict()["indexes"]:
        assert [reason in file["reason"] for file in index["set_aside"]] == [True]
        assert 0 < index["coverage"] < 1
    for case in GUIDE_FILES["pk_vector_index"]["cases"]:
        check_case(table, case)


def test_the_metric_of_a_declared_index_holds_before_it_is_built(peer, tmp_path):
    table = KeyedTable(peer, tmp_path, {})
    rows = upsert_in_turns(table, 2)[-1]
    for metric, option in (("inner_product", {}), ("cosine", {"distance.metric": "cosine"})):
        declared = {f"fields.v.pk-vector.{key}": value for key, value in option.items()}
        declared["pk-vector.index.columns"] = "v"
        alter_schema(table.path, lambda schema, more=declared: schema["options"].update(more))
        table.check(rows, metric=metric)


def test_index_files_of_an_earlier_metric_are_set_aside(tmp_path):
    path = copy_table(GUIDES / "pk_vector_index", tmp_path / "t")
    metric = {"fields.embedding.pk-vector.distance.metric": "l2"}
    alter_schema(path, lambda schema: schema["options"].update(metric))
    table, query = lakesift.open(path), [0.5] * 16
    rows = {row["id"]: row for row in table.scan().read_all().to_pylist()}
    assert ids(table.search(query, 10)) == nearest(rows, query, 10)
    assert "metric is now l2" in str(table.explain(query))
    assert table.check().to_dict()["problems"] == []


@pytest.mark.parametrize("name", NAMES)
def test_check_info_and_history(name):
    table = lakesift.open(GUIDES / name)
    report = table.check().to_dict()
    assert (report["problems"], report["unverified"]) == ([], [])
    assert report["searches"][0]["recall"] >= 0.95
    info = table.info().to_dict()
    assert (info["rows"], info["primary_keys"]) == (GUIDE_FILES[name]["rows"], ["id"])
    assert info["deleted_rows"] > 0
    assert set(table.history()["rows_added"].to_pylist()) == {None}


@pytest.mark.parametrize("name", NAMES)
def test_the_command_and_sql(name, tmp_path):
    from sql_support import connect

    (tmp_path / "db.db").symlink_to(GUIDES)
    connection = connect(tmp_path)
    for case in GUIDE_FILES[name]["cases"]:
        vector, where = json.dumps(case["vector"]), case["where"] or "TRUE"
        search = f"vector_search('db.{name}', 'embedding', '{vector}', 10)"
        assert ids(connection.sql(f"SELECT id FROM {search} WHERE {where}")) == case["ids"]
        rows = cli_rows("search", GUIDES / name, "--vector", vector, "--where", where)
        assert [row["id"] for row in rows] == case["ids"]
    counts = connection.sql(f"SELECT count(*) AS n, count(DISTINCT id) AS keys FROM db.{name}")
    assert counts.to_pylist() == [dict.fromkeys(["n", "keys"], GUIDE_FILES[name]["rows"])]


def test_on_ray(grown, minio):
    pytest.importorskip("ray")
    table, history = grown
    with local_cluster(2):
        executor = lakesift.RayExecutor(rows_per_task=300)
        remote = lakesift.open(minio.upload(table.path), storage=minio.storage)
        table.check(history[-1], remote, executor=executor)
        for name in NAMES:
            for case in GUIDE_FILES[name]["cases"]:
                check_case(lakesift.open(GUIDES / name), case, executor=executor)


ROW = pa.table({"id": [1], "embedding": pa.array([[0.0] * 16], pa.list_(pa.float32()))})
WRITES = {
    "append": lambda t: t.append(ROW),
    "append and merge": lambda t: t.append(ROW.append_column("new", [[1]]), merge_schema=True),
    "upsert": lambda t: t.upsert(ROW, "id"),
    "update": lambda t: t.update({"price": 1}, where="id > 0"),
    "update by key": lambda t: t.update(ROW, key="id"),
    "delete": lambda t: t.delete("id < 0"),
    "add_column": lambda t: t.add_column("new", "INT"),
    "drop_column": lambda t: t.drop_column("price"),
    "rename_column": lambda t: t.rename_column("price", "cost"),
    "widen_column": lambda t: t.widen_column("price", "BIGINT"),
    "compact": lambda t: t.compact(),
    "expire": lambda t: t.expire(),
    "restore": lambda t: t.restore(snapshot=1),
    "create_tag": lambda t: t.create_tag("new"),
    "drop_tag": lambda t: t.drop_tag("old"),
    "set_options": lambda t: t.set_options({"owner": "search"}),
    "create_index": lambda t: t.create_index("embedding"),
    "refresh_indexes": lambda t: t.refresh_indexes(),
    "drop_index": lambda t: t.drop_index("embedding"),
}


@pytest.mark.parametrize("write", WRITES)
def test_every_write_is_refused_and_changes_nothing(tmp_path, write):
    path = copy_table(GUIDES / "pk_vector_index", tmp_path / "t")
    (path / "tag").mkdir()
    (path / "tag/tag-old").write_bytes((path / "snapshot/snapshot-2").read_bytes())
    before = contents(path)
    with pytest.raises(lakesift.Unsupported, match=r"primary-key table \(on id\)"):
        WRITES[write](lakesift.open(path))
    assert contents(path) == before
