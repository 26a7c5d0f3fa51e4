"""The commands that change a table: their flags, what they print, and their usage errors."""

import datetime as dt
import json
import shutil

import pyarrow as pa
import pytest

import lakesift
from support import cli, cli_rows, contents, ids, line, on_terminal


@pytest.fixture
def path(tmp_path):
    return tmp_path / "table"


@pytest.fixture
def table(path):
    return lakesift.create(path, line(range(4)))


@pytest.fixture
def csv(tmp_path):
    def write(text):
        (tmp_path / "in.csv").write_text(text)
        return tmp_path / "in.csv"

    return write


def column(table, name):
    return table.scan().read_all().sort_by("id")[name].to_pylist()


def printed(*args):
    done = cli(*args)
    return done.stdout, done.stderr.removeprefix("lakesift: ")


@pytest.mark.parametrize(
    ("key", "changes"),
    [
        (["--key", "id"], "3 rows added, 2 deleted"),
        (["--key", "id,tag"], "3 rows added, 1 deleted"),
        (["--key", "id", "--key", "tag"], "3 rows added, 1 deleted"),
    ],
    ids=str,
)
def test_import_with_a_key_upserts(table, path, csv, key, changes):
    file = csv('id,tag,v\n0,even,"[9, 9]"\n1,new,"[9, 9]"\n7,new,"[9, 9]"\n')
    assert printed("import", *key, path, file) == ("snapshot 2\n", f"{changes}\n")


def test_import_with_a_key_creates_a_table(path, csv):
    file = csv('id,v\n0,"[1, 2]"\n')
    done = cli("import", path, file, "--key", "id")
    assert (done.stdout, done.stderr.splitlines()[-1]) == ("snapshot 1\n", "lakesift: 1 row added")


def test_merge_schema(table, path, csv):
    file = csv('id,v,note\n7,"[9, 9]",hello\n')
    assert "--merge-schema" in cli("import", path, file, status=1).stderr
    cli("import", path, file, "--merge-schema")
    assert column(table, "note") == [None] * 4 + ["hello"]


def test_a_plain_import_and_a_delete_count_their_rows_only_for_people(table, path, csv):
    file = csv('id,v\n7,"[9, 9]"\n')
    assert printed("import", path, file) == ("snapshot 2\n", "")
    assert "lakesift: 1 row added\n" in cli("import", path, file, "--verbose").stderr
    assert printed("delete", path, "--where", "id = 0") == ("snapshot 4\n", "")
    shown = on_terminal("delete", path, "--where", "id = 7")
    assert shown.endswith("lakesift: 2 rows deleted\r\nsnapshot 5\r\n")


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("a=b, c", "a=b, c"),
        ("007", "007"),
        ("NULL", None),
        ("null", None),
        ("'NULL'", "NULL"),
        ("''", ""),
        ("' a '", " a "),
        ("'it''s'", "it's"),
        ("it's", "it's"),
        ("'a' or 'b'", "'a' or 'b'"),
        ("[a,b]", "[a,b]"),
    ],
)
def test_set_spellings(table, path, text, value):
    cli("update", path, "--set", f"tag={text}", "--where", "id = 1")
    assert column(table, "tag") == ["even", value, "even", "odd"]


def test_update_sets_several_columns(table, path):
    sets = ["--set", "v=[5, 6]", "--set", "id = 9"]
    done = printed("update", *sets, path, "--where", "id > ?", "--param", 1)
    assert done == ("snapshot 2\n", "2 rows updated\n")
    assert (column(table, "id"), column(table, "v")[2:]) == ([0, 1, 9, 9], [[5, 6]] * 2)


def test_update_from_files(table, path, csv):
    table.add_column("day", "DATE")
    file = csv("id,day\n1,01/02/2024\n8,01/02/2024\n")
    done = printed("update", path, file, "--key", "id", "--date-order", "mdy")
    assert done == (f"snapshot {table.snapshot_id}\n", "1 row updated\n")
    assert column(table, "day") == [None, dt.date(2024, 1, 2), None, None]


def test_a_change_that_commits_nothing_says_so(table, path, csv):
    for args, reason in [
        (["update", path, "--set", "tag=a", "--where", "id < 0"], "no row passes the filter"),
        (["update", path, csv("id,tag\n8,a\n"), "--key", "id"], "no row has any of the keys"),
        (["compact", path], "there is nothing to compact"),
        (["index", path], "no row is left to index"),
    ]:
        stdout, stderr = printed(*args)
        assert (stdout, stderr[: len(reason)]) == ("snapshot 1\n", reason)


@pytest.mark.parametrize("suffix", ["", "-column"])
def test_alter(table, path, suffix):
    for flag, change in [
        ("add", "n=INT"),
        ("widen", "n=BIGINT"),
        ("rename", "n=m"),
        ("drop", "tag"),
    ]:
        done = printed("alter", path, f"--{flag}{suffix}", change)
        assert done == (f"snapshot {table.snapshot_id}\n", "")
    assert table.schema.names == ["id", "v", "m"]
    assert table.schema.field("m").type == pa.int64()


def test_compact_purges_only_when_asked_and_shows_its_progress(path):
    table = lakesift.create(path, line(range(20_000)))
    table.delete("id = 0")
    assert cli("compact", path).stdout == "snapshot 2\n"
    shown = on_terminal("compact", path, "--purge")
    assert "%" in shown
    assert shown.endswith("\r\x1b[Ksnapshot 3\r\n")


@pytest.mark.parametrize(
    ("flags", "kept"),
    [
        (["--older-than", "0"], 1),
        (["--older-than", "0", "--keep", 2], 2),
        (["--older-than", "0", "--dry-run"], 3),
        *((["--older-than", age], 1) for age in ("1w", "9d", "239h", "14390m", "14390 min")),
        *((["--older-than", age], 3) for age in ("2w", "11d", "241h", "14410m", "14410min")),
        (["--older-than", "863000s"], 1),
        (["--older-than", "865000s"], 3),
        (["--older-than", "863000000ms"], 1),
        (["--older-than", "865000000ms"], 3),
    ],
    ids=str,
)
def test_expire_of_snapshots_that_are_ten_days_old(table, path, flags, kept):
    for number in (4, 5):
        table.append(line([number]))
    for file in path.glob("snapshot/snapshot-*"):
        snapshot = json.loads(file.read_text())
        snapshot["timeMillis"] -= 10 * 86_400_000
        file.write_text(json.dumps(snapshot))
    cli("expire", path, *flags)
    assert len(list(path.glob("snapshot/snapshot-*"))) == kept


def test_expire_prints_pythons_report(table, path):
    table.delete("id = 0")
    report = table.expire(older_than=dt.timedelta(0), dry_run=True)
    command = ["expire", path, "--older-than", "0", "--dry-run"]
    assert cli(*command).stdout == f"{report}\n"
    assert cli_rows(*command) == [report.to_dict()]


def test_history_tags_and_restore(table, path):
    table.delete("id < 3")
    assert printed("tag", path, "first", "--snapshot", 1) == ("snapshot 1\n", "")
    rows = cli_rows("history", path)
    assert [(row["id"], row["tags"]) for row in rows] == [(1, ["first"]), (2, [])]
    header = cli("history", path, "--format", "csv").stdout.splitlines()[0]
    assert header.split(",") == cli("history", path).stdout.splitlines()[0].split() == [*rows[0]]
    assert printed("restore", path, "--tag", "first") == ("snapshot 3\n", "3 rows added\n")
    assert printed("restore", path, "--snapshot", 2) == ("snapshot 4\n", "3 rows deleted\n")
    assert printed("tag", path, "first", "--drop") == ("snapshot 4\n", "")
    assert "first" in cli("restore", path, "--tag", "first", status=1).stderr


def test_index_without_a_column_refreshes_every_index(table, path):
    table.create_index("v")
    table.create_index("tag")
    table.append(line([4]))
    assert printed("index", path) == ("snapshot 5\n", "")
    assert [table.create_index("v"), table.create_index("tag")] == [5, 5]
    cli("index", path, "", status=1)


def test_every_change_keeps_to_its_branch(table, path, csv):
    for folder in ("schema", "snapshot"):
        shutil.copytree(path / folder, path / "branch/branch-b" / folder)
    main = contents(path / "schema") | contents(path / "snapshot")
    file = csv('id,v\n3,"[9, 9]"\n')
    for command, *args in [
        ["import", file],
        ["import", file, "--key", "id"],
        ["update", "--set", "tag=a", "--where", "id = 0"],
        ["update", file, "--key", "id"],
        ["alter", "--add", "n=INT"],
        ["tag", "t", "--snapshot", 2],
        ["restore", "--tag", "t"],
        ["tag", "t", "--drop"],
        ["index"],
        ["compact", "--purge"],
        ["expire", "--older-than", "0"],
    ]:
        cli(command, path, *args, "--branch", "b")
    branch = lakesift.open(path, branch="b")
    assert sorted(ids(branch.scan())) == [0, 1, 2, 3, 3]
    assert [row["id"] for row in cli_rows("history", path, "--branch", "b")] == [branch.snapshot_id]
    assert contents(path / "schema") | contents(path / "snapshot") == main
    assert ids(table.scan()) == [0, 1, 2, 3]


def test_the_help_of_delete_says_how_to_erase():
    text = cli("delete", "--help").stdout
    assert all(words in text for words in ("bytes stay", "compact TABLE --purge", "expire TABLE"))


SET = ["--set", "a=1", "--where", "a = 2"]


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["import", "f", "--key", ""], "--key: expected a column's name"),
        (["import", "f", "--branch", "b", "--metric", "l2"], "excludes"),
        (["update"], "--set, or FILE with --key, is required"),
        (["update", "--set", "a=1"], "--set requires --where"),
        (["update", "--set", "a", "--where", "a = 2"], 'expected COLUMN=VALUE, not "a"'),
        (["update", *SET, "--set", "a=3"], 'column "a" is set twice'),
        (["update", *SET, "b=2"], "one COLUMN=VALUE each time"),
        (["update", *SET, "--key", "id"], "--set excludes --key"),
        (["update", *SET, "--decimal", ","], "--set excludes --decimal"),
        (["update", "f"], "--key is required"),
        (["update", "--key", "id"], "FILE is required"),
        (["update", "f", "--key", "id", "--where", "a = 2"], "--key excludes --where"),
        (["alter"], "one of --add, --drop, --rename and --widen"),
        (["alter", "--add", "n"], '--add: expected NAME=TYPE, not "n"'),
        (["alter", "--rename", "=n"], "expected OLD=NEW"),
        (["alter", "--add", "n=INT", "--drop", "a"], "excludes"),
        (["alter", "--drop", "a", "--drop", "b"], "--drop"),
        (["expire", "--older-than", "7"], "with a unit"),
        (["expire", "--older-than", "d"], "with a unit"),
        (["expire", "--older-than", "1.5h"], "whole number"),
        (["expire", "--older-than=-1d"], "whole number"),
        (["expire", "--older-than", "1M"], "with a unit"),
        (["expire", "--older-than", "99999999999999w"], "a shorter time"),
        (["expire", "--format", "csv"], "jsonl"),
        (["restore"], "--snapshot or --tag is required"),
        (["restore", "--snapshot", 1, "--tag", "a"], "excludes"),
        (["tag", "a", "--snapshot", 1, "--drop"], "excludes"),
        (["index", "--drop"], "--drop requires COLUMN"),
        (["index", "--kind", "btree"], "--kind requires COLUMN"),
        (["index", "--option", "a=b"], "--option requires COLUMN"),
        (["index", "--ray"], "--ray requires COLUMN"),
    ],
    ids=str,
)
def test_bad_usage_exits_2(path, args, message):
    done = cli(args[0], path, *args[1:], status=2)
    assert done.stdout == ""
    assert message in done.stderr
