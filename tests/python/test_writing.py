"""The write verbs, from Python and from the command line."""

import json
import os
import shutil
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import lakesift
from support import CLI, HANG, cli, cli_rows, contents, copy_table, ids, line, on_terminal

ORIGIN = [0, 0]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "table"


@pytest.fixture
def table(path):
    return lakesift.create(path, line(range(100)))


def index_kinds(table):
    return sorted((index["column"], index["kind"]) for index in table.info().to_dict()["indexes"])


def as_file(rows, folder, name="rows.parquet"):
    pq.write_table(rows, folder / name)
    return folder / name


class StreamOnly:
    def __init__(self, rows):
        self.__arrow_c_stream__ = rows.__arrow_c_stream__


@pytest.mark.parametrize(
    "spell",
    [
        lambda rows, folder: rows,
        lambda rows, folder: rows.to_batches()[0],
        lambda rows, folder: rows.to_reader(max_chunksize=2),
        lambda rows, folder: StreamOnly(rows),
        lambda rows, folder: rows.to_pandas(),
        lambda rows, folder: rows.to_pandas().set_axis([9, 2, 4, 7, 1]),
        lambda rows, folder: rows.to_pandas().set_index("id"),
        lambda rows, folder: rows.to_pandas().set_index("id", drop=False),
        lambda rows, folder: rows.to_pandas().set_index("id", append=True),
        lambda rows, folder: as_file(rows, folder),
        lambda rows, folder: str(as_file(rows, folder)),
        lambda rows, folder: [as_file(rows[:2], folder, "a.parquet"), as_file(rows[2:], folder)],
    ],
)
def test_data_spellings(spell, path, tmp_path):
    table = lakesift.create(path, spell(line(range(5)), tmp_path))
    assert table.append(spell(line(range(5, 10)), tmp_path)) == 2
    assert table.scan().read_all().to_pylist() == line(range(10)).to_pylist()


def test_a_scan_can_be_written(table, tmp_path):
    copy = lakesift.create(tmp_path / "copy", table.scan(where="id < 3"), partition_by=["tag"])
    assert sorted(ids(copy.scan())) == [0, 1, 2]
    assert (tmp_path / "copy/tag=odd").is_dir()


def test_metric_belongs_to_the_table(path):
    lakesift.create(path, line([1, 2, 3]), metric="inner_product")
    assert lakesift.open(path).search([1, 0])["_score"].to_pylist() == [3, 2, 1]


def test_create_refuses_an_existing_table(table, path):
    with pytest.raises(lakesift.InvalidArgument, match="exist|already"):
        lakesift.create(path, line([1]))
    assert table.count() == 100


def test_plain_table_follows_commits_and_pins_do_not(table, path):
    pinned, odd = table.pin(), table.prepare("tag = 'odd'")
    assert lakesift.open(path).delete("id < ?", params=[2]) == table.snapshot_id == 2
    assert ids(table.search(ORIGIN, 2)) == [2, 3]
    assert ids(pinned.search(ORIGIN, 2)) == [0, 1]
    assert ids(table.search(ORIGIN, 2, where=odd)) == [1, 3]


def test_pinned_table_is_read_only(table, path):
    pinned, before = table.pin(), contents(path)
    for write in (
        lambda: pinned.append(line([1])),
        lambda: pinned.delete("TRUE"),
        lambda: pinned.create_tag("v1"),
        lambda: pinned.set_options({"a": "b"}),
        lambda: pinned.create_index("v"),
        lambda: pinned.drop_index("v"),
    ):
        with pytest.raises(lakesift.InvalidArgument, match="read-only"):
            write()
    assert contents(path) == before


@pytest.mark.parametrize("where", [None, ""])
def test_delete_needs_a_filter(table, where):
    with pytest.raises(lakesift.InvalidArgument):
        table.delete(where)
    assert table.count() == 100


def test_delete_takes_a_filter_only_of_the_newest_snapshot(table):
    odd = table.prepare("tag = 'odd'")
    table.delete(odd)
    assert ids(table.scan()) == list(range(0, 100, 2))
    with pytest.raises(lakesift.Conflict, match="prepare"):
        table.delete(odd)


def test_delete_refuses_a_filter_of_the_table_that_stood_there_before(table, path):
    odd = table.prepare("tag = 'odd'")
    shutil.rmtree(path)
    lakesift.create(path, line([2, 4, 6]))
    with pytest.raises(lakesift.Conflict, match="prepare"):
        table.delete(odd)
    assert ids(table.scan()) == [2, 4, 6]


def test_writes_that_change_nothing_commit_nothing(table):
    assert table.append(line([])) == table.delete("id < 0") == table.snapshot_id == 1


def test_tag_names_the_newest_snapshot(table, path):
    assert table.create_tag("v1") == 1
    table.delete("TRUE")
    assert (table.count(), lakesift.open(path, tag="v1").count()) == (0, 100)


def test_options_are_spelt_as_paimon_does(table):
    table.set_options({"deletion-vectors.modifiable": False, "manifest.merge-min-count": 9})
    options = table.info().to_dict()["options"]
    assert options["deletion-vectors.modifiable"] == "false"
    assert options["manifest.merge-min-count"] == "9"


def test_indexes_are_built_used_and_dropped(table):
    assert table.create_index("v", options={"ivf-flat.nlist": 4}) == 2
    assert table.create_index("id") == 3
    assert table.create_index("tag", "bitmap") == 4
    assert index_kinds(table) == [("id", "btree"), ("tag", "bitmap"), ("v", "ivf-flat")]
    table.append(line([-1]))
    assert ids(table.search(ORIGIN, 2, where="tag = 'odd'", indexed_only=True)) == [1, 3]
    assert table.drop_index("v") == 6
    assert index_kinds(table) == [("id", "btree"), ("tag", "bitmap")]
    with pytest.raises(lakesift.InvalidArgument, match="nlist"):
        table.create_index("v", options={"ivf-flat.nlists": 4})


@pytest.mark.parametrize("name", ["plain", "vector_type", "all_types"])
def test_append_keeps_the_dimension_of_another_writers_table(name, path):
    table = lakesift.open(copy_table(name, path))
    before = contents(path)
    with pytest.raises(lakesift.InvalidArgument, match="embedding"):
        table.append(pa.table({"id": [1], "embedding": [[1.0, 2.0]]}))
    assert contents(path) == before


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (5, "data must be"),
        (np.zeros((2, 2, 2)), "data must be"),
        (pa.chunked_array([[1]]), "table of rows"),
        (pd.DataFrame({"id": [1, "a"]}), "column id"),
        (pa.table({"id": [1], "v": [[1.0, 2.0, 3.0]]}), "v"),
        (pa.table({"id": [1], "w": [1]}), "w"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_bad_data_commits_nothing(table, data, message):
    with pytest.raises(lakesift.InvalidArgument, match=message):
        table.append(data)
    assert table.snapshot_id == 1


@pytest.mark.parametrize("error", [ZeroDivisionError, KeyboardInterrupt])
def test_a_readers_exception_passes_through_and_leaves_no_file(table, path, error):
    def batches():
        yield from line(range(1000)).to_batches()
        raise error

    before = contents(path)
    with pytest.raises(error):
        table.append(pa.RecordBatchReader.from_batches(line([]).schema, batches()))
    assert contents(path) == before


def test_from_a_file_to_a_search_on_the_command_line(path, tmp_path):
    file = tmp_path / "items.csv"
    file.write_text('id,kind,v\n1,a,"[1, 0]"\n2,b,"[0, 1]"\n3,b,"[1, 1]"\n')
    steps = [
        (["import", path, file, "--metric", "cosine"], 1),
        (["index", path, "v", "--option", "ivf-flat.nlist=1"], 2),
        (["index", path, "kind", "--kind", "btree"], 3),
        (["tag", path, "v1"], 3),
        (["set-options", path, "a=1", "b=x=y"], 3),
        (["delete", path, "--where", "id = ?", "--param", 3], 4),
        (["import", path, file, "--metric", "cosine"], 5),
        (["index", path, "kind", "--drop"], 6),
    ]
    for args, snapshot in steps:
        done = cli(*args)
        notice = 'lakesift: the vector column is "v"\n' if snapshot == 1 else ""
        assert (done.stdout, done.stderr) == (f"snapshot {snapshot}\n", notice)
    search = ["search", path, "--vector", "[2, 0]", "--where", "kind = 'b'"]
    assert [row["id"] for row in cli_rows(*search)] == [3, 2, 2]
    assert [row["id"] for row in cli_rows(*search, "--tag", "v1")] == [3, 2]
    assert cli_rows("info", path)[0]["options"]["b"] == "x=y"


@pytest.mark.parametrize(
    "flags", [["--metric", "cosine"], ["--partition-by", "tag"], ["--option", "a=b"]], ids=" ".join
)
def test_import_refuses_settings_that_the_table_does_not_have(table, path, tmp_path, flags):
    done = cli("import", path, as_file(line([1]), tmp_path), *flags, status=1)
    assert flags[1].partition("=")[0] in done.stderr
    assert table.snapshot_id == 1


def test_bare_vectors_are_numbered_on(path, tmp_path):
    np.save(tmp_path / "v.npy", np.eye(3))
    cli("import", path, tmp_path / "v.npy")
    cli("delete", path, "--where", "id = 2")
    cli("import", path, tmp_path / "v.npy")
    assert ids(lakesift.open(path).scan()) == [0, 1, 3, 4, 5]


def test_bare_vectors_are_numbered_past_an_id_in_capitals(path, tmp_path):
    table = lakesift.create(path, pa.table({"ID": [1], "v": [[1.0, 2.0]]}))
    np.save(tmp_path / "v.npy", np.eye(2))
    table.append(tmp_path / "v.npy")
    assert table.scan().read_all()["ID"].to_pylist() == [1, 2, 3]


def test_imports_that_race_to_create_a_table_all_land(path, tmp_path):
    file = as_file(line(range(20_000)), tmp_path)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: cli("import", path, file), range(4)))
    assert lakesift.open(path).count() == 80_000


def test_import_carries_on_after_a_kill_before_the_first_snapshot(path, tmp_path):
    command = ["import", path, as_file(line(range(5)), tmp_path), "--metric", "cosine"]
    cli(*command)
    shutil.rmtree(path / "snapshot")
    assert cli(*command).stdout == "snapshot 1\n"
    assert ids(lakesift.open(path).scan()) == list(range(5))


def test_a_command_that_commits_nothing_says_so(table, path):
    table.create_index("v")
    for args, reason in [
        (["delete", path, "--where", "id < 0"], "none was deleted"),
        (["index", path, "v"], "no row is left to index"),
    ]:
        done = cli(*args)
        assert done.stdout == "snapshot 2\n"
        assert reason in done.stderr


def test_import_explains_common_slips(path, tmp_path):
    file = as_file(line([1]), tmp_path)
    assert "name the table's folder first" in cli("import", file, file, status=1).stderr
    assert "pipe" in cli("import", path, "-", status=1).stderr


def test_lists_of_large_integers_are_not_rounded_into_vectors(tmp_path):
    rows = pa.table({"keys": [[2**24 + 1, 2], [3, -(2**60) - 1]]})
    file = tmp_path / "rows.jsonl"
    file.write_text("\n".join(map(json.dumps, rows.to_pylist())))
    for name, data in [("from_arrow", rows), ("from_text", file)]:
        table = lakesift.create(tmp_path / name, data)
        assert table.scan().read_all().to_pylist() == rows.to_pylist()
    with pytest.raises(lakesift.InvalidArgument, match=r"row 1 .*value 1 .* too large an integer"):
        lakesift.create(tmp_path / "named", rows, vector_column="keys")


@pytest.mark.parametrize("name", ["q.npy", "q.parquet", "q.jsonl"])
def test_queries_may_be_large_integers(name, path, tmp_path):
    lakesift.create(path, pa.table({"id": [0, 1], "v": [[2.0**24, 0.0], [0.0, -(2.0**40)]]}))
    queries, file = [[0, -(2**40) - 1], [2**24 + 1, 0]], tmp_path / name
    if name == "q.npy":
        np.save(file, queries)
    elif name == "q.parquet":
        pq.write_table(pa.table({"q": queries}), file)
    else:
        file.write_text("\n".join(json.dumps({"q": query}) for query in queries))
    found = cli_rows("search", path, "--queries", file, "-k", 1)
    assert [(row["id"], row["_score"]) for row in found] == [(1, 1), (0, 1)]


@pytest.mark.parametrize(
    ("text", "option", "value"),
    [
        ("a,b\n[1.5],[2.5]\n", "vector_column", "a"),
        ("x;v\n1.234;[1]\n", "decimal", ","),
        ('x,y,v\n"1,2",0.5,[1]\n', "decimal", "."),
        ("d,v\n01/02/2024,[1]\n", "date_order", "dmy"),
    ],
)
def test_an_import_error_names_the_argument_and_the_flag(text, option, value, path, tmp_path):
    file, flag = tmp_path / "rows.csv", "--" + option.replace("_", "-")
    file.write_text(text)
    with pytest.raises(lakesift.InvalidArgument, match=rf" {option} \({flag}\)"):
        lakesift.create(path, file)
    assert lakesift.create(path, file, **{option: value}).count() == 1
    cli("import", tmp_path / "by_flag", file, flag, value)


@pytest.mark.parametrize(
    "number",
    [
        "1e-400",
        "1e+400",
        "-1e400",
        "1e-" + "9" * 20,
        "1e" + "9" * 20,
        "0." + "0" * 340 + "1",
        "0." + "0" * 340 + "1e+1",
        "1" + "0" * 340 + "e-1",
    ],
    ids=lambda number: number[:3] + number[-4:],
)
def test_a_number_beyond_double_is_zero_only_if_it_is_tiny(number, path, tmp_path):
    file = tmp_path / "rows.jsonl"
    file.write_text(f'{{"x": {number}}}')
    if float(number) == 0:
        assert lakesift.create(path, file).scan().read_all().to_pylist() == [{"x": 0}]
    else:
        with pytest.raises(lakesift.InvalidArgument, match="too large"):
            lakesift.create(path, file)


def test_an_import_shows_one_steady_bar(path, tmp_path):
    shown = on_terminal("import", path, as_file(line(range(200_000)), tmp_path))
    *drawn, last = shown.split("\r\x1b[K")[1:]
    assert {text.split()[0] for text in drawn} == {"importing"}
    assert all("%" in text for text in drawn)
    assert last == "snapshot 1\r\n"


def test_progress_is_shown_on_a_terminal_and_then_cleared(table, path):
    shown = on_terminal("index", path, "v")
    assert "%" in shown
    assert shown.endswith("\r\x1b[Ksnapshot 2\r\n")


def test_ctrl_c_leaves_the_table_as_it_was(table, path, tmp_path):
    file = as_file(line(range(200_000)), tmp_path)
    before = contents(path)
    with subprocess.Popen([CLI, "import", path, *[file] * 2000], stderr=subprocess.PIPE) as process:
        try:
            while process.poll() is None and len(os.listdir(path / "bucket-0")) == 1:
                time.sleep(0.005)
            process.send_signal(signal.SIGINT)
            assert b"interrupted" in process.communicate(timeout=HANG)[1]
        finally:
            process.kill()
    assert process.returncode == -signal.SIGINT
    assert contents(path) == before
