"""How many requests a query on S3 takes, as a proxy counts them."""

import threading
from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import lakesift
from s3_proxy import Proxy
from support import ids, line

IMMUTABLE = ("bucket-0/", "index/", "manifest/")


@pytest.fixture
def proxy(minio, configure):
    """With an empty cache, since an earlier proxy may have had the same port."""
    size = configure()["cache_bytes"]
    configure(cache_bytes=0)
    configure(cache_bytes=size)
    with Proxy(minio) as started:
        yield started


@pytest.fixture(scope="module")
def line_table(minio):
    uri = minio.new_uri()
    options = {"global-index.row-count-per-shard": "250"}
    table = lakesift.create(uri, line(range(1000)), options=options, storage=minio.storage)
    table.create_index("v", options={"ivf-flat.nlist": "16"})
    table.create_index("id", "bitmap")
    return uri


@pytest.fixture(scope="module")
def wide_table(minio):
    """One shard of 16 lists, each of about 300 kB."""
    vectors = np.random.default_rng(1).random((5000, 256), np.float32)
    rows = pa.table(
        {"id": range(5000), "v": pa.FixedSizeListArray.from_arrays(vectors.ravel(), 256)}
    )
    uri = minio.new_uri()
    table = lakesift.create(uri, rows, storage=minio.storage)
    table.create_index("v", options={"ivf-flat.nlist": "16"})
    return uri, vectors


def by_file(requests, *folders):
    return Counter(request.path for request in requests if request.is_in(*folders))


@pytest.mark.parametrize("mode", [{}, {"nprobe": 4}], ids=str)
@pytest.mark.parametrize(
    "where",
    ["id >= 500", f"id IN ({', '.join(map(str, range(500, 1000)))})"],
    ids=["range", "list"],
)
def test_requests_grow_with_files_not_keys(where, mode, proxy, line_table):
    table = lakesift.open(line_table, storage=proxy.storage)
    assert ids(table.search([0, 0], 3, where=where, **mode)) == [500, 501, 502]
    cold = proxy.take()
    assert set(by_file(cold, *IMMUTABLE).values()) == {1}
    assert not [
        request for request in cold if request.method == "HEAD" and request.is_in(*IMMUTABLE)
    ]
    for _ in range(3):
        assert ids(table.search([0, 0], 3, where=where, **mode)) == [500, 501, 502]
        assert [request.method for request in proxy.take()] == ["HEAD"] * 3


def test_a_warm_query_of_a_pinned_table_takes_no_request(proxy, wide_table):
    uri, vectors = wide_table
    table = lakesift.open(uri, storage=proxy.storage).pin()
    for options in ({"nprobe": 3}, {"nprobe": 3, "where": "id < 50"}, {"use_indexes": False}):
        first = table.search(vectors[7], **options)
        proxy.take()
        for _ in range(3):
            assert table.search(vectors[7], **options) == first
        assert proxy.take() == []


def test_a_list_takes_one_request(proxy, wide_table):
    uri, vectors = wide_table
    table = lakesift.open(uri, storage=proxy.storage)
    assert ids(table.search(vectors[7], 1, nprobe=5)) == [7]
    assert by_file(proxy.take(), "index/").total() == 1 + 5


def test_the_ids_of_all_lists_take_one_request(proxy, wide_table):
    uri, vectors = wide_table
    table = lakesift.open(uri, storage=proxy.storage)
    assert ids(table.search(vectors[7], 1, where="id < 20", nprobe=16)) == [7]
    assert by_file(proxy.take(), "index/").total() <= 3


def test_explain_counts_what_the_server_sent(proxy, wide_table):
    uri, vectors = wide_table
    table = lakesift.open(uri, storage=proxy.storage).pin()
    proxy.take()
    counted = table.explain(vectors[7], analyze=True, nprobe=5).to_dict()["analysis"]
    requests = proxy.take()
    assert counted["read_requests"] == len(requests)
    assert counted["bytes_read"] == sum(request.received for request in requests)


def test_a_file_without_an_offset_index_takes_few_requests(minio, proxy, tmp_path):
    vectors = np.random.default_rng(1).random((20_000, 256), np.float32)
    offsets = np.arange(len(vectors) + 1, dtype=np.int32) * 256
    rows = pa.table({"id": range(20_000), "v": pa.ListArray.from_arrays(offsets, vectors.ravel())})
    lakesift.create(tmp_path, rows, options={"file.compression": "none"})
    (file,) = tmp_path.glob("bucket-0/*.parquet")
    replace_keeping_size(file, data_page_size=32 << 10, use_dictionary=False, compression="zstd")
    table = lakesift.open(minio.upload(tmp_path), storage=proxy.storage)

    assert ids(table.search(vectors[12_345], 1)) == [12_345]
    reads = [request for request in proxy.take() if request.is_in("bucket-0/")]
    assert len(reads) <= 8  # Of some 600 pages.
    assert sum(request.received for request in reads) < 1.05 * file.stat().st_size


def replace_keeping_size(file, **options):
    """Has pyarrow write the file again, padded before its footer to the size that is listed."""
    size = file.stat().st_size
    pq.write_table(pq.read_table(file), file, write_page_index=False, **options)
    content = file.read_bytes()
    footer = len(content) - 8 - int.from_bytes(content[-8:-4], "little")
    file.write_bytes(content[:footer] + bytes(size - len(content)) + content[footer:])


def test_one_thread_keeps_many_requests_in_flight(proxy, wide_table, configure):
    uri, vectors = wide_table
    table = lakesift.open(uri, storage=proxy.storage)
    table.search(vectors[7], nprobe=1)
    meeting = threading.Barrier(8, timeout=20)

    def wait_for_the_others(exchange):
        try:
            meeting.wait()
        finally:
            exchange.relay()

    configure(threads=1)
    proxy.treat(lambda request: request.is_in("index/"), wait_for_the_others, times=8)
    assert ids(table.search(vectors[7], 1, nprobe=16)) == [7]
    assert not meeting.broken
