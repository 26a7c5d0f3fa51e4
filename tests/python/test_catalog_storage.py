"""A catalog's tables on S3, with keys that it vends and that MinIO's STS really issues."""

import re
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import lakesift
from catalog_server import TOKEN
from metadata_mock import MetadataMock
from ray_support import local_cluster
from support import cli, contents, grown_table, ids, line

HOUR = 3600


class Vendor:
    """Issues new keys each time that it is asked. The proxy refuses those that are revoked."""

    def __init__(self, catalog, minio, proxy):
        self.minio, self.endpoint = minio, proxy.endpoint
        self.lifetime = 10 * HOUR
        self.issued, self.revoked = [], set()
        catalog.vend = self.vend
        catalog.overrides["data-token.enabled"] = "true"
        proxy.treat(
            lambda request: key_of(request) in self.revoked,
            lambda exchange: exchange.refuse(400, "ExpiredToken", str(exchange.headers)),
        )

    def vend(self):
        self.issued.append(self.minio.temporary_keys())
        token = self.issued[-1] | {"fs.s3.endpoint": self.endpoint, "fs.unknown": "ignored"}
        return {"token": token, "expiresAtMillis": int((time.time() + self.lifetime) * 1000)}

    def keys(self):
        return [keys["s3.access-key"] for keys in self.issued]

    def secrets(self):
        return [TOKEN] + [value for keys in self.issued for value in keys.values()]


def key_of(request):
    found = re.search("Credential=([^/]+)", request.headers["Authorization"] or "")
    return found and found[1]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("vended") / "items"
    grown_table(path)
    return path


@pytest.fixture
def entry(catalog, minio, folder):
    return catalog.add("db.items", minio.upload(folder), files=minio)


@pytest.fixture
def vendor(catalog, minio, proxy, entry):
    return Vendor(catalog, minio, proxy)


def test_reads_and_writes_use_one_set_of_vended_keys(catalog, vendor, proxy):
    table = lakesift.open("db.items", catalog=catalog.options)
    table.append(line([30]))
    table.delete("id = 29")
    table.create_index("v")
    table.compact()
    assert ids(table.search([31, 0], 2)) == [30, 28]
    requests = proxy.take()
    assert {key_of(request) for request in requests} == set(vendor.keys())
    assert len(vendor.issued) == 1
    assert not [r for r in requests if r.method == "PUT" and r.is_in("snapshot", "schema")]


def test_renewal_keeps_both_caches(catalog, vendor, proxy, configure, tmp_path):
    configure(cache_dir=tmp_path / "cache")
    vendor.lifetime = HOUR / 2  # Within the hour in which keys are renewed.
    table = lakesift.open("db.items", catalog=catalog.options)
    odd = {"where": "tag = 'odd'", "k": 2}
    for _ in range(3):
        assert ids(table.search([0, 0], **odd)) == [1, 3]
    configure(cache_dir="")
    time.sleep(1.05)
    before = vendor.keys()
    vendor.revoked.update(before)
    proxy.take()
    assert ids(table.search([0, 0], k=2, where="tag = 'even'")) == [0, 2]
    cold = proxy.take()
    assert key_of(cold[-1]) not in before
    assert all(request.is_in("tag=even") for request in cold)
    assert ids(table.search([0, 0], **odd)) == [1, 3]
    assert proxy.take() == []

    # Another process gets other keys, and finds what the first kept on disk.
    count = len(vendor.issued)
    search = ["search", "db.items", "--vector", "[0, 0]", "--where", odd["where"]]
    cli(*search, "--cache-dir", tmp_path / "cache", *catalog.flags())
    assert len(vendor.issued) > count
    assert not [request for request in proxy.take() if request.is_in("tag=", "manifest")]
    stored = b"".join(file.read_bytes() for file in contents(tmp_path / "cache"))
    assert not any(secret.encode() in stored for secret in vendor.secrets())


def test_keys_that_the_store_refuses_are_replaced_once(catalog, vendor):
    table = lakesift.open("db.items", catalog=catalog.options)
    vendor.revoked.update(vendor.keys())
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda n: table.count(f"id < {n}"), range(4))) == [0, 1, 2, 3]
    assert len(vendor.issued) == 2


def test_valid_keys_outlast_a_failing_renewal(catalog, vendor):
    vendor.lifetime = HOUR / 2
    table = lakesift.open("db.items", catalog=catalog.options)
    catalog.treat("GET token", lambda exchange: exchange.send(503, b""))
    time.sleep(1.05)
    catalog.take()
    assert len(table.scan().read_all()) == 30
    assert len(catalog.take("GET token")) == 1


def test_vended_keys_reach_no_error(catalog, vendor, proxy):
    table = lakesift.open("db.items", catalog=catalog.options)
    proxy.treat(
        lambda request: True,
        lambda exchange: exchange.refuse(403, "AccessDenied", f"not {vendor.issued}"),
    )
    with pytest.raises(lakesift.IoError, match="AccessDenied") as raised:
        table.count()
    assert not any(secret[:12] in str(raised.value) for secret in vendor.secrets())
    for status, body in [
        (200, b'{"token": {"s3.secret-key": "unheard-of'),
        (200, {"token": {"s3.secret-key": "unheard-of"}, "expiresAtMillis": 1}),
        (200, {"token": "unheard-of"}),
        (403, {"message": "unheard-of"}),
    ]:
        catalog.treat("GET token", lambda e, answer=(status, body): e.send(*answer), times=1)
        with pytest.raises(lakesift.IoError, match="cannot get the storage keys") as raised:
            lakesift.open("db.items", catalog=catalog.options)
        assert "unheard-of" not in str(raised.value)


def test_keys_among_the_catalogs_options_or_in_storage(catalog, entry, minio):
    assert lakesift.open("db.items", catalog=catalog.options | minio.storage).count() == 30
    catalog.defaults |= {"s3.access-key": "wrong", "s3.secret-key": "x", "s3.session-token": "y"}
    assert lakesift.open("db.items", catalog=catalog.options, storage=minio.storage).count() == 30


def test_keys_of_the_environment_where_none_are_vended(catalog, entry, minio):
    catalog.overrides["data-token.enabled"] = "true"
    catalog.vend = lambda: {"token": {"s3.endpoint": minio.endpoint}, "expiresAtMillis": 2**62}
    assert cli("count", "db.items", *catalog.flags(), env=minio.env).stdout == "30\n"


def test_no_metadata_service_is_asked(catalog, entry, minio):
    endpoint = f"--storage=s3.endpoint={minio.endpoint}"
    with MetadataMock() as mock:
        done = cli("count", "db.items", endpoint, *catalog.flags(), env=mock.env, status=1)
        assert "a role's keys are not sought" in done.stderr
        ecs = ["token.provider=dlf", "dlf.region=r", "dlf.token-loader=ecs"]
        ecs = [f"--catalog={option}" for option in (*ecs, f"dlf.token-ecs-metadata-url={mock.uri}")]
        done = cli("count", "db.items", *catalog.flags(), *ecs, env=mock.env, status=1)
        assert "dlf.token-loader = ecs is refused" in done.stderr
        keys = {name: minio.env[name] for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY")}
        done = cli("count", "db.items", endpoint, *catalog.flags(), env=mock.env | keys)
        assert (done.stdout, mock.requests) == ("30\n", [])
        # The same table by its path shows that the mock would have been asked.
        assert cli("count", entry.path, endpoint, env=mock.env).stdout == "30\n"
        assert mock.requests


def test_ray_workers_keep_the_snapshot_and_get_their_own_keys(catalog, vendor, entry, proxy):
    entry.writes_files = False
    table = lakesift.open("db.items", catalog=catalog.options)
    table.append(line([30]))
    pinned = table.pin()
    table.append(line([31]))
    with local_cluster(1):
        executor = lakesift.RayExecutor()
        proxy.take()
        assert ids(pinned.search([40, 0], 2, executor=executor)) == [30, 29]
        assert {key_of(request) for request in proxy.take()} - {vendor.keys()[0]}
        vendor.revoked.update(vendor.keys())
        assert table.create_index("v", executor=executor) == entry.snapshot["id"] == 6
        assert ids(table.search([40, 0], 2, executor=executor)) == [31, 30]
