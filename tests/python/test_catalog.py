"""Tables that are opened by name in a REST catalog, from each front end but SQL."""

import datetime as dt
import json
import os
import pickle
import shutil
import subprocess
import threading
from collections import Counter

import pyarrow.parquet as pq
import pytest

import lakesift
from catalog_server import TOKEN
from support import (
    HANG,
    ROOT,
    build_program,
    cli,
    cli_rows,
    contents,
    grown_table,
    ids,
    line,
)


@pytest.fixture
def path(tmp_path):
    grown_table(tmp_path / "items")
    return tmp_path / "items"


@pytest.fixture
def entry(catalog, path):
    return catalog.add("db.items", path)


@pytest.fixture
def table(catalog, entry):
    return lakesift.open("db.items", catalog=catalog.options)


def live(table):
    return sorted(ids(table.scan()))


def metadata(path):
    return contents(path / "snapshot") | contents(path / "schema") | contents(path / "tag")


class TestReading:
    def test_search_and_reports(self, table, path):
        assert ids(table.search([7.2, 0], 3, where="tag = 'odd'")) == [7, 9, 5]
        assert table.history()["id"].to_pylist() == [1, 2, 3]
        assert table.check().to_dict()["sound"]
        assert table.info().to_dict()["path"] == str(path)
        assert table.count(table.prepare("id < 4")) == 4

    def test_the_newest_snapshot_and_schema_are_the_catalogs(self, catalog, table, path):
        by_path = lakesift.open(path)
        by_path.append(line([100]))
        by_path.add_column("extra", "INT")
        for reader in (table, lakesift.open("db.items", catalog=catalog.options)):
            assert (reader.snapshot_id, live(reader)) == (3, list(range(30)))
            assert reader.schema.names == ["id", "v", "tag"]
            assert reader.history()["id"].to_pylist() == [1, 2, 3]
        with pytest.raises(lakesift.NotFound, match="no snapshot 4; it has snapshots 1 to 3"):
            lakesift.open("db.items", catalog=catalog.options, snapshot=4)
        now = dt.datetime.now(dt.UTC)
        assert lakesift.open("db.items", catalog=catalog.options, as_of=now).snapshot_id == 3

    def test_a_table_without_a_commit(self, catalog, tmp_path):
        lakesift.create(tmp_path / "new", line([1]).schema)
        catalog.add("db.new", tmp_path / "new")
        table = lakesift.open("db.new", catalog=catalog.options)
        assert (table.snapshot_id, table.count()) == (None, 0)
        assert table.append(line([5])) == 1
        assert live(table) == [5]

    def test_a_table_that_has_no_folder_yet(self, catalog, tmp_path):
        lakesift.create(tmp_path / "new", line([1]).schema)
        catalog.add("db.new", tmp_path / "new").writes_files = False
        shutil.rmtree(tmp_path / "new")
        table = lakesift.open("db.new", catalog=catalog.options)
        assert (table.count(), len(table.history())) == (0, 0)
        assert [table.append(line([5, 6])), table.delete("id = 6")] == [1, 2]
        assert live(pickle.loads(pickle.dumps(table.pin()))) == [5]

    def test_time_travel_and_tags(self, catalog, table, path):
        lakesift.open(path).create_tag("in-folder", snapshot=1)
        assert table.create_tag("second", snapshot=2) == 2
        for at, rows in [
            ({"snapshot": 1}, 10),
            ({"tag": "in-folder"}, 10),
            ({"tag": "second"}, 20),
        ]:
            assert lakesift.open("db.items", catalog=catalog.options, **at).count() == rows
        with pytest.raises(lakesift.InvalidArgument, match="already has a tag"):
            table.create_tag("second")
        table.drop_tag("second")
        with pytest.raises(lakesift.NotFound, match='no tag "second"'):
            table.drop_tag("second")
        with pytest.raises(lakesift.NotFound, match='no tag "second"'):
            lakesift.open("db.items", catalog=catalog.options, tag="second")

    def test_branches(self, catalog, table, path):
        for folder in ("schema", "snapshot"):
            shutil.copytree(path / folder, path / "branch/branch-b" / folder)
        catalog.add("db.items$branch_b", path)
        assert lakesift.open("db.items", catalog=catalog.options, branch="b").delete("id > 1") == 4
        branch = lakesift.open("db.items$branch_b", catalog=catalog.options)
        assert live(branch) == live(pickle.loads(pickle.dumps(branch))) == [0, 1]
        assert table.count() == 30
        with pytest.raises(lakesift.NotFound, match=r"db.items\$branch_c"):
            lakesift.open("db.items", catalog=catalog.options, branch="c")

    @pytest.mark.parametrize(
        ("known", "given"),
        [("db.a.b", "db.a.b"), ("d.b.t", "`d.b`.t"), ("d b.é+%?#~*", "d b.é+%?#~*")],
    )
    def test_odd_names(self, catalog, path, known, given):
        catalog.add(known, path).path = f"file:{path}"
        table = lakesift.open(given, catalog=catalog.options)
        assert pickle.loads(pickle.dumps(table)).count() == 30

    @pytest.mark.parametrize(
        "name", ["items", "db.", "db...", "/tmp/a.b", "s3://a:pw@b.c/d", "`db.t", "db.t$files"]
    )
    def test_bad_names_are_refused_before_any_request(self, catalog, name):
        with pytest.raises(lakesift.InvalidArgument, match="name") as raised:
            lakesift.open(name, catalog=catalog.options)
        assert "pw" not in str(raised.value)
        assert catalog.take() == []

    def test_requests_of_a_warm_search(self, catalog, table):
        patient = lakesift.open(
            "db.items", catalog=catalog.options, max_staleness=dt.timedelta(hours=1)
        )
        for reader, calls in [
            (table, ["GET snapshot", "GET table"]),
            (patient, []),
            (table.pin(), []),
        ]:
            reader.search([0, 0])
            catalog.take()
            reader.search([0, 0])
            assert sorted(request.call for request in catalog.take()) == calls

    def test_pickles_follow_the_catalog_or_stay_pinned(self, table, entry):
        entry.schema["options"]["owner"] = "added by the catalog"
        following, pinned, some = map(pickle.dumps, (table, table.pin(), table.prepare("id < 3")))
        table.set_options({"note": "later"})
        entry.writes_files = False
        assert pickle.loads(following).append(line([30])) == entry.snapshot["id"] == 4
        assert [pickle.loads(kept).count() for kept in (following, pinned)] == [31, 30]
        assert table.count(pickle.loads(some)) == 3

    @pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
    def test_a_forked_child_goes_on(self, table):
        assert table.count() == 30
        if (child := os.fork()) == 0:
            try:
                os._exit(table.append(line([30])))
            finally:
                os._exit(0)
        assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 4
        assert table.count() == 31

    def test_a_table_that_was_dropped_or_replaced(self, catalog, table, path):
        kept = pickle.dumps(table)
        del catalog.tables["db.items"]
        with pytest.raises(lakesift.NotFound, match=r"db\.items"):
            table.count()
        catalog.add("db.items", path)
        for use in (table.count, lambda: table.append(line([1])), lambda: pickle.loads(kept)):
            with pytest.raises(lakesift.NotFound, match="dropped and made again"):
                use()

    def test_query_auth_is_refused(self, catalog, table, entry):
        entry.writes_files = False
        entry.alter([{"action": "setOption", "key": "query-auth.enabled", "value": "true"}])
        for use in (
            table.count,
            lambda: table.append(line([1])),
            lambda: lakesift.open("db.items", catalog=catalog.options),
            lambda: lakesift.open("db.items", catalog=catalog.options, snapshot=1),
        ):
            with pytest.raises(lakesift.Unsupported, match=r"query-auth\.enabled"):
                use()

    def test_an_external_table_is_read_from_its_folder(self, catalog, entry, path):
        entry.is_external = True
        table = lakesift.open("db.items", catalog=catalog.options)
        lakesift.open(path).append(line([30]))
        assert table.count() == 31
        lakesift.open(path).delete("id < 25")
        assert lakesift.open(path).info().to_dict()["advice"]
        assert not table.info().to_dict()["advice"]
        with pytest.raises(lakesift.Unsupported, match="external table"):
            table.append(line([31]))

    def test_options_of_the_catalog_and_headers(self, catalog, entry):
        catalog.defaults |= {"header.X-A": "default", "header.X-B": "default"}
        catalog.overrides = {"header.X-C": "override", "uri": "http://127.0.0.1:1", "token": "x"}
        given = {"header.X-B": "given", "header.X-C": "given", "metastore": "rest"}
        catalog.defaults["header.x.y"] = "dotted"
        lakesift.open("db.items", catalog=catalog.options | given)
        [request] = catalog.take("GET table")
        assert [request.headers[f"X-{name}"] for name in "ABC"] == ["default", "given", "override"]
        assert request.headers["x.y"] == "dotted"


class TestWriting:
    @pytest.mark.parametrize("writes_files", [True, False], ids=["with files", "without"])
    def test_each_write_is_one_commit_of_the_catalog(
        self, catalog, table, entry, path, writes_files
    ):
        entry.writes_files = writes_files
        before = metadata(path)
        writes = [
            lambda: table.append(line([30, 31])),
            lambda: table.upsert(line([31, 32]), "id"),
            lambda: table.update({"v": [99, 0]}, where="id = 4"),
            lambda: table.delete("id < 3"),
            lambda: table.create_index("v"),
            lambda: table.create_index("id"),
            lambda: table.compact(purge=True),
        ]
        for number, write in enumerate(writes, start=4):
            assert write() == entry.snapshot["id"] == number
            assert len(catalog.take("POST commit")) == 1
        assert live(table) == list(range(3, 33))
        assert ids(table.search([98, 0], 2, where="id > 2")) == [4, 32]
        assert table.check().to_dict()["sound"]
        assert table.restore(snapshot=2) == entry.snapshot["id"] == 11
        assert live(table) == list(range(20))
        assert writes_files or metadata(path) == before

    def test_statistics_sum_to_the_live_files(self, catalog, tmp_path):
        path = tmp_path / "t"
        lakesift.create(path, line([1]).schema, partition_by=["tag"])
        entry = catalog.add("db.t", path)
        table = lakesift.open("db.t", catalog=catalog.options)
        for tag in ("a/b", "a/b", None):
            table.append([{"id": n, "v": [n, 0], "tag": tag} for n in range(5)])
        table.delete("id = 0")
        table.compact(purge=True)
        lakesift.open(path).expire(older_than=dt.timedelta(0))
        expected = {}
        for folder, value in [("a%2Fb", "a/b"), ("__DEFAULT_PARTITION__",) * 2]:
            files = list((path / f"tag={folder}").rglob("*.parquet"))
            expected[(("tag", value),)] = Counter(
                recordCount=sum(pq.read_metadata(file).num_rows for file in files),
                fileSizeInBytes=sum(file.stat().st_size for file in files),
                fileCount=len(files),
            )
        assert entry.partitions == expected
        assert [sums["recordCount"] for sums in expected.values()] == [8, 4]

    def test_racing_writers_lose_nothing(self, catalog, table):
        def write(first):
            own = lakesift.open("db.items", catalog=catalog.options)
            for number in range(first, first + 5):
                own.append(line([number]))

        threads = [threading.Thread(target=write, args=(first,)) for first in (30, 35, 40)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        assert (table.snapshot_id, live(table)) == (18, list(range(45)))

    def test_options_and_tags_go_through_the_catalog(self, catalog, table, entry, path):
        entry.writes_files = False
        before = metadata(path)
        table.set_options({"note": "a", "other": "b"})
        table.set_options({"other": None})
        table.create_tag("t")
        assert (entry.schema["options"]["note"], list(entry.tags)) == ("a", ["t"])
        assert "other" not in entry.schema["options"]
        assert metadata(path) == before

    def test_the_first_delete_asks_the_catalog_for_deletion_vectors(self, catalog, tmp_path):
        options = {"deletion-vectors.enabled": False, "deletion-vectors.modifiable": True}
        grown_table(tmp_path / "t", options=options)
        entry = catalog.add("db.t", tmp_path / "t")
        table = lakesift.open("db.t", catalog=catalog.options)
        catalog.treat("POST table", lambda exchange: exchange.send(200, {}), times=1)
        with pytest.warns(match="deletion vectors"):
            with pytest.raises(lakesift.Unsupported, match="does not show it"):
                table.delete("id > 1")
            assert table.delete("id > 1") == 4
        assert entry.schema["options"]["deletion-vectors.enabled"] == "true"
        assert (entry.snapshot["schemaId"], live(table)) == (1, [0, 1])

    def test_other_changes_are_refused_by_name(self, table, path):
        table.create_index("id")
        before = contents(path)
        for change, name in [
            (lambda: table.add_column("a", "INT"), "change the columns"),
            (lambda: table.drop_column("id"), "change the columns"),
            (lambda: table.rename_column("id", "key"), "change the columns"),
            (lambda: table.append([{"id": 1, "a": 2}], merge_schema=True), "change the columns"),
            (lambda: table.expire(older_than=dt.timedelta(0)), "expire snapshots"),
        ]:
            with pytest.raises(lakesift.Unsupported, match=f"cannot {name} of db.items"):
                change()
        assert contents(path) == before
        assert table.append(line([30]), merge_schema=True) == 5


def test_command_line(catalog, entry, tmp_path):
    file = tmp_path / "in.jsonl"
    file.write_text(json.dumps({"id": 30, "v": [30, 0], "tag": "even"}))

    def run(command, *args, name="db.items", status=0):
        done = cli(command, name, *args, *catalog.flags(), "--verbose", status=status, cwd=tmp_path)
        assert TOKEN not in done.stdout + done.stderr
        return done

    for number, write in enumerate(
        [
            ["import", file],
            ["import", file, "--key", "id"],
            ["update", "--set", "v=[50, 0]", "--where", "id = 1"],
            ["delete", "--where", "id = 0"],
            ["index", "v"],
            ["compact", "--purge"],
            ["restore", "--snapshot", "7"],
        ],
        start=4,
    ):
        assert run(*write).stdout == f"snapshot {number}\n"
        assert entry.snapshot["id"] == number
    for other in (
        ["tag", "t"],
        ["set-options", "a=b"],
        ["info"],
        ["check"],
        ["history"],
        ["warm", "--cache-dir", "cache"],
    ):
        run(*other)
    assert run("count", "--tag", "t").stdout == "30\n"
    assert (
        run("scan", "--where", "id = 30", "--select", "id", "--format", "csv").stdout == "id\n30\n"
    )
    assert cli_rows("search", "db.items", "--vector", "[49, 0]", *catalog.flags())[0]["id"] == 1
    assert "through a catalog" in run("expire", status=1).stderr
    assert "does not create tables" in run("import", file, name="db.new", status=1).stderr
    assert not (tmp_path / "db.new").exists()


def test_c(catalog, entry, tmp_path):
    program = build_program(ROOT / "tests/c/catalog_test.c", tmp_path)
    done = subprocess.run(
        [program, catalog.uri, TOKEN], capture_output=True, text=True, timeout=HANG
    )
    assert done.returncode == 0, done.stderr
    assert entry.snapshot["id"] == 4
