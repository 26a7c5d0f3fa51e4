"""One call of each verb, its effect on a plain model, and a table to call it on."""

import datetime
from collections.abc import Callable
from typing import NamedTuple

import pyarrow as pa

import lakesift
from support import EVERY, ids

AT_ONCE = datetime.timedelta(0)
TYPES = {
    "id": pa.int64(),
    "part": pa.string(),
    "size": pa.int32(),
    "word": pa.string(),
    "v": pa.list_(pa.float32()),
}


def new_rows(numbers, word="first"):
    """Most are in one partition, which thus has files to merge."""
    return [
        {"id": n, "part": "b" if 10 <= n < 15 else "a", "size": n % 7, "word": word, "v": [n, 0]}
        for n in numbers
    ]


def data(rows):
    types = TYPES | {"extra": pa.string()}
    return pa.Table.from_pylist(rows, pa.schema({name: types[name] for name in rows[0]}))


class State(NamedTuple):
    """What a reader can tell of a table, apart from its snapshots and indexes."""

    types: dict
    rows: list  # By id.
    tags: dict  # Of positions.

    def with_rows(self, rows):
        rows = [{name: row.get(name) for name in self.types} for row in rows]
        return self._replace(rows=sorted(rows, key=lambda row: row["id"]))

    def with_types(self, **types):
        """None drops a column."""
        kept = {name: kind for name, kind in (self.types | types).items() if kind is not None}
        return self._replace(types=kept).with_rows(self.rows)

    def appended(self, rows):
        return self.with_rows(self.rows + rows)

    def deleted(self, numbers):
        return self.with_rows(row for row in self.rows if row["id"] not in numbers)

    def upserted(self, rows):
        return self.deleted({row["id"] for row in rows}).appended(rows)

    def updated(self, changes):
        by_id = {change["id"]: change for change in changes}
        return self.with_rows(row | by_id.get(row["id"], {}) for row in self.rows)

    def restored(self, rows):
        """Under either name that the column `size` may have by now."""
        return self.with_rows(row | {"length": row["size"]} for row in rows)

    def renamed(self, old, new):
        types = {new if name == old else name: kind for name, kind in self.types.items()}
        return self._replace(types=types).with_rows(row | {new: row[old]} for row in self.rows)


def positions(rows):
    """The two columns that every schema has."""
    return [(row["id"], row["v"]) for row in rows]


class Verb(NamedTuple):
    call: Callable
    effect: Callable = lambda state: state
    repeatable: bool = True  # A second call is no error, and changes no row.
    halfway: Callable = lambda state: state  # What an interrupted call may leave.


def upsert(rows):
    return Verb(lambda table: table.upsert(data(rows), "id"), lambda state: state.upserted(rows))


def append(rows):
    return Verb(lambda table: table.append(data(rows)), lambda state: state.appended(rows), False)


def search(table):
    assert ids(table.search([45.1, 0], 3, where="size <> 4")) == [45, 44, 47]


OLD_SNAPSHOT = 2  # No tag holds its second file, and no later snapshot after a purge.
TAGGED_ROWS, OLD_ROWS = new_rows(range(20)), new_rows(range(40))
WIDER_ROWS = [row | {"extra": "merged"} for row in new_rows([210, 211])]
KEYED_CHANGES = [{"id": n, "word": "keyed", "v": [n, 0.25]} for n in (12, 45, 70, 999)]

VERBS = {
    "search": Verb(search),
    "append": append(new_rows([200, 201])),
    "append more": append([{"id": 300, "part": "a", "v": [300, 0]}]),
    "merge_schema": Verb(
        lambda table: table.append(data(WIDER_ROWS), merge_schema=True),
        lambda state: state.with_types(extra=pa.string()).appended(WIDER_ROWS),
        repeatable=False,
        halfway=lambda state: state.with_types(extra=pa.string()),
    ),
    "delete": Verb(
        lambda table: table.delete("id IN (11, 45, 71)"), lambda state: state.deleted({11, 45, 71})
    ),
    "upsert": upsert(new_rows([13, 45, 72, 220], "upserted")),
    "upsert again": upsert(new_rows([45, 46, 220], "again")),
    "update where": Verb(
        lambda table: table.update({"size": 50}, where="id IN (14, 45, 73)"),
        lambda state: state.updated({"id": n, "size": 50} for n in (14, 45, 73)),
    ),
    "update by key": Verb(
        lambda table: table.update(data(KEYED_CHANGES), key="id"),
        lambda state: state.updated(KEYED_CHANGES),
    ),
    "add_column": Verb(
        lambda table: table.add_column("extra", pa.string()),
        lambda state: state.with_types(extra=pa.string()),
        repeatable=False,
    ),
    "drop_column": Verb(
        lambda table: table.drop_column("size"),
        lambda state: state.with_types(size=None),
        repeatable=False,
    ),
    "rename_column": Verb(
        lambda table: table.rename_column("size", "length"),
        lambda state: state.renamed("size", "length"),
        repeatable=False,
    ),
    "widen_column": Verb(
        lambda table: table.widen_column("size", pa.int64()),
        lambda state: state.with_types(size=pa.int64()),
        repeatable=False,
    ),
    "create_index": Verb(lambda table: table.create_index("word")),
    "drop_index": Verb(lambda table: table.drop_index("v"), repeatable=False),
    "refresh_indexes": Verb(lambda table: table.refresh_indexes()),
    "compact": Verb(lambda table: table.compact()),
    "purge": Verb(lambda table: table.compact(purge=True)),
    "expire": Verb(lambda table: table.expire(older_than=AT_ONCE)),
    "restore snapshot": Verb(
        lambda table: table.restore(snapshot=OLD_SNAPSHOT), lambda state: state.restored(OLD_ROWS)
    ),
    "restore tag": Verb(
        lambda table: table.restore(tag="first"), lambda state: state.restored(TAGGED_ROWS)
    ),
    "create_tag": Verb(
        lambda table: table.create_tag("old", snapshot=OLD_SNAPSHOT),
        lambda state: state._replace(tags=state.tags | {"old": positions(OLD_ROWS)}),
        repeatable=False,
    ),
    "drop_tag": Verb(
        lambda table: table.drop_tag("first"),
        lambda state: state._replace(tags={n: p for n, p in state.tags.items() if n != "first"}),
        repeatable=False,
    ),
}
EACH_VERB = [name for name in VERBS if name not in ("search", "append more", "upsert again")]


def write_table(path):
    """Gives every verb work to do. Returns the state, and the positions of each snapshot."""
    table = lakesift.create(path, data(TAGGED_ROWS), partition_by=["part"])
    table.create_tag("first")
    state = State(TYPES, TAGGED_ROWS, {"first": positions(TAGGED_ROWS)})
    snapshots = {1: positions(state.rows)}
    for verb in [
        append(OLD_ROWS[20:]),
        Verb(lambda t: t.delete("id IN (1, 21)"), lambda state: state.deleted({1, 21})),
        VERBS["purge"],
        *(append(new_rows(range(first, first + 10))) for first in (40, 50, 60)),
        Verb(lambda t: t.create_index("v")),
        Verb(lambda t: t.create_index("size", "btree")),
        upsert(new_rows([30, *range(70, 80)], "second")),
    ]:
        newest, state = verb.call(table), verb.effect(state)
        snapshots |= dict.fromkeys(range(len(snapshots) + 1, newest + 1), positions(state.rows))
    return state, snapshots


def whole_rows(table):
    """The rows by id, once the table's files are found sound and its indexes agree."""
    assert table.check(queries=0).to_dict()["problems"] == []
    rows = sorted(table.scan().read_all().to_pylist(), key=lambda row: row["id"])
    found = table.search([-100, 0], EVERY, nprobe=EVERY, select=["id"])
    assert ids(found) == [row["id"] for row in rows]
    if "size" in table.schema.names:
        assert table.count("size >= 6") == sum((row["size"] or 0) >= 6 for row in rows)
    return rows


def read_state(path, storage=None):
    table = lakesift.open(path, storage=storage)
    names = [tag["name"] for tag in table.info().to_dict()["tags"]]
    tags = {n: positions(whole_rows(lakesift.open(path, tag=n, storage=storage))) for n in names}
    return State({field.name: field.type for field in table.schema}, whole_rows(table), tags)
