"""Tables in Vortex and Lance that pypaimon writes. test_decoder.py has the process behind them."""

import json
import subprocess

import numpy as np
import pyarrow as pa
import pytest

import lakesift
from interop import COLUMNS, DATA_EVOLUTION, DECLARED, VECTOR, SharedTable
from keyed_table import KeyedTable
from ray_support import local_cluster
from s3_proxy import Exchange, megabytes
from support import GUIDES, HANG, ROOT, build_program, cli_rows, copy_table, ids
from test_primary_keys import upsert_in_turns
from test_pypaimon import DELETIONS
from test_pypaimon_nested import assert_fields_of_point

FORMATS = pytest.mark.parametrize("kind", ["vortex", "lance"])
SAMPLES = {"vortex": "vortex_data", "lance": "lance_vectors"}
ROWS = 100_000
# The first value of each is its row's id, and is far enough from the next to settle their order.
VECTORS = np.random.default_rng(1).random((ROWS, 32), np.float32) / 100
VECTORS[:, 0] = np.arange(ROWS)


def write_numbered(peer, warehouse, options, count):
    path = warehouse / "db.db" / "numbered"
    columns = {"id": "BIGINT", "tag": "STRING", "v": VECTOR | {"length": 32}}
    options = DATA_EVOLUTION | {"ivf-flat.metric": "l2"} | options
    peer.ask(command="create", path=str(path), columns=columns, partition_by=[], options=options)
    rows = pa.table(
        {
            "id": np.arange(count),
            "tag": [f"tag {n}" for n in range(count)],
            "v": pa.FixedSizeListArray.from_arrays(VECTORS[:count].ravel(), 32),
        }
    )
    with pa.ipc.new_file(warehouse / "rows.arrow", rows.schema) as file:
        file.write(rows)
    peer.ask(command="append_file", path=str(path), file=str(warehouse / "rows.arrow"))
    return path


@pytest.fixture(scope="module", params=SAMPLES)
def large(request, peer, tmp_path_factory):
    """All its columns are in one file of many chunks."""
    folder = tmp_path_factory.mktemp("large")
    path = write_numbered(peer, folder, {"file.format": request.param}, ROWS)
    assert [file.suffix for file in path.glob("bucket-0/*")] == [f".{request.param}"]
    return path


def data_files(table):
    return {"".join(file.suffixes) for file in table.path.rglob("data-*")}


@FORMATS
def test_every_type(peer, tmp_path, kind):
    # The Vortex that pypaimon pins cannot write a MAP.
    columns = [name for name in COLUMNS | DECLARED if (name, kind) != ("counts", "vortex")]
    table = SharedTable(peer, tmp_path, columns)
    table.peer_create(60, ["shop"], {"file.format": kind})
    assert data_files(table) == {f".{kind}"}
    table.check_rows()
    assert_fields_of_point(table)
    table.check_filters("word")
    table.check_search(("medium", ">=", [0]))


@FORMATS
def test_schema_changes(peer, tmp_path, kind):
    table = SharedTable(peer, tmp_path, ["small", "word"])
    table.peer_create(40, options={"file.format": kind})
    table.open().widen_column("small", "BIGINT")
    table.open().rename_column("small", "big")
    table.note_column("big", "small")
    table.open().drop_column("word")
    table.forget_column("word")
    table.open().add_column("word", "STRING")
    table.note_column("word")
    table.peer_append(20)
    table.check_rows()


@FORMATS
@pytest.mark.parametrize("option", ["file.format", "vector.file.format"])
def test_writes_are_parquet_and_pypaimon_reads_the_mixture(peer, tmp_path, kind, option):
    table = SharedTable(peer, tmp_path, ["medium", "shop"])
    table.peer_create(40, ["shop"], DELETIONS | {option: kind}, VECTOR)
    table.peer_append(10)
    table.append(20)
    vector_files = {f".vector.{kind}", ".vector.parquet"}
    assert data_files(table) == {".parquet"} | (
        vector_files if "vector" in option else {f".{kind}"}
    )
    table.open().create_index("v")
    table.upsert(5)
    table.update(["medium", "v"], 5)
    table.delete(5)
    table.peer_append(10)
    table.check_rows()
    table.check_search(("medium", ">=", [0]))
    assert table.open().check().sound
    table.open().compact(purge=True)
    table.check_rows()
    assert table.check_search()["index_rows_scored"] > 0
    assert table.open().check().sound


@FORMATS
def test_a_primary_key_table_in_a_catalog_on_s3(peer, tmp_path, kind, minio, catalog):
    table = KeyedTable(peer, tmp_path, {"file.format": kind, "sequence.field": "serial"}, ["shop"])
    rows = upsert_in_turns(table, 3, lambda row: (row["shop"], row["id"]))[-1]
    assert data_files(table) == {f".{kind}"}
    catalog.add("db.keyed", minio.upload(table.path), files=minio)
    opened = lakesift.open("db.keyed", catalog=catalog.options, storage=minio.storage)
    table.check(rows, opened)
    assert opened.check().sound


def test_writes_beside_blobs_through_a_catalog(tmp_path, catalog):
    catalog.add("db.docs", copy_table(GUIDES / "multimodal_vortex", tmp_path / "t"))
    table = lakesift.open("db.docs", catalog=catalog.options)
    columns = table.schema.names

    def stored():
        return {row["id"]: row for row in table.scan(select=columns).read_all().to_pylist()}

    def as_data(rows):
        return pa.Table.from_pylist(rows, table.schema)

    model = stored()
    first, second, third, fourth = list(model.values())[::500]
    added, replaced = first | {"id": 1, "image": b"new"}, second | {"embedding": [9.0] * 16}
    updated = third | {"embedding": [-9.0] * 16, "image": b"changed"}
    table.append(as_data([added]))
    table.upsert(as_data([replaced]), "id")
    table.update(as_data([updated]).select(["id", "embedding", "image"]), key="id")
    table.delete(f"id = {fourth['id']}")
    model |= {row["id"]: row for row in (added, replaced, updated)}
    del model[fourth["id"]]
    assert stored() == model
    table.drop_index("embedding")  # A purge cannot build an ivf-pq index again.
    table.compact(purge=True)
    assert stored() == model
    for row in (replaced, updated):
        assert (
            table.search(row["embedding"], 1, select=columns).to_pylist()[0].items() > row.items()
        )
    assert table.check().sound


def test_scan_of_many_chunks(large):
    rows = lakesift.open(large).scan(select=["id", "tag", "v"]).read_all()
    assert ids(rows) == list(range(ROWS))
    assert rows["tag"].to_pylist() == [f"tag {n}" for n in range(ROWS)]
    assert np.array_equal(rows["v"].combine_chunks().flatten(), VECTORS.ravel())


def test_one_row_is_fetched_without_the_rest_of_the_file(large, minio, proxy):
    table = lakesift.open(minio.upload(large), storage=proxy.storage)
    before = lakesift.stats()["bytes_downloaded"]
    [row] = table.scan(where="id = 70000", select=["tag", "v"]).read_all().to_pylist()
    assert row == {"tag": "tag 70000", "v": VECTORS[70_000].tolist()}
    requests = proxy.take()
    size = next(large.glob("bucket-0/*")).stat().st_size
    assert megabytes(requests) < size / 4e6
    # The engine made the requests, and not a client of the library's.
    counted = lakesift.stats()["bytes_downloaded"] - before
    assert counted >= sum(request.received for request in requests if request.is_in("bucket-0"))


@FORMATS
def test_an_error_of_the_store_is_not_blamed_on_the_file(kind, minio, proxy):
    table = lakesift.open(minio.upload(GUIDES / SAMPLES[kind]), storage=proxy.storage)
    proxy.treat(lambda r: r.path.endswith(kind), lambda e: Exchange.refuse(e, 403, "AccessDenied"))
    with pytest.raises(lakesift.IoError, match=rf"\.{kind}.*AccessDenied"):
        table.scan(select=["embedding"]).read_all()
    proxy.heal()
    assert len(table.scan(select=["embedding"]).read_all()) == 2000


@FORMATS
def test_indexed_rows_need_no_vector_file(peer, tmp_path, kind, minio, proxy):
    path = write_numbered(peer, tmp_path, {"vector.file.format": kind}, 6000)
    lakesift.open(path).create_index("v", "ivf-flat")
    [index] = lakesift.open(path).info().to_dict()["indexes"]
    assert index["companions"]["files"] > 0
    program = build_program(ROOT / "tests/c/decoder_test.c", tmp_path)
    for table, env in ((path, None), (minio.upload(path), proxy.env)):
        done = subprocess.run([program, table, kind], capture_output=True, timeout=HANG, env=env)
        assert done.returncode == 0, done.stderr


def sample_case(kind):
    """A filtered search that finds rows which no index covers."""
    cases = json.loads((GUIDES / f"{SAMPLES[kind]}.cases.json").read_text())["cases"]
    return next(case for case in cases if case["where"] and len(case["ids"]) == case["k"])


@FORMATS
def test_command(kind):
    case = sample_case(kind)
    search = ["--vector", json.dumps(case["vector"]), "-k", case["k"], "--where", case["where"]]
    assert [row["id"] for row in cli_rows("search", GUIDES / SAMPLES[kind], *search)] == case["ids"]


@FORMATS
def test_sql(kind, tmp_path):
    from sql_support import connect, shell

    (tmp_path / "db.db").symlink_to(GUIDES)
    case = sample_case(kind)
    search = f"vector_search('db.{SAMPLES[kind]}', 'embedding', '{case['vector']}', {case['k']})"
    query = f"SELECT id FROM {search} WHERE {case['where']}"
    assert ids(connect(tmp_path).sql(query)) == case["ids"]
    assert f"pip install 'lakesift[{kind}]'" in shell(tmp_path, "-c", query, status=1).stderr


def test_ray_workers():
    pytest.importorskip("ray")
    with local_cluster(2):
        executor = lakesift.RayExecutor(rows_per_task=500)
        for kind, name in SAMPLES.items():
            case, table = sample_case(kind), lakesift.open(GUIDES / name)
            arguments = {"where": case["where"], "use_indexes": False, "executor": executor}
            assert ids(table.search(case["vector"], case["k"], **arguments)) == case["ids"]
            plan = table.explain(case["vector"], analyze=True, **arguments).to_dict()
            assert "search" in {task["kind"] for task in plan["executor"]["tasks"]}
