"""A table's commits, planned ahead from a seed, so that every snapshot's rows are known to numpy.

Run as a program, it is the writer: it makes those commits until its input is closed.
"""

import itertools
import select
import sys

import numpy as np
import pyarrow as pa

import lakesift

DIMENSION = 16
FIRST_ROWS = 20_000
ROWS_PER_CHANGE = 200
COMMITS_PER_SECOND = 4  # At most.
NEVER = np.iinfo(np.int32).max
KINDS = np.array([f"kind {n}" for n in range(10)])


def changes():
    """Each of these makes exactly one snapshot."""
    for vector_index in itertools.cycle(["ivf-flat", "ivf-sq", "ivf-rq"]):
        for _ in range(8):
            yield from [("index", "v", vector_index), ("index", "kind", "bitmap")]
            yield from [("append",), ("delete",), ("index", "price", "btree")]
            yield from [("append",), ("delete",)]
        yield from [("drop", "v"), ("drop", "kind"), ("drop", "price")]


class History:
    """Row `id` is live from snapshot `added[id]` until before `deleted[id]`."""

    def __init__(self, commits):
        random = np.random.default_rng(0)
        self.changes = dict(enumerate(itertools.islice(changes(), commits), start=2))
        appends = [snapshot for snapshot, change in self.changes.items() if change == ("append",)]
        self.added = np.concatenate([np.ones(FIRST_ROWS), np.repeat(appends, ROWS_PER_CHANGE)])
        count = len(self.added)
        self.deleted = np.full(count, NEVER)
        for snapshot, change in self.changes.items():
            if change == ("delete",):
                live = np.flatnonzero(self.live(snapshot))
                self.deleted[random.choice(live, ROWS_PER_CHANGE, replace=False)] = snapshot
        # Small whole numbers, so that every way to sum a distance gives the same one.
        centres = random.integers(0, 100, (50, DIMENSION))
        noise = random.integers(-15, 16, (count, DIMENSION))
        self.vectors = (random.choice(centres, count) + noise).astype(np.float32)
        self.kind = random.integers(0, len(KINDS), count)
        self.price = random.integers(0, 1000, count)

    def live(self, snapshot):
        return (self.added <= snapshot) & (snapshot < self.deleted)

    def rows_added_by(self, snapshot):
        ids = np.flatnonzero(self.added == snapshot)
        vectors = pa.FixedSizeListArray.from_arrays(self.vectors[ids].ravel(), DIMENSION)
        columns = {"id": ids, "kind": KINDS[self.kind[ids]], "price": self.price[ids], "v": vectors}
        return pa.table(columns)

    def commit(self, table, snapshot):
        verb, *arguments = self.changes[snapshot]
        if verb == "append":
            return table.append(self.rows_added_by(snapshot))
        if verb == "delete":
            ids = np.flatnonzero(self.deleted == snapshot)
            return table.delete(f"id IN ({', '.join(map(str, ids))})")
        return (table.create_index if verb == "index" else table.drop_index)(*arguments)


def write(path, commits):
    history, table = History(commits), lakesift.open(path)
    for snapshot in history.changes:
        if select.select([sys.stdin], [], [], 1 / COMMITS_PER_SECOND)[0]:
            return
        committed = history.commit(table, snapshot)
        assert committed == snapshot, (committed, snapshot)


if __name__ == "__main__":
    write(sys.argv[1], int(sys.argv[2]))
