"""Turns Python's values into Arrow arrays, keeping what pyarrow would drop or refuse."""

from __future__ import annotations

import datetime as dt
import decimal
import itertools
import numbers
import sys
import uuid
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import numpy.typing as npt
import pyarrow as pa

from lakesift._errors import InvalidArgument, WrongType

CONVERSION_ERRORS = (pa.ArrowException, ValueError, OverflowError, TypeError)
ANY_MAP = pa.map_(pa.string(), pa.null())  # For _with_maps, which keeps the scalars' own types.
TEXT = (str, bytes, bytearray)


def is_arrow(value: object) -> bool:
    return hasattr(value, "__arrow_c_stream__") or hasattr(value, "__arrow_c_array__")


def is_null(value: object) -> bool:
    pandas = sys.modules.get("pandas")  # It lacks its names while another thread imports it.
    return (
        value is None
        or value is getattr(pandas, "NA", None)
        or value is getattr(pandas, "NaT", None)
    )


def is_tensor(value: object) -> bool:
    return hasattr(type(value), "detach") and hasattr(type(value), "cpu")


def require_dense(value: Any, name: str) -> None:
    kind = type(value)
    if is_tensor(value) and "sparse" in str(getattr(value, "layout", "")):
        method = "to_dense"
    elif hasattr(kind, "nnz") and hasattr(kind, "todense"):
        method = "toarray" if hasattr(kind, "toarray") else "todense"
    else:
        return
    raise WrongType(f"{name} is sparse, but vectors are dense; convert it with .{method}()")


def to_numpy(value: Any) -> npt.NDArray[Any]:
    """Whatever has ``__array__``. A tensor may have a gradient, be on a GPU, or be in bfloat16."""
    if is_tensor(value):
        value = value.detach().cpu()
        if value.is_floating_point() and value.element_size() < 4:
            value = value.float()
    array: npt.NDArray[Any] = np.asanyarray(value)
    if array.dtype.type.__name__.startswith(("bfloat16", "float8")):  # As JAX has them.
        return array.astype(np.float32)
    return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder("="))


def find_field(schema: pa.Schema | None, name: object) -> pa.Field | None:
    """As the engine matches names: exactly, or else ignoring case."""
    similar = [field for field in schema or () if field.name.lower() == str(name).lower()]
    return min(similar, key=lambda field: field.name != name, default=None)


def _is_missing(value: object) -> bool:
    return value is None or (isinstance(value, float) and value != value)


def _holds_map(kind: pa.DataType) -> bool:
    parts = (kind.field(i).type for i in range(kind.num_fields))
    return pa.types.is_map(kind) or any(map(_holds_map, parts))


def _with_maps(values: Sequence[Any], kind: pa.DataType) -> pa.Array:
    """Values in the shape of ``kind``, whose maps may be dicts or lists of pairs.

    Scalars keep the types that they have, since only the engine refuses every lossy conversion.
    """
    if pa.types.is_floating(kind) and any(value is not None for value in values):
        return pa.array(values)  # Inside a map, to_pandas keeps NaN and None apart.
    missing = [_is_missing(value) for value in values]
    if all(missing):
        return pa.nulls(len(values), kind)
    if pa.types.is_timestamp(kind) and kind.unit == "ns" and int in map(type, values):
        return pa.array(values, kind)  # Inside a map, to_pandas leaves these as integers.
    if not _holds_map(kind):
        return pa.array(values, from_pandas=True)
    rows = [{} if absent else value for value, absent in zip(values, missing, strict=True)]
    mask = pa.array(missing)
    if pa.types.is_struct(kind):
        rows = [dict(row) for row in rows]
        known = {field.name: field.type for field in kind}
        names = list(dict.fromkeys(itertools.chain(*rows))) or list(known)
        fields = [_with_maps([row.get(n) for row in rows], known.get(n, pa.null())) for n in names]
        return pa.StructArray.from_arrays(fields, names, mask=mask)
    offsets = pa.array([0, *itertools.accumulate(map(len, rows))], pa.int32())
    if not pa.types.is_map(kind):
        items = _with_maps(list(itertools.chain(*rows)), kind.value_type)
        return pa.ListArray.from_arrays(offsets, items, mask=mask)
    pairs = [pair for row in rows for pair in (row.items() if isinstance(row, Mapping) else row)]
    if any(not isinstance(pair, tuple | list | np.ndarray) or len(pair) != 2 for pair in pairs):
        raise ValueError("a map must be a dict, or a list of (key, value) pairs")
    keys = _with_maps([key for key, _ in pairs], kind.key_type)
    items = _with_maps([item for _, item in pairs], kind.item_type)
    return pa.MapArray.from_arrays(offsets, keys, items, mask=mask)


def _uuids(values: Sequence[Any]) -> pa.Array:
    if any(isinstance(value, numbers.Number) for value in values):
        raise ValueError("some values are UUIDs, and others are numbers")
    ids = [None if value is None else uuid.UUID(str(value)).bytes for value in values]
    return pa.ExtensionArray.from_storage(pa.uuid(), pa.array(ids, pa.binary(16)))


def _is_pairs(value: object) -> bool:
    return isinstance(value, list) and all(isinstance(p, tuple) and len(p) == 2 for p in value)


def _plain(value: Any) -> Any:
    """Without arrays, tensors or pandas's nulls, at any depth."""
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    if isinstance(value, pa.Scalar):
        return value.as_py()
    require_dense(value, "a value")
    if hasattr(value, "__array__"):
        array = to_numpy(value)
        if array.dtype.kind not in "Mm" or array.dtype == "datetime64[D]":
            return _plain(array.tolist()) if array.dtype == object else array.tolist()
    return None if is_null(value) else value


def _unwrap(value: Any) -> Any:
    """An array or tensor as pyarrow takes it, which keeps its type of element."""
    if (type(value) is np.ndarray and value.ndim == 1) or not hasattr(value, "__array__"):
        return value
    require_dense(value, "a value")
    array = to_numpy(value)
    return array[()] if array.ndim == 0 else array if array.ndim == 1 else list(array)


def _moments(values: Sequence[Any]) -> pa.Array:
    """pyarrow would cut each to the precision of the first, and to microseconds."""
    given = [value for value in values if isinstance(value, dt.datetime)]
    unit = "ns" if any(getattr(value, "nanosecond", 0) for value in given) else "us"
    moments = [dt.datetime.combine(v, dt.time()) if type(v) is dt.date else v for v in values]
    zone = "UTC" if any(value.tzinfo for value in given) else None
    return pa.array(moments, pa.timestamp(unit, zone), from_pandas=True)


def _structs(values: Sequence[Any], nan_is_null: bool) -> pa.Array:
    """Field by field, so that each gets the care of a column."""
    rows = [value or {} for value in values]
    names = list(dict.fromkeys(itertools.chain.from_iterable(rows)))
    if not names or not all(isinstance(name, str) for name in names):
        return pa.array(values, from_pandas=nan_is_null)
    names = [field.name for field in pa.infer_type([dict.fromkeys(names)])]  # In pyarrow's order.
    fields = [to_array([row.get(name) for row in rows], None, nan_is_null) for name in names]
    if any(isinstance(field, pa.ChunkedArray) for field in fields):  # Over 2 GB of text.
        return pa.array(values, from_pandas=nan_is_null)
    return pa.StructArray.from_arrays(fields, names, mask=pa.array([v is None for v in values]))


def _lists(values: Sequence[Any], nan_is_null: bool) -> pa.Array:
    """Their items get the care of a column, if they are of a kind that needs it."""
    firsts = (next((item for item in row if item is not None), None) for row in values if row)
    if any(isinstance(first, (dict, dt.date, dt.time, uuid.UUID)) for first in firsts):
        rows = [row or () for row in values]
        items = to_array(list(itertools.chain.from_iterable(rows)), None, nan_is_null)
        if isinstance(items, pa.Array):  # Else it has over 2 GB of text.
            offsets = pa.array([0, *itertools.accumulate(map(len, rows))], pa.int32())
            mask = pa.array([row is None for row in values])
            return pa.ListArray.from_arrays(offsets, items, mask=mask)
    return _inferred(values, nan_is_null)


def _inferred(values: Sequence[Any], nan_is_null: bool) -> pa.Array:
    try:
        return pa.array(values, from_pandas=nan_is_null)
    except CONVERSION_ERRORS:
        present = [value for value in values if not _is_missing(value)]
        if all(type(value) is int for value in present):  # Beyond 64 bits.
            return pa.array([None if _is_missing(v) else decimal.Decimal(v) for v in values])
        if all(map(_is_pairs, present)):  # As to_pandas gives a map of two types.
            return _with_maps(values, ANY_MAP)
        # Beside text, NaN is how a frame's rows say that a value is missing.
        return pa.array([_plain(value) for value in values], from_pandas=True)


def to_array(
    values: Sequence[Any], kind: pa.DataType | None, nan_is_null: bool = False
) -> pa.Array:
    """``kind`` is the type of the column that they are for, if that is known."""
    if kind is not None and _holds_map(kind):
        return _with_maps(values, kind)
    classes = set(map(type, values))
    if any(issubclass(each, uuid.UUID) for each in classes):
        return _uuids([None if _is_missing(value) else value for value in values])
    if {int, decimal.Decimal} <= classes:  # pyarrow would leave the integers too few digits.
        values = [decimal.Decimal(value) if type(value) is int else value for value in values]
    if dict in classes and classes <= {dict, type(None)}:
        return _structs(values, nan_is_null)
    if classes <= {list, tuple, type(None)}:
        return _lists(values, nan_is_null)
    if any(issubclass(each, dt.date | dt.time) for each in classes) and classes & {int, float}:
        values = [None if _is_missing(value) else value for value in values]
        if {int, float} & set(map(type, values)):
            raise ValueError("some values are dates or times, and others are numbers")
    if any(issubclass(each, dt.datetime) for each in classes):
        values = [None if is_null(value) else value for value in values]
        if any(isinstance(value, dt.datetime) for value in values):
            return _moments(values)
    if any(hasattr(each, "__array__") and not issubclass(each, np.generic) for each in classes):
        values = list(map(_unwrap, values))
    return _inferred(values, nan_is_null)


def from_numpy(array: npt.NDArray[Any], kind: pa.DataType | None) -> pa.Array:
    """A value for each element of the first dimension, so a matrix gives its rows."""
    if array.dtype == object:
        return to_array(list(array), kind)
    if array.ndim == 1:
        return pa.array(array)
    if 0 in array.shape[1:]:
        raise ValueError(f"an array of the shape {array.shape} has no values in its rows")
    if isinstance(array, np.matrix):  # It keeps two dimensions however it is reshaped.
        array = np.asarray(array)
    inner = array.reshape(array.shape[0] * array.shape[1], *array.shape[2:])
    return pa.FixedSizeListArray.from_arrays(from_numpy(inner, None), array.shape[1])


def _one_list(items: pa.Array) -> pa.Array:
    return pa.ListArray.from_arrays(pa.array([0, len(items)], pa.int32()), items)


def _one_value(value: Any, kind: pa.DataType | None) -> pa.Array:
    """An array of that one value. Unlike in a frame, NaN is a value."""
    if is_null(value):
        return pa.nulls(1)
    match value:
        case pa.Scalar():
            return pa.repeat(value, 1)
        case pa.Array() | pa.ChunkedArray():
            return _one_list(pa.chunked_array(value).combine_chunks())
        case _ if kind is not None and _holds_map(kind):
            return _with_maps([value], kind)
        case Mapping() if value:
            fields = [_one_value(item, None) for item in value.values()]
            return pa.StructArray.from_arrays(fields, list(value))
        case uuid.UUID():
            return _uuids([value])
        case list() | tuple() if any(isinstance(item, uuid.UUID) for item in value):
            return _one_list(_uuids(value))
        case int() if not -(2**63) <= value < 2**63:
            return pa.array([decimal.Decimal(value)])
        case dt.datetime() if getattr(value, "nanosecond", 0):  # pyarrow would drop these.
            return pa.array([value], pa.timestamp("ns", "UTC" if value.tzinfo else None))
        case _ if hasattr(value, "__array__"):
            array = to_numpy(value)
            if array.ndim == 0:
                return pa.array(array.reshape(1))
            return _one_list(pa.array(array if array.ndim == 1 else list(array)))
    return pa.array([value])


def to_row(values: Mapping[str, object], schema: pa.Schema) -> pa.Table:
    """``schema`` is that of the table to write to."""
    arrays = []
    for name, value in values.items():
        field = find_field(schema, name)
        try:
            name.encode()  # A lone surrogate is refused here, with the column's name.
            arrays.append(_one_value(value, None if field is None else field.type))
        except CONVERSION_ERRORS as error:
            raise InvalidArgument(f"values, column {name}: {error}") from None
    return pa.Table.from_arrays(arrays, list(values))
