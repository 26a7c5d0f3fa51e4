"""Tables whose data files are ORC, as another engine writes them."""

import json

import pytest
from pyarrow import orc

import lake
import lakesift
import plain_values
from interop import COLUMNS, DECLARED, KEYS, SECOND, VECTOR, SharedTable, array, spelt
from keyed_table import KeyedTable
from ray_support import local_cluster
from s3_proxy import Proxy, megabytes, round_trips
from support import cli_rows, ids, run_python
from test_primary_keys import upsert_in_turns
from test_pypaimon import DELETIONS, PARTITIONED, STATISTICS, WithSharedTable
from test_pypaimon_nested import assert_fields_of_point

ORC = {"file.format": "orc"}


def with_orc_values(table):
    """Without the times in the last second before 1970, which ORC's writers move by a second."""
    for name, column in table.columns.items():
        if str(column.paimon).startswith("TIMESTAMP"):
            values = [t - SECOND if -SECOND < t < 0 else t for t in column.values]
            table.columns[name] = column._replace(values=values)
    return table


def suffixes(table):
    return {file.suffix for file in table.path.rglob("data-*")}


class TestOrcRoundTrips(WithSharedTable):
    """These run against Java Paimon too."""

    @PARTITIONED
    @pytest.mark.filterwarnings("error::UserWarning")
    def test_every_type_is_read_and_the_table_is_changed(self, share, partition_by):
        table = with_orc_values(share(COLUMNS))
        table.peer_create(60, partition_by, ORC | DELETIONS | STATISTICS)
        table.peer_append(40)
        table.peer_update("price", 20)
        table.peer_delete(10)
        assert suffixes(table) == {".orc"}
        table.check_rows()
        assert_fields_of_point(table)
        for column in [*KEYS, "nanos"]:
            table.check_filters(column)
        table.open().create_index("v")
        table.open().create_index("word")
        assert table.check_search(("word", ">=", ["a"]))["raw_rows_scored"] == 0
        table.append(30)
        table.upsert(10)
        table.update(["big", "v"], 10)
        table.delete(10)
        assert suffixes(table) == {".orc", ".parquet"}
        table.check_rows()
        assert table.open().check().to_dict()["problems"] == []
        table.open().compact()
        table.check_rows()
        assert table.check_search()["raw_rows_scored"] == 0
        for file in table.path.rglob("*.orc"):
            file.unlink()
        assert spelt(table.our_rows()) == spelt(table.rows)

    def test_declared_types(self, share):
        table = with_orc_values(share([name for name in DECLARED if name != "code"]))
        table.peer_create(60, options=ORC)
        table.check_rows()

    @pytest.mark.parametrize("compression", ["zlib", "snappy", "lz4", "zstd"])
    def test_compressions(self, share, compression):
        table = share(["word", "grid"])
        table.peer_create(300, options=ORC | {"file.compression": compression})
        assert spelt(table.our_rows()) == spelt(table.rows)

    def test_times_that_nanoseconds_cannot_count(self, share):
        table = share(["micros", "zoned"])
        for name, column in table.columns.items():
            values = [-11_000_000_000 * SECOND + 5_000_000, 253_402_300_800 * SECOND - 1000]
            table.columns[name] = column._replace(values=values)
        table.peer_create(20, options=ORC)
        assert spelt(table.our_rows()) == spelt(table.rows)

    def test_columns_that_were_renamed_added_dropped_and_widened(self, share):
        table = share(["medium", "word", "tiny"])
        table.peer_create(40, options=ORC)
        table.ask("rename_column", old="medium", new="big")
        table.ask("retype_column", column="big", kind="BIGINT")
        table.note_column("big", source="medium")
        table.open().drop_column("word")
        table.forget_column("word")
        table.open().add_column("word", "STRING")
        table.note_column("word")
        table.peer_append(20)
        assert spelt(table.our_rows()) == spelt(table.rows)
        table.check_filters("big")

    def test_avro_is_refused_with_the_cause(self, share):
        table = share([])
        table.peer_create(5, options={"file.format": "avro"})
        with pytest.raises(lakesift.Unsupported, match=r'\.avro: column "v" is stored as avro'):
            table.check_search()


class TestPypaimonOnly(WithSharedTable):
    def test_chars_vectors_and_times_just_before_1970(self, share):
        table = share(["code", "micros"])
        table.peer_create(40, options=ORC, vector=VECTOR)
        table.check_rows()
        table.check_search()

    @pytest.mark.parametrize(
        "layout",
        [
            {"row_index_stride": 13},
            {"row_index_stride": 33, "file_version": "0.11", "bloom_filter_columns": [1, 2]},
        ],
        ids=str,
    )
    def test_stripes_and_row_groups_of_which_some_are_all_null(self, share, layout):
        table = share(COLUMNS)
        table.peer_create(1, options=ORC)
        rows = [
            {name: table.value(name) if n // 150 % 2 == 0 else None for name in [*COLUMNS, "v"]}
            | {"id": n}
            for n in range(600)
        ]
        stripes = {"stripe_size": 1, "batch_size": 70, "dictionary_key_size_threshold": 1.0}
        table.ask("append_as_orc", rows=rows, layout=layout | stripes)
        assert max(orc.ORCFile(file).nstripes for file in table.path.rglob("*.orc")) > 3
        assert spelt(table.our_rows()) == spelt(table.rows + rows)
        for row in rows[::41]:
            found = table.open().scan(where=f"id = {row['id']}", select=[*row]).read_all()
            assert spelt(plain_values.from_table(found)) == spelt([row])

    def test_the_command_needs_no_time_zones(self, share, tmp_path, monkeypatch):
        table = share(["micros", "zoned"])
        table.peer_create(20, options=ORC)
        expected = cli_rows("scan", table.path)
        monkeypatch.setenv("TZDIR", str(tmp_path / "nothing"))
        assert len(expected) == 20
        assert cli_rows("scan", table.path) == expected

    @pytest.mark.parametrize("damage", ["cut", "zeroed", "huge"])
    def test_a_damaged_file_is_named(self, share, damage):
        table = share([])
        table.peer_create(20, options=ORC)
        (file,) = table.path.rglob("*.orc")
        whole = file.read_bytes()
        half = len(whole) // 2
        rest = {"cut": b"", "zeroed": bytes(half), "huge": b"\xff" * (half - 30) + whole[-30:]}
        file.write_bytes(whole[:-half] + rest[damage])
        with pytest.raises(lakesift.Corrupt, match=file.name):
            table.check_search()
        assert file.name in json.dumps(table.open().check().to_dict()["problems"])


@pytest.fixture(scope="module")
def large(peer, tmp_path_factory):
    """It has one file of three row groups."""
    table = SharedTable(peer, tmp_path_factory.mktemp("orc"), ["word"])
    table.peer_create(25_000, options=ORC)
    return table


def test_s3_is_asked_for_little_and_seldom(large, minio):
    uri = minio.upload(large.path)
    (size,) = (size for name, size in minio.objects(uri).items() if name.endswith(".orc"))
    lake.forget()
    with Proxy(minio, lake.DELAY) as proxy:
        table = lakesift.open(uri, storage=proxy.storage)
        found = table.scan(where="word = 'ab'", select=["word"]).read_all()
        assert found.num_rows == len(large.matching(("word", "=", ["ab"])))
        requests = [request for request in proxy.take() if request.path.endswith(".orc")]
        assert round_trips(requests) <= 3
        assert megabytes(requests) * 1e6 < size / 5

        query = large.vector()
        assert ids(table.search(query, select=["id"])) == list(large.nearest(query, 10, None))
        assert round_trips([r for r in proxy.take() if r.path.endswith(".orc")]) <= 5


def test_a_primary_key_table_on_s3_in_sql_and_on_ray(peer, tmp_path, minio):
    table = KeyedTable(peer, tmp_path, ORC, ["shop"], {"v": array("FLOAT")})
    rows = upsert_in_turns(table, 5, lambda row: (row["shop"], row["id"]))[-1]
    assert suffixes(table) == {".orc"}
    table.check(rows)
    connection = pytest.importorskip("lakesift_sql").connect(tmp_path)
    found = connection.sql("SELECT serial AS id FROM db.keyed WHERE tag = 'a'")
    assert sorted(ids(found)) == sorted(row["serial"] for row in rows if row["tag"] == "a")
    remote = lakesift.open(minio.upload(table.path), storage=minio.storage)
    with local_cluster(2):
        table.check(rows, remote, executor=lakesift.RayExecutor(rows_per_task=100))


def test_a_forked_child_reads_too(large):
    code = """if True:
        import os, sys, lakesift
        lakesift.configure(cache_bytes=0)
        count = lambda: lakesift.open(sys.argv[1]).scan().read_all().num_rows
        assert count() == 25_000
        if (child := os.fork()) == 0:
            os._exit(count() != 25_000)
        assert os.waitpid(child, 0)[1] == 0
    """
    run_python(code, large.path)
