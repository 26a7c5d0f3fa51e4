"""Turns the containers that hold a user's rows into what the extension reads.

Each is known by its methods, so that no library is imported.
"""

from __future__ import annotations

import copy
import dataclasses
import itertools
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from typing import Any

import numpy as np
import pyarrow as pa

from lakesift import _batches, _convert, _frames, _native, _values
from lakesift._errors import InvalidArgument, WrongType, wrong_type

_BARE = ""  # The engine takes a lone column without a name as it takes an .npy file.
# A stream's rows are converted so many at a time, to spread the cost of a call for each column.
_ROWS_AT_ONCE = 1024
_IMMUTABLE = frozenset({int, float, str, bytes, bool, type(None)})
_CONTAINERS = "Arrow data, a frame, dicts of rows or of columns, a matrix or a file's path"


def _is_column(value: object) -> bool:
    if isinstance(value, (*_values.TEXT, Mapping, Set)) or getattr(value, "ndim", None) == 0:
        return False
    return isinstance(value, Iterable) or hasattr(value, "__array__") or _values.is_arrow(value)


def _is_deeper(values: Any, kind: pa.DataType | None) -> bool:
    """Whether they are too nested for one value of the type. An unknown type may be a flat list."""
    if kind is not None and not pa.types.is_nested(kind):
        return True
    first = next(iter(values), None)
    if not _is_column(first) or (kind is not None and pa.types.is_map(kind)):
        return False
    return kind is None or pa.types.is_struct(kind) or _is_deeper(first, kind.value_type)


def _is_dataset(value: object) -> bool:
    """One of Hugging Face's."""
    return hasattr(type(value), "with_format") and hasattr(type(value), "iter")


def _is_column_of_lists(data: Any) -> bool:
    """Whether it is an Arrow array or a series of vectors."""
    is_column = isinstance(data, pa.Array | pa.ChunkedArray) or len(getattr(data, "shape", ())) == 1
    return is_column and _is_column(next(iter(data), None))


def _as_row(item: Any) -> Mapping[str, object] | None:
    if isinstance(item, Mapping):
        return item
    if hasattr(item, "_asdict"):  # A named tuple.
        return dict(item._asdict())
    if dataclasses.is_dataclass(item) and not isinstance(item, type):
        return {field.name: getattr(item, field.name) for field in dataclasses.fields(item)}
    if _frames.is_series(item) and item.index.inferred_type.startswith(("string", "mixed")):
        return dict(item.items())  # As iterrows gives them.
    return None


def _unshared(value: Any) -> Any:
    """A copy of what a generator could fill again for its next item."""
    if type(value) in _IMMUTABLE:
        return value
    if isinstance(value, dict):
        return {key: _unshared(item) for key, item in value.items()}
    if type(value) in (list, tuple):
        is_vector = len(value) > 0 and type(value[0]) is float
        return type(value)(value if is_vector else map(_unshared, value))
    if _frames.is_frame(value) or _frames.is_series(value):
        return value.copy()
    if _values.is_tensor(value):
        return value.detach().clone()
    return copy.copy(value) if isinstance(value, np.ndarray | bytearray | set) else value


def _arrow_reader(data: Any) -> pa.RecordBatchReader:
    try:
        is_stream = hasattr(data, "__arrow_c_stream__")
        return pa.RecordBatchReader.from_stream(data if is_stream else pa.record_batch(data))
    except pa.ArrowException as error:
        raise InvalidArgument(f"data must be a table of rows: {error}") from None


class _Converter:
    def __init__(
        self, schema: pa.Schema | None, types: Mapping[str, str], is_update: bool = False
    ) -> None:
        self._schema = schema
        self._is_update = is_update
        self._maps = {
            name.lower() for name, kind in types.items() if kind.strip().upper().startswith("MAP")
        }

    def whole(self, data: Any) -> pa.RecordBatchReader | None:
        """The rows of a container that has its own columns. None for any other."""
        _values.require_dense(data, "data")
        if _frames.is_frame(data):
            return self._table(_frames.columns(data, self._schema)).to_reader()
        if _values.is_arrow(data):
            if _is_column_of_lists(data):
                return self._table([(_BARE, data)]).to_reader()
            return _arrow_reader(data)
        if hasattr(type(data), "collect_schema") and hasattr(type(data), "collect"):  # A LazyFrame.
            return _arrow_reader(data.collect())
        if hasattr(data, "__arrow_c_schema__"):
            return self._no_rows(data)
        if isinstance(data, Mapping):
            return self._columns(data).to_reader()
        if hasattr(data, "__array__"):
            return self._matrix(_values.to_numpy(data))
        return None

    def pieces(self, items: Iterator[Any], is_stream: bool) -> Iterator[pa.RecordBatch]:
        """The batches that rows, vectors and containers give. Their types may differ."""
        keep = _unshared if is_stream else lambda item: item
        dicts_are_columns: bool | None = None

        def kind_of(item: Any) -> str:
            nonlocal dicts_are_columns
            if isinstance(item, Mapping):
                if dicts_are_columns is None:
                    dicts_are_columns = self._holds_columns(item)
                return "container" if dicts_are_columns else "row"
            if _as_row(item) is not None:
                return "row"
            _values.require_dense(item, "an item of data")
            is_flat = isinstance(item, list | tuple) or getattr(item, "ndim", None) == 1
            return "flat" if is_flat else "container"

        for kind, run in itertools.groupby(items, kind_of):
            if kind == "row":
                rows = (keep(dict(_as_row(item) or {})) for item in run)
                while some := list(itertools.islice(rows, _ROWS_AT_ONCE if is_stream else None)):
                    yield from self._rows(some).to_batches()
            elif kind == "flat":
                yield from self._flat_items(map(keep, run), is_stream)
            else:
                for item in run:
                    yield from self._batches(keep(item))

    def _batches(self, item: object) -> Iterator[pa.RecordBatch]:
        reader = self.whole(item)
        if reader is None:
            raise wrong_type("each item of data", "a dict, a vector, a batch or a frame", item)
        first = next(iter(reader), None)
        # Even without rows it has columns.
        yield pa.RecordBatch.from_pylist([], reader.schema) if first is None else first
        yield from reader

    def _flat_items(self, run: Iterator[Any], is_stream: bool) -> Iterator[pa.RecordBatch]:
        """Each is a vector, or else a batch: a list of rows or of vectors."""
        vectors: list[Any] = []
        for item in run:
            is_records = getattr(getattr(item, "dtype", None), "names", None)
            first = item[0] if isinstance(item, list | tuple) and item else None
            is_batch = is_records or _is_column(first) or _as_row(first) is not None
            if not is_batch:
                vectors.append(item)
            if vectors and (is_batch or len(vectors) == _ROWS_AT_ONCE):
                yield from self._vectors(vectors).to_batches()
                vectors = []
            if is_records:
                yield from self._batches(item)
            elif is_batch and _as_row(first) is None:
                yield from self._vectors(item).to_batches()
            elif is_batch:
                yield from self.pieces(iter(item), is_stream)
        if vectors:
            yield from self._vectors(vectors).to_batches()

    def _holds_columns(self, item: Mapping[Any, Any]) -> bool:
        """Whether a dict among others is a batch. In a row, some value is not a list as long as
        the rest, or else none is nested more deeply than its column.
        """
        columns = item.values()
        if not all(_is_column(column) and hasattr(column, "__len__") for column in columns):
            return False
        if len({len(column) for column in columns}) != 1:
            return False
        return any(_is_deeper(column, self._type_of(name)) for name, column in item.items())

    def _type_of(self, name: str) -> pa.DataType | None:
        if (field := _values.find_field(self._schema, name)) is not None:
            return field.type
        return _values.ANY_MAP if str(name).lower() in self._maps else None

    def _column(self, name: str, values: Any) -> pa.Array | pa.ChunkedArray:
        kind = self._type_of(name)
        is_array = _values.is_arrow(values) or hasattr(values, "__array__")
        if not is_array:
            values = list(values)  # What a generator raises is its own error.
        try:
            name.encode()
            if not is_array:
                return _values.to_array(values, kind)
            if _frames.is_series(values):
                return _frames.convert_column(values, kind)
            if _values.is_arrow(values) and not _frames.is_frame(values):
                return pa.chunked_array(values)
            return _values.from_numpy(_values.to_numpy(values), kind)
        except (*_values.CONVERSION_ERRORS, RecursionError) as error:
            place = f"data, column {name}" if name else "data"
            raise InvalidArgument(f"{place}: {error}") from None

    def _table(self, columns: Iterable[tuple[str, Any]]) -> pa.Table:
        names, arrays = [], []
        for name, values in columns:
            names.append(name)
            arrays.append(self._column(name, values))
            if len(arrays[-1]) != len(arrays[0]):
                raise InvalidArgument(
                    f"data: column {name} has {len(arrays[-1])} values, "
                    f"but column {names[0]} has {len(arrays[0])}"
                )
        return pa.Table.from_arrays(arrays, names)

    def _columns(self, data: Mapping[Any, Any]) -> pa.Table:
        for name, values in data.items():
            if not isinstance(name, str):
                raise wrong_type("each key of data", "a column's name", name)
            if _is_dataset(values):
                raise WrongType(f"data has several splits; give one, such as data[{name!r}]")
            _values.require_dense(values, f"data, column {name},")
            if not _is_column(values):
                advice = "a dict of values goes with where" if self._is_update else None
                raise WrongType(
                    f"data, column {name}: a column must be a sequence, not "
                    f"{type(values).__name__}; {advice or 'put a single row in a list'}"
                )
        return self._table(data.items())

    def _rows(self, rows: Sequence[Mapping[Any, object]]) -> pa.Table:
        names = list(dict.fromkeys(itertools.chain.from_iterable(rows)))
        if not names:
            raise InvalidArgument("data has rows without any column")
        if self._is_update:
            _batches.require_same_columns(names, min(rows, key=len))
        return self._columns({name: [row.get(name) for row in rows] for name in names})

    def _vectors(self, vectors: Any) -> pa.Table:
        if isinstance(vectors[0], list | tuple) and any(isinstance(v, str) for v in vectors[0]):
            raise WrongType("data has a row without names for its values; make each row a dict")
        return self._table([(_BARE, vectors)])

    def _matrix(self, array: np.ndarray[Any, Any]) -> pa.RecordBatchReader | None:
        if array.dtype.names and array.ndim == 1:
            return self._table((name, array[name]) for name in array.dtype.names).to_reader()
        if array.dtype == object and array.ndim == 1:
            return None
        if array.ndim not in (1, 2) or array.dtype.kind not in "fiuO":
            raise InvalidArgument(
                "data must be a matrix of numbers with a vector in each row, not an array of "
                f"{array.dtype} with the shape {array.shape}"
            )
        return self._table([(_BARE, np.atleast_2d(array))]).to_reader()

    @staticmethod
    def _no_rows(schema: object) -> pa.RecordBatchReader:
        try:
            return pa.RecordBatchReader.from_batches(pa.schema(schema), [])
        except pa.ArrowException:
            raise wrong_type("data", _CONTAINERS, schema) from None


def _dataset_items(dataset: Any) -> Iterator[Any]:
    """Its own Arrow table would ignore a select, shuffle or filter."""
    if getattr(dataset, "format", {}).get("type") == "custom":  # A transform makes the rows.
        yield from dataset
        return
    batches = iter(dataset.with_format("arrow").iter(batch_size=_ROWS_AT_ONCE))
    first = next(batches, None)
    if first is not None:
        yield from itertools.chain([first], batches)
    elif dataset.features:
        yield dataset.features.arrow_schema


def source(
    data: Any,
    types: Mapping[str, str],
    table: _native.Table | None = None,
    *,
    is_update: bool = False,
) -> list[bytes] | pa.RecordBatchReader | _batches.VaryingReader:
    """``table`` is the one to write to, if any."""
    if isinstance(data, str | os.PathLike):
        return [_convert.path(data, "data")]
    if isinstance(data, pa.RecordBatchReader):
        return data
    if isinstance(data, pa.Table | pa.RecordBatch):  # These need no look at the table's schema.
        return _arrow_reader(data)
    schema = None if table is None else pa.schema(table.schema())
    converter = _Converter(schema, types, is_update)
    if _is_dataset(data):
        data = _dataset_items(data)
    elif (reader := converter.whole(data)) is not None:
        return reader
    if isinstance(data, (*_values.TEXT, Set)) or not (
        isinstance(data, Iterable) or hasattr(data, "__getitem__")
    ):
        raise wrong_type("data", _CONTAINERS, data)
    rest = iter(data)
    first = list(itertools.islice(rest, 1))
    items = itertools.chain(first, rest)
    if first and isinstance(first[0], str | os.PathLike):
        return [_convert.path(item, "each file of data") for item in items]
    is_stream = not isinstance(data, list | tuple)
    pieces = converter.pieces(items, is_stream)
    if not is_stream:
        return _batches.unite(list(pieces), is_update).to_reader()
    return _batches.stream(pieces, [*(schema.names if schema else []), *types], is_update)
