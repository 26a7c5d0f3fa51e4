"""A catalog that fails, stalls, loses answers, talks nonsense or repeats secrets."""

import base64
import json
import logging
import ssl
import time
from urllib.parse import quote

import pytest

import lakesift
from catalog_server import TOKEN, Catalog, Exchange
from support import cli, contents, dead_address, grown_table, ids, line, make_certificate

QUICK = {"lakesift.attempts": 2}


@pytest.fixture
def entry(catalog, tmp_path):
    grown_table(tmp_path / "items")
    return catalog.add("db.items", tmp_path / "items")


@pytest.fixture
def table(catalog, entry):
    return lakesift.open("db.items", catalog=catalog.options | QUICK)


def answering(status, body=b"", headers=()):
    return lambda exchange: exchange.send(status, body, headers)


def after_carrying_out(treatment):
    return lambda exchange: (exchange.carry_out(), treatment(exchange))


def live(table):
    return sorted(ids(table.scan()))


class TestCommits:
    def test_a_refusal_is_tried_again_on_the_newer_snapshot(self, catalog, table):
        rival = lakesift.open("db.items", catalog=catalog.options)
        catalog.treat("POST commit", lambda e: (rival.append(line([30])), e.serve()), times=1)
        assert table.append(line([31])) == 5
        offered = [json.loads(r.body)["snapshot"]["id"] for r in catalog.take("POST commit")]
        assert (offered, live(table)) == ([4, 4, 5], list(range(32)))

    @pytest.mark.parametrize(
        "treatment",
        [
            Exchange.drop_request,
            Exchange.drop_answer,
            answering(429),
            answering(503),
            answering(200, {"success": False}),
            after_carrying_out(answering(504)),
            after_carrying_out(answering(200, b"<html>")),
            after_carrying_out(Exchange.serve),  # A gateway repeats it.
        ],
    )
    def test_one_mishap_makes_one_commit(self, catalog, table, treatment):
        catalog.treat("POST commit", treatment, times=1)
        assert table.append(line([30])) == 4
        assert (table.snapshot_id, live(table)) == (4, list(range(31)))

    @pytest.mark.parametrize("landed", [True, False])
    @pytest.mark.parametrize("rival_is_ours", [True, False])
    def test_others_commit_before_a_lost_answer_is_settled(
        self, catalog, table, entry, landed, rival_is_ours
    ):
        entry.writes_files = False
        rival = lakesift.open("db.items", catalog=catalog.options)

        def lose(exchange):
            if landed:
                exchange.carry_out()
            for number in (30, 31):
                rival.append(line([number]))
            if not rival_is_ours:
                del entry.snapshot["properties"]
            exchange.drop_request()

        catalog.treat("POST commit", lose, times=1)
        assert table.append(line([32])) == (4 if landed else 6)
        assert (table.snapshot_id, live(table)) == (6, list(range(33)))

    def test_a_refusal_is_settled_from_one_look_at_the_catalog(self, catalog, table, entry):
        entry.writes_files = False
        rival = lakesift.open("db.items", catalog=catalog.options)

        def commit_after_the_look(exchange):
            answer = exchange.carry_out()
            rival.append(line([31]))
            exchange.send(*answer)

        def commit_first(exchange):
            rival.append(line([30]))
            catalog.treat("GET snapshot", commit_after_the_look, times=1)
            exchange.serve()

        catalog.treat("POST commit", commit_first, times=1)
        assert table.append(line([32])) == 6
        assert live(table) == list(range(33))

    def test_refusals_without_a_rival_come_to_an_end(self, catalog, table, tmp_path):
        before = contents(tmp_path)
        catalog.treat("POST commit", answering(200, {"success": False}))
        with pytest.raises(lakesift.Conflict, match=r"refused snapshot 4 of db\.items 30 times"):
            table.delete("id = 1")
        assert len(catalog.take("POST commit")) == 30
        assert contents(tmp_path) == before

    def test_a_commit_that_may_still_land_keeps_its_files(self, catalog, table):
        catalog.treat("POST commit", Exchange.drop_request, times=1)
        catalog.treat("POST commit", answering(200, {"success": False}), times=1)
        with pytest.raises(lakesift.IoError, match=r"unknown whether snapshot 4 of db\.items"):
            table.append(line([30]))
        first, second = catalog.take("POST commit")
        assert first.body == second.body
        assert catalog.answer(first) == {"success": True}
        assert live(lakesift.open("db.items", catalog=catalog.options)) == list(range(31))

    def test_a_catalog_that_goes_down_with_the_answer(self, catalog, table):
        def go_down(exchange):
            catalog.treat("GET snapshot", answering(403))
            catalog.treat("POST commit", answering(403))
            exchange.drop_answer()

        catalog.treat("POST commit", go_down, times=1)
        with pytest.raises(lakesift.IoError, match="unknown whether"):
            table.append(line([30]))
        catalog.heal()
        assert live(table) == list(range(31))

    @pytest.mark.parametrize("status", [400, 401, 403, 429, 501])
    def test_a_rejected_commit_leaves_no_file(self, catalog, table, tmp_path, status):
        before = contents(tmp_path)
        catalog.treat("POST commit", answering(status))
        with pytest.raises(lakesift.Error, match=f"^cannot commit to db.items .*HTTP {status}"):
            table.append(line([30]))
        assert contents(tmp_path) == before

    def test_tags_whose_answers_are_lost(self, catalog, table, entry):
        for call in ("POST tags", "DELETE tags"):
            catalog.treat(call, Exchange.drop_answer, times=1)
        assert table.create_tag("t") == entry.tags["t"]["id"] == 3
        table.drop_tag("t")
        assert entry.tags == {}


class TestAnswers:
    @pytest.mark.parametrize("call", ["GET config", "GET table", "GET snapshot"])
    @pytest.mark.parametrize(
        ("status", "body", "error", "words", "tries"),
        [
            (200, b"<html>", lakesift.IoError, "not JSON", 1),
            (200, b"", lakesift.IoError, "not JSON", 1),
            (200, b"[" * 100_000 + b"]" * 100_000, lakesift.IoError, "not what", 1),
            (200, [1], lakesift.IoError, "not what", 1),
            (200, {"defaults": 1, "path": 1, "snapshot": 1}, lakesift.IoError, "not what", 1),
            (200, "huge", lakesift.IoError, "over 16 MiB", 1),
            (401, b"", lakesift.IoError, "not accepted .HTTP 401", 1),
            (403, b"", lakesift.IoError, "permission was denied", 1),
            (404, b"<html>", lakesift.Error, "not found", 1),
            (500, b"", lakesift.IoError, "in 2 tries: the catalog failed", 2),
        ],
        ids=lambda value: str(value)[:12],
    )
    def test_bad_answers(self, catalog, entry, call, status, body, error, words, tries):
        catalog.treat(call, answering(status, b" " * (17 << 20) if body == "huge" else body))
        with pytest.raises(error, match=f"at the catalog {catalog.uri}.*{words}"):
            lakesift.open("db.items", catalog=catalog.options | QUICK).count()
        assert len(catalog.take(call)) == tries

    @pytest.mark.parametrize(
        "wrong", [{"path": "items"}, {"schemaId": -1}, {"schemaId": "0"}, {"schema": {}}, {"id": 7}]
    )
    def test_wrong_fields_of_a_table(self, catalog, entry, wrong):
        catalog.treat("GET table", answering(200, entry.describe("items") | wrong))
        with pytest.raises(lakesift.IoError, match="not what Paimon's clients expect"):
            lakesift.open("db.items", catalog=catalog.options)

    def test_wrong_fields_of_a_snapshot(self, table, entry):
        sound = entry.snapshot
        for wrong in ({"baseManifestList": "../a"}, {"id": None}, {"schemaId": 9}):
            entry.snapshot = sound | wrong
            with pytest.raises(lakesift.Error, match="catalog"):
                table.count()

    def test_retry_after_is_kept(self, catalog, table):
        catalog.treat("GET table", answering(429, headers=[("Retry-After", "1")]), times=1)
        start = time.monotonic()
        assert table.count() == 30
        assert time.monotonic() - start >= 1

    def test_slow_answers(self, catalog, entry):
        def trickle(exchange):
            exchange.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 100000\r\n\r\n")
            while True:
                exchange.wfile.write(b" ")
                time.sleep(0.02)

        catalog.treat("GET config", Exchange.stall, times=1)
        catalog.treat("GET config", trickle)
        with pytest.raises(lakesift.IoError, match=r"in 2 tries.*Timeout"):
            lakesift.open(
                "db.items", catalog=catalog.options | QUICK | {"lakesift.timeout-ms": 200}
            )

    def test_no_server_and_no_warehouse(self, catalog):
        with dead_address() as address, pytest.raises(lakesift.IoError, match=address):
            lakesift.open("db.items", catalog={"uri": address} | QUICK)
        with pytest.raises(lakesift.InvalidArgument, match="check the options uri and warehouse"):
            lakesift.open("db.items", catalog=catalog.options | {"warehouse": "other"})

    def test_https(self, entry, tmp_path, monkeypatch):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(make_certificate(tmp_path), tmp_path / "key.pem")
        secure = Catalog()
        secure.socket = context.wrap_socket(secure.socket, server_side=True)
        secure.tables["db.items"] = entry
        options = secure.options | {"uri": secure.uri.replace("http", "https")}
        with secure:
            with pytest.raises(lakesift.IoError, match="AWS_CA_BUNDLE names"):
                lakesift.open("db.items", catalog=options)
            assert secure.take() == []
            monkeypatch.setenv("AWS_CA_BUNDLE", str(tmp_path / "ca.pem"))
            assert lakesift.open("db.items", catalog=options).count() == 30


class TestSecrets:
    def test_no_redirect_is_followed(self, catalog, table):
        with Catalog() as other:
            catalog.treat(
                "GET table", answering(307, headers=[("Location", f"{other.uri}/{TOKEN}")])
            )
            with pytest.raises(
                lakesift.IoError, match="redirects, which is not followed"
            ) as raised:
                table.count()
            assert other.take() == []
        assert TOKEN not in str(raised.value)

    @pytest.mark.parametrize("status", [200, 400, 401, 403, 404, 500])
    def test_an_echoed_token_is_masked(self, catalog, table, caplog, status):
        forms = [
            TOKEN,
            quote(TOKEN, safe=""),
            TOKEN[:-5],
            base64.b64encode(TOKEN.encode()).decode(),
        ]
        echo = " or ".join(forms)
        for body in ({"message": f"bad {echo}"}, f'"{echo}'.encode()):
            catalog.heal()
            catalog.treat("GET table", answering(status, body))
            with caplog.at_level(logging.DEBUG), pytest.raises(lakesift.Error) as raised:
                table.count()
            assert not any(form[8:20] in f"{raised.value}{caplog.text}" for form in forms)
            if isinstance(body, dict) and status not in (200, 401):
                assert "bad *** or *** or" in str(raised.value)

    def test_no_token_is_shown_or_stored(self, table, tmp_path):
        table.append(line([30]))
        table.create_index("v")
        plan = table.explain([0, 0], analyze=True)
        shown = [table, table.prepare("id = 1"), plan, plan.to_dict(), table.info(), table.check()]
        assert TOKEN not in "".join(f"{thing} {thing!r}" for thing in shown)
        assert not any(TOKEN.encode() in file.read_bytes() for file in contents(tmp_path))

    @pytest.mark.parametrize(
        "words",
        [
            ["count", "db.items", "--catalog", "warehouse=lake", "token=hunter2"],
            ["count", "db.items", "--catalgo=token=hunter2"],
            ["--catalog=token=hunter2", "count", "db.items"],
            ["--catalog=token=hunter2"],
        ],
    )
    def test_a_misplaced_option_is_not_repeated(self, words):
        message = cli(*words, status=2).stderr
        assert "=..." in message
        assert "hunter2" not in message

    @pytest.mark.parametrize(
        ("options", "words"),
        [
            ({"uri": ""}, "needs the option uri"),
            ({"uri": "http://user:hunter2@127.0.0.1"}, "no keys in it"),
            ({"token.provider": "bearer"}, "must be bear"),
            ({"token.provider": ""}, "must be bear"),
            ({"token": ""}, "needs the catalog option token"),
            ({"token": "hunter2\r\nX: y"}, "line break"),
            ({"header.X": "hunter2\n"}, "line break"),
            ({"header.X: hunter2": ""}, "NAME that HTTP allows"),
            ({"metastore": "hive"}, "can only be rest"),
            ({"lakesift.attempts": "0"}, "from 1 to 100"),
            ({"token.provider": "dlf"}, "dlf.access-key-id"),
            ({"token.provider": "dlf", "dlf.token-path": "keys"}, "set dlf.region"),
        ],
    )
    def test_bad_options_are_refused_before_any_request(self, catalog, options, words):
        with pytest.raises(lakesift.Error, match=words) as raised:
            lakesift.open("db.items", catalog=catalog.options | options)
        assert "hunter2" not in str(raised.value)
        assert catalog.take() == []
