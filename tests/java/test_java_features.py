"""Tables that use what only Java Paimon writes, and a Java job that runs beside lakesift."""

import pyarrow as pa
import pytest

import lakesift
from interop import DATA_EVOLUTION, SECOND, SharedTable, array, spelt
from support import ids

DEFAULTS = {
    "flag": "true",
    "medium": "-5",
    "wide": "1.5e3",
    "price": "1.005",
    "word": "'it''s'",
    "code": "b",
    "label": "'too long'",
    "raw": "ab",
    "day": "'2024-02-29'",
    "clock": "12:30:00",
    "micros": "'2024-01-02 03:04:05.678'",
    "tags": "[a, null, b c]",
    "grid": "ARRAY([1, 2], [])",
    "counts": "{a -> 1}",
    "point": "STRUCT(4, [x])",
}


def test_deleted_rows_stay_deleted_when_a_running_job_compacts(peer, tmp_path):
    table = SharedTable(peer, tmp_path, [])
    table.create(20)
    table.append(20)
    table.ask("hold")
    table.delete(5)
    table.ask("compact_held")
    table.check_rows()


@pytest.mark.parametrize("key", ["scan.fallback-branch", "scan.primary-branch"])
def test_a_table_that_java_reads_with_a_branchs_rows_is_refused(peer, tmp_path, key):
    table = SharedTable(peer, tmp_path, ["shop"])
    table.create(20, partition_by=["shop"])
    table.ask("create_tag", name="t")
    table.ask("create_branch", name="b", tag="t")
    table.ask("set_options", options={key: "b"})
    with pytest.raises(lakesift.Unsupported, match=key):
        table.open().count()
    assert lakesift.open(table.path, branch="b").count() == 20


def test_defaults_are_javas(peer, tmp_path):
    table = SharedTable(peer, tmp_path, DEFAULTS)
    table.peer_create(1)
    for column, text in DEFAULTS.items():
        table.ask("set_default", column=column, text=text)
    vector = table.vector()
    table.ask("append", rows=[dict.fromkeys(DEFAULTS) | {"id": 1, "v": vector}])
    (javas,) = [row for row in table.peer_rows() if row["id"] == 1]
    assert None not in javas.values()
    table.open().append(pa.table({"id": [2], "v": pa.array([vector], pa.list_(pa.float32()))}))
    assert [row for row in table.peer_rows() if row["id"] == 2] == [javas | {"id": 2}]


def test_the_other_columns_of_a_table_of_videos_are_searched(peer, tmp_path):
    table = SharedTable(peer, tmp_path, [])
    options = DATA_EVOLUTION | {"video-frame-field": "frame", "blob.target-file-size": "1 kb"}
    columns = {"id": "BIGINT", "v": array("FLOAT"), "frame": "BLOB"}
    table.ask("create", columns=columns, partition_by=[], options=options)
    videos = [tmp_path / f"{n}.mp4" for n in range(3)]
    for n, video in enumerate(videos):
        video.write_bytes(bytes([n]) * 4000)
    table.ask("append_videos", videos=list(map(str, videos)))
    assert len(list(table.path.rglob("*.video"))) > len(list(table.path.rglob("*.parquet")))
    assert ids(table.open().search([9, 0], 3, where="id <> 4")) == [5, 3, 2]
    with pytest.raises(lakesift.InvalidArgument, match="video-frame-field cannot change"):
        table.open().set_options({"video-frame-field": None})


def test_a_shredded_map_is_refused_by_name_and_the_rest_is_read(peer, tmp_path):
    table = SharedTable(peer, tmp_path, ["counts"])
    table.peer_create(20, options={"fields.counts.map.storage-layout": "shared-shredding"})
    with pytest.raises(lakesift.Unsupported, match='"counts".*shared-shredding'):
        table.our_rows()
    table.append(20)
    assert spelt(table.peer_rows()) == spelt(table.rows)


def test_a_timestamp_of_the_year_9999_fails_only_the_calls_that_need_it(peer, tmp_path):
    table = SharedTable(peer, tmp_path, [])
    columns = {"id": "BIGINT", "v": array("FLOAT"), "t": "TIMESTAMP(9)"}
    table.ask("create", columns=columns, partition_by=[], options=DATA_EVOLUTION)
    times = [1, 2, 253_402_214_400 * SECOND, 4]
    table.ask("append", rows=[{"id": n, "v": [n, 0], "t": t} for n, t in enumerate(times)])
    ours = table.open()
    assert ours.search([0, 0], 2)["t"].cast("int64").to_pylist() == [1, 2]
    assert ours.scan(where="id <> 2").read_all()["t"].cast("int64").to_pylist() == [1, 2, 4]
    with pytest.raises(lakesift.Unsupported, match="outside the years"):
        ours.search([2, 0], 1)
