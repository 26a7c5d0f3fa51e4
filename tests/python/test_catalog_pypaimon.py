"""pypaimon as a client of the tests' catalog, and as the judge of lakesift's signatures."""

import contextlib
import json
import os

import pytest

import lakesift
from catalog_server import Exchange
from interop import Peer
from support import ROOT, grown_table, ids, line

DLF = {
    "token.provider": "dlf",
    "dlf.access-key-id": "LTAI-test-id",
    "dlf.access-key-secret": "a secret/+=",
}


@pytest.fixture(scope="module")
def client():
    python = os.environ.get("LAKESIFT_PEERS_PYTHON")
    if not python:
        pytest.skip("LAKESIFT_PEERS_PYTHON does not name a Python that has pypaimon")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("no_proxy", "*")
        peer = Peer("pypaimon", python, ROOT / "tests/peers/catalog_peer.py")
    with contextlib.closing(peer):
        yield peer


@pytest.fixture
def entry(catalog, tmp_path):
    grown_table(tmp_path / "items")
    return catalog.add("db.items", tmp_path / "items")


@pytest.fixture
def ask(client, catalog):
    return lambda command, **more: client.ask(
        command=command, options=catalog.options, name="db.items", **more
    )


@pytest.mark.parametrize("writes_files", [True, False], ids=["with files", "without"])
def test_each_sees_the_others_commits(catalog, entry, ask, writes_files):
    entry.writes_files = writes_files
    table = lakesift.open("db.items", catalog=catalog.options)
    ask("append", rows=line([30]).to_pylist())
    assert table.append(line([32])) == 5
    theirs, ours = (json.loads(request.body) for request in catalog.take("POST commit"))
    assert ours.keys() == theirs.keys()
    assert ours["baseSnapshotUuid"] == theirs["snapshot"]["uuid"]
    assert ours["statistics"][0].keys() == theirs["statistics"][0].keys()
    for key in ("spec", "recordCount", "fileCount", "totalBuckets"):
        assert ours["statistics"][0][key] == theirs["statistics"][0][key]
    table.delete("id < 28")
    table.upsert(line([29, 31]), "id")
    table.compact()
    ask("append", rows=line([33]).to_pylist())
    assert sorted(ask("read"), key=lambda row: row["id"]) == line(range(28, 34)).to_pylist()
    assert sorted(ids(table.scan())) == list(range(28, 34))


def test_each_sees_the_others_options_and_tags(catalog, entry, ask):
    table = lakesift.open("db.items", catalog=catalog.options)
    table.set_options({"old": "1"})
    ask("change_options", key="new", value="2", unset="old")
    assert {"old", "new"} & table.info().to_dict()["options"].keys() == {"new"}
    table.create_tag("ours", snapshot=1)
    assert len(ask("read", settings={"scan.tag-name": "ours"})) == 10
    assert ask("replace_tag", old="ours", new="theirs", snapshot=2) == 1
    assert lakesift.open("db.items", catalog=catalog.options, tag="theirs").count() == 20


@pytest.mark.parametrize(
    ("host", "options", "start"),
    [
        ("127.0.0.1", {"dlf.region": "cn-hangzhou"}, "DLF4-HMAC-SHA256 "),
        ("127.0.0.1", {"dlf.region": "r", "dlf.signing-algorithm": "openapi"}, "acs "),
        ("127.0.0.1", {"dlf.region": "r", "dlf.signing-algorithm": "openapi-v4"}, "ACS4-"),
        # libcurl takes every name under localhost for the loopback address, and asks no resolver.
        ("pre-cn-beijing-vpc.dlf.localhost", {}, "DLF4-HMAC-SHA256 "),
        ("ap-southeast-1.localhost", {"dlf.signing-algorithm": "openapi-v4"}, "ACS4-"),
        ("dlfnext.cn-hangzhou.localhost", {"dlf.access-key-secret": "long" * 20}, "acs "),
        ("dlfnext.cn-hangzhou.localhost", {"dlf.signing-algorithm": "default"}, "acs "),
    ],
)
@pytest.mark.parametrize("token", [{}, {"dlf.security-token": "sts/+="}], ids=["keys", "token"])
def test_signatures_are_pypaimons(client, catalog, entry, host, options, start, token):
    catalog.admits = lambda request: True
    catalog.options["warehouse"] = "a lake/é"
    catalog.tables["d b.é+t"] = entry
    uri = catalog.uri.replace("127.0.0.1", host)
    options = DLF | options | token | {"uri": uri, "warehouse": "a lake/é"}
    table = lakesift.open("d b.é+t", catalog=options)
    table.append(line([30]))
    table.set_options({"note": "é"})
    table.create_tag("t")
    table.drop_tag("t")
    with pytest.raises(lakesift.NotFound):
        lakesift.open("d b.é+t", catalog=options, tag="t")
    requests = {request.call: request for request in catalog.take()}
    assert len(requests) == 8
    for request in requests.values():
        ours = {name.lower(): value for name, value in request.headers.items()}
        parts = {part: getattr(request, part) for part in ("method", "path", "query", "body")}
        theirs = client.ask(command="sign", options=options, headers=ours, **parts)
        assert theirs["authorization"].startswith(start)
        assert {name: ours.get(name) for name in theirs} == theirs


def test_dlf_keys_from_a_file_that_is_renewed(catalog, entry, tmp_path):
    def write_keys(name):
        keys = {"AccessKeyId": f"{name}-id", "AccessKeySecret": "s3cr3t", "SecurityToken": name}
        (tmp_path / "keys").write_text(json.dumps(keys))

    catalog.admits = lambda request: True
    dlf = {"token.provider": "dlf", "dlf.region": "r", "dlf.token-path": str(tmp_path / "keys")}
    write_keys("first")
    table = lakesift.open("db.items", catalog=catalog.options | dlf)
    write_keys("second")
    catalog.take()
    table.count()
    assert {request.headers["x-dlf-security-token"] for request in catalog.take()} == {"second"}

    def echo(exchange: Exchange):
        exchange.send(403, {"message": f"{exchange.headers} s3cr3t"})

    catalog.treat("GET table", echo)
    with pytest.raises(lakesift.IoError, match="x-dlf-date") as raised:
        table.count()
    assert not any(part in str(raised.value) for part in ("second", "s3cr3t", "Signature="))
    (tmp_path / "keys").write_text('{"AccessKeySecret": "s3cr3t')
    with pytest.raises(lakesift.InvalidArgument, match="must be JSON") as raised:
        table.count()
    assert "s3cr3t" not in str(raised.value)
