"""Tables, settings, bad input and the shell."""

import json
import os
import pty
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest

import lakesift
from sql_support import (
    SHELL,
    column,
    connect,
    lakesift_sql,
    lateral,
    literal,
    plans,
    queries,
    rows,
    shell,
)
from support import line, run_python


@pytest.fixture
def table(tmp_path):
    return lakesift.create(tmp_path / "db.db/line", line(range(10, 20)))


@pytest.fixture
def db(table, tmp_path):
    connection = connect(tmp_path)
    connection.register("q", queries([0, 0]))
    return connection


def test_a_scan_takes_columns_filters_and_a_limit(db):
    query = "SELECT tag FROM paimon.db.line WHERE id > 15"
    assert column(db.sql(query)) == ["even", "odd", "even", "odd"]
    assert "columns=[id, tag], filters=[id > 15]" in plans(db, query)[1]
    assert column(db.sql("SELECT id FROM db.line LIMIT 2 OFFSET 1")) == [11, 12]
    assert column(db.sql("SELECT count(*) FROM (SELECT 1 FROM db.line LIMIT 4)")) == [4]
    assert ("paimon", "db", "line", "BASE TABLE") in rows(db.sql("SHOW TABLES"))


def test_joins_with_files_and_registered_data(db, tmp_path):
    pq.write_table(pa.table({"id": [10, 11], "a": ["p", "q"]}), tmp_path / "a.parquet")
    pa.csv.write_csv(pa.table({"id": [11, 12], "b": ["c", "d"]}), tmp_path / "b.csv")
    db.sql(f"CREATE EXTERNAL TABLE b STORED AS CSV LOCATION '{tmp_path}/b.csv'")
    db.register("c", pa.table({"id": [0]}))
    db.register("c", pa.table({"id": [11], "c": [1.5]}).to_pandas())
    found = db.sql(f"""SELECT r.id, a, b, c, l.tag FROM {literal()} r
        JOIN '{tmp_path}/a.parquet' p USING (id) JOIN b ON b.id = r.id JOIN c ON c.id = r.id
        JOIN db.line l ON l.id = r.id""")
    assert rows(found) == [(11, "q", "c", 1.5, "odd")]


@pytest.mark.parametrize(
    "vectors",
    [
        pa.array([[19, 0], None, [0, 0]], pa.list_(pa.float64())),
        pa.array([[5, 5], [19, 0], None, [0, 0]], pa.list_(pa.float32(), 2))[1:],
        pa.array([[19, 0], None, [0, 0]], pa.large_list(pa.int8())),
        pa.array(["[19, 0]", None, "[0, 0]"]),
    ],
    ids=lambda vectors: str(vectors.type),
)
def test_types_of_query_columns(db, vectors):
    db.register("q", pa.table({"about": [{"n": n} for n in range(3)], "vec": vectors}))
    found = db.sql(f"SELECT q.about.n, r.id FROM {lateral(1)} r WHERE q.about.n < 9 ORDER BY 1")
    assert rows(found) == [(0, 19), (2, 10)]


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("ARRAY[14.9, -1e-3]", [15]),
        ("make_array(7 * 2, 0)", [14]),
        ("vector_from_json('[13, 0]')", [13]),
        ("(SELECT v FROM db.line WHERE id = 17)", [17]),
        ("NULL", []),
    ],
)
def test_forms_of_one_query(db, query, expected):
    assert column(db.sql(f"SELECT id FROM vector_search('db.line', 'V', {query}, 1)")) == expected


def test_no_columns_no_queries_and_a_huge_k(db):
    assert column(db.sql(f"SELECT count(*) FROM {literal(2**63 - 1)}")) == [10]
    assert column(db.sql(f"SELECT count(*) FROM {lateral(2**63 - 1)}")) == [10]
    db.register("q", queries())
    assert db.sql(f"SELECT * FROM {lateral()}").shape == (0, 6)


def test_time_travel(db, table, tmp_path):
    db.sql(f"CREATE VIEW nearest AS SELECT id FROM {literal(1)}")
    first = json.loads((tmp_path / "db.db/line/snapshot/snapshot-1").read_text())["timeMillis"]
    table.create_tag("old")
    table.create_tag("3")
    table.append(line([5]))
    table.append(line([2]))

    def nearest():
        sources = ["nearest", literal(1), lateral(1), "db.line ORDER BY id LIMIT 1"]
        (found,) = {column(db.sql(f"SELECT id FROM {source}"))[0] for source in sources}
        return found

    moment = datetime.fromtimestamp((first + 0.5) / 1000, UTC).replace(tzinfo=None)
    for key, value, expected in [
        ("snapshot-id", 2, 5),
        ("tag-name", "old", 10),
        ("version", "old", 10),
        ("version", 2, 5),
        ("version", 3, 10),
        ("timestamp", moment, 10),
        ("timestamp", "2999-01-01", 2),
        ("timestamp-millis", first, 10),
    ]:
        db.sql(f"SET 'paimon.scan.{key}' = '{value}'")
        assert nearest() == expected, (key, value)
        db.sql(f"RESET 'paimon.scan.{key}'")
        assert nearest() == 2
    db.sql("SET 'paimon.scan.snapshot-id' = 9")
    with pytest.raises(lakesift.NotFound, match="no snapshot 9"):
        nearest()
    db.sql("SET 'paimon.scan.tag-name' = 'old'")
    with pytest.raises(lakesift.InvalidArgument, match="exclude one another"):
        nearest()


def test_a_version_clause_is_refused_not_ignored(db):
    db.sql("SET datafusion.sql_parser.dialect = 'databricks'")
    with pytest.raises(lakesift.InvalidArgument, match="VERSION AS OF 1 is not supported"):
        db.sql("SELECT * FROM db.line VERSION AS OF 1")


def test_a_branch_has_its_own_snapshot(db, table, tmp_path):
    folder = tmp_path / "db.db/line"
    for part in ("schema", "snapshot"):
        shutil.copytree(folder / part, folder / "branch/branch-b" / part)
    table.append(line([5]))
    both = f"SELECT a.id, b.id FROM {literal(1)} a, {literal(1, 'db.line$branch_b')} b"
    assert rows(db.sql(both)) == [(5, 10)]
    assert column(db.sql("SELECT min(id) FROM db.line$branch_b")) == [10]
    with pytest.raises(lakesift.InvalidArgument, match=r"no table 'db.line\$branch_c'"):
        db.sql(f"SELECT id FROM {literal(1, 'db.line$branch_c')}")


@pytest.mark.parametrize(
    ("name", "folder"), [("my-db.Items 1", "my-db.db/Items 1"), ('db."a.b"', "db.db/a.b")]
)
def test_odd_table_names(tmp_path, name, folder):
    lakesift.create(tmp_path / folder, line([7]))
    assert column(connect(tmp_path).sql(f"SELECT id FROM {literal(1, name)}")) == [7]


def test_a_warehouse_on_s3(minio, table, tmp_path):
    minio.files.create_dir("sql")
    minio.upload(tmp_path / "db.db/line", "s3://sql/db.db/line")
    db = lakesift_sql.connect("s3://sql/", storage=minio.storage)
    db.register("q", queries([0, 0]))
    assert column(db.sql(f"SELECT id FROM {lateral(2)} WHERE id % 2 = 1")) == [11, 13]
    with pytest.raises(lakesift.InvalidArgument, match="db.nope' not found"):
        db.sql("SELECT * FROM db.nope")


def test_a_table_that_is_dropped_and_made_again(db, tmp_path):
    db.sql("CREATE VIEW tags AS SELECT tag FROM db.line")
    (tmp_path / "db.db/line").rename(tmp_path / "gone")
    with pytest.raises(lakesift.InvalidArgument, match="no table 'db.line'"):
        db.sql(f"SELECT id FROM {literal()}")
    lakesift.create(tmp_path / "db.db/line", line([5]).drop_columns("tag"))
    assert column(db.sql(f"SELECT id FROM {literal()}")) == [5]
    with pytest.raises(lakesift.InvalidArgument, match='"tag" of db.line is missing'):
        db.sql("SELECT * FROM tags")


def test_a_commit_in_the_middle_of_a_lateral_query_is_not_seen(table, tmp_path):
    """The shell waits on a full pipe, with most of its queries still to search."""
    count = 100_000
    script = f"""SET datafusion.execution.batch_size = 500;
        SET datafusion.execution.target_partitions = 1;
        CREATE VIEW q AS SELECT [value * 0, 0] AS vec FROM range({count});
        SELECT id FROM {lateral(1)} UNION ALL SELECT min(id) FROM db.line;
        SELECT id FROM {literal(1)}"""
    command = [SHELL, tmp_path, "--format", "jsonl", "-c", script]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        lines = [process.stdout.readline()]
        table.append(line([1]))
        assert process.poll() is None
        lines += process.stdout.readlines()
    assert [json.loads(row)["id"] for row in lines] == [10] * (count + 1) + [1]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("vector_search('db.line', 'v', '[0, 0]')", "takes 4 arguments.*not 3"),
        ("vector_search('db.nope', 'v', '[0, 0]', 1)", "no table 'db.nope'"),
        ("vector_search('other.db.line', 'v', '[0, 0]', 1)", "no table 'other.db.line'"),
        ("vector_search(1, 'v', '[0, 0]', 1)", "table must be a name"),
        ("vector_search('db.line', 'tag', '[0, 0]', 1)", r"no vector column 'tag'; it has \[v\]"),
        ("vector_search('db.line', 'v', '[0, x]', 1)", "not a vector"),
        ("vector_search('db.line', 'v', [], 1)", "is empty"),
        ("vector_search('db.line', 'v', 5, 1)", "array of numbers"),
        ("vector_search('db.line', 'v', '[0, 0]', 0)", "k must be.*not 0"),
        ("vector_search('db.line', 'v', '[0, 0]', 1.5)", "k must be.*not 1.5"),
        ("vector_search('db.line', 'v', '[0, 0]', k => 1)", "by position"),
        (f"{literal()} WITH ORDINALITY", "WITH ORDINALITY"),
        ("db.nope", "db.nope' not found"),
        (f"{literal()} WHERE nope = 1", "No field named nope"),
        ("q CROSS JOIN LATERAL vector_search('db.line', 'v', q.n, 1)", "q.n is Int64"),
        ("q CROSS JOIN LATERAL vector_search('db.line', 'v', q.nope, 1)", "nope"),
        ("q, LATERAL (SELECT max(id) FROM vector_search('db.line', 'v', vec, 1))", "Aggregate"),
        (f"q, (SELECT 1) {lateral().removeprefix('q ')}", "not by a comma"),
        ("q WHERE n IN (SELECT id FROM vector_search('db.line', 'v', vec, 1))", "correlated"),
    ],
)
def test_planning_errors_name_the_cause(db, source, message):
    with pytest.raises(lakesift.InvalidArgument, match=message) as raised:
        db.sql(f"SELECT * FROM {source}")
    assert str(raised.value).startswith(("Error during planning", "Schema error"))


@pytest.mark.parametrize(
    ("vectors", "message"),
    [
        ([[1, 2, 3]], r"3.*2|2.*3"),
        ([[1, 2], [1]], "2 values, and another 1"),
        ([[]], "empty"),
        ([[1, None]], "NULL element"),
        ([[1, float("nan")]], "NaN|finite"),
    ],
)
def test_bad_query_vectors(db, vectors, message):
    db.register("q", queries(*vectors))
    with pytest.raises(lakesift.InvalidArgument, match=message):
        db.sql(f"SELECT * FROM {lateral()} r WHERE r.id < 0")


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("'paimon.ivf.nprobe' = '0'", "whole number"),
        ("'lakesift.recall' = 1.5", "at most 1"),
        ("'lakesift.exact' = 'yes'", "true or false"),
        ("'paimon.scan.timestamp' = 'noon'", "a time such as"),
        ("'paimon.scan.tag' = 'a'", "no setting.*paimon.scan.tag-name"),
    ],
)
def test_bad_settings(db, setting, message):
    with pytest.raises(lakesift.InvalidArgument, match=message):
        db.sql(f"SET {setting}")


def test_errors_keep_their_kind(db, tmp_path):
    with pytest.raises(lakesift.NotFound, match="no warehouse"):
        lakesift_sql.connect(tmp_path / "nope")
    with pytest.raises(lakesift.InvalidArgument, match="__arrow_c_stream__"):
        db.register("x", [1])
    for write in ("DELETE FROM db.line", "INSERT INTO db.line (id) VALUES (1)"):
        with pytest.raises(lakesift.Unsupported):
            db.sql(write)
    for write in ("DROP TABLE IF EXISTS db.line", "CREATE OR REPLACE TABLE db.line AS SELECT 1"):
        with pytest.raises(lakesift.Unsupported, match="only reads"):
            db.sql(write)
    next(tmp_path.rglob("*.parquet")).write_bytes(b"damaged")
    for source in ("db.line", literal(), lateral()):
        with pytest.raises(lakesift.Corrupt, match=r"\.parquet"):
            db.sql(f"SELECT id FROM {source}")


def test_threads_share_a_connection(db):
    def nearest(n):
        return column(db.sql(f"SELECT id FROM {literal(1, query=[n, 0])}"))[0]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(nearest, [*range(10, 20)] * 10)) == [*range(10, 20)] * 10


def test_an_interrupt_cancels_the_search(tmp_path):
    """The one batch would take many minutes, and closing the connection waits for it."""
    printed = run_python(
        """
        import os, signal, sys, numpy as np, pyarrow as pa, lakesift, lakesift_sql
        values = np.random.default_rng(0).random(4_000_000, np.float32)
        data = pa.table({"v": pa.FixedSizeListArray.from_arrays(values, 2)})
        lakesift.create(sys.argv[1] + "/db.db/t", data)
        db = lakesift_sql.connect(sys.argv[1])
        db.register("q", data[:1_000_000])
        db.sql("SET datafusion.execution.batch_size = 1000000")
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        signal.setitimer(signal.ITIMER_REAL, 1)
        try:
            db.sql("SELECT count(*) FROM q, LATERAL vector_search('db.t', 'v', q.v, 1)")
        except KeyboardInterrupt:
            print(db.sql("SELECT count(*) FROM db.t")[0][0])
        del db
        """,
        tmp_path,
    )
    assert printed == "2000000"


def test_shell_formats(table, tmp_path):
    query = f"SET 'lakesift.exact' = true; SELECT id, v, NULL AS x, ';' AS y FROM {literal(1)};"
    assert "| 10 | [10.0, 0.0] | NULL | ; |" in shell(tmp_path, "-c", query).stdout
    assert (
        shell(tmp_path, "--format", "csv", input=query).stdout == 'id,v,x,y\n10,"[10.0, 0.0]",,;\n'
    )
    printed = shell(tmp_path, "--format", "jsonl", "-c", query).stdout
    assert json.loads(printed) == {"id": 10, "v": [10, 0], "x": None, "y": ";"}


def test_shell_exit_codes(table, tmp_path):
    failed = shell(tmp_path, "-c", "SELECT * FROM db.nope; SELECT 1", status=1)
    assert (failed.stdout, "db.nope" in failed.stderr) == ("", True)
    assert "no warehouse" in shell(tmp_path / "nope", "-c", "SELECT 1", status=1).stderr
    assert "--format" in shell(tmp_path, "--format", "xml", status=2).stderr
    assert "WAREHOUSE" in shell(status=2).stderr


def test_shell_on_a_terminal_goes_on_after_an_error(table, tmp_path):
    keyboard, device = pty.openpty()
    os.write(keyboard, b"SELECT nope;\nSELECT count(*) AS total\nFROM db.line;\n\x04")
    done = shell(tmp_path, "--format", "csv", stdin=device, env=os.environ | {"TERM": "dumb"})
    os.close(keyboard)
    os.close(device)
    assert "nope" in done.stderr
    assert "total\n10\n" in done.stdout
