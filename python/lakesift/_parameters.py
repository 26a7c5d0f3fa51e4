"""Turns the values for a predicate's ``?`` into those that the extension takes."""

from __future__ import annotations

import array
import datetime as dt
import decimal
import itertools
import uuid
from collections.abc import Iterable, Mapping, Sequence, Set, ValuesView
from typing import Any

import numpy as np
import pyarrow as pa

from lakesift import _frames, _native, _values
from lakesift._convert import EPOCH
from lakesift._errors import InvalidArgument, wrong_type
from lakesift._values import TEXT, is_arrow

_NANOS_PER_SECOND = 10**9
_PLAIN = frozenset({int, str, float, bool, bytes, type(None)})  # These need no conversion.
_ARROW_LISTS = (pa.ListScalar, pa.Array, pa.ChunkedArray)
_SCALARS = "None, a bool, number, str, bytes, UUID, date, time or datetime"


def _are_plain(values: Iterable[object]) -> bool:
    return _PLAIN.issuperset(map(type, values))


def _timestamp(value: dt.datetime) -> _native.Timestamp:
    since = (value.replace(tzinfo=dt.UTC) if value.utcoffset() is None else value) - EPOCH
    nanos = since.microseconds * 1000 + getattr(value, "nanosecond", 0)  # pandas has nanoseconds.
    return _native.Timestamp(since.days * 86_400 + since.seconds, nanos)


def _numpy_time(value: np.datetime64) -> _native.Scalar:
    if np.isnat(value):
        return None
    if np.datetime_data(value.dtype)[0] in ("Y", "M", "W", "D"):
        return _native.Date(int(value.astype("datetime64[D]").astype(np.int64)))
    second = value.astype("datetime64[s]")
    nanos = (value - second) // np.timedelta64(1, "ns")
    return _native.Timestamp(int(second.astype(np.int64)), int(nanos))


def _time(value: dt.time, name: str) -> _native.Time:
    if value.tzinfo is not None:
        raise InvalidArgument(f"{name} is a time with a zone, which no TIME column has")
    seconds = (value.hour * 60 + value.minute) * 60 + value.second
    return _native.Time(seconds * _NANOS_PER_SECOND + value.microsecond * 1000)


def _scalar(value: Any, name: str, expected: str = _SCALARS) -> _native.Scalar:
    match value:
        case None | bool() | str() | bytes():
            return value
        case float() | np.floating():
            return float(value)
        case np.bool_():
            return bool(value)
        case int() | np.integer() if not isinstance(value, np.timedelta64):
            return int(value)
        case decimal.Decimal():
            if value.is_nan():
                return float("nan")
            return _native.Decimal(str(value)) if value.is_finite() else float(value)
        case bytearray() | memoryview():
            return bytes(value)
        case uuid.UUID():
            return value.bytes
        case dt.datetime():
            return _timestamp(value) if value == value else None  # Else pandas's NaT.
        case dt.date():
            return _native.Date((value - EPOCH.date()).days)
        case dt.time():
            return _time(value, name)
        case np.datetime64():
            return _numpy_time(value)
        case pa.TimestampScalar() if value.is_valid:  # as_py needs pandas for nanoseconds.
            return _numpy_time(np.datetime64(value.value, value.type.unit))
        case pa.Scalar():
            return _scalar(value.as_py(), name, expected)
        case _ if _values.is_null(value):
            return None
        case _ if getattr(value, "ndim", None) == 0 and not isinstance(value, np.generic):
            element = _values.to_numpy(value)[()]
            return None if element is np.ma.masked else _scalar(element, name, expected)
    raise wrong_type(name, expected, value)


def _is_list(value: object) -> bool:
    if isinstance(value, (*TEXT, memoryview, np.generic)) or getattr(value, "ndim", None) == 0:
        return False
    if isinstance(value, pa.ListScalar):
        return bool(value.is_valid)
    kinds = (Sequence, Set, ValuesView, array.array)
    return isinstance(value, kinds) or hasattr(value, "__array__") or is_arrow(value)


def _to_arrow(value: Any, name: str) -> pa.ChunkedArray:
    """A table is an array of structs."""
    try:
        if _frames.is_series(value):
            return pa.chunked_array([_frames.convert_column(value, None)])
        return pa.chunked_array(value.values if isinstance(value, pa.Scalar) else value)
    except _values.CONVERSION_ERRORS as error:
        raise InvalidArgument(f"{name}: {error}") from None


def _elements(values: Any, name: str) -> list[Any]:
    """Those of a list or a column: plain where that is quick and loses nothing."""
    if isinstance(values, list):
        return values
    if isinstance(values, _ARROW_LISTS) or is_arrow(values):
        column = _to_arrow(values, name)
        is_text = pa.types.is_string(column.type) or pa.types.is_large_string(column.type)
        if not (is_text or (pa.types.is_integer(column.type) and not column.null_count)):
            return list(column)
        values = column.to_numpy()
    if not hasattr(values, "__array__"):
        return list(values)
    elements = _values.to_numpy(values)
    if elements.dtype.kind in "Mm":  # tolist would make integers of nanoseconds.
        return [None if element is np.ma.masked else element for element in elements]
    return list(elements.tolist())


def _parameter(value: object, name: str) -> _native.Parameter:
    if not _is_list(value):
        return _scalar(value, name, f"{_SCALARS}, or a list of these")
    items = _elements(value, name)
    if _are_plain(items):
        return list(items)
    return [_scalar(item, f"{name}[{position}]") for position, item in enumerate(items)]


def _row(values: Iterable[Any], name: str) -> list[_native.Parameter]:
    return [
        value if type(value) in _PLAIN else _parameter(value, f"{name}[{position}]")
        for position, value in enumerate(values)
    ]


def is_ordered(values: object) -> bool:
    return isinstance(values, Iterable) and not isinstance(values, (*TEXT, Mapping, set, frozenset))


def parameters(params: Any) -> list[_native.Parameter]:
    if not isinstance(params, (list, tuple)) and not is_ordered(params):
        raise wrong_type("params", "a sequence with one value for each ?", params)
    return _row(params, "params")


def _columns(table: Any) -> list[Any] | None:
    """Those of a table, or the one that an array is. None for a sequence of rows."""
    if _frames.is_frame(table):
        return [column for _, column in table.items()]  # Its Arrow stream has the index too.
    if is_arrow(table):
        rows = _to_arrow(table, "query_params")
        return list(rows.flatten()) if pa.types.is_struct(rows.type) else [rows]
    if not hasattr(table, "__array__") or isinstance(table, np.generic):
        return None
    table = _values.to_numpy(table)
    if table.ndim == 0:
        raise InvalidArgument("query_params must have a row for each query, not be one value")
    if table.dtype.names:
        return [table[name] for name in table.dtype.names]
    return [table] if table.ndim == 1 else list(table.swapaxes(0, 1))


def _query_row(row: Any, number: int) -> list[_native.Parameter]:
    name = f"query {number}: query_params[{number}]"
    if _is_list(row) and not isinstance(row, Set):
        return _row(_elements(row, name), name)
    return [_parameter(row, name)]


def query_rows(query_params: Any) -> Sequence[Sequence[_native.Parameter]] | None:
    """A row of values for each query."""
    if query_params is None:
        return None
    if columns := _columns(query_params):
        values = [_elements(column, "query_params") for column in columns]
        rows: list[Any] = list(zip(*values, strict=True))
    elif columns is not None:
        raise InvalidArgument("query_params has no columns")
    elif is_ordered(query_params):
        rows = list(query_params)
    else:
        raise wrong_type("query_params", "a sequence or table of one row a query", query_params)
    kinds = set(map(type, rows))
    if kinds <= _PLAIN:
        return list(zip(rows, strict=True))
    if kinds <= {tuple, list} and _are_plain(itertools.chain.from_iterable(rows)):
        return rows
    return [_query_row(row, number) for number, row in enumerate(rows)]
