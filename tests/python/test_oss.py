"""oss:// tables, against MinIO behind a proxy that insists on virtual-host addressing."""

import datetime as dt
import pickle

import pytest

import lakesift
from metadata_mock import MetadataMock
from minio_server import ACCESS_KEY, BUCKET, DOMAIN, SECRET_KEY
from support import cli, grown_table, ids, line


@pytest.fixture(scope="module")
def uri(minio, tmp_path_factory):
    path = tmp_path_factory.mktemp("oss") / "items"
    table = grown_table(path)
    table.create_index("v")
    table.delete("id = 7")
    return minio.upload(path).replace("s3://", "oss://")


@pytest.fixture
def storage(proxy, monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    host = f"{DOMAIN}:{proxy.server_port}"
    proxy.treat(
        lambda request: request.headers["Host"] != f"{BUCKET}.{host}",
        lambda exchange: exchange.refuse(403, "SecondLevelDomainForbidden"),
    )
    return {
        "fs.oss.endpoint": f"http://{host}",
        "fs.oss.accessKeyId": ACCESS_KEY,
        "fs.oss.accessKeySecret": SECRET_KEY,
    }


def test_by_path(uri, storage):
    table = lakesift.open(uri, storage=storage)
    for reader in (table, pickle.loads(pickle.dumps(table.pin()))):
        assert ids(reader.search([7.2, 0], 2, where="tag = 'odd'")) == [9, 5]
    assert table.check().to_dict()["sound"]
    assert table.info().to_dict()["path"] == uri
    assert lakesift.open(uri, storage=storage, snapshot=1).count() == 10
    with_endpoint = uri.replace(BUCKET, f"{BUCKET}.{DOMAIN}")
    assert (
        cli("count", with_endpoint, *(f"--storage={k}={v}" for k, v in storage.items())).stdout
        == "29\n"
    )


@pytest.fixture
def named(catalog, minio, uri, storage):
    """Through a catalog that vends a security token, and an endpoint that cannot be reached."""
    catalog.add("db.items", uri.replace("oss://", "s3://"), files=minio).path = uri
    names = ("fs.oss.accessKeyId", "fs.oss.accessKeySecret", "fs.oss.securityToken")
    token = dict(zip(names, minio.temporary_keys().values(), strict=True))
    token["fs.oss.endpoint"] = f"http://{DOMAIN}:1"
    catalog.vend = lambda: {"token": token, "expiresAtMillis": 2**62}
    more = {"data-token.enabled": True, "dlf.oss-endpoint": storage["fs.oss.endpoint"]}
    return lakesift.open("db.items", catalog=catalog.options | more)


def test_through_a_catalog(named, proxy):
    assert ids(named.search([7.2, 0], 2)) == [8, 6]
    assert {bool(request.headers["x-amz-security-token"]) for request in proxy.take()} == {True}


def test_every_write_is_refused_before_any_file(uri, storage, named, catalog, proxy):
    tables = (lakesift.open(uri, storage=storage), named)
    for write in [
        lambda table: table.append(line([1])),
        lambda table: table.upsert(line([1]), "id"),
        lambda table: table.update({"id": 1}, where="id = 2"),
        lambda table: table.delete("id = 1"),
        lambda table: table.create_index("id"),
        lambda table: table.refresh_indexes(),
        lambda table: table.drop_index("v"),
        lambda table: table.compact(),
        lambda table: table.restore(snapshot=1),
        lambda table: table.expire(older_than=dt.timedelta(0)),
        lambda table: table.add_column("a", "INT"),
        lambda table: table.set_options({"a": "b"}),
        lambda table: table.create_tag("t"),
        lambda table: table.drop_tag("t"),
        lambda table: lakesift.create(f"{uri}2", line([1]), storage=storage),
    ]:
        for table in tables:
            with pytest.raises(lakesift.Unsupported, match="only reads oss://"):
                write(table)
    assert {request.method for request in proxy.take() + catalog.take()} <= {"GET", "HEAD"}


def test_bad_settings(uri, storage):
    for given, words in [
        ({}, "needs the storage option fs.oss.endpoint"),
        (storage | {"fs.oss.accessKeyID": "a"}, 'did you mean "fs.oss.accessKeyId"'),
        ({"fs.oss.accessKeyId": "a"}, "both fs.oss.accessKeyId and fs.oss.accessKeySecret"),
    ]:
        with pytest.raises(lakesift.InvalidArgument, match=words):
            lakesift.open(uri, storage=given)


def test_neither_aws_keys_nor_a_metadata_service_are_used(uri, storage, minio, proxy):
    endpoint = f"--storage=fs.oss.endpoint={storage['fs.oss.endpoint']}"
    with MetadataMock() as mock:
        for env in (mock.env, mock.env | minio.env):
            done = cli("count", uri, endpoint, env=env, status=1)
            assert "fs.oss.accessKeyId is not set" in done.stderr
        assert mock.requests == []
    assert {request.headers["Authorization"] for request in proxy.take()} == {None}
