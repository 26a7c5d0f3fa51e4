"""ORC data files that Java Paimon writes."""

import contextlib
import itertools
import os
import random

import pytest

import lakesift
import plain_values
from interop import COLUMNS, SECOND, Column, Peer, SharedTable, array, spelt
from support import cli, ids
from test_orc import ORC, TestOrcRoundTrips, with_orc_values
from test_pypaimon import STATISTICS, WithSharedTable

__all__ = ["TestOrcRoundTrips"]

LEGACY = "orc.timestamp-ltz.legacy.type"
OLD_TIMES = [seconds * SECOND for seconds in (-62_135_596_800, -3 * 10**10, -12 * 10**9, 0)]
SMALL_PARTS = {
    "orc.row.index.stride": "1000",
    "orc.compress.size": "1024",
    "orc.stripe.row.count": "2500",
    "orc.rows.between.memory.checks": "500",
}


class TestJavaOnly(WithSharedTable):
    @pytest.mark.parametrize(
        "options",
        [
            {},
            {"file.compression": "none", "orc.write.format": "0.11"},
            {"file.compression": "zlib", "orc.dictionary.key.threshold": "0"},
            {"file.compression": "lz4", "orc.row.index.stride": "0"} | STATISTICS,
            {"file.compression": "snappy", "orc.bloom.filter.columns": "word,big"},
        ],
        ids=str,
    )
    def test_many_stripes_row_groups_and_blocks(self, share, options):
        table = with_orc_values(share(COLUMNS))
        table.peer_create(5500, options=ORC | SMALL_PARTS | options)
        assert spelt(table.our_rows()) == spelt(table.rows)
        some = table.rows[::397]
        for row in some:
            found = table.open().scan(where=f"id = {row['id']}", select=[*row]).read_all()
            assert spelt(plain_values.from_table(found)) == spelt([row])

    @pytest.mark.parametrize("threshold", ["0", "1"], ids=["direct", "dictionary"])
    def test_chars_lose_their_padding(self, share, threshold):
        table = share(["code"])
        values = ["", "a", " a", "b  ", "éé", "😀é😀"]
        table.columns["code"] = table.columns["code"]._replace(values=values)
        table.peer_create(60, options=ORC | {"orc.dictionary.key.threshold": threshold})
        for row in table.rows:
            row["code"] = row["code"] and row["code"].rstrip(" ")
        table.check_rows()

    def test_times_just_before_1970_are_as_java_reads_them(self, share):
        table = share(["millis", "nanos", "zoned"])
        table.peer_create(60, options=ORC)
        assert spelt(table.our_rows()) == spelt(table.peer_rows())

    @pytest.mark.parametrize(
        ("name", "values"),
        [
            ("code", ["", "a", "a\t", "b ", "abc"]),
            ("micros", OLD_TIMES),
            ("zoned", OLD_TIMES),
        ],
    )
    def test_filters_agree_with_the_values_whatever_the_bounds(self, share, name, values):
        table = share([name])
        table.peer_create(1, options=ORC | STATISTICS)
        numbers = itertools.count()
        for file in [*([value] for value in values), values]:
            rows = [{"id": next(numbers), name: value, "v": table.vector()} for value in file]
            table.ask("append", rows=rows)
        table.rows = table.peer_rows()
        assert spelt(table.our_rows()) == spelt(table.rows)
        read = sorted({row[name] for row in table.rows} - {None})
        assert not set(values) <= set(read)
        for value, operator in itertools.product(read, ["=", "<>", "<", ">="]):
            literal = plain_values.to_scalar(value, table.columns[name].arrow)
            found = ids(table.open().scan(where=f"{name} {operator} ?", params=[literal]))
            assert sorted(found) == sorted(
                r["id"] for r in table.matching((name, operator, [value]))
            )

    def test_a_null_map_key_is_an_error(self, share):
        table = share(["counts"])
        paimon = {"type": "MAP", "key": "STRING", "value": "BIGINT"}
        table.columns["counts"] = COLUMNS["counts"]._replace(paimon=paimon, values=[[[None, 1]]])
        table.peer_create(20, options=ORC)
        with pytest.raises(lakesift.Corrupt, match='"counts" has a null map key'):
            table.our_rows()

    def test_lzo_is_refused(self, share):
        table = share([])
        table.peer_create(5, options=ORC | {"file.compression": "lzo"})
        with pytest.raises(lakesift.Unsupported, match="compressed with LZO"):
            table.check_search()


@pytest.fixture(
    scope="module", params=["Asia/Shanghai", "America/Los_Angeles", "Europe/Dublin", "GMT-03:30"]
)
def abroad(request):
    """A peer in another time zone."""
    classpath = os.environ["LAKESIFT_JAVA_CLASSPATH"]
    flags = ["-XX:TieredStopAtLevel=1", f"-Duser.timezone={request.param}"]
    with contextlib.closing(Peer("java", "java", *flags, "-cp", classpath, "JavaPeer")) as peer:
        yield peer


def of_many_years(peer, warehouse, columns):
    table = SharedTable(peer, warehouse, columns)
    draw = random.Random(1).randrange
    times = [draw(-6 * 10**9, 6 * 10**9) * SECOND + draw(10**6) * 1000 for _ in range(500)]
    for name, column in table.columns.items():
        table.columns[name] = column._replace(values=times)
    return table


@pytest.mark.parametrize("legacy", ["true", "false"])
def test_times_that_were_written_in_another_zone(abroad, tmp_path, legacy):
    table = of_many_years(abroad, tmp_path, ["micros", "zoned"])
    table.peer_create(1000, options=ORC | {LEGACY: legacy})
    assert spelt(table.our_rows()) == spelt(table.peer_rows())


def test_shifted_times_are_refused_if_the_file_records_no_zone(abroad, tmp_path):
    table = of_many_years(abroad, tmp_path, ["zoned"])
    table.peer_create(100, options=ORC)
    with pytest.raises(lakesift.Unsupported, match=f'"zoned" was shifted .* {LEGACY} = false'):
        table.our_rows()
    table.check_search()


def test_shifted_times_in_an_array_are_as_a_jvm_in_utc_reads_them(abroad, peer, tmp_path):
    table = SharedTable(abroad, tmp_path, ["zoned"])
    table.columns["zoned"] = Column(array(COLUMNS["zoned"].paimon), None, [[10**9 * SECOND]])
    table.peer_create(10, options=ORC)
    in_utc = SharedTable(peer, tmp_path, [])
    assert spelt(table.our_rows()) == spelt(in_utc.peer_rows()) != spelt(table.rows)


def test_zoned_times_need_no_zone_unless_they_are_shifted(abroad, tmp_path):
    table = of_many_years(abroad, tmp_path, ["zoned"])
    table.peer_create(100, options=ORC | {LEGACY: "false"})
    table.check_rows()


def test_zoned_times_that_were_written_in_utc(peer, tmp_path):
    table = of_many_years(peer, tmp_path, ["zoned"])
    table.peer_create(100, options=ORC)
    table.check_rows()


@pytest.mark.parametrize("abroad", ["Asia/Shanghai"], indirect=True)
def test_a_zone_that_the_machine_lacks_is_named(abroad, tmp_path):
    table = of_many_years(abroad, tmp_path, ["micros"])
    table.peer_create(5, options=ORC)
    refused = cli("scan", table.path, status=1, env=os.environ | {"TZDIR": str(tmp_path)})
    assert '"Asia/Shanghai", which this machine does not know: install tzdata' in refused.stderr
