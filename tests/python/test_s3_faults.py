"""Requests that fail, answers that get lost, and objects that are not as listed."""

import socket

import numpy as np
import pyarrow as pa
import pytest

import lakesift
from minio_server import ACCESS_KEY, REGION, SECRET_KEY
from s3_proxy import Exchange
from support import ids, line

TWO_TRIES = {"s3.attempts.maximum": "2"}


@pytest.fixture
def uri(minio):
    """A table with the ids from 0 to 99."""
    place = minio.new_uri()
    lakesift.create(place, line(range(100)), storage=minio.storage)
    return place


def anything(_):
    return True


def is_commit(request):
    return request.is_commit


def is_data_read(request):
    return request.method == "GET" and request.is_in("bucket-0/")


def first_try_of_each():
    seen = set()

    def matches(request):
        key = request.method, request.path, request.query, request.headers["Range"]
        is_new = key not in seen
        seen.add(key)
        return is_new

    return matches


def large_rows():
    values = np.random.default_rng(1).random(2600 * 1024, np.float32)
    return pa.table({"v": pa.FixedSizeListArray.from_arrays(values, 1024)})


def open_uploads(minio):
    return list(minio.folder.glob("data/.minio.sys/multipart/*/*"))


@pytest.mark.parametrize(
    "fault",
    [
        Exchange.refuse,
        Exchange.drop_request,
        Exchange.drop_answer,
        Exchange.cut_answer,
        Exchange.refuse_after_relaying,
    ],
)
def test_every_request_may_fail_once(fault, minio, proxy):
    proxy.treat(first_try_of_each(), fault)
    place = minio.new_uri()
    table = lakesift.create(place, line(range(5)), storage=proxy.storage)
    table.delete("id = 1")
    assert ids(table.search([0, 0])) == [0, 2, 3, 4]
    assert lakesift.open(place, storage=minio.storage).snapshot_id == 2


def test_tries_are_bounded_and_the_table_recovers(proxy, uri):
    table = lakesift.open(uri, storage=proxy.storage | {"s3.attempts.maximum": "3"})
    proxy.treat(is_data_read, Exchange.refuse)
    with pytest.raises(
        lakesift.IoError, match=rf"read {uri}/bucket-0/.* in 3 tries: .*503 SlowDown"
    ):
        table.count("id = 7")
    assert sum(map(is_data_read, proxy.take())) == 3
    proxy.heal()
    assert table.count("id = 7") == 1


def test_a_stalled_request_times_out_and_is_repeated(proxy, uri):
    proxy.treat(is_data_read, Exchange.stall, times=1)
    table = lakesift.open(uri, storage=proxy.storage | {"s3.connection.timeout": "1000"})
    assert table.count("id = 7") == 1


def test_a_failure_is_never_taken_for_a_missing_file(proxy, uri):
    table = lakesift.open(uri, storage=proxy.storage)
    assert table.count() == 100
    proxy.treat(lambda request: request.method == "HEAD", lambda e: e.refuse(403, "AccessDenied"))
    with pytest.raises(lakesift.IoError, match="snapshot-2.*HTTP 403"):
        table.count()


def test_the_wrong_range_is_not_taken_for_the_right_one(proxy, uri):
    proxy.treat(is_data_read, Exchange.misreport_range)
    with pytest.raises(lakesift.IoError, match="bucket-0.* did not send bytes"):
        lakesift.open(uri, storage=proxy.storage).search([0, 0])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda content: content + b"x", "is damaged: it has"),
        (lambda content: content[:-1], "is damaged: it has"),
        (lambda content: b"", "is damaged: it has 0 bytes"),
        (None, "is missing"),
    ],
)
@pytest.mark.parametrize("folder", ["bucket-0/", "manifest/manifest-"])
def test_an_object_that_is_not_as_listed_is_corrupt(change, message, folder, minio, proxy, uri):
    name = next(
        name for name in minio.objects(uri) if name.startswith(folder) and "list" not in name
    )
    if change:
        minio.put(f"{uri}/{name}", change(minio.get(f"{uri}/{name}")))
    else:
        minio.files.delete_file(f"{uri}/{name}".removeprefix("s3://"))
    with pytest.raises(lakesift.Corrupt, match=f"{name} {message}"):
        lakesift.open(uri, storage=proxy.storage).search([0, 0])


@pytest.mark.parametrize("fault", [Exchange.drop_answer, Exchange.refuse_after_relaying])
@pytest.mark.parametrize("times", [1, 100])
def test_a_commit_whose_answer_is_lost_counts_once(fault, times, proxy, uri):
    table = lakesift.open(uri, storage=proxy.storage | TWO_TRIES)
    proxy.treat(is_commit, fault, times)
    assert table.append(line([100])) == 2
    assert (table.snapshot_id, table.count()) == (2, 101)


def test_a_lost_commit_that_a_rival_overtakes_goes_in_after_it(minio, proxy, uri):
    def let_a_rival_in(exchange):
        lakesift.open(uri, storage=minio.storage).append(line([200]))
        exchange.refuse()

    proxy.treat(is_commit, let_a_rival_in, times=1)
    table = lakesift.open(uri, storage=proxy.storage)
    assert table.append(line([100])) == 3
    assert ids(table.scan(where="id >= 100")) == [200, 100]


def test_a_commit_is_repeated_when_the_server_reports_a_race(proxy, uri):
    proxy.treat(is_commit, lambda e: e.refuse(409, "ConditionalRequestConflict"), times=2)
    assert lakesift.open(uri, storage=proxy.storage).append(line([100])) == 2


def test_a_commit_that_cannot_be_read_back_says_so_and_keeps_its_files(minio, proxy, uri):
    def land_and_go_down(exchange):
        proxy.treat(lambda request: request.method != "DELETE", Exchange.refuse)
        exchange.refuse_after_relaying()

    proxy.treat(is_commit, land_and_go_down, times=1)
    with pytest.raises(lakesift.IoError, match="unknown whether .*snapshot-2 was written"):
        lakesift.open(uri, storage=proxy.storage | TWO_TRIES).append(line([100]))
    assert ids(lakesift.open(uri, storage=minio.storage).search([100, 0], 1)) == [100]


@pytest.mark.parametrize(
    "matches",
    [
        lambda request: "partNumber=2" in request.query,
        lambda request: request.method == "POST" and "uploadId" in request.query,
    ],
    ids=["part", "completion"],
)
def test_a_failed_upload_is_aborted(matches, minio, proxy):
    def look_and_refuse(exchange):
        seen.extend(open_uploads(minio))
        exchange.refuse()

    seen = []
    place = minio.new_uri()
    proxy.treat(matches, look_and_refuse)
    with pytest.raises(lakesift.IoError, match=f"cannot write {place}/bucket-0/"):
        lakesift.create(place, large_rows(), storage=proxy.storage | TWO_TRIES)
    assert seen
    assert not any(upload.exists() for upload in seen)
    assert minio.objects(place) == {}


def test_an_upload_survives_lost_answers(minio, proxy):
    first_try = first_try_of_each()
    proxy.treat(lambda r: "uploadId" in r.query and first_try(r), Exchange.refuse_after_relaying)
    rows = large_rows()
    table = lakesift.create(minio.new_uri(), rows, storage=proxy.storage)
    assert (
        table.scan(select=["v"]).read_all()["v"].combine_chunks().flatten()
        == rows["v"].chunk(0).flatten()
    )


@pytest.mark.parametrize(
    ("key", "cause"),
    [
        ("s3.secret-key", "SignatureDoesNotMatch"),
        ("s3.access-key", "InvalidAccessKeyId"),
        ("s3.session-token", "InvalidTokenId"),
    ],
)
def test_wrong_keys_fail_at_once(key, cause, proxy, uri):
    with pytest.raises(lakesift.IoError, match=f"cannot list {uri}/schema .*{cause}") as raised:
        lakesift.open(uri, storage=proxy.storage | {key: "wrong-and-secret"})
    assert "wrong-and-secret" not in str(raised.value)
    assert len(proxy.take()) == 1


def test_new_settings_are_used_for_files_that_old_ones_opened(minio, proxy, uri):
    lakesift.open(uri, storage=minio.storage).create_index("v", options={"ivf-flat.nlist": "4"})
    old = lakesift.open(uri, storage=proxy.storage | {"s3.region": "old"})
    assert ids(old.search([0, 0], 1, nprobe=1)) == [0]
    proxy.take()
    assert ids(lakesift.open(uri, storage=proxy.storage).search([0, 0], 1, nprobe=1)) == [0]
    reads = [request for request in proxy.take() if request.is_in("index/", "bucket-0/")]
    assert [f"/{REGION}/" in read.headers["Authorization"] for read in reads] == [True, True]


def test_secrets_that_a_server_quotes_are_masked(proxy, uri):
    quote = f"Bad {ACCESS_KEY}, {SECRET_KEY} or a-token"
    proxy.treat(anything, lambda e: e.refuse(403, "AccessDenied", quote))
    with pytest.raises(lakesift.IoError, match=r"Bad \*\*\*, \*\*\* or \*\*\* \(HTTP 403"):
        lakesift.open(uri, storage=proxy.storage | {"s3.session-token": "a-token"})


def test_the_wrong_region_is_explained(proxy, uri):
    headers = [("x-amz-bucket-region", "eu-west-1")]
    proxy.treat(anything, lambda e: e.refuse(301, "PermanentRedirect", headers=headers))
    with pytest.raises(lakesift.IoError, match="the bucket is in eu-west-1, so set s3.region"):
        lakesift.open(uri, storage=proxy.storage)


def test_a_missing_bucket_or_table(minio):
    with pytest.raises(lakesift.NotFound, match="s3://absent/table.*no such bucket"):
        lakesift.open("s3://absent/table", storage=minio.storage)
    with pytest.raises(lakesift.NotFound, match="no such bucket"):
        lakesift.create("s3://absent/table", line([1]), storage=minio.storage)
    with pytest.raises(lakesift.NotFound, match="no Paimon table at s3://"):
        lakesift.open(minio.new_uri(), storage=minio.storage)


def test_a_dead_endpoint(minio):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        endpoint = f"http://127.0.0.1:{unheard.getsockname()[1]}"
        with pytest.raises(lakesift.IoError, match=f"at {endpoint} in 5 tries: .*onnect"):
            lakesift.open(minio.new_uri(), storage=minio.storage | {"s3.endpoint": endpoint})
