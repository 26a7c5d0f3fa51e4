"""A column's default fills what an append leaves out. tests/java compares it with Java's."""

from datetime import date

import pyarrow as pa
import pytest

import lakesift
from support import alter_schema, cli, contents, grown_table, line


def with_defaults(path, **columns):
    """Adds each column of (type, default), or gives `tag` its default."""

    def edit(schema):
        schema["fields"][2]["defaultValue"] = "'other'"
        for name, (kind, default) in columns.items():
            schema["highestFieldId"] += 1
            field = {"id": schema["highestFieldId"], "name": name, "type": kind}
            schema["fields"].append(field | {"defaultValue": default})

    grown_table(path)
    alter_schema(path, edit)
    return lakesift.open(path)


def test_a_column_that_is_left_out_gets_its_default_on_s3(tmp_path, minio):
    tags = {"type": "ARRAY", "element": "STRING"}
    with_defaults(tmp_path, n=("INT", "5"), day=("DATE", "'2024-02-29'"), tags=(tags, "[a, b]"))
    uri = minio.upload(tmp_path)
    table = lakesift.open(uri, storage=minio.storage)
    table.append(line([30, 31]).drop_columns("tag"))
    found = table.search([30, 0], 5, where="n = 5", select=["id", "tag", "day", "tags"])
    assert found.drop_columns("_score").to_pylist() == [
        {"id": n, "tag": "other", "day": date(2024, 2, 29), "tags": ["a", "b"]} for n in (30, 31)
    ]
    assert table.count("n IS NULL") == 30
    assert any(name.startswith("tag=other/") for name in minio.objects(uri))


def test_null_becomes_the_default_and_values_stay(tmp_path):
    table = with_defaults(tmp_path, n=("INT", "5"))
    given = [None, 1, 2, None, None, 3]
    table.append(line(range(30, 36)).append_column("n", pa.array(given)))
    rows = table.scan(where="id >= 30").read_all().sort_by("id")
    assert rows["n"].to_pylist() == [5, 1, 2, 5, 5, 3]


def test_a_file_may_leave_out_a_not_null_column_that_has_a_default(tmp_path):
    table = with_defaults(tmp_path / "t", n=("INT NOT NULL", "5"))
    (tmp_path / "new.csv").write_text('id,v\n30,"[30,0]"\n')
    cli("import", tmp_path / "t", tmp_path / "new.csv")
    assert table.count("id = 30 AND n = 5 AND tag = 'other'") == 1


def test_a_default_that_cannot_be_read_fails_only_the_append_that_needs_it(tmp_path):
    table = with_defaults(tmp_path, seen=("TIMESTAMP(3)", "current_timestamp()"))
    before = contents(tmp_path)
    with pytest.raises(lakesift.Unsupported, match='default of column "seen"'):
        table.append(line([30]))
    assert contents(tmp_path) == before
    assert table.append(line([30]).append_column("seen", pa.array([1], pa.timestamp("ms")))) == 4
