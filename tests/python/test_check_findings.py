"""What `check` finds in damaged files, and what it measures in sound ones."""

import struct

import numpy as np
import pyarrow as pa
import pytest

import lakesift
from manifests import long, replace_in_manifest
from support import TABLES, copy_table, ids, line, stored_rows

NAMES = sorted(path.name.removesuffix(".cases.json") for path in TABLES.glob("*.cases.json"))


def problems(table):
    facts = table.check(queries=0).to_dict()
    assert facts["sound"] == (not facts["problems"])
    return facts["problems"]


def named(table, files):
    """Those of the files that a problem names."""
    found = "\n".join(problems(table))
    return {file for file in files if file.name in found}


def replace(file, old, new):
    content = file.read_bytes()
    assert content.count(old) == 1
    file.write_bytes(content.replace(old, new))


@pytest.mark.parametrize("name", NAMES)
def test_pypaimons_tables_are_sound(name):
    facts = lakesift.open(TABLES / name).check(queries=5).to_dict()
    assert facts["problems"] == []
    assert bool(facts["unverified"]) == (name == "stale_index")
    assert any(search.get("queries") == 5 for search in facts["searches"])


@pytest.mark.parametrize("damage", ["removed", "zeroed"])
@pytest.mark.parametrize("name", ["plain", "diskann", "ivf_pq", "ivf_rq", "ivf_sq", "vector_files"])
def test_all_damaged_files_are_named_though_they_are_cached(name, damage, tmp_path):
    path = copy_table(name, tmp_path / "t")
    table = lakesift.open(path)
    assert table.check(queries=5).to_dict()["sound"]
    files = {*(path / "index").iterdir(), *(path / "bucket-0").iterdir()}
    for file in files:
        file.unlink() if damage == "removed" else file.write_bytes(bytes(file.stat().st_size))
    assert named(table, files) == files


@pytest.mark.parametrize("cached", [True, False])
def test_all_damaged_manifests_are_named(cached, tmp_path):
    path = copy_table("plain", tmp_path / "t")
    table = lakesift.open(path)
    if cached:
        table.count()
    manifests = {file for file in (path / "manifest").glob("manifest-*") if "list" not in file.name}
    for file in manifests:
        file.write_bytes(bytes(file.stat().st_size))
    assert len(manifests) > 1
    assert named(table, manifests) == manifests


def test_a_damaged_deletion_vector_is_named(tmp_path):
    table = lakesift.create(tmp_path / "t", line(range(100)))
    table.delete("id IN (3, 77)")
    assert table.count() == 98
    [file] = (tmp_path / "t/index").iterdir()
    replace(file, struct.pack("<HH", 3, 77), struct.pack("<HH", 3, 78))
    assert named(table, [file]) == {file}


@pytest.mark.parametrize("metric", ["l2", "cosine"])
def test_a_changed_vector_in_an_index_is_found(metric, tmp_path):
    table = lakesift.create(tmp_path / "t", line(range(1, 100)), metric=metric)
    table.append(line([100]).set_column(1, "v", pa.array([[0.0, -1.0]])))
    table.create_index("v", "ivf-flat", options={"ivf-flat.nlist": 1})
    [file] = (tmp_path / "t/index").iterdir()
    replace(file, struct.pack("<ff", 0, -1), struct.pack("<ff", 0, -1.001))
    [problem] = problems(table)
    assert file.name in problem
    assert "_ROW_ID 99: their vectors differ" in problem


@pytest.mark.parametrize(
    ("kind", "at"),
    [("ivf-flat", 64), ("ivf-sq", -200), ("ivf-rq", 400)],
    ids=["centroid", "sq", "rq"],
)
def test_a_change_that_the_table_cannot_show_is_found_by_the_checksum(kind, at, tmp_path):
    table = lakesift.create(tmp_path / "t", line(range(1, 100)))
    table.create_index("v", kind, options={f"{kind}.nlist": 1})
    [file] = (tmp_path / "t/index").iterdir()
    content = bytearray(file.read_bytes())
    content[at] ^= 1
    file.write_bytes(content)
    assert problems(table) == [f"{file} is damaged: checksum mismatch"]


def test_a_changed_vector_in_pypaimons_index_is_found(tmp_path):
    path = copy_table("plain", tmp_path / "t")
    row = next(iter(stored_rows("plain").values()))
    vector = np.float32(row["embedding"])
    [file] = (file for file in path.glob("index/vector-*") if vector.tobytes() in file.read_bytes())
    replace(file, vector.tobytes(), np.nextafter(vector, 9).tobytes())
    [problem] = problems(lakesift.open(path))
    assert file.name in problem
    assert "their vectors differ" in problem


def test_statistics_that_would_hide_rows_are_found(tmp_path, configure):
    configure(cache_bytes=0)
    lakesift.create(tmp_path / "t", line(range(1000, 1100)))
    [manifest], [data] = tmp_path.glob("t/manifest/manifest-[!l]*"), tmp_path.glob("t/bucket-0/*")
    replace_in_manifest(manifest, struct.pack("<q", 1099), struct.pack("<q", 1097))
    table = lakesift.open(tmp_path / "t")
    assert table.count("id > 1097") == 0
    [problem] = problems(table)
    assert problem.startswith(f'{data} disagrees with its manifest\'s statistics of column "id"')
    assert "_ROW_ID 98 " in problem


def test_a_wrong_count_of_nulls_is_found(tmp_path, configure):
    configure(cache_bytes=0)
    lakesift.create(tmp_path / "t", pa.table({"n": [1] * 9 + [None] * 37}))
    [manifest] = tmp_path.glob("t/manifest/manifest-[!l]*")
    replace_in_manifest(manifest, long(1) + long(37) + long(0), long(1) + long(0) + long(0))
    [problem] = problems(lakesift.open(tmp_path / "t"))
    assert problem.endswith("it has 37 NULLs, not 0")


def test_a_lost_newest_snapshot_is_told_from_a_rollback(tmp_path):
    table = lakesift.create(tmp_path / "t", line(range(3)))
    table.append(line([3]))
    (tmp_path / "t/snapshot/snapshot-2").unlink()
    assert table.count() == 3
    [problem] = problems(table)
    assert "snapshot-2 is missing" in problem
    (tmp_path / "t/snapshot/LATEST").write_text("1")
    assert problems(table) == []


def swap_in_an_index_of(other_rows, rows, column, kind, folder):
    """A table of `rows` whose index file is well-formed, but was built on `other_rows`."""
    tables = [
        lakesift.create(folder / name, data) for name, data in (("t", rows), ("u", other_rows))
    ]
    for table in tables:
        table.create_index(column, kind, options={f"{kind}.nlist": 1} if column == "v" else None)
    assert problems(tables[0]) == []
    [file], [other] = ((folder / name / "index").iterdir() for name in "tu")
    assert file.stat().st_size == other.stat().st_size
    file.write_bytes(other.read_bytes())
    return tables[0], file


@pytest.mark.parametrize("kind", ["ivf-flat", "ivf-sq", "ivf-rq"])
def test_an_index_with_other_row_ids_is_found(kind, tmp_path):
    def without(row):
        vectors = [None if n == row else [n, 1] for n in range(50)]
        return pa.table({"v": pa.array(vectors, pa.list_(pa.float32()))})

    table, file = swap_in_an_index_of(without(20), without(30), "v", kind, tmp_path)
    disagreement, checksum = problems(table)
    assert file.name in disagreement
    assert "_ROW_ID 20: the index lacks the row" in disagreement
    assert f"{file.name} is damaged: checksum mismatch" in checksum


@pytest.mark.parametrize("pair", [(1, 2), (4, 6), (1, 9), (3, 19), (5, 20)], ids=str)
@pytest.mark.parametrize("kind", ["btree", "bitmap"])
def test_a_scalar_index_with_two_rows_exchanged_is_found(kind, pair, tmp_path):
    values = [f"key {n:02}" if n != 20 else None for n in range(25)]
    exchanged = list(values)
    exchanged[pair[0]], exchanged[pair[1]] = values[pair[1]], values[pair[0]]
    rows, other_rows = (line(range(25)).append_column("s", [keys]) for keys in (values, exchanged))
    table, file = swap_in_an_index_of(other_rows, rows, "s", kind, tmp_path)
    [problem] = problems(table)
    assert file.name in problem
    assert f"_ROW_ID {pair[0]}:" in problem


def test_a_table_of_many_windows_is_verified_to_its_last_row(tmp_path):
    count = 400_000
    vectors = np.random.default_rng(0).random((count, 2), np.float32)
    column = pa.FixedSizeListArray.from_arrays(vectors.ravel(), 2)
    table = lakesift.create(tmp_path / "t", pa.table({"n": np.arange(count) % 999, "v": column}))
    table.create_index("v", "ivf-flat", options={"ivf-flat.nlist": 4})
    [file] = (tmp_path / "t/index").iterdir()
    table.create_index("n", "btree")
    replace(file, vectors[-1].tobytes(), vectors[0].tobytes())
    [problem] = problems(table)
    assert f"_ROW_ID {count - 1}:" in problem


@pytest.mark.parametrize("where", [None, "id < 300"])
def test_recall_is_that_of_searches_for_the_other_rows(where, tmp_path):
    """One bit a component and no candidate to spare make recall poor, and the same every time."""
    vectors = np.random.default_rng(3).normal(size=(400, 8)).astype(np.float32)
    rows = pa.table({"id": range(400), "v": list(vectors)})
    table = lakesift.create(tmp_path / "t", rows, options={"refine_factor": 1})
    table.create_index("v", "ivf-rq", options={"ivf-rq.rq.bits": 1, "ivf-rq.nlist": 2})
    allowed = 300 if where else 400
    recalls = []
    for own, query in enumerate(vectors):
        order = np.argsort(np.square(vectors[:allowed] - query).sum(axis=1))
        found = ids(table.search(query, 5, where=f"id < {allowed} AND id <> {own}"))
        recalls.append(len(set(found) & set(order[order != own][:5])) / 5)
    assert np.mean(recalls) < 0.9

    [measured] = table.check(where=where, k=5, queries=1000).to_dict()["searches"]
    assert (measured["queries"], measured["rows_allowed"]) == (400, allowed)
    assert measured["recall"] == pytest.approx(np.mean(recalls))
    assert measured["lowest_recall"] == min(recalls)
    assert 0 < measured["median_ms"] <= measured["p95_ms"]
    [asked] = table.check(where=where, k=5, recall=0.99).to_dict()["searches"]
    assert asked["recall"] > 0.95


def test_a_column_without_vectors_is_sound_and_not_measured(tmp_path):
    table = lakesift.create(tmp_path / "t", line(range(3)))
    table.delete("id >= 0")
    facts = table.check().to_dict()
    assert facts["sound"]
    assert facts["searches"] == [{"column": "v", "not_measured": "no row with a vector was found"}]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"k": 0}, "k must"),
        ({"recall": 2}, "recall must"),
        ({"queries": -1}, "queries must"),
        ({"column": "price"}, "price"),
        ({"where": "nope = 1", "queries": 0}, "nope"),
    ],
)
def test_bad_options_are_errors_and_not_findings(plain, options, message):
    with pytest.raises(lakesift.InvalidArgument, match=message):
        plain.check(**options)
