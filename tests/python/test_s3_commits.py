"""What becomes of a write on a store that refuses it, is busy, or has rules of its own."""

import base64
import email.utils
import hashlib
import time

import pytest

import lakesift
from s3_proxy import Exchange
from support import ids, line
from test_s3_faults import TWO_TRIES, anything, is_commit, large_rows

REFUSALS = [
    (403, "AccessDenied"),
    (501, "NotImplemented"),
    (307, "TemporaryRedirect"),
    (400, "ExpiredToken"),
]


@pytest.fixture
def uri(minio):
    """A partitioned table that small commits have given the ids from 0 to 5."""
    place = minio.new_uri()
    table = lakesift.create(place, line([0, 1]), partition_by=["tag"], storage=minio.storage)
    table.append(line([2, 3]))
    table.append(line([4, 5]))
    return place


def is_conditional(request):
    return "If-None-Match" in request.headers


def writes(uri, storage):
    table = lakesift.open(uri, storage=storage)
    return [
        lambda: table.append(line([6, 7])),
        lambda: table.delete("id = 1"),
        lambda: table.create_index("v"),
        lambda: table.create_tag("a"),
        lambda: table.set_options({"a": "b"}),
        lambda: lakesift.create(f"{uri}/new", line([0]), storage=storage),
    ]


def sound_ids(uri, minio):
    table = lakesift.open(uri, storage=minio.storage)
    assert table.check(queries=0).to_dict()["problems"] == []
    return sorted(ids(table.scan()))


def test_a_store_that_ignores_the_condition_is_refused(minio, proxy, uri):
    def overwrite(exchange):
        # The header is signed, so it cannot be taken out.
        key = exchange.seen.path.removeprefix("/")
        if minio.files.get_file_info(key).is_file:
            minio.put(key, b"")
            exchange.answer("")
        else:
            exchange.relay()

    before = minio.objects(uri)
    proxy.treat(is_conditional, overwrite)
    for write in writes(uri, proxy.storage):
        with pytest.raises(lakesift.Unsupported, match="ignores If-None-Match"):
            write()
    assert minio.objects(uri) == before
    assert lakesift.open(uri, storage=proxy.storage).count() == 6


def test_the_store_is_tested_once_and_needs_no_right_to_delete(proxy, uri):
    proxy.treat(lambda request: request.method == "DELETE", lambda e: e.refuse(403, "AccessDenied"))
    lakesift.open(uri, storage=proxy.storage).append(line([6]))
    assert sum(map(is_conditional, proxy.take())) == 3
    lakesift.open(uri, storage=proxy.storage).append(line([7]))
    assert sum(map(is_conditional, proxy.take())) == 1


@pytest.mark.parametrize(("status", "code"), REFUSALS)
@pytest.mark.parametrize("spares_the_test", [False, True])
def test_a_refused_write_gives_the_cause_and_leaves_nothing(
    status, code, spares_the_test, minio, proxy, uri
):
    before = minio.objects(uri)
    proxy.treat(
        lambda request: is_conditional(request) and not (spares_the_test and request.is_in(".")),
        lambda exchange: exchange.refuse(status, code),
    )
    for write in writes(uri, proxy.storage):
        with pytest.raises(lakesift.IoError, match=f"^cannot create .*HTTP {status} {code}"):
            write()
    assert minio.objects(uri) == before


def expire_token(proxy):
    proxy.treat(lambda request: request.method != "DELETE", lambda e: e.refuse(400, "ExpiredToken"))


def test_a_refusal_stands_when_the_name_cannot_be_read_back(minio, proxy, uri):
    def expire(exchange):
        expire_token(proxy)
        exchange.refuse(400, "ExpiredToken")

    before = minio.objects(uri)
    proxy.treat(is_commit, expire, times=1)
    with pytest.raises(lakesift.IoError, match=r"^cannot create .*snapshot-4.*ExpiredToken"):
        lakesift.open(uri, storage=proxy.storage).append(line([6]))
    assert minio.objects(uri) == before


@pytest.mark.parametrize("fault", [Exchange.drop_answer, Exchange.refuse_after_relaying])
def test_a_refusal_after_a_try_that_may_have_landed_keeps_the_files(fault, minio, proxy, uri):
    def land_and_expire(exchange):
        expire_token(proxy)
        fault(exchange)

    proxy.treat(is_commit, land_and_expire, times=1)
    with pytest.raises(lakesift.IoError, match="unknown whether .*snapshot-4.*ExpiredToken"):
        lakesift.open(uri, storage=proxy.storage).append(line([6]))
    assert sound_ids(uri, minio) == [*range(7)]


def test_a_commit_that_lands_and_is_refused_counts(minio, proxy, uri):
    def land_and_refuse(exchange):
        exchange._ask_server()
        exchange.refuse(403, "AccessDenied")

    proxy.treat(is_commit, land_and_refuse)
    assert lakesift.open(uri, storage=proxy.storage).append(line([6])) == 4
    assert sound_ids(uri, minio) == [*range(7)]


def test_a_name_that_is_taken_but_not_readable_yet_keeps_the_files(minio, proxy, uri):
    def land_and_hide(exchange):
        proxy.treat(lambda r: r.method == "GET" and r.is_in("snapshot-4"), missing)
        exchange.refuse_after_relaying()

    def missing(exchange):
        exchange.refuse(404, "NoSuchKey")

    proxy.treat(is_commit, land_and_hide, times=1)
    with pytest.raises(lakesift.IoError, match="unknown whether .*snapshot-4"):
        lakesift.open(uri, storage=proxy.storage).append(line([6]))
    assert sound_ids(uri, minio) == [*range(7)]


@pytest.mark.parametrize(("status", "code"), [(503, "SlowDown"), (429, "TooManyRequests")])
def test_two_seconds_of_throttling_are_waited_out(status, code, proxy, uri):
    table = lakesift.open(uri, storage=proxy.storage)
    end = time.monotonic() + 2
    proxy.treat(lambda _: time.monotonic() < end, lambda e: e.refuse(status, code))
    assert table.append(line([6])) == 4


@pytest.mark.parametrize(
    "header", [lambda: "2", lambda: email.utils.formatdate(time.time() + 3, usegmt=True)]
)
def test_retry_after_is_honoured(header, proxy, uri):
    def come_back_later(exchange):
        end = time.monotonic() + 1.5
        proxy.treat(lambda _: time.monotonic() < end, Exchange.refuse)
        exchange.refuse(headers=[("Retry-After", header())])

    proxy.treat(anything, come_back_later, times=1)
    assert lakesift.open(uri, storage=proxy.storage | TWO_TRIES).count() == 6


@pytest.mark.parametrize(
    ("status", "cause"), [(400, "token may have expired"), (403, "ListBucket")]
)
def test_a_refused_head_names_the_likely_causes(status, cause, proxy, uri):
    table = lakesift.open(uri, storage=proxy.storage)
    proxy.treat(lambda request: request.method == "HEAD", lambda e: e.refuse(status))
    with pytest.raises(lakesift.IoError, match=f"{cause}.*HTTP {status}") as raised:
        table.count()
    assert "No response body" not in str(raised.value)


def test_every_upload_has_the_checksum_that_object_lock_requires(minio, proxy, uri):
    def require_checksum(exchange):
        digest = base64.b64encode(hashlib.md5(exchange._body).digest()).decode()
        if exchange.headers["Content-MD5"] == digest:
            exchange.relay()
        else:
            exchange.refuse(400, "InvalidRequest", "Object Lock requires a checksum")

    proxy.treat(lambda request: request.method == "PUT", require_checksum)
    for write in writes(uri, proxy.storage):
        write()
    assert minio.get(f"{uri}/snapshot/LATEST") == b"6"
    assert lakesift.create(minio.new_uri(), large_rows(), storage=proxy.storage).count() == 2600
    assert any("partNumber" in request.query for request in proxy.take())
