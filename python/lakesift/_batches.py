"""Makes one source of batches whose columns and types differ."""

from __future__ import annotations

import itertools
from collections.abc import Collection, Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa

from lakesift._errors import InvalidArgument
from lakesift._values import CONVERSION_ERRORS, find_field

# A stream's columns and types are learnt from its first rows, up to either limit. They wait in
# memory meanwhile.
_SAMPLE_ROWS = 65_536
_SAMPLE_BYTES = 32 << 20


def require_same_columns(names: Collection[str], own: Collection[str]) -> None:
    """In an update, a missing key could mean to clear the value or to keep it."""
    if differing := sorted(map(str, set(names) ^ set(own))):
        raise InvalidArgument(
            f"data, column {differing[0]}: only some rows have it, and an update sets the same "
            "columns in all; give None to clear it, or update these rows separately"
        )


def _require_unique(batch: pa.RecordBatch) -> list[str]:
    names: list[str] = batch.schema.names
    if len(set(names)) < len(names):
        raise InvalidArgument(f"data: the name {max(names, key=names.count)!r} is used twice")
    return names


def _decoded(part: pa.Array) -> pa.Array:
    """Arrow finds no common type for a dictionary or a view of strings, and plain ones."""
    if pa.types.is_dictionary(part.type):
        return _decoded(part.dictionary).take(part.indices)
    return part.cast(pa.large_string()) if pa.types.is_string_view(part.type) else part


def _is_all_nan(part: pa.Array) -> bool:
    return pa.types.is_floating(part.type) and bool(np.isnan(np.asarray(part)).all())


def _beside_decimals(part: pa.Array) -> pa.Array:
    """Arrow would round the decimals to floats, and leaves integers too few digits."""
    if pa.types.is_floating(part.type):
        raise ValueError("some values are decimals, and others are floats")
    if not pa.types.is_integer(part.type):
        return part
    return part.cast(pa.decimal128(len(str(np.iinfo(str(part.type)).max)), 0))


def _reconciled(parts: Sequence[pa.Array]) -> list[pa.Array]:
    """Parts of one column, in types for which Arrow finds a common one that loses nothing."""
    parts = list(map(_decoded, parts))
    if any(part.null_count < len(part) for part in parts):
        # pandas gives a column without values the type of floats.
        parts = [part if part.null_count < len(part) else pa.nulls(len(part)) for part in parts]
    numeric = (pa.types.is_floating, pa.types.is_integer, pa.types.is_null)
    if not all(any(test(part.type) for test in numeric) for part in parts):
        # Beside other values, NaN is how a frame's rows say that one is missing.
        parts = [pa.nulls(len(part)) if _is_all_nan(part) else part for part in parts]
    if any(pa.types.is_decimal(part.type) for part in parts):
        parts = list(map(_beside_decimals, parts))
    return parts


def _column(name: str, batches: Sequence[pa.RecordBatch]) -> pa.ChunkedArray:
    parts = [
        batch[name] if batch.schema.get_field_index(name) >= 0 else pa.nulls(len(batch))
        for batch in batches
    ]
    try:
        if len({part.type for part in parts}) > 1:
            parts = _reconciled(parts)
        tables = [pa.table([part], [name]) for part in parts]
        return pa.concat_tables(tables, promote_options="permissive").column(0)
    except CONVERSION_ERRORS as error:
        raise InvalidArgument(f"data, column {name}: {error}") from None


def unite(batches: Sequence[pa.RecordBatch], is_update: bool) -> pa.Table:
    """All of their columns, in types that hold all of their values."""
    batches = [batch for batch in batches if len(batch)] or batches[:1]
    if batches and all(batch.schema == batches[0].schema for batch in batches):
        return pa.Table.from_batches(batches)
    names = list(dict.fromkeys(itertools.chain.from_iterable(map(_require_unique, batches))))
    for batch in batches if is_update else ():
        require_same_columns(names, batch.schema.names)
    return pa.table([_column(name, batches) for name in names], names)


class VaryingReader:
    """Like a pyarrow.RecordBatchReader, but only the first rows have the schema's types. The engine
    converts the others to the table's, or names the row that does not fit.
    """

    has_varying_types = True

    def __init__(self, first: pa.Table, rest: Iterator[pa.RecordBatch], is_update: bool) -> None:
        self.schema = first.schema
        self._is_update = is_update
        self._batches = itertools.chain(first.to_batches(), map(self._arrange, filter(len, rest)))

    def read_next_batch(self) -> pa.RecordBatch:
        return next(self._batches)

    def _arrange(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        names = self.schema.names
        if batch.schema.names == names:
            return batch
        columns = {}
        for name in _require_unique(batch):
            field = find_field(self.schema, name)
            if field is None or field.name in columns:
                raise InvalidArgument(
                    f"data, column {name}: the first rows lack it, and they settle a stream's "
                    "columns; name it in types, or give the data as a list"
                )
            columns[field.name] = batch[name]
        if self._is_update:
            require_same_columns(names, columns)
        return pa.record_batch([columns.get(name, pa.nulls(len(batch))) for name in names], names)


def stream(
    batches: Iterator[pa.RecordBatch], expected: Iterable[str], is_update: bool
) -> pa.RecordBatchReader | VaryingReader:
    """``expected`` are columns that later rows may have, even if the first do not."""
    sample, rows, size = [], 0, 0
    for batch in batches:
        sample.append(batch)
        rows += len(batch)
        size += batch.get_total_buffer_size()
        if rows >= _SAMPLE_ROWS or size >= _SAMPLE_BYTES:
            break
    else:
        return unite(sample, is_update).to_reader()
    first = unite(sample, is_update)
    is_matrix = {"", "0"} & set(first.column_names)  # The engine gives its vectors their column.
    for name in () if is_update or is_matrix else expected:
        if find_field(first.schema, name) is None:
            first = first.append_column(name, pa.nulls(len(first)))
    return VaryingReader(first, batches, is_update)
