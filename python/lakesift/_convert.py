"""Turns Python's many spellings of an argument into the one that the extension takes."""

from __future__ import annotations

import datetime as dt
import decimal
import functools
import numbers
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import numpy.typing as npt
import pyarrow as pa

from lakesift import _native, _values
from lakesift._errors import InvalidArgument, WrongType, wrong_type
from lakesift._values import TEXT

FLOAT32 = np.dtype(np.float32)

EPOCH = dt.datetime(1970, 1, 1, tzinfo=dt.UTC)
_INT64 = np.iinfo(np.int64)


def _from_arrow(value: Any, name: str) -> npt.NDArray[Any]:
    """An Arrow array of numbers, or of lists of one length, as one or two dimensions."""
    if isinstance(value, pa.Scalar):
        if not value.is_valid:
            raise InvalidArgument(f"{name} is null")
        value = getattr(value, "values", None)
        if value is None:
            raise WrongType(f"{name} must be a sequence of numbers, not one Arrow value")
    if isinstance(value, pa.ChunkedArray):
        value = value.combine_chunks()
    if isinstance(value, pa.ExtensionArray):
        value = value.storage
    if value.null_count:
        raise InvalidArgument(f"{name} has a null at position {value.to_pylist().index(None)}")
    if not hasattr(value, "value_lengths"):
        return np.asarray(value.to_numpy(zero_copy_only=False))
    lengths = value.value_lengths().to_numpy()
    _require_one_length(lengths, name)
    values = _from_arrow(value.flatten(), name)
    return values.reshape(len(value), lengths[0] if len(value) else 0, *values.shape[1:])


def _require_one_length(lengths: Iterable[int], name: str) -> None:
    first = None
    for position, length in enumerate(lengths):
        if first is None:
            first = length
        elif length != first:
            raise InvalidArgument(
                f"{name} {position} has {length} values, but {name} 0 has {first}"
            )


def _to_array(value: Any, name: str, depth: int = 0) -> npt.NDArray[Any]:
    """Any sequence as an array, whose elements are not yet known to be numbers."""
    if isinstance(value, pa.Array | pa.ChunkedArray | pa.Scalar):
        return _from_arrow(value, name)
    _values.require_dense(value, name)
    if isinstance(value, (*TEXT, Mapping)):
        raise wrong_type(name, "a sequence of numbers", value)
    if type(value).__name__ == "MaskedArray" and np.ma.is_masked(value):
        raise InvalidArgument(f"{name} has masked values")
    if not hasattr(value, "__array__"):
        if _values.is_arrow(value):
            return _from_arrow(pa.chunked_array(value), name)
        if not isinstance(value, Iterable):
            raise wrong_type(name, "a sequence of numbers", value)
        if not isinstance(value, Sequence):
            value = list(value)
    try:
        array = np.asarray(_values.to_numpy(value))
    except ValueError:
        return _stack(value, name, depth)
    except (RuntimeError, TypeError) as error:
        # numpy cannot read the tensors in a list if they have gradients, or are in bfloat16.
        if not isinstance(value, Sequence):
            raise InvalidArgument(f"{name}: {error}") from error
        if not any(map(_values.is_tensor, value)):
            return _stack(value, name, depth)
        items = [_values.to_numpy(item) if _values.is_tensor(item) else item for item in value]
        return _to_array(items, name, depth)
    # A pandas column of vectors is one dimension of objects.
    if array.dtype == object and array.ndim == 1 and len(array) and hasattr(array[0], "__len__"):
        return _stack(array, name, depth)
    return array


def _stack(rows: Iterable[Any], name: str, depth: int) -> npt.NDArray[Any]:
    if depth > 0:  # Some containers have rows within rows without end.
        raise InvalidArgument(f"{name} must have one dimension")
    arrays = [_to_array(row, f"{name} {position}", depth + 1) for position, row in enumerate(rows)]
    if any(array.ndim != 1 for array in arrays):
        raise InvalidArgument(f"{name} must have one dimension, or two for a batch")
    _require_one_length(map(len, arrays), name)
    return np.stack(arrays)


def _require_elements(
    array: npt.NDArray[Any], name: str, kinds: str, accepted: tuple[type, ...], expected: str
) -> None:
    if array.dtype.kind in kinds:
        return
    for element in array.flat:
        if isinstance(element, bool) or not isinstance(element, accepted):
            raise wrong_type(f"each value of {name}", expected, element)


def is_array(value: object) -> bool:
    """Whether it holds several values, unlike a number, text or an array of no dimensions."""
    if isinstance(value, TEXT) or getattr(value, "ndim", None) == 0:
        return False
    return isinstance(value, Iterable | pa.ListScalar) or hasattr(value, "__array__")


def queries(query: object) -> npt.NDArray[np.float32]:
    if isinstance(query, set | frozenset):
        raise wrong_type("query", "a sequence of numbers", query)
    array = _to_array(query, "query")
    _require_elements(array, "query", "fiu", (numbers.Real, decimal.Decimal), "a number")
    try:
        with np.errstate(over="raise", under="ignore", invalid="ignore"):
            return array.astype(FLOAT32, copy=False)
    except (FloatingPointError, OverflowError, ValueError):
        raise InvalidArgument("query has a value that does not fit a 32-bit float") from None


def row_ids(ids: object) -> npt.NDArray[np.int64]:
    array = _to_array(ids, "row_ids")
    if array.ndim != 1:
        raise InvalidArgument(f"row_ids must have one dimension, not {array.ndim}")
    _require_elements(array, "row_ids", "iu", (numbers.Integral,), "an integer")
    if len(array) and not _INT64.min <= int(array.min()) <= int(array.max()) <= _INT64.max:
        raise InvalidArgument("row_ids has a value that does not fit 64 bits")
    return np.ascontiguousarray(array, dtype=np.int64)


def epoch_millis(as_of: object) -> int:
    if not isinstance(as_of, dt.datetime):
        raise wrong_type("as_of", "a datetime with a time zone", as_of)
    if as_of.tzinfo is None or as_of.utcoffset() is None:
        raise InvalidArgument("as_of needs a time zone, such as tzinfo=datetime.UTC")
    return (as_of - EPOCH) // dt.timedelta(milliseconds=1)


def duration_millis(duration: object, name: str) -> int:
    if not isinstance(duration, dt.timedelta):
        raise wrong_type(name, "a timedelta", duration)
    return duration // dt.timedelta(milliseconds=1)


def path(value: Any, name: str) -> bytes:
    try:
        encoded = os.fsencode(value)
    except TypeError:
        raise wrong_type(name, "a str or a path", value) from None
    except UnicodeError:
        raise InvalidArgument(f"{name} is not valid Unicode") from None
    if b"\0" in encoded:
        raise InvalidArgument(f"{name} has a NUL character")
    return encoded


def option_map(options: object, name: str) -> dict[str, str]:
    """Paimon's options are text, so numbers and bools are spelt as Paimon spells them."""
    if options is None:
        return {}
    if not isinstance(options, Mapping):
        raise wrong_type(name, "a dict", options)
    spelt = {}
    for key, value in options.items():
        if isinstance(value, bool | np.bool_):
            spelt[key] = "true" if value else "false"
        elif isinstance(value, str | numbers.Real):
            spelt[key] = str(value)
        else:
            raise wrong_type(f"{name}[{key!r}]", "a str, a number or a bool", value)
    return spelt


def type_map(types: object) -> dict[str, str]:
    if types is None:
        return {}
    if not isinstance(types, Mapping):
        raise wrong_type("types", "a dict", types)
    for column, spelling in types.items():
        if not isinstance(column, str):
            raise wrong_type("each key of types", "a column's name", column)
        if not isinstance(spelling, str):
            raise wrong_type(f"types[{column!r}]", "a str such as 'BIGINT'", spelling)
    return dict(types)


def one_row(values: Mapping[str, object], table: _native.Table) -> pa.RecordBatchReader:
    if not values:
        raise InvalidArgument("values is empty, so there is no column to set")
    for name in values:
        if not isinstance(name, str):
            raise wrong_type("each key of values", "a column's name", name)
    return _values.to_row(values, pa.schema(table.schema())).to_reader()


def column_type(kind: object) -> object:
    """Text as it is, and an Arrow type as a capsule."""
    if isinstance(kind, pa.DataType):
        return kind.__arrow_c_schema__()
    if not isinstance(kind, str):
        raise wrong_type("type", "a pyarrow type or a str such as 'BIGINT'", kind)
    return kind


_schema_of = functools.lru_cache(maxsize=16)(pa.schema)


class _ResultReader:
    """Reads a search's result. pyarrow's reader can abort if a daemon thread is in it at exit."""

    __slots__ = ("_result",)

    def __init__(self, result: _native.Result) -> None:
        self._result = result

    def read_all(self) -> pa.Table:
        exported, batches = self._result
        schema = _schema_of(exported)
        # The one import that takes a pyarrow.Schema. pyarrow documents it, despite its name.
        imported = [pa.RecordBatch._import_from_c(address, schema) for address, _ in batches]
        return pa.Table.from_batches(imported, schema)


def to_reader(rows: _native.Result | _native.BatchReader) -> pa.RecordBatchReader | _ResultReader:
    if isinstance(rows, tuple):
        return _ResultReader(rows)
    # A scan's batches pass through Python one by one, since a C stream would lose an error's class.
    batches = map(pa.record_batch, iter(rows.next, None))
    return pa.RecordBatchReader.from_batches(pa.schema(rows.schema), batches)
