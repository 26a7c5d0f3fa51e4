"""Tables that each version of lakesift wrote, which all later versions must keep opening.

Run this file to add the tables that this version's set in tests/data/versions lacks:

    PYTHONPATH=tests/peers LAKESIFT_PEERS_PYTHON=.peers/bin/python \\
        .conda/bin/python tests/python/kept_tables.py

Beside each table, NAME.json holds the rows that were given to lakesift, never ones read by it.
"""

import contextlib
import datetime as dt
import json
import os
import shutil
import tempfile
from pathlib import Path

import lakesift
from interop import COLUMNS, FIRST_ID, KEYS, Peer, SharedTable
from support import ROOT, VERSIONS, copy_table


class ModelledTable(SharedTable):
    """Also remembers its indexes, and the rows of earlier snapshots."""

    def __init__(self, peer, warehouse, columns, metric="l2", null_vectors=True):
        super().__init__(peer, warehouse, columns, metric)
        self.null_vectors = null_vectors
        self.indexes = []
        self.history = []
        self._written = []

    @classmethod
    def copy_of(cls, source, warehouse):
        facts = json.loads(source.with_suffix(".json").read_text())
        table = cls(None, warehouse, facts["columns"], facts["metric"], facts["null_vectors"])
        table.indexes, table.history, table._written = (
            facts[key] for key in ("indexes", "history", "rows")
        )
        table.rows = table.rows_of(table.history[-1])
        table._next_id = FIRST_ID + len(table._written)
        copy_table(source, table.path)
        return table

    def keep(self, target):
        self.remember()
        shutil.copytree(self.path, target)
        facts = {"columns": [*self.columns], "metric": self.metric}
        facts |= {"null_vectors": self.null_vectors, "indexes": self.indexes}
        facts |= {"history": self.history, "rows": self._written}
        target.with_suffix(".json").write_text(json.dumps(facts).replace('{"id"', '\n{"id"') + "\n")

    def value(self, column):
        if column == "v" and self.null_vectors and self._random.random() < 0.05:
            return None
        return super().value(column)

    def _new_rows(self, count):
        rows = super()._new_rows(count)
        self._written += rows
        return rows

    def rows_of(self, version):
        changed = {row["id"]: row for row in version.get("changed", [])}
        return [changed.get(n, self._written[n - FIRST_ID]) for n in version["ids"]]

    def index(self, column, kind, options=None):
        self.open().create_index(column, kind, options=options)
        if [column, kind] not in self.indexes:
            self.indexes.append([column, kind])

    def remember(self, tag=None):
        if tag:
            self.open().create_tag(tag)
        pin = {"tag": tag} if tag else {"snapshot": self.open().snapshot_id}
        changed = [row for row in self.rows if row is not self._written[row["id"] - FIRST_ID]]
        self.history.append(
            {"pin": pin, "ids": [row["id"] for row in self.rows], "changed": changed}
        )


def types(new):
    """Every type of column, with a BTree on each type of key."""
    table = new(COLUMNS)
    table.create(50)
    table.index("v", "ivf-flat", {"ivf-flat.nlist": 2, "global-index.row-count-per-shard": 30})
    for column in KEYS:
        table.index(column, "btree")
    table.append(10)
    table.check_rows()
    return table


def history(new):
    """Partitions, tags, deletions, merged manifests, bitmaps, and an index that was extended."""
    table = new(["shop", "word", "medium", "flag"], "cosine")
    table.create(60, partition_by=["shop"], options={"manifest.merge-min-count": 2})
    table.index("v", "ivf-sq", {"ivf-sq.nlist": 2})
    table.remember("first")
    table.append(30)
    table.delete(8)
    table.remember()
    table.index("v", "ivf-sq")
    table.index("word", "bitmap")
    table.index("medium", "bitmap")
    table.open().create_index("flag")
    table.open().drop_index("flag")
    table.remember("indexed")
    table.append(10)
    table.delete(8)
    table.check_rows()
    return table


def options(new):
    """What options change: vector files, folders, codecs, and 64-bit deletion vectors."""
    table = new(["word", "big"], "inner_product", null_vectors=False)
    layout = {"data-file.path-directory": "files", "data-file.prefix": "part-"}
    layout |= {"vector.file.format": "parquet", "index-file-in-data-file-dir": True}
    table.create(40, options=layout | {"deletion-vectors.bitmap64": True})
    for codec in ("none", "snappy", "lz4", "gzip", "brotli"):
        table.open().set_options({"file.compression": codec})
        table.append(20)
    table.index("v", "ivf-rq", {"ivf-rq.nlist": 2})
    table.index("word", "bitmap", {"bitmap-index.compression": "lz4"})
    table.index("big", "btree", {"btree-index.compression": "zstd"})
    table.check_rows()
    table.delete(8)  # pypaimon cannot read it from here on.
    return table


def companions(new):
    """Two companion files, over many small shards in several partitions."""
    table = new(["shop", "medium"])
    table.create(105, partition_by=["shop"])
    table.index("v", "ivf-flat", {"global-index.row-count-per-shard": 3})
    table.append(12)
    table.index("v", "ivf-flat")
    table.delete(8)
    table.check_rows()
    assert table.index_info("v")["companions"]["files"] == 2
    return table


def changes(new):
    """Upserts, updates, a compaction under new row ids, a restore, and a tag beyond expiry."""
    table = new(["shop", "word", "medium"])
    table.create(40, partition_by=["shop"], options={"compaction.min.file-num": 2})
    table.index("v", "ivf-flat", {"ivf-flat.nlist": 2})
    table.index("medium", "btree")
    table.upsert(10)
    table.remember("upserted")
    table.update(["medium", "v"], 5)
    good = table.open().snapshot_id
    table.open().delete("TRUE")
    table.open().restore(snapshot=good)
    table.open().compact()
    table.open().expire(older_than=dt.timedelta(0))
    table.remember()
    table.update(["word"], 5)
    table.check_rows()
    return table


def keywords(new):
    """A full-text index with a tokenizer of its own, that was extended, and rows that it lacks."""
    table = new(["shop", "medium"])
    table.create(40)
    table.index("shop", "full-text", {"full-text.tokenizer": "ngram"})
    table.delete(4)
    table.append(20)
    table.index("shop", "full-text")
    table.append(5)
    table.check_rows()
    return table


def partition_keys(new, legacy_names=True):
    """Every type of partition key, which each has its own spelling in a folder's name."""
    keys = ["flag", "tiny", "big", "price", "word", "day", "clock", "micros"]
    table = new(keys + ["zoned"] * legacy_names)
    table.create(8, partition_by=[*table.columns], options={"partition.legacy-name": legacy_names})
    table.check_rows()
    return table


def cast_partition_keys(new):
    return partition_keys(new, legacy_names=False)


def main():
    target = VERSIONS / lakesift.__version__
    target.mkdir(parents=True, exist_ok=True)
    writers = (types, history, options, companions, changes, keywords)
    writers += (partition_keys, cast_partition_keys)
    python = os.environ["LAKESIFT_PEERS_PYTHON"]
    with contextlib.closing(
        Peer("pypaimon", python, ROOT / "tests/peers/pypaimon_peer.py")
    ) as peer:
        for write in writers:
            if (target / write.__name__).exists():
                continue  # A table is never written twice.
            with tempfile.TemporaryDirectory() as folder:
                table = write(
                    lambda *args, **more: ModelledTable(peer, Path(folder), *args, **more)
                )
                table.keep(target / write.__name__)


if __name__ == "__main__":
    main()
