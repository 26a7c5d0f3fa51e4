"""SQL on the tables of a REST catalog."""

import pytest

import lakesift
from catalog_server import TOKEN, WAREHOUSE
from sql_support import column, lakesift_sql, literal, plans, shell
from support import grown_table, line

COUNT = "SELECT count(*) AS n FROM db.line"


@pytest.fixture
def entry(catalog, tmp_path):
    grown_table(tmp_path / "t")
    return catalog.add("db.line", tmp_path / "t")


def test_python(catalog, entry, tmp_path):
    db = lakesift_sql.connect(catalog=catalog.options)
    search = f"SELECT id FROM {literal()} WHERE tag = 'odd'"
    assert column(db.sql(search)) == [1, 3, 5]
    assert TOKEN not in str(plans(db, search))
    entry.writes_files = False
    lakesift.open("db.line", catalog=catalog.options).append(line([30]))
    db.sql("CREATE VIEW everything AS SELECT * FROM db.line")
    assert column(db.sql("SELECT count(*) FROM everything")) == [31]
    catalog.add("db.line", tmp_path / "t")  # Dropped and made again.
    assert column(db.sql(COUNT)) == [30]
    db.sql("SET 'paimon.scan.snapshot-id' = '1'")
    assert column(db.sql(COUNT)) == [10]
    with pytest.raises(lakesift.Error, match="not found"):
        db.sql("SELECT * FROM db.none")


def test_errors(catalog, entry):
    with pytest.raises(lakesift.IoError, match="HTTP 401"):
        lakesift_sql.connect(catalog=catalog.options | {"token": "wrong"}).sql(COUNT)
    with pytest.raises(lakesift.InvalidArgument, match="another warehouse"):
        lakesift_sql.connect("other", catalog=catalog.options)
    with pytest.raises(lakesift.InvalidArgument, match="option uri"):
        lakesift_sql.connect(catalog={"token": TOKEN})


def test_shell(catalog, entry):
    apart = [flag for flag in catalog.flags() if "warehouse" not in flag]
    for args in (catalog.flags(), [WAREHOUSE, *apart]):
        assert shell(*args, "-c", COUNT, "--format", "csv").stdout == "n\n30\n"
    done = shell("--catalog", "hunter2", status=2)
    assert "expected KEY=VALUE" in done.stderr
    assert "hunter2" not in done.stderr
    done = shell(WAREHOUSE, *apart, "token=hunter2", status=2)
    assert "'token=...'" in done.stderr
    assert "hunter2" not in done.stderr
