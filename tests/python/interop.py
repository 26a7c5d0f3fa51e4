"""A table that lakesift and another Paimon implementation change in turn, and a model of it.

The other implementation, the peer, is a child process: tests/peers/pypaimon_peer.py or
tests/java/JavaPeer.java. It answers each line of JSON with one. Rows are dicts of the values of
tests/peers/plain_values.py, and a predicate is (column, operator, values).
"""

import json
import math
import random
import subprocess
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pytest

import lakesift
import plain_values
from support import EVERY, HANG, ids

DIMENSION = 8
FIRST_ID = 5000  # So that an id is never a row id.
SECOND = 10**9
DATA_EVOLUTION = {"row-tracking.enabled": "true", "data-evolution.enabled": "true"}


class PeerError(Exception):
    pass


class Peer:
    def __init__(self, name, *command):
        self.name = name
        self._process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )

    def ask(self, **request):
        print(json.dumps(request), file=self._process.stdin, flush=True)
        reply = json.loads(self._process.stdout.readline() or '{"error": "the peer has ended"}')
        if "error" in reply:
            raise PeerError(reply["error"])
        return reply["result"]

    def close(self):
        try:
            self._process.communicate(timeout=HANG)
        finally:
            self._process.kill()


class Column(NamedTuple):
    paimon: object
    arrow: pa.DataType
    values: list


def integers(name, arrow):
    top = 2 ** (arrow.bit_width - 1)
    return Column(name, arrow, [-top, -1, 0, 1, 2, min(256, top - 2), top - 1])


def timestamps(precision, unit, zone=None):
    tick = 10 ** (9 - precision)
    name = f"TIMESTAMP({precision})" + (" WITH LOCAL TIME ZONE" if zone else "")
    noon = 1_767_268_800 * SECOND
    values = [-(10**18) - tick, -tick, 0, tick, noon, noon + tick, noon + 61 * SECOND - tick]
    return Column(name, pa.timestamp(unit, zone), values)


def decimals(precision, scale):
    top = 10**precision - 1
    name = f"DECIMAL({precision}, {scale})"
    return Column(name, pa.decimal128(precision, scale), [-top, -129, -1, 0, 128, 1000, top])


def array(element):
    return {"type": "ARRAY", "element": element}


STRINGS = ["", " ", "a", "a/b=c:d%e", "ab", "sixteen letters and more", "é", "\uffee", "😀"]
# Every type that can be the key of an index. The values of each ascend.
KEYS = {
    "flag": Column("BOOLEAN", pa.bool_(), [False, True]),
    "tiny": integers("TINYINT", pa.int8()),
    "small": integers("SMALLINT", pa.int16()),
    "medium": integers("INT", pa.int32()),
    "big": integers("BIGINT", pa.int64()),
    "single": Column("FLOAT", pa.float32(), [-math.inf, -2.5, 0.0, 2.0**-149, 2.0**31, math.inf]),
    "wide": Column("DOUBLE", pa.float64(), [-math.inf, -1e300, 0.0, 5e-324, 0.1, 2e23, math.inf]),
    "price": decimals(5, 2),
    "total": decimals(18, 0),
    "huge": decimals(38, 10),
    "word": Column("STRING", pa.string(), STRINGS),
    "day": Column("DATE", pa.date32(), [-200_000, -1, 0, 1, 18_263, 2_932_896]),
    "clock": Column("TIME(3)", pa.time32("ms"), [0, 1, 1000, 43_200_000, 86_399_999]),
    "millis": timestamps(3, "ms"),
    "micros": timestamps(6, "us"),
    "zoned": timestamps(6, "us", "UTC"),
}
POINT = [{"id": 100, "name": "x", "type": "INT"}, {"id": 101, "name": "y", "type": array("STRING")}]
COLUMNS = KEYS | {
    "nanos": timestamps(9, "ns"),
    "odd": Column("DOUBLE", pa.float64(), [-1.0, -0.0, 0.0, 1.0, math.nan]),
    "raw": Column("BYTES", pa.binary(), ["", "00", "ff00fe", "80" * 20]),
    "tags": Column(array("STRING"), pa.list_(pa.string()), [[], ["a"], ["b", None, "a", "b"]]),
    "grid": Column(array(array("INT")), pa.list_(pa.list_(pa.int32())), [[[]], [[1, None], None]]),
    "counts": Column(
        {"type": "MAP", "key": "STRING NOT NULL", "value": "BIGINT"},
        pa.map_(pa.string(), pa.int64()),
        [[], [["a", None]], [["a", 1], ["b", 2]]],
    ),
    "point": Column(
        {"type": "ROW", "fields": POINT},
        pa.struct([("x", pa.int32()), ("y", pa.list_(pa.string()))]),
        [[1, ["a"]], [None, None], [2, []]],
    ),
    "shop": Column("STRING", pa.string(), ["north", "south"]),
}
# Types that only the peer puts in a new table.
DECLARED = {
    "code": Column("CHAR(3)", pa.string(), ["abc", "b  ", "xyz"]),
    "label": Column("VARCHAR(5)", pa.string(), ["", "a", "ééééé"]),
    "hash": Column("BINARY(2)", pa.binary(), ["0000", "ff01"]),
    "blob": Column("VARBINARY(4)", pa.binary(), ["", "ff01"]),
    "hour": Column("TIME(0)", pa.time32("ms"), [0, 1000, 86_399_000]),
    "seconds": timestamps(0, "ms"),
    "tenths": timestamps(4, "us"),
    "zoned_millis": timestamps(3, "ms", "UTC"),
    "zoned_nanos": timestamps(9, "ns", "UTC"),
    "money": decimals(19, 4),
}
VECTOR = {"type": "VECTOR", "element": "FLOAT", "length": DIMENSION}

OPERATORS = {
    "=": ("{} = ?", lambda x, a: x == a),
    "<>": ("{} <> ?", lambda x, a: x != a),
    "<": ("{} < ?", lambda x, a: x < a),
    ">=": ("{} >= ?", lambda x, a: x >= a),
    "BETWEEN": ("{} BETWEEN ? AND ?", lambda x, a, b: a <= x <= b),
    "IN": ("{} IN (?, ?)", lambda x, a, b: x in (a, b)),
    "IS NULL": ("{} IS NULL", lambda x: False),
    "IS NOT NULL": ("{} IS NOT NULL", lambda x: True),
    "starts_with": ("starts_with({}, ?)", lambda x, a: x.startswith(a)),
    "array_contains": ("array_contains({}, ?)", lambda x, a: a in x),
}


def predicates(column):
    if column == "tags":
        return [(column, "array_contains", [tag]) for tag in "abc"]
    values = (COLUMNS | DECLARED)[column].values
    middle = values[len(values) // 2]
    tests = [("=", [value]) for value in values]
    tests += [(operator, [middle]) for operator in ("<>", "<", ">=")]
    tests += [("BETWEEN", [values[1], middle]), ("IN", [values[0], values[-1]])]
    tests += [("IS NULL", []), ("IS NOT NULL", [])]
    tests += [("starts_with", ["a"])] * (column == "word")
    return [(column, *test) for test in tests]


def in_order(value):
    """NaN equals itself, and is above every number."""
    if not isinstance(value, float):
        return value
    return (1, 0.0) if math.isnan(value) else (0, value)


def passes(row, where):
    column, operator, values = where
    if row[column] is None:
        return operator == "IS NULL"
    return OPERATORS[operator][1](*map(in_order, [row[column], *values]))


def spelt(rows):
    """As text, in which NaN equals itself and the two zeros differ."""
    return [json.dumps(row, sort_keys=True) for row in sorted(rows, key=lambda row: row["id"])]


def score(metric, vector, query):
    if metric == "l2":
        return 1 / (1 + np.square(np.subtract(vector, query)).sum())
    lengths = np.linalg.norm(vector) * np.linalg.norm(query) if metric == "cosine" else 1
    return np.dot(vector, query) / lengths


class SharedTable:
    """Has the columns `id`, those that are named, and the vector `v`."""

    def __init__(self, peer, warehouse, columns, metric="l2"):
        self.path = warehouse / "db.db" / "shared"
        self.columns = {name: (COLUMNS | DECLARED)[name] for name in columns}
        self.metric = metric
        self.branch = None
        self.rows = []
        self._peer = peer
        self._random = random.Random(1)
        self._next_id = FIRST_ID

    def ask(self, command, **arguments):
        return self._peer.ask(command=command, path=str(self.path), branch=self.branch, **arguments)

    def open(self, **pin):
        return lakesift.open(self.path, branch=self.branch, **pin)

    def vector(self):
        return [float(np.float32(self._random.gauss())) for _ in range(DIMENSION)]

    def value(self, column):
        if column == "v":
            return self.vector()
        return self._random.choice([*self.columns[column].values, None])

    def matching(self, where):
        return [row for row in self.rows if where is None or passes(row, where)]

    def _new_rows(self, count):
        numbers = range(self._next_id, self._next_id + count)
        rows = [{"id": n} | {c: self.value(c) for c in [*self.columns, "v"]} for n in numbers]
        self._next_id += count
        self.rows = self.rows + rows
        return rows

    def _data(self, rows):
        types = {name: column.arrow for name, column in self.columns.items()}
        types |= {"id": pa.int64(), "v": pa.list_(pa.float32())}
        return plain_values.to_table(rows, pa.schema({name: types[name] for name in rows[0]}))

    def _new_data(self, count):
        return self._data(self._new_rows(count))

    def _change_some(self, columns, count):
        rows = [row | {c: self.value(c) for c in columns} for row in self._take_some(count)]
        self.rows += rows
        return rows

    def _take_some(self, count):
        taken = self._random.sample(self.rows, count)
        self.rows = [row for row in self.rows if all(row is not gone for gone in taken)]
        return taken

    def _where(self, where):
        if where is None:
            return {}
        column, operator, values = where
        kind = self.columns[column].arrow
        if operator != "array_contains":
            values = [plain_values.to_scalar(value, kind) for value in values]
        return {"where": OPERATORS[operator][0].format(column), "params": values}

    def row_ids(self):
        found = self.open().scan(select=["id", "_ROW_ID"]).read_all().to_pydict()
        return dict(zip(found["id"], found["_ROW_ID"], strict=True))

    def create(self, count, **arguments):
        lakesift.create(self.path, self._new_data(count), metric=self.metric, **arguments)

    def append(self, count, **arguments):
        self.open().append(self._new_data(count), **arguments)

    def delete(self, count):
        numbers = ", ".join(str(row["id"]) for row in self._take_some(count))
        self.open().delete(f"id IN ({numbers})")

    def upsert(self, count):
        """Replaces so many rows, and adds three."""
        rows = self._change_some([*self.columns, "v"], count) + self._new_rows(3)
        self.open().upsert(self._data(rows), "id")

    def update(self, columns, count):
        rows = self._change_some(columns, count)
        self.open().update(self._data(rows).select(["id", *columns]), key="id")

    def update_where(self, column, where):
        value = self.value(column)
        (given,) = self._data([{column: value}]).to_pylist()
        self.open().update(given, **self._where(where))
        self.rows = [row | {column: value} if passes(row, where) else row for row in self.rows]

    def note_column(self, name, source=None):
        """In the model only. Its values are NULL, or those of `source`, whose place it takes."""
        self.columns[name] = COLUMNS[name]
        self.rows = [row | {name: row[source] if source else None} for row in self.rows]
        if source:
            self.forget_column(source)

    def forget_column(self, name):
        del self.columns[name]
        self.rows = [{c: value for c, value in row.items() if c != name} for row in self.rows]

    def peer_create(self, count, partition_by=(), options=None, vector=None):
        columns = {name: column.paimon for name, column in self.columns.items()}
        vector_options = {"ivf-flat.dimension": str(DIMENSION), "ivf-flat.metric": self.metric}
        self.ask(
            "create",
            columns={"id": "BIGINT", **columns, "v": vector or array("FLOAT")},
            partition_by=partition_by,
            options=DATA_EVOLUTION | vector_options | (options or {}),
        )
        self.peer_append(count)

    def peer_append(self, count):
        self.ask("append", rows=self._new_rows(count))

    def peer_delete(self, count):
        row_ids = self.row_ids()
        self.ask("delete", row_ids=[row_ids[row["id"]] for row in self._take_some(count)])

    def peer_update(self, column, count):
        row_ids = self.row_ids()
        rows = self._change_some([column], count)
        changes = [{"_ROW_ID": row_ids[row["id"]], column: row[column]} for row in rows]
        self.ask("update", column=column, rows=changes)

    def peer_index(self, column, kind, options=None):
        self.ask("index", column=column, kind=kind, options=options or {})

    def our_rows(self, **pin):
        table = self.open(**pin)
        return plain_values.from_table(table.scan(select=[*table.schema.names]).read_all())

    def peer_rows(self, where=None, options=None):
        """Also checks that the two implementations give each row the same row id."""
        options = {"scalar-index.search-mode": "full"} | (options or {})
        rows = self.ask("read", where=where, options=options)
        row_ids = {row["id"]: row.pop("_ROW_ID") for row in rows}
        if "scan.tag-name" not in options:
            assert row_ids.items() <= self.row_ids().items()
        return rows

    def check_rows(self):
        assert spelt(self.our_rows()) == spelt(self.rows)
        assert spelt(self.peer_rows()) == spelt(self.rows)

    def check_filters(self, column):
        """Returns how many index files lakesift read. Unless the cache is off, it may read none."""
        table, files = self.open(), 0
        for where in predicates(column):
            found = ids(table.scan(select=["id"], **self._where(where)))
            assert sorted(found) == sorted(row["id"] for row in self.matching(where)), where
            plan = table.explain(self.vector(), analyze=True, select=[], **self._where(where))
            files += plan.to_dict()["analysis"]["scalar_index_files"]
        return files

    def check_peer_lookups(self, column):
        """The peer answers from the index files alone, which also list the deleted rows."""
        row_ids = self.row_ids()
        for where in predicates(column):
            if (self._peer.name, where[1]) == ("pypaimon", "starts_with"):
                continue  # Its BTree reader offers every row as a candidate.
            found = set(self.ask("look_up", where=where)) & set(row_ids.values())
            assert found == {row_ids[row["id"]] for row in self.matching(where)}, where

    def check_peer_filters(self, column):
        for where in predicates(column):
            assert spelt(self.peer_rows(where)) == spelt(self.matching(where)), where

    def nearest(self, query, k, where):
        rows = [row for row in self.matching(where) if row["v"] is not None]
        scores = {row["id"]: score(self.metric, row["v"], query) for row in rows}
        return dict(sorted(scores.items(), key=lambda item: -item[1])[:k])

    def check_search(self, where=None):
        """Returns the analysis of a search that probes every list."""
        query = self.vector()
        arguments = {"nprobe": EVERY, "refine": EVERY, "select": ["id"], **self._where(where)}
        found = self.open().search(query, 10, **arguments)
        expected = self.nearest(query, 10, where)
        assert ids(found) == list(expected)
        assert found["_score"].to_pylist() == pytest.approx(list(expected.values()), abs=1e-5)
        return self.open().explain(query, 10, analyze=True, **arguments).to_dict()["analysis"]

    def peer_search(self, query, k, nprobe, where=None):
        """The k best ids and their scores. By default the peer searches indexed rows only."""
        names = {row_id: number for number, row_id in self.row_ids().items()}
        found = self.ask("search", column="v", query=query, k=k, nprobe=nprobe, where=where)
        return {names[row_id]: value for row_id, value in found}

    def index_info(self, column):
        (info,) = (i for i in self.open().info().to_dict()["indexes"] if i["column"] == column)
        return info
