"""The tables of Paimon's guides in a catalog that vends the keys to them, on S3 and on OSS."""

import datetime as dt
import json
import pickle

import pytest

import lakesift
from minio_server import DOMAIN
from support import EVERY, GUIDES, ids

NAMES = sorted(path.name for path in GUIDES.iterdir() if path.is_dir())
ROW = {"id": 1, "price": -1, "embedding": [9.0] * 16}


@pytest.fixture
def open_guide(catalog, minio, proxy):
    def open_table(name, scheme="s3"):
        uri = minio.upload(GUIDES / name)
        catalog.add("db.t", uri, files=minio).path = uri.replace("s3", scheme, 1)
        token = minio.temporary_keys() | {"s3.endpoint": proxy.endpoint}
        if scheme == "oss":
            names = ("fs.oss.accessKeyId", "fs.oss.accessKeySecret", "fs.oss.securityToken")
            token = dict(zip(names, token.values(), strict=False))
            token["fs.oss.endpoint"] = f"http://{DOMAIN}:{proxy.server_port}"
        catalog.vend = lambda: {"token": token, "expiresAtMillis": 2**62}
        catalog.overrides["data-token.enabled"] = "true"
        return lakesift.open("db.t", catalog=catalog.options)

    return open_table


def changing_requests(*servers):
    return [r for server in servers for r in server.take() if r.method not in ("GET", "HEAD")]


@pytest.mark.parametrize("scheme", ["s3", "oss"])
@pytest.mark.parametrize("name", NAMES)
def test_reading(open_guide, catalog, proxy, name, scheme):
    table = open_guide(name, scheme)
    for case in json.loads((GUIDES / f"{name}.cases.json").read_text())["cases"][::3]:
        options = {"where": case["where"], "select": ["id"], "nprobe": EVERY, "refine": EVERY}
        assert ids(table.search(case["vector"], case["k"], **options)) == case["ids"]
    by_path = lakesift.open(GUIDES / name)
    for reader in (table, pickle.loads(pickle.dumps(table.pin()))):
        assert reader.scan().read_all().sort_by("id") == by_path.scan().read_all().sort_by("id")
    first = lakesift.open("db.t", catalog=catalog.options, snapshot=1)
    assert first.count() == lakesift.open(GUIDES / name, snapshot=1).count()
    assert table.check().to_dict()["problems"] == []
    assert table.info().to_dict()["indexes"] == by_path.info().to_dict()["indexes"]
    assert changing_requests(catalog, proxy) == []


@pytest.mark.parametrize("name", [name for name in NAMES if name.startswith("pk_")])
def test_writes_to_a_primary_key_table_change_nothing(open_guide, catalog, proxy, name):
    table = open_guide(name)
    for write in [
        lambda: table.append([ROW]),
        lambda: table.append([ROW | {"more": 1}], merge_schema=True),
        lambda: table.upsert([ROW], "id"),
        lambda: table.update({"price": 1}, where="id = 2"),
        lambda: table.delete("id = 1"),
        lambda: table.create_index("price"),
        lambda: table.create_index("embedding"),
        lambda: table.refresh_indexes(),
        lambda: table.drop_index("embedding"),
        lambda: table.compact(),
        lambda: table.restore(snapshot=1),
        lambda: table.add_column("a", "INT"),
        lambda: table.drop_column("price"),
        lambda: table.rename_column("price", "cost"),
        lambda: table.set_options({"a": "b"}),
        lambda: table.set_options({"a": None}),
        lambda: table.create_tag("t"),
        lambda: table.create_tag("t", snapshot=1),
        lambda: table.drop_tag("t"),
    ]:
        with pytest.raises(lakesift.Unsupported, match="primary-key table"):
            write()
    with pytest.raises(lakesift.Unsupported, match="expire"):
        table.expire(older_than=dt.timedelta(0))
    assert changing_requests(catalog, proxy) == []


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", ["blob", "orc", "rust_diskann", "multimodal_vortex"])
def test_writing(open_guide, catalog, proxy, name):
    table = open_guide(name)
    table.append([ROW])
    table.set_options({"deletion-vectors.modifiable": True})
    table.upsert([ROW | {"price": -2}], "id")
    table.compact()
    assert ids(table.search(ROW["embedding"], 2, where="price < 0", select=["id"])) == [1]
    assert table.delete("id = 1") == catalog.tables["db.t"].snapshot["id"]
    others = lakesift.open(GUIDES / name).scan(where="id <> 1").read_all()
    assert table.scan().read_all().sort_by("id") == others.sort_by("id")
    assert table.check().to_dict()["problems"] == []
    assert not [r for r in changing_requests(proxy) if r.is_in("snapshot", "schema", "tag")]
