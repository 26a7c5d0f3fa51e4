"""Multivalue indexes and fields of ROWs, exchanged with Java Paimon."""

import itertools

import pyarrow as pa
import pytest

import plain_values
from interop import COLUMNS, KEYS, Column, array
from support import ids
from test_pypaimon import PARTITIONED, WithSharedTable
from test_pypaimon_nested import TestNestedRoundTrips, assert_fields_of_point

__all__ = ["TestNestedRoundTrips"]

# An array of FLOAT is a vector, which lakesift writes only at one length.
ELEMENTS = {name: COLUMNS[name] for name in [*KEYS, "nanos"] if name != "single"}
HOLDS = {"array_has_any": any, "array_has_all": all}


def with_arrays(table):
    """Gives the table an array column for each type that can be a key."""
    for name, (paimon, arrow, values) in ELEMENTS.items():
        arrays = [[], [None], values, *([a, None, b, a] for a, b in itertools.pairwise(values))]
        table.columns[name] = Column(array(paimon), pa.list_(arrow), arrays)
    return table


def cases(table):
    """Each with the ids of the rows that pass."""
    for name, (_, _, values) in ELEMENTS.items():
        for operator, wanted in itertools.product(HOLDS, (values[:1], values[-2:], values[::2])):
            holds = HOLDS[operator]
            rows = (row for row in table.rows if holds(x in (row[name] or []) for x in wanted))
            yield (name, operator, wanted), sorted(row["id"] for row in rows)


def assert_java_looks_up(table):
    names = {row_id: number for number, row_id in table.row_ids().items()}
    for where, expected in cases(table):
        found = table.ask("look_up", where=where)
        assert sorted(names[row_id] for row_id in found if row_id in names) == expected, where


def assert_we_look_up(table):
    opened = table.open()
    for (name, operator, wanted), expected in cases(table):
        params = [plain_values.to_scalar(value, ELEMENTS[name].arrow) for value in wanted]
        where = {"where": f"{operator}({name}, ?)", "params": [params]}
        assert sorted(ids(opened.scan(select=["id"], **where))) == expected, (name, wanted)
        plan = opened.explain(table.vector(), column="v", analyze=True, **where).to_dict()
        assert plan["analysis"]["filter_rows_checked"] == 0, (name, wanted)


class TestMultivalue(WithSharedTable):
    @pytest.mark.parametrize("compression", ["none", "zstd", "lz4"])
    def test_java_looks_up_in_our_index(self, share, compression):
        table = with_arrays(share([]))
        table.create(300)
        table.delete(20)
        options = {
            "multivalue-index.compression": compression,
            "multivalue-index.dictionary-block-size": "32 b",
            "sorted-index.records-per-file": 200,
        }
        for name in ELEMENTS:
            table.open().create_index(name, "multivalue", options=options)
        assert_java_looks_up(table)

    @PARTITIONED
    def test_each_extends_the_others_index(self, share, partition_by):
        table = with_arrays(share(["shop"]))
        table.peer_create(600, partition_by)
        for _ in range(2):
            for name in ELEMENTS:
                table.peer_index(name, "multivalue")
            table.append(600)
            table.open().refresh_indexes()
            assert_java_looks_up(table)
            assert_we_look_up(table)
            table.peer_append(600)
        assert table.open().check(queries=0).to_dict()["problems"] == []


class TestFields(WithSharedTable):
    def test_a_field_that_java_renames(self, share):
        table = share(["point"])
        table.create(60)
        table.ask("rename_column", old="point.x", new="across")
        table.peer_append(20)
        assert_fields_of_point(table, "across")
