"""A ROW's fields as columns, in `select` and in filters. Python's dicts are the oracle."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import lakesift
from support import alter_schema, cli_rows, ids

PLACE = pa.struct([("city", pa.string()), ("zip", pa.int32())])
META = pa.struct(
    [
        ("author", pa.string()),
        ("year", pa.int32()),
        ("tags", pa.list_(pa.string())),
        ("counts", pa.map_(pa.string(), pa.int64())),
        ("place", PLACE),
    ]
)
PATHS = [f"meta.{field.name}" for field in META] + ["meta.place.city", "meta.place.zip"]


def meta_of(n):
    place = {"city": None if n % 5 == 0 else f"c{n % 4}", "zip": n}
    meta = {
        "author": None if n % 11 == 0 else ["lee", "kim", "ada"][n % 3],
        "year": 2000 + n % 25,
        "tags": [None, [], ["a", None], ["b", "a"]][n % 4],
        "counts": [[("x", n)], None, []][n % 3],
        "place": None if n % 6 == 0 else place,
    }
    return None if n % 7 == 0 else meta


def documents(numbers):
    return [{"id": n, "part": n % 3, "meta": meta_of(n), "v": [n, 0]} for n in numbers]


def arrow(rows, meta=META):
    columns = [("id", pa.int64()), ("part", pa.int64()), ("meta", meta)]
    return pa.Table.from_pylist(rows, pa.schema([*columns, ("v", pa.list_(pa.float32()))]))


def field(row, path):
    for name in path.split("."):
        row = None if row is None else row.get(name)
    return row


def assert_fields(table, rows, paths=PATHS):
    expected = [{"id": row["id"]} | {path: field(row, path) for path in paths} for row in rows]
    scanned = table.scan(select=["id", *paths]).read_all()
    scanned.validate(full=True)
    assert sorted(scanned.to_pylist(), key=lambda row: row["id"]) == expected
    found = table.search([-1, 0], 9, select=["id", *paths])
    assert found.drop_columns("_score").to_pylist() == expected[:9]


FILTERS = {
    "meta.author = 'lee'": lambda row: field(row, "meta.author") == "lee",
    "meta.author <> 'lee'": lambda row: field(row, "meta.author") not in (None, "lee"),
    "meta.author IS NULL": lambda row: field(row, "meta.author") is None,
    "meta.place IS NULL": lambda row: field(row, "meta.place") is None,
    "meta.place.zip < 50": lambda row: (field(row, "meta.place.zip") or 50) < 50,
    "meta.year > 2020 OR id = 7": lambda row: (
        (field(row, "meta.year") or 0) > 2020 or row["id"] == 7
    ),
    "array_contains(meta.tags, 'b')": lambda row: "b" in (field(row, "meta.tags") or []),
}


def assert_filters(table, rows, repeats=1):
    for where, passes in FILTERS.items():
        expected = [row["id"] for row in rows if passes(row)]
        assert [table.count(where) for _ in range(repeats)] == [len(expected)] * repeats, where
        assert sorted(ids(table.scan(where=where, select=["id"]))) == expected, where


@pytest.fixture(scope="module")
def simple(tmp_path_factory):
    return lakesift.create(tmp_path_factory.mktemp("nested") / "t", arrow(documents(range(200))))


@pytest.fixture(scope="module")
def grown(tmp_path_factory):
    """The folder and the live rows of a partitioned table of 60 small files."""
    path = tmp_path_factory.mktemp("grown") / "t"
    rows = documents(range(400))
    table = lakesift.create(path, arrow(rows[:20]), partition_by=["part"])
    for first in range(20, 400, 20):
        table.append(arrow(rows[first : first + 20]))
    table.delete("id IN (2, 150)")
    return path, [row for row in rows if row["id"] not in (2, 150)]


def test_select_gives_each_field_and_null_under_a_null_parent(simple):
    assert_fields(simple, documents(range(200)))
    schema = simple.scan(select=["meta.place", "meta.year", "meta"]).schema
    assert schema.types == [PLACE, pa.int32(), META]


def test_filters_on_fields(simple):
    assert_filters(simple, documents(range(200)))


def test_a_table_of_many_small_files(grown):
    path, rows = grown
    table = lakesift.open(path)
    assert_filters(table, rows, repeats=5)  # Enough for the files to be coalesced in the cache.
    assert_fields(table, rows)


def test_on_s3(grown, minio):
    path, rows = grown
    table = lakesift.open(minio.upload(path), storage=minio.storage)
    assert_fields(table, rows)
    assert_filters(table, rows)


def test_the_command_line_selects_a_field(grown):
    found = cli_rows("scan", grown[0], "--where", "id = 1", "--select", "meta.place.city")
    assert found == [{"meta.place.city": "c1"}]


def test_a_required_field_of_an_optional_row_may_be_null(tmp_path):
    meta = pa.struct([pa.field("year", pa.int32(), nullable=False)])
    rows = [{"id": n, "meta": {"year": n} if n else None, "v": [n, 0]} for n in range(3)]
    table = lakesift.create(tmp_path / "t", arrow(rows, meta))
    assert table.scan(select=["meta.year"]).schema.field(0).nullable
    assert_fields(table, rows, ["meta.year"])
    assert ids(table.scan(where="meta.year IS NULL")) == [0]


def test_names_ignore_case_as_those_of_columns_do(simple):
    assert simple.scan(select=["META.Place.CITY"]).schema.names == ["meta.place.city"]
    for select in (simple.scan, lambda **names: simple.search([0, 0], **names)):
        with pytest.raises(lakesift.InvalidArgument, match="twice"):
            select(select=["meta.year", "META.YEAR"])


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("meta.autor", '"meta" has no field "autor"; did you mean "author"'),
        ("meta.place.zipp", '"meta.place" has no field "zipp"; did you mean "zip"'),
        ("meta.", "its fields are author, year, tags, counts, place"),
        ("mta.author", 'unknown column "mta.author"; did you mean "meta"'),
        ("meta.year.x", '"meta.year" is INT, which has no fields'),
        ("meta.tags.element", "ARRAY<STRING>, which has no fields"),
        ("." * 100_000, "unknown column"),
    ],
    ids=lambda value: value[:20],
)
def test_an_unknown_field_is_an_error(simple, name, message):
    with pytest.raises(lakesift.InvalidArgument, match=message):
        simple.scan(select=[name])
    with pytest.raises(lakesift.InvalidArgument, match=message):
        simple.search([0, 0], select=[name])


def test_a_field_takes_no_index(simple):
    with pytest.raises(lakesift.InvalidArgument, match="only whole columns"):
        simple.create_index("meta.author")


def test_a_name_that_holds_a_dot_wins(tmp_path):
    rows = [
        {"a": {"b": n, "c.d": 10 + n, "X": 1, "x": 2, "Ab": 3, "aB": 4}, "a.b": 5} for n in (1, 2)
    ]
    table = lakesift.create(tmp_path / "t", pa.Table.from_pylist(rows), partition_by=["a.b"])
    found = table.scan(select=["a.b", "a.c.d", "a.x"]).read_all().to_pydict()
    assert found == {"a.b": [5, 5], "a.c.d": [11, 12], "a.x": [2, 2]}
    with pytest.raises(lakesift.InvalidArgument, match="ambiguous"):
        table.scan(select=["a.ab"])
    # In a filter the quotes tell, and the field is not taken for the partition key.
    assert (table.count('"a"."b" = 2'), table.count('"a.b" = 5')) == (1, 2)


def test_ids_that_repeat_at_other_depths(tmp_path):
    """Such a schema numbers each ROW's fields from 0, so `a.x` has the id of `id` and of `b.x`."""
    table = lakesift.create(
        tmp_path / "t",
        pa.Table.from_pylist([{"id": 0, "a": {"x": 1000}, "b": {"x": 2000}, "v": [0.0, 0.0]}]),
    )
    rows = [{"id": n, "a": {"x": 1000 + n}, "b": {"x": 2000 + n}, "v": [n, 0]} for n in range(40)]
    for row in rows[1:]:
        table.append(pa.Table.from_pylist([row], table.schema))
    table.create_index("id")

    def renumber(schema):
        assert schema["fields"][0]["id"] == 0
        for column in schema["fields"][1:3]:
            column["type"]["fields"][0]["id"] = 0

    alter_schema(tmp_path / "t", renumber, new_id=False)
    (tmp_path / "t").rename(tmp_path / "renumbered")
    table = lakesift.open(tmp_path / "renumbered")
    for _ in range(5):
        assert [table.count(f"{c} < 1010") for c in ("id", "a.x", "b.x")] == [40, 10, 0]
        assert [table.count(f"{c} = 7") for c in ("id", "a.x", "b.x")] == [1, 0, 0]
    assert sorted(ids(table.scan(where="id = 7 OR a.x = 1003 OR b.x = 2005"))) == [3, 5, 7]
    assert table.count("id < 30 AND a.x > 1010 AND b.x < 2020") == 9
    assert table.count("b.x - a.x = 1000 AND a.x - id = 1000") == 40
    assert_fields(table, rows, ["a.x", "b.x"])


def test_fields_that_merge_schema_adds_and_widens(tmp_path):
    old = pa.struct([("year", pa.int16()), ("author", pa.string())])
    rows = documents(range(60))
    for row in rows[:30]:
        row["meta"] = row["meta"] and {name: row["meta"][name] for name in old.names}
    table = lakesift.create(tmp_path / "t", arrow(rows[:30], old))
    assert_fields(table, rows[:30], ["meta.year"])
    table.append(arrow(rows[30:]), merge_schema=True)
    assert table.scan(select=["meta.year"]).schema.types == [pa.int32()]
    assert_fields(table, rows)
    assert_filters(table, rows)


def test_fields_that_another_engine_renames_reorders_and_replaces(tmp_path):
    rows = documents(range(60))
    assert_fields(lakesift.create(tmp_path / "t", arrow(rows)), rows)

    def edit(schema):
        column = schema["fields"][2]
        author, year, *_, place = fields = column["type"]["fields"]
        column["name"], author["name"], year["name"] = "info", "year", "author"
        schema["highestFieldId"] += 1
        place["type"]["fields"][0]["id"] = schema["highestFieldId"]  # Dropped, and added again.
        fields.reverse()

    alter_schema(tmp_path / "t", edit)
    table = lakesift.open(tmp_path / "t")
    for row in rows:
        zip_code, author, year = (field(row, f"meta.{n}") for n in ("place.zip", "author", "year"))
        row["info"] = {"year": author, "author": year, "place": {"zip": zip_code}}
    assert_fields(table, rows, ["info.year", "info.author", "info.place.zip", "info.place.city"])
    assert table.count("info.year = 'lee'") == sum(row["info"]["year"] == "lee" for row in rows)
    assert table.count("info.place.city IS NULL") == 60


def test_a_row_column_that_is_added_and_updated(tmp_path):
    rows = [row | {"meta": None} for row in documents(range(60))]
    table = lakesift.create(tmp_path / "t", arrow(rows).drop_columns("meta"))
    table.add_column("meta", META)
    assert_fields(table, rows)
    for shift, changed in ((1, rows[::2]), (2, rows[::3])):
        for row in changed:
            row["meta"] = meta_of(row["id"] + shift)
        table.update(arrow(changed).select(["id", "meta"]), key="id")
        assert_fields(table, rows)
        assert_filters(table, rows)
    table.compact()
    assert_fields(table, rows)


@pytest.mark.parametrize("stage", ["filter", "fetch"])
def test_a_wide_sibling_is_not_read(tmp_path, configure, stage):
    rng, count = np.random.default_rng(0), 20_000
    text = pa.array([rng.bytes(300) for _ in range(count)])
    meta = pa.StructArray.from_arrays([text, rng.random(count)], ["text", "rank"])
    vectors = pa.FixedSizeListArray.from_arrays(rng.random(2 * count, np.float32), 2)
    table = lakesift.create(tmp_path / "t", pa.table({"meta": meta, "v": vectors}))
    (file,) = (tmp_path / "t/bucket-0").glob("*.parquet")
    chunks = pq.read_metadata(file).to_dict()["row_groups"][0]["columns"]
    stored = {chunk["path_in_schema"]: chunk["total_compressed_size"] for chunk in chunks}
    assert stored["meta.text"] > 30 * stored["meta.rank"]
    size = configure()["cache_bytes"]
    configure(cache_bytes=0)
    configure(cache_bytes=size)
    options = {"filter": {"where": "meta.rank < 0.5"}, "fetch": {"select": ["meta.rank"]}}[stage]
    plan = table.explain([0, 0], 2000, analyze=True, **{"select": []} | options).to_dict()
    counted = plan["analysis"]["stages"][stage]
    assert counted["columns"] == ["meta.rank"]
    assert 1 <= counted["bytes_read"] / stored["meta.rank"] < 1.5
