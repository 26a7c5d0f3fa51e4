"""What the SQL tests share."""

import re
import subprocess
from pathlib import Path

import pyarrow as pa
import pytest

from support import HANG, TABLES

lakesift_sql = pytest.importorskip("lakesift_sql", reason="`make sql` installs it")
SHELL = Path(lakesift_sql.__file__).parents[4] / "bin/lakesift-sql"
ORIGIN = "[0, 0]"


def warehouse_of_samples(folder):
    """A warehouse whose database `db` holds the tables that pypaimon wrote."""
    (folder / "db.db").symlink_to(TABLES)
    return folder


def connect(warehouse, **settings):
    connection = lakesift_sql.connect(warehouse)
    for key, value in settings.items():
        connection.sql(f"SET '{key}' = '{value}'")
    return connection


def shell(*args, status=0, **options):
    done = subprocess.run([SHELL, *args], capture_output=True, text=True, timeout=HANG, **options)
    assert done.returncode == status, done.stderr
    return done


def queries(*vectors, **columns):
    """The left side of a lateral join, numbered by `n`."""
    vectors = pa.array(vectors, pa.list_(pa.float32()))
    return pa.table({"n": range(len(vectors)), "vec": vectors, **columns})


def literal(k=3, table="db.line", query=ORIGIN):
    return f"vector_search('{table}', 'v', '{query}', {k})"


def lateral(k=3, table="db.line"):
    return f"q CROSS JOIN LATERAL vector_search('{table}', 'v', q.vec, {k})"


def column(result):
    return result.column(0).to_pylist()


def rows(result):
    return list(zip(*(values.to_pylist() for values in result.columns), strict=True))


def plans(connection, query):
    """The logical and the physical plan."""
    return connection.sql(f"EXPLAIN {query}")["plan"].to_pylist()


def for_duckdb(condition):
    """DuckDB's `array_has_all` skips a NULL that is asked for. Here no list has one."""
    whole = r"if(\1 IS NULL, NULL, \g<0> AND list_count(\2) = len(\2))"
    return re.sub(r"array_has_all\((\S+), ([^)]*)\)", whole, condition)
