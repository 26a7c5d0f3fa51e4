"""BLOB columns in SQL."""

import pyarrow as pa
import pytest

import lakesift
from blob_tables import create, image, images_of, pictures
from sql_support import column, connect, lateral, literal, queries, rows


@pytest.fixture
def connection(tmp_path):
    table = create(tmp_path / "db.db/line", pictures(range(20)), partition_by=["tag"])
    table.update({"image": b"new"}, where="id = 2")
    return connect(tmp_path)


def test_blobs_are_selected(connection):
    found = connection.sql("SELECT * FROM db.line")
    assert found.schema.field("image").type == pa.large_binary()
    assert images_of(found) == {n: image(n) for n in range(20)} | {2: b"new"}
    nearest = f"SELECT image FROM {literal(2)} WHERE image IS NOT NULL"
    assert column(connection.sql(nearest)) == [image(1), b"new"]
    connection.register("q", queries([7, 0], [5, 0]))
    joined = connection.sql(f"SELECT n, image FROM {lateral(1)} ORDER BY n")
    assert rows(joined) == [(0, image(7)), (1, None)]
    assert column(connection.sql("SELECT id FROM db.line WHERE image = X'6e6577'")) == [2]


def test_null_tests_read_no_blob(connection, tmp_path):
    for file in tmp_path.rglob("*.blob"):
        file.write_bytes(file.read_bytes().replace(b"<image", b"damage"))
    assert column(connection.sql("SELECT count(*) FROM db.line WHERE image IS NOT NULL")) == [16]
    nearest = f"SELECT id FROM {literal(5)} WHERE image IS NOT NULL"
    assert column(connection.sql(nearest)) == [1, 2, 3, 4, 6]
    with pytest.raises(lakesift.Corrupt, match=r"\.blob"):
        connection.sql("SELECT image FROM db.line")
