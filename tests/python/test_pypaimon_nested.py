"""Fields of ROWs, and indexes of arrays, in tables that lakesift shares with another engine."""

import plain_values
from support import ids
from test_pypaimon import PARTITIONED, WithSharedTable


def assert_fields_of_point(table, x="x"):
    rows = sorted(table.rows, key=lambda row: row["id"])
    points = [row["point"] or [None, None] for row in rows]
    found = table.open().scan(select=["id", f"point.{x}", "point.y"]).read_all().sort_by("id")
    assert [[row[f"point.{x}"], row["point.y"]] for row in plain_values.from_table(found)] == points
    expected = [row["id"] for row, point in zip(rows, points, strict=True) if point[0] == 2]
    assert sorted(ids(table.open().scan(where=f"point.{x} = 2"))) == expected


class TestNestedRoundTrips(WithSharedTable):
    """These run against Java Paimon too."""

    @PARTITIONED
    def test_we_read_the_fields_that_the_peer_writes_and_updates(self, share, partition_by):
        table = share(["point", "shop"])
        table.peer_create(60, partition_by)
        table.append(20)
        table.peer_update("point", 15)
        assert_fields_of_point(table)

    def test_the_peer_reads_and_extends_a_table_with_our_multivalue_index(self, share):
        table = share(["tags"])
        table.create(200)
        table.open().create_index("tags")
        table.peer_append(20)
        table.check_rows()
        assert table.index_info("tags")["covered_rows"] == 200
        assert table.check_filters("tags") > 0
