"""Reading BLOB columns: their values, what is read for them, and files that are damaged."""

import csv
import io
import json
import random
import struct
import subprocess

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import lakesift
from blob_tables import create, from_hex, image, images_of, pictures
from s3_proxy import Proxy, round_trips
from support import (
    CLI,
    GUIDES,
    HANG,
    ROOT,
    alter_schema,
    build_program,
    cli,
    cli_rows,
    copy_table,
    ids,
    run_python,
)

ORIGIN = [-1, 0]
SIZE = 40_000
WITH_BLOBS = ["blob", "multimodal_defaults", "multimodal_vortex"]


@pytest.fixture(scope="module")
def album(tmp_path_factory):
    """The path of a table whose 200 images lie in rolled files, below two updates; and those."""
    path = tmp_path_factory.mktemp("album") / "t"
    options = {"blob.target-file-size": "1 mb"}
    table = create(path, pictures(range(200), size=SIZE), options=options)
    expected = {n: image(n, 0, SIZE) for n in range(200)}
    for version, numbers in ((1, range(0, 200, 3)), (2, range(0, 200, 4))):
        table.update(pictures(numbers, version, SIZE).select(["id", "image"]), key="id")
        expected |= {n: image(n, version, SIZE) for n in numbers}
    return path, expected


@pytest.fixture
def small(tmp_path):
    return create(tmp_path / "t", pictures(range(10)))


def bytes_read(table, **options):
    return table.explain(ORIGIN, analyze=True, **options).to_dict()["analysis"]["bytes_read"]


@pytest.mark.parametrize("store", ["local", "s3"])
@pytest.mark.parametrize("name", WITH_BLOBS)
def test_the_blobs_of_the_guides(name, store, request):
    cases = json.loads((GUIDES / f"{name}.cases.json").read_text())
    expected = {int(n): from_hex(text) for n, text in cases["blobs"].items()}
    if store == "s3":
        minio = request.getfixturevalue("minio")
        table = lakesift.open(minio.upload(GUIDES / name), storage=minio.storage)
    else:
        table = lakesift.open(GUIDES / name)
    assert table.schema.field("image").type == pa.large_binary()
    some = {"where": "id IN (?)", "params": [list(expected)], "select": ["id", "image"]}
    assert images_of(table.scan(**some).read_all()) == expected
    everything = images_of(table)
    assert len(everything) == cases["rows"]
    assert expected.items() <= everything.items()
    null = [n for n, value in everything.items() if value is None]
    assert ids(table.scan(where="image IS NULL", select=["id"])) == null
    assert table.count("image IS NOT NULL") == cases["rows"] - len(null)
    found = images_of(table.search(cases["cases"][0]["vector"], len(expected), **some))
    assert found
    assert found.items() <= expected.items()


def test_blobs_are_returned_only_when_named(small):
    assert small.scan().schema.names == pa.table(small).schema.names == ["id", "v", "tag"]
    assert small.search(ORIGIN, 1).schema.names == ["id", "tag", "_score"]


def test_a_batch_may_find_a_row_twice(album):
    path, expected = album
    found = lakesift.open(path).search([[7, 0], [8.1, 0], [7, 0]], 4, select=["image", "id"])
    assert found["image"].to_pylist() == [expected[n] for n in ids(found)]
    assert found.schema.field("image").type == pa.large_binary()
    none = lakesift.open(path).search(ORIGIN, where="id < 0", select=["image"])
    assert (len(none), none["image"].type) == (0, pa.large_binary())


def test_a_search_reads_only_its_rows_records(album):
    path, expected = album
    table = lakesift.open(path)
    options = {"k": 10, "where": "id % 19 = 1", "select": ["id", "image"]}
    found = images_of(table.search(ORIGIN, **options))
    assert found == {n: expected[n] for n in range(1, 190, 19)}
    assert bytes_read(table, **options) == sum(len(v) + 16 for v in found.values() if v)


def test_null_tests_read_only_the_indexes(album, tmp_path):
    path, expected = album
    table = lakesift.open(copy_table(path, tmp_path / "t"))
    table.search(ORIGIN, select=[])
    rows, most_per_row = 3 * 200, 3
    assert rows < bytes_read(table, where="image IS NOT NULL", select=[]) < rows * most_per_row
    for file in (tmp_path / "t").rglob("*.blob"):
        content = file.read_bytes()
        records = len(content) - 5 - struct.unpack("<i", content[-5:-1])[0]
        file.write_bytes(bytes(records) + content[records:])
    for where, passes in {
        "image IS NULL": lambda n: expected[n] is None,
        "NOT image IS NULL OR id = 5": lambda n: expected[n] is not None or n == 5,
        "image IS DISTINCT FROM NULL AND id > 150": lambda n: expected[n] is not None and n > 150,
        "(image IS NULL) = (tag = 'odd')": lambda n: (expected[n] is None) == (n % 2 == 1),
    }.items():
        assert ids(table.scan(where=where, select=["id"])) == list(filter(passes, range(200)))


def test_on_s3_the_indexes_take_one_round_trip_and_the_records_another(album, minio):
    path, expected = album
    uri = minio.upload(path)
    with Proxy(minio, delay=0.2) as proxy:
        table = lakesift.open(uri, storage=proxy.storage)
        found = images_of(table.search(ORIGIN, 10, where="id % 19 = 1", select=["id", "image"]))
        requests = [request for request in proxy.take() if request.path.endswith(".blob")]
    assert found == {n: expected[n] for n in range(1, 190, 19)}
    assert len({request.path for request in requests}) > 5
    assert round_trips(requests) == 2
    wanted = sum(len(value) for value in found.values() if value)
    assert wanted < sum(request.received for request in requests) < wanted + 2 * SIZE


def test_a_scan_and_a_purge_hold_few_blobs_at_once(tmp_path):
    one = pa.array([bytes(8 << 20)], pa.large_binary())
    batches = (pictures([n]).set_column(3, "image", one) for n in range(41))
    create(tmp_path / "t", batches).delete("id = 3")
    code = """
        import re, sys, lakesift
        def peak():
            return int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) >> 10
        table = lakesift.open(sys.argv[1])
        table.scan().read_all()
        before = peak()
        table.compact(purge=True)
        print(sum(batch.nbytes for batch in table.scan(select=["image"])) >> 20, peak() - before)
    """
    scanned, growth = map(int, run_python(code, tmp_path / "t").split())
    assert scanned == 320
    assert growth < 200


@pytest.mark.parametrize(
    "where",
    [
        "image = X'00'",
        "image IN (X'00', X'01')",
        "image BETWEEN X'00' AND X'01'",
        "image LIKE 'a%'",
        "image = image",
        "length(image) > 0",
        "coalesce(image, image) IS NULL",
        "CAST(image AS STRING) = 'a'",
        "image",
    ],
)
def test_other_tests_are_refused(small, where):
    with pytest.raises(lakesift.InvalidArgument, match="only be tested with IS NULL or IS NOT"):
        small.count(where)


def test_a_blob_is_no_key_group_or_index(small):
    for call in (
        lambda: small.upsert(pictures([1]), "image"),
        lambda: small.search(ORIGIN, group_by="image"),
        lambda: small.create_index("image", "btree"),
    ):
        with pytest.raises(lakesift.Error, match="BLOB"):
            call()


def test_the_commands_formats(small, tmp_path):
    path, select = tmp_path / "t", ("--select", "id,image")
    texts = [image(n) and f"0x{image(n).hex()}" for n in range(10)]
    assert [row["image"] for row in cli_rows("scan", path, *select)] == texts
    found = cli_rows("search", path, "--vector", "[1, 0]", "-k", 1, *select)
    assert found[0]["image"] == texts[1]
    rows = csv.DictReader(io.StringIO(cli("scan", path, *select, "--format", "csv").stdout))
    assert [row["image"] or None for row in rows] == texts
    assert texts[1] in cli("scan", path, *select, "--format", "table", "--full").stdout
    command = [CLI, "scan", path, *select, "--format", "parquet"]
    written = subprocess.run(command, capture_output=True, check=True, timeout=HANG).stdout
    assert images_of(pq.read_table(pa.BufferReader(written))) == images_of(small)


def test_the_c_interface(small, tmp_path):
    command = [build_program(ROOT / "tests/c/blobs_test.c", tmp_path), tmp_path / "t"]
    printed = subprocess.run(command, capture_output=True, text=True, check=True, timeout=HANG)
    assert printed.stdout.split() == [image(n).hex() for n in range(10) if image(n)]


@pytest.mark.parametrize(
    ("kind", "options", "cause"),
    [
        ("BLOB", {"blob-view-field": "image"}, "blob-view-field"),
        ("BLOB", {"video-frame-field": "image"}, "video-frame-field"),
        ({"type": "ARRAY", "element": "BLOB"}, {}, "ARRAY<BLOB>"),
        ({"type": "MAP", "key": "STRING", "value": "BLOB"}, {}, "MAP<STRING, BLOB>"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_kinds_of_blobs_are_refused_by_name(small, tmp_path, kind, options, cause):
    def edit(schema):
        schema["fields"][3]["type"] = kind
        schema["options"] |= options

    path = copy_table(tmp_path / "t", tmp_path / "other")
    alter_schema(path, edit, new_id=False)
    table = lakesift.open(path)
    table.delete("id = 9")
    for call in (
        lambda: table.scan(select=["image"]),
        lambda: table.search(ORIGIN, select=["image"]),
        lambda: table.count("image IS NULL"),
        lambda: table.append(pictures([10]).drop_columns("image")),
        lambda: table.update({"image": None}, where="id = 1"),
        lambda: table.compact(purge=True),
    ):
        with pytest.raises(lakesift.Unsupported, match=cause):
            call()
    assert table.schema.field("image").type == pa.null()
    assert cause in table.check(queries=0).to_dict()["unverified"][0]
    table.update({"tag": "new"}, where="id = 0")
    assert table.search(ORIGIN, 1)["tag"].to_pylist() == ["new"]
    assert ids(table.scan()) == list(range(9))


def test_the_managed_blobs_of_a_primary_key_table_are_refused(tmp_path):
    path = copy_table(GUIDES / "pk_pypaimon", tmp_path / "t")
    column = {"id": 100, "name": "image", "type": "BLOB"}
    alter_schema(path, lambda schema: schema["fields"].append(column), new_id=False)
    with pytest.raises(lakesift.Unsupported, match="primary-key table"):
        lakesift.open(path).scan(select=["image"])


def test_every_changed_byte_is_an_error_that_names_the_file(tmp_path, configure):
    configure(cache_bytes=0)
    table = create(tmp_path / "t", pictures(range(4, 8), size=10))
    (file,) = (tmp_path / "t").rglob("*.blob")
    content = file.read_bytes()
    for at in range(len(content)):
        for flip in (0x01, 0x80):
            file.write_bytes(content[:at] + bytes([content[at] ^ flip]) + content[at + 1 :])
            with pytest.raises(lakesift.Corrupt, match=file.name):
                images_of(table)


@pytest.mark.parametrize("damage", ["cut", "missing", "index length", "record length"])
def test_a_damaged_file_fails_only_the_calls_that_need_it(small, tmp_path, damage):
    (file,) = (tmp_path / "t").rglob("*.blob")
    content = file.read_bytes()
    index = len(content) - 5 - struct.unpack("<i", content[-5:-1])[0]
    huge = b"\xfe" * 8 + b"\x7f"
    file.unlink()
    if damage != "missing":
        file.write_bytes(
            {
                "cut": content[:-7],
                "index length": content[:-5] + struct.pack("<iB", 2**31 - 1, 1),
                "record length": content[:index] + huge + content[index + len(huge) :],
            }[damage]
        )
    for options in ({"select": ["image"]}, {"where": "image IS NULL"}):
        with pytest.raises(lakesift.Corrupt, match=file.name):
            small.search(ORIGIN, **options)
    assert ids(small.search(ORIGIN, 2)) == [0, 1]
    assert file.name in small.check(queries=0).to_dict()["problems"][0]


def test_check_reads_the_blobs_that_an_update_replaced(small, tmp_path):
    (file,) = (tmp_path / "t").rglob("*.blob")
    new = random.Random(1).randbytes(50)
    small.update({"image": new}, where="id = 1")
    assert small.check(queries=0).sound
    file.write_bytes(file.read_bytes().replace(b"<image 1.0>", b"<image 1.9>"))
    assert images_of(small)[1] == new
    (problem,) = small.check(queries=0).to_dict()["problems"]
    assert file.name in problem
