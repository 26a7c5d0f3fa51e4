"""A branch of a table and a plain model of it, which random calls of every verb change alike.

A row is a dict by field id, and lacks the columns that came after it. No row, list of rows or dict
of columns is changed in place, so snapshots and tags can share them.
"""

import copy
import datetime
import itertools
import json
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.fs

import lakesift
from random_filters import (
    COLOUR,
    COLOURS,
    DOC,
    ID,
    JSON,
    LABELS,
    META,
    PART,
    SIZE,
    TAGS,
    VECTOR,
    random_filter,
)

DIMENSION = 96  # Enough that probing pays in so small a table.
VECTOR_KINDS = ["ivf-flat", "ivf-sq", "ivf-rq"]
FLOATS = pa.list_(pa.float32())
WIDER = {pa.int16(): pa.int32(), pa.int32(): pa.int64(), pa.float32(): pa.float64()}
LASTING = (ID, PART, DOC, VECTOR)  # The columns that are never dropped.
NOT_INDEXED = (PART, LABELS, META)


class Column(NamedTuple):
    name: str
    type: pa.DataType

    @property
    def is_number(self):
        return pa.types.is_integer(self.type) or pa.types.is_floating(self.type)

    @property
    def is_text(self):
        return self.type == pa.string()

    @property
    def is_vector(self):
        return getattr(self.type, "value_type", None) == pa.float32()


def to_table(rows, columns):
    arrays = [pa.array([row.get(field) for row in rows], c.type) for field, c in columns.items()]
    return pa.table(arrays, names=[column.name for column in columns.values()])


class Model:
    """Each of VERBS is a method, which returns False if the table gave it nothing to do."""

    def __init__(self, path, rng, storage=None, **arguments):
        self.path, self.rng, self.storage, self.branch = path, rng, storage, None
        self.has_vector_files = "vector.file.format" in arguments["options"]
        self.columns = {
            ID: Column("id", pa.int64()),
            PART: Column("part", pa.int32()),
            DOC: Column("doc", pa.int32()),
            SIZE: Column("size", pa.int16()),
            COLOUR: Column("colour", pa.string()),
            VECTOR: Column("v", FLOATS),
            TAGS: Column("tags", pa.list_(pa.int32())),
            LABELS: Column("labels", pa.map_(pa.string(), pa.string())),
            JSON: Column("json", pa.string()),
            META: Column("meta", pa.struct({"rank": pa.int32(), "shade": pa.string()})),
        }
        # The fields of a ROW have ids too.
        self.next_id, self.next_field, self.dropped_names = 0, len(self.columns) + 2, []
        self.serial = itertools.count()  # For new names.
        self.rows, self.snapshots, self.tags, self.indexes = [], {}, {}, frozenset()
        rows = self.new_rows(1500)
        data = to_table(rows, self.columns)
        self.table = lakesift.create(path, data, storage=storage, **arguments)
        self.committed(1, rows, added=len(rows))

    def open(self, **pin):
        return lakesift.open(self.path, branch=self.branch, storage=self.storage, **pin)

    def info(self):
        return self.table.info().to_dict()

    def branched(self, name, files, root):
        """Makes a branch as Paimon does, from copies of the schemas and of the newest snapshot."""
        newest = max(self.snapshots)
        schemas = files.get_file_info(pyarrow.fs.FileSelector(f"{root}/schema"))
        for file in [*(f"schema/{s.base_name}" for s in schemas), f"snapshot/snapshot-{newest}"]:
            target = f"{root}/branch/branch-{name}/{file}"
            if self.storage is None:
                files.create_dir(target.rpartition("/")[0])
            files.copy_file(f"{root}/{file}", target)
        branch = copy.copy(self)
        branch.branch, branch.snapshots, branch.tags = name, {newest: self.rows}, {}
        branch.table = branch.open()
        return branch

    def committed(self, newest, rows=None, **counts):
        """Notes the snapshots up to `newest`, of which only that one may change rows."""
        before = max(self.snapshots, default=0)
        assert before <= newest == self.table.snapshot_id
        self.snapshots |= dict.fromkeys(range(before + 1, newest), self.rows)
        self.rows = self.snapshots[newest] = self.rows if rows is None else rows
        # A vector index cannot be built again over no vector.
        for field, kind in self.indexes:
            is_empty = kind in VECTOR_KINDS and all(row.get(field) is None for row in self.rows)
            if is_empty and self.name(field) not in [i["column"] for i in self.info()["indexes"]]:
                self.indexes -= {(field, kind)}
        if any(counts.values()):
            assert newest == before + 1
            last = self.table.history().to_pylist()[-1]
            assert {key: last[f"rows_{key}"] for key in counts} == counts

    def pick(self, choices):
        choices = list(choices)
        return choices[self.rng.integers(len(choices))] if choices else None

    def fields(self, test):
        return [field for field, column in self.columns.items() if test(column)]

    def name(self, field):
        return self.columns[field].name

    def vector(self):
        return (self.rng.normal(size=DIMENSION) / 10).astype(np.float32)

    def value(self, field):
        column = self.columns[field]
        if column.is_vector:
            return self.vector() if self.rng.random() < 0.95 else None
        if TAGS <= field <= META:
            return self.nested_value(field) if self.rng.random() < 0.9 else None
        if column.is_text:
            return self.pick(COLOURS)
        number = int(self.rng.integers(20))
        if column.type == pa.int64() and number == 19:
            return 2**40  # Which only a widened column can hold.
        return number if self.rng.random() < 0.9 else None

    def nested_value(self, field):
        colour = self.pick(COLOURS)
        if field == TAGS:
            return self.rng.integers(20, size=self.rng.integers(6)).tolist()
        if field == META:
            return {"rank": self.pick([None, 3, 8, 13]), "shade": colour}
        return json.dumps({"a": colour}) if field == JSON else [(self.pick("aab"), colour)]

    def new_rows(self, count):
        """Four rows make a document. Some batches are of one partition, which makes long runs."""
        self.next_id += count
        parts = self.pick([[0], [1], [0, 1], [0, 1]]) if self.rows else [0, 1]
        return [
            {ID: number, PART: self.pick(parts), DOC: number // 4}
            | {field: self.value(field) for field in self.columns if field > DOC}
            for number in range(self.next_id - count, self.next_id)
        ]

    def some_rows(self):
        count = min(self.pick([1, 20, 300]), len(self.rows))
        return [self.rows[n] for n in self.rng.choice(len(self.rows), count, replace=False)]

    def some_fields(self):
        fields = [field for field in self.columns if field > DOC]
        return [f for f in fields if self.rng.random() < 0.4] or [self.pick(fields)]

    def random_filter(self):
        return random_filter(self.rng, self.columns, self.next_id)

    def narrow_filter(self):
        """SQL, and the ids of the rows that pass."""
        (sql, passes), first = self.random_filter(), int(self.rng.integers(self.next_id))
        last = first + self.pick([30, 600])
        numbers = {row[ID] for row in self.rows if passes(row) and first <= row[ID] <= last}
        return f"{sql} AND {self.name(ID)} BETWEEN {first} AND {last}", numbers

    def new_column(self, kind=None, name=None):
        kind = kind or self.pick([pa.int16(), pa.int32(), pa.float32(), pa.string()])
        field, self.next_field = self.next_field, self.next_field + 1
        self.columns = self.columns | {field: Column(name or f"c{next(self.serial)}", kind)}
        return field

    def changed(self, field, **changes):
        self.columns = self.columns | {field: self.columns[field]._replace(**changes)}
        return self.columns[field]

    def widened(self):
        field = self.pick(f for f in self.fields(lambda c: c.type in WIDER) if f != PART)
        return field and self.changed(field, type=WIDER[self.columns[field].type])

    def append(self, count=None, **arguments):
        rows = self.new_rows(count or self.pick([1, 30, 500]))
        newest = self.table.append(to_table(rows, self.columns), **arguments)
        self.committed(newest, self.rows + rows, added=len(rows), deleted=0)

    def append_many(self):
        for _ in range(5):
            self.append(self.pick([1, 30]))

    def append_merging_schema(self):
        self.new_column()
        if self.rng.random() < 0.5:
            self.widened()
        rows = self.new_rows(30)
        newest = self.table.append(to_table(rows, self.columns), merge_schema=True)
        self.committed(newest, self.rows + rows)

    def delete(self):
        sql, numbers = self.narrow_filter()
        rows = [row for row in self.rows if row[ID] not in numbers]
        self.committed(self.table.delete(sql), rows, added=0, deleted=len(numbers))
        return bool(numbers)

    def upsert(self, key, repeats):
        """A row may move to another partition, unless that is part of the key."""
        old = self.some_rows() * repeats
        rows = self.new_rows(len(old) + 3)
        rows[: len(old)] = [r | {f: o[f] for f in key} for r, o in zip(rows, old, strict=False)]
        keys = {tuple(row[field] for field in key) for row in rows}
        kept = [row for row in self.rows if tuple(row[field] for field in key) not in keys]
        names = [self.name(field) for field in key]
        newest = self.table.upsert(to_table(rows, self.columns), names if key[1:] else names[0])
        self.committed(newest, kept + rows, added=len(rows), deleted=len(self.rows) - len(kept))

    def upsert_by_id(self):
        self.upsert([ID], 1)

    def upsert_documents(self):
        self.upsert([DOC], 2)

    def upsert_by_two_columns(self):
        self.upsert([DOC, PART], self.pick([1, 2]))

    def update_where(self, fields=None):
        sql, numbers = self.narrow_filter()
        values = {field: self.value(field) for field in fields or self.some_fields()}
        named = {self.name(field): value for field, value in values.items()}
        rows = [row | values if row[ID] in numbers else row for row in self.rows]
        self.committed(self.table.update(named, where=sql), rows, updated=len(numbers))
        return bool(numbers)

    def update_indexed_columns(self):
        fields = sorted({field for field, _ in self.indexes if field > DOC})
        return bool(fields) and self.update_where(fields)

    def update_by_key(self, key=None, fields=None, targets=None):
        """Several rows have each document's key, and none has the last key."""
        key, fields = key or self.pick([[ID], [DOC], [DOC, PART]]), fields or self.some_fields()
        keys = [tuple(row[field] for field in key) for row in targets or self.some_rows()]
        changes = {
            values: dict(zip(key, values, strict=True)) | {f: self.value(f) for f in fields}
            for values in [*keys, (-1,) * len(key)]
        }
        data = to_table(changes.values(), {f: self.columns[f] for f in [*fields, *key]})
        newest = self.table.update(data, key=[self.name(field) for field in key])
        matched = [changes.get(tuple(row[field] for field in key), {}) for row in self.rows]
        rows = [row | change for row, change in zip(self.rows, matched, strict=True)]
        self.committed(newest, rows, updated=sum(map(bool, matched)))

    def add_column(self, name=None):
        field = self.new_column(name=name)
        self.committed(self.table.add_column(*self.columns[field]))

    def back_fill_vectors(self):
        field = self.new_column(FLOATS)
        kind = f"VECTOR<FLOAT, {DIMENSION}>" if self.has_vector_files else FLOATS
        self.committed(self.table.add_column(self.name(field), kind))
        self.update_by_key([ID], [field], self.rows[:: self.pick([1, 3])])
        self.create_index(field)

    def drop_column(self):
        field = self.pick(field for field in self.columns if field not in LASTING)
        if field is None:
            return False
        self.committed(self.table.drop_column(self.name(field)))
        self.dropped_names = [*self.dropped_names, self.name(field)]
        self.columns = {f: column for f, column in self.columns.items() if f != field}
        self.indexes = frozenset(index for index in self.indexes if index[0] != field)
        return True

    def add_a_dropped_name(self):
        if not self.dropped_names:
            return False
        *self.dropped_names, name = self.dropped_names
        return self.add_column(name=name)

    def rename_column(self, field=None, name=None):
        field = self.pick(f for f in self.columns if f != PART) if field is None else field
        old = self.name(field)
        new = self.changed(field, name=name or f"c{next(self.serial)}").name
        self.committed(self.table.rename_column(old, new))

    def swap_names(self):
        a, b = map(int, self.rng.choice([f for f in self.columns if f != PART], 2, replace=False))
        names = self.name(a), self.name(b)
        self.rename_column(a)
        self.rename_column(b, names[0])
        self.rename_column(a, names[1])

    def widen_column(self):
        if column := self.widened():
            self.committed(self.table.widen_column(*column))
        return bool(column)

    def create_index(self, field=None, kind=None, options=None):
        if field is None:
            scalars = [f for f in self.fields(lambda c: not c.is_vector) if f not in NOT_INDEXED]
            field = VECTOR if self.rng.random() < 0.4 else self.pick(scalars)
        if self.columns[field].is_vector:
            kind = kind or self.pick(VECTOR_KINDS)
            options = options or {
                "global-index.row-count-per-shard": self.pick([300, 5000]),
                f"{kind}.nlist": self.pick([2, 24]),
            }
            self.indexes = frozenset(index for index in self.indexes if index[0] != field)
        kinds = ["btree", "bitmap", *["full-text"] * self.columns[field].is_text]
        kind = kind or ("multivalue" if field == TAGS else self.pick(kinds))
        self.committed(self.table.create_index(self.name(field), kind, options=options))
        self.indexes |= {(field, kind)}

    def drop_index(self):
        if index := self.pick(sorted(self.indexes)):
            self.committed(self.table.drop_index(self.name(index[0]), index[1]))
            self.indexes -= {index}
        return bool(index)

    def leave_indexes_fresh(self, call):
        """Returns whether the call committed."""
        before = max(self.snapshots)
        self.committed(call())
        indexes = self.info()["indexes"]
        assert [index for index in indexes if index["coverage"] != 1] == []
        assert call() == max(self.snapshots)
        return before < max(self.snapshots)

    def refresh_indexes(self):
        return self.leave_indexes_fresh(self.table.refresh_indexes)

    def compact(self):
        before = self.info()["files"]
        self.leave_indexes_fresh(self.table.compact)
        return self.info()["files"] < before

    def purge(self):
        has_committed = self.leave_indexes_fresh(lambda: self.table.compact(purge=True))
        assert self.info()["deleted_rows"] == 0
        return has_committed

    def expire(self):
        arguments = {"older_than": datetime.timedelta(0), "keep": self.pick([1, 2, 4])}
        self.table.expire(dry_run=True, **arguments)
        self.table.expire(keep=arguments["keep"])  # No snapshot is an hour old.
        self.history()
        self.table.expire(**arguments)
        before = len(self.snapshots)
        self.snapshots = dict([*self.snapshots.items()][-arguments["keep"] :])
        self.history()
        return len(self.snapshots) < before

    def restore_snapshot(self):
        number = self.pick([*self.snapshots][:-1])
        if number:
            self.committed(self.table.restore(snapshot=number), self.snapshots[number])
        return bool(number)

    def restore_tag(self):
        if name := self.pick(self.tags):
            self.committed(self.table.restore(tag=name), self.tags[name][1])
        return bool(name)

    def create_tag(self, number=None):
        name = f"tag{next(self.serial)}"
        tagged = self.table.create_tag(name, snapshot=number)
        assert tagged == (number or max(self.snapshots))
        self.tags[name] = tagged, self.snapshots[tagged]

    def tag_a_snapshot(self):
        self.create_tag(self.pick(self.snapshots))

    def drop_tag(self):
        if name := self.pick(self.tags):
            self.table.drop_tag(name)
            del self.tags[name]
        return bool(name)

    def history(self):
        found = {row["id"]: sorted(row["tags"] or []) for row in self.table.history().to_pylist()}
        assert [*found.items()] == [
            (number, sorted(name for name, tag in self.tags.items() if tag[0] == number))
            for number in self.snapshots
        ]


VERBS = [
    *(Model.append, Model.append_many, Model.append_merging_schema, Model.delete),
    *(Model.upsert_by_id, Model.upsert_documents, Model.upsert_by_two_columns),
    *(Model.update_where, Model.update_indexed_columns, Model.update_by_key),
    *(Model.add_column, Model.back_fill_vectors, Model.drop_column, Model.add_a_dropped_name),
    *(Model.rename_column, Model.swap_names, Model.widen_column),
    *(Model.create_index, Model.drop_index, Model.refresh_indexes),
    *(Model.compact, Model.purge, Model.expire, Model.restore_snapshot, Model.restore_tag),
    *(Model.create_tag, Model.tag_a_snapshot, Model.drop_tag, Model.history),
]
