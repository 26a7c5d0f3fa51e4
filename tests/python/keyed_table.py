"""A primary-key table that a peer of interop.py writes, and that lakesift must read as it does."""

import json
import random

import pytest

import lakesift
import plain_values
from interop import DIMENSION, VECTOR, score
from support import EVERY

COLUMNS = {
    "id": "BIGINT",
    "shop": "STRING",
    "tag": "STRING",
    "price": "INT",
    "rank": "DOUBLE",
    "serial": "INT",  # No two written rows share one.
    "v": VECTOR,
}
FILTERS = {
    None: lambda row: True,
    "tag = 'a'": lambda row: row["tag"] == "a",
    "price < 30": lambda row: row["price"] is not None and row["price"] < 30,
    "price IS NULL": lambda row: row["price"] is None,
    "tag <> 'b' AND shop = 'north'": lambda row: (
        row["tag"] not in (None, "b") and row["shop"] == "north"
    ),
    "serial % 2 = 0": lambda row: row["serial"] % 2 == 0,
}


def spelt(rows):
    """As text, in which NaN equals itself and the two zeros differ."""
    return sorted(json.dumps(row, sort_keys=True) for row in rows)


class KeyedTable:
    def __init__(self, peer, warehouse, options, partition_by=(), columns=None, seed=0):
        self.path = warehouse / "db.db" / "keyed"
        self.random = random.Random(seed)
        self.has_orc_files = any("orc" in value for value in options.values())
        self._peer = peer
        self._serial = 0
        key = {"primary-key": ",".join([*partition_by, "id"]), "bucket": "2"}
        self.ask(
            "create",
            columns=COLUMNS | (columns or {}),
            partition_by=partition_by,
            options=key | options,
        )

    def ask(self, command, **arguments):
        return self._peer.ask(command=command, path=str(self.path), **arguments)

    def vector(self):
        return [self.random.randrange(-4096, 4096) / 1024 for _ in range(DIMENSION)]

    def row(self, key, **values):
        self._serial += 1
        return {
            "id": key,
            "shop": self.random.choice(["north", "south"]),
            "tag": self.random.choice(["a", "b", "c", None]),
            "price": self.random.choice([None, *range(0, 100, 10)]),
            "rank": self.random.choice([None, -1.0, -0.0, 0.0, 1.0]),
            "serial": self._serial,
            "v": self.vector(),
        } | values

    def peer_rows(self):
        return self.ask("read", options={})

    def check(self, rows, table=None, metric="l2", **options):
        """Compares scans, counts and searches under each filter with `rows`."""
        table = table or lakesift.open(self.path)
        for where, passes in FILTERS.items():
            allowed = list(filter(passes, rows))
            scanned = plain_values.from_table(table.scan(where=where).read_all())
            assert spelt(scanned) == spelt(allowed), where
            assert table.count(where) == len(allowed)
            query = self.vector()
            scores = {r["serial"]: score(metric, r["v"], query) for r in allowed if r["v"]}
            best = sorted(scores, key=scores.get, reverse=True)[:10]
            for mode in ({"exact": True}, {"nprobe": EVERY}, {"use_indexes": False}):
                found = table.search(query, 10, where=where, select=["serial"], **mode | options)
                assert found["serial"].to_pylist() == best, where
                expected = [scores[serial] for serial in best]
                assert found["_score"].to_pylist() == pytest.approx(expected, rel=1e-4, abs=1e-5)
