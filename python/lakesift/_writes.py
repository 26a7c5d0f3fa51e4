"""The methods of Table that change it."""

from __future__ import annotations

import datetime as dt
import os
from collections.abc import Iterable, Mapping
from typing import Any, Protocol, TypeAlias, overload

import pyarrow as pa

from lakesift import _convert, _data, _native
from lakesift._errors import InvalidArgument, wrong_type
from lakesift._filter import NO_PARAMS, Filter, to_where
from lakesift._ray import RayExecutor, scheduler_of
from lakesift._report import Report


class ArrowStream(Protocol):
    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


class ArrowSchema(Protocol):
    def __arrow_c_schema__(self) -> object: ...


class LazyRows(Protocol):
    def collect(self) -> ArrowStream: ...


Path: TypeAlias = str | os.PathLike[str]
Data: TypeAlias = ArrowStream | ArrowSchema | LazyRows | Path | Iterable[object]
Key: TypeAlias = str | Iterable[str]
Options: TypeAlias = Mapping[str, str | int | float | bool]


class TableWrites:
    """The base of `Table`. Its methods call the extension directly, so that a warning is given at
    the line of their caller.
    """

    __slots__ = ("_native",)

    def __init__(self, native: _native.Table) -> None:
        self._native = native

    def append(
        self,
        data: Data,
        *,
        merge_schema: bool = False,
        vector_column: str | None = None,
        decimal: str | None = None,
        date_order: str | None = None,
        encoding: str | None = None,
        types: Mapping[str, str] | None = None,
    ) -> int | None:
        """Adds rows. Columns are matched by name, and a value that does not fit is an error.

        ``merge_schema`` adds the data's new columns and struct fields to the table, and widens
        types where Paimon allows it. The other arguments are those of `lakesift.create`.
        """
        declared = _convert.type_map(types)
        source = _data.source(data, declared, self._native)
        rows = (source, vector_column, decimal, date_order, encoding, declared, merge_schema)
        return self._native.append(rows)

    def upsert(
        self,
        data: Data,
        key: Key,
        *,
        merge_schema: bool = False,
        vector_column: str | None = None,
        decimal: str | None = None,
        date_order: str | None = None,
        encoding: str | None = None,
        types: Mapping[str, str] | None = None,
    ) -> int | None:
        """In one commit, deletes every row whose key occurs in ``data``, and adds all of ``data``.

        ``key`` is a column's name, or several. A key may repeat, so that a document's chunks are
        replaced together, but may not be null. The other arguments are those of `append`.
        """
        declared = _convert.type_map(types)
        source = _data.source(data, declared, self._native)
        rows = (source, vector_column, decimal, date_order, encoding, declared, merge_schema)
        return self._native.upsert(rows, key)

    @overload
    def update(
        self, values: Mapping[str, object], *, where: str | Filter, params: Iterable[object] = ()
    ) -> int | None: ...

    @overload
    def update(self, values: Data, *, key: Key) -> int | None: ...

    @overload
    def update(self, *, data: Data, key: Key) -> int | None: ...

    def update(
        self,
        values: Mapping[str, object] | Data | None = None,
        *,
        data: Data | None = None,
        where: str | Filter | None = None,
        params: Iterable[object] = (),
        key: Key | None = None,
    ) -> int | None:
        """Sets columns of the rows that pass ``where``, or of those that have the data's keys.

        Only those columns are written. The others, and their indexes, are untouched.

        Args:
            values: With ``where``, a dict with a value for each column to set, or None for null.
                With ``key``, data as `append` takes it: the key, and the columns to set.
            data: Another name for ``values``, with ``key``.
            where: An SQL predicate, or a `Filter` of the newest snapshot.
            params: One value for each ``?`` in ``where``.
            key: A column's name, or several. A key that repeats in the data is an error, and one
                that no row has is ignored.
        """
        if values is not None and data is not None:
            raise InvalidArgument("update takes values or data, not both")
        values = data if values is None else values
        if values is None:
            raise wrong_type("values", "a dict of values, or data", values)
        _check_update(values, where, params, key)
        if key is None and isinstance(values, Mapping):
            row = _convert.one_row(values, self._native)
            return self._native.update(row, to_where(where, params, None))
        source = _data.source(values, {}, self._native, is_update=True)
        return self._native.update_by_key((source, None, None, None, None, {}, False), key)

    def delete(self, where: str | Filter, *, params: Iterable[object] = ()) -> int | None:
        """Deletes the rows that pass a filter. A `Filter` must be of the newest snapshot.

        Their bytes stay in the table's files until ``compact(purge=True)`` and then `expire`.
        """
        return self._native.delete(to_where(where, params, None))

    def add_column(self, name: str, type: pa.DataType | str) -> int | None:
        """Adds a column, which is null in the rows that the table has.

        ``type`` is an Arrow type, or Paimon's spelling of one, such as ``ARRAY<FLOAT>``.
        """
        return self._native.add_column(name, _convert.column_type(type))

    def drop_column(self, name: str) -> int | None:
        """Drops a column and its indexes. As with `delete`, its bytes stay in the files."""
        return self._native.drop_column(name)

    def rename_column(self, old: str, new: str) -> int | None:
        """Renames a column, which keeps its values and indexes."""
        return self._native.rename_column(old, new)

    def widen_column(self, name: str, type: pa.DataType | str) -> int | None:
        """Gives a column a type that holds every value of its old one. See `add_column`."""
        return self._native.widen_column(name, _convert.column_type(type))

    def compact(self, *, purge: bool = False) -> int | None:
        """Merges small files and index shards, and drops deleted rows where that pays.

        Every index is fresh afterwards, and rows may have new row ids. With nothing to gain it
        commits nothing. With ``purge``, no file of the new snapshot holds a deleted row or a
        replaced value, whatever that costs. `expire` removes the older files.
        """
        return self._native.compact(purge)

    def expire(
        self, *, older_than: dt.timedelta | None = None, keep: int = 1, dry_run: bool = False
    ) -> Report:
        """Removes old snapshots for good, and the files that only they used.

        Tags, branches and consumers protect theirs.

        Args:
            older_than: A snapshot goes if it was superseded longer ago than this. By default the
                table's ``snapshot.time-retained``.
            keep: So many of the newest snapshots stay, whatever their age.
            dry_run: Reports what would go, and removes nothing.

        Returns:
            The bytes freed, and the tags that still hold deleted rows.
        """
        millis = None if older_than is None else _convert.duration_millis(older_than, "older_than")
        return Report(*self._native.expire(millis, keep, dry_run))

    def restore(self, *, snapshot: int | None = None, tag: str | None = None) -> int | None:
        """Commits the rows of an earlier snapshot, given by its id or a tag. History is kept."""
        return self._native.restore(snapshot, tag)

    def create_tag(self, name: str, *, snapshot: int | None = None) -> int | None:
        """Names a snapshot, by default the newest, for ``lakesift.open(path, tag=name)``.

        Returns that snapshot's id. `expire` keeps its files for as long as the tag exists.
        """
        return self._native.create_tag(name, snapshot)

    def drop_tag(self, name: str) -> int | None:
        """Drops a tag. The next `expire` removes the files that only it kept."""
        return self._native.drop_tag(name)

    def set_options(self, options: Mapping[str, str | int | float | bool | None]) -> int | None:
        """Adds or changes Paimon table options, and removes those whose value is ``None``."""
        if not isinstance(options, Mapping):
            return self._native.set_options(_convert.option_map(options, "options"), [])
        given = {key: value for key, value in options.items() if value is not None}
        unset = [key for key in options if key not in given]
        return self._native.set_options(_convert.option_map(given, "options"), unset)

    def create_index(
        self,
        column: str,
        kind: str | None = None,
        *,
        options: Options | None = None,
        executor: RayExecutor | None = None,
    ) -> int | None:
        """Indexes the rows of a column that no fresh index of that kind covers yet.

        Args:
            column: A vector column, or a scalar column that filters use.
            kind: Paimon's name, such as ``ivf-flat``, ``btree`` or ``bitmap``. By default one that
                suits the column.
            options: Paimon's index options, such as ``ivf-flat.nlist``.
            executor: Builds the shards on Ray's workers. There is still one commit.
        """
        given = _convert.option_map(options, "options")
        return self._native.create_index(column, kind, given, scheduler_of(executor))

    def refresh_indexes(self) -> int | None:
        """Does what `create_index` does for every index that the table has, in one commit."""
        return self._native.refresh_indexes()

    def drop_index(self, column: str, kind: str | None = None) -> int | None:
        """Drops a column's indexes of one kind, or of every kind."""
        return self._native.drop_index(column, kind)


def _check_update(values: object, where: object, params: object, key: object) -> None:
    if where is not None and key is not None:
        raise InvalidArgument("update takes where or key, not both")
    if where is None and key is None:
        raise InvalidArgument("update needs where, with a dict of values, or key, with data")
    if where is not None and not isinstance(values, Mapping):
        raise InvalidArgument(
            f"update with where takes a dict of values, not {type(values).__name__}; "
            "rows of data go with key"
        )
    if key is not None and params is not None and params is not NO_PARAMS:
        raise InvalidArgument("update with key takes no params, which are for where")
