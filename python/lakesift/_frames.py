"""Turns a pandas frame, or one row, into Arrow, keeping what pyarrow would drop or refuse."""

from __future__ import annotations

import contextlib
import datetime as dt
import decimal
import itertools
import sys
import uuid
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import numpy.typing as npt
import pyarrow as pa

from lakesift._errors import InvalidArgument

CONVERSION_ERRORS = (pa.ArrowException, ValueError, OverflowError, TypeError)
_ANY_MAP = pa.map_(pa.string(), pa.null())  # For _with_maps, which keeps the scalars' own types.


def to_numpy(value: Any) -> npt.NDArray[Any]:
    """Whatever has ``__array__``. A tensor may have a gradient, be on a GPU, or be in bfloat16."""
    if hasattr(value, "detach") and hasattr(value, "cpu"):
        value = value.detach().cpu()
        if value.is_floating_point() and value.element_size() < 4:
            value = value.float()
    return np.asanyarray(value)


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
    ids = [None if value is None else uuid.UUID(str(value)).bytes for value in values]
    return pa.ExtensionArray.from_storage(pa.uuid(), pa.array(ids, pa.binary(16)))


def _convert_objects(column: Any, kind: pa.DataType | None) -> pa.Array | None:
    """A column of Python objects whose type pyarrow cannot infer, or None for any other."""
    if column.dtype != object:
        return None
    present = column.dropna()
    first = present.iloc[0] if len(present) else None
    has_maps = kind is not None and _holds_map(kind)
    is_matrix = isinstance(first, np.ndarray) and first.ndim > 1
    if not (has_maps or is_matrix or isinstance(first, uuid.UUID)):
        return None
    values = [None if absent else v for v, absent in zip(column, column.isna(), strict=True)]
    if has_maps:
        return _with_maps(values, kind)
    if is_matrix:
        return pa.array([None if value is None else list(value) for value in values])
    return _uuids(values)


def _is_pairs(value: object) -> bool:
    return isinstance(value, list) and all(isinstance(p, tuple) and len(p) == 2 for p in value)


def convert_column(column: Any, kind: pa.DataType | None) -> pa.Array:
    if (array := _convert_objects(column, kind)) is not None:
        return array
    try:
        array = pa.array(column, from_pandas=True)
    except CONVERSION_ERRORS:
        # As to_pandas gives a map whose keys and values differ in type.
        if not all(map(_is_pairs, column.dropna())):
            raise
        return _with_maps(list(column), _ANY_MAP)
    # pandas keeps integers with gaps as floats, to which merge_schema would widen the column.
    is_integer = kind is not None and pa.types.is_integer(kind)
    if is_integer and pa.types.is_floating(array.type) and array.null_count:
        with contextlib.suppress(pa.ArrowException):
            return array.cast(pa.int64())
    return array


def _one_list(items: pa.Array) -> pa.Array:
    return pa.ListArray.from_arrays(pa.array([0, len(items)], pa.int32()), items)


def _one_value(value: Any, kind: pa.DataType | None) -> pa.Array:
    """An array of that one value. Unlike in a frame, NaN is a value."""
    pandas = sys.modules.get("pandas")
    if value is None or (pandas is not None and (value is pandas.NA or value is pandas.NaT)):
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
            array = np.asanyarray(value)
            if array.ndim == 0:
                return pa.array(array.reshape(1))
            return _one_list(pa.array(array if array.ndim == 1 else list(array)))
    return pa.array([value])


def _as_labels(level: Any) -> Any:
    """An unnamed index, as text if Paimon has no type for its values."""
    has_type = not level.inferred_type.startswith(("mixed", "timedelta", "period", "interval"))
    if has_type or all(isinstance(label, uuid.UUID) for label in level.dropna()):
        return level
    return level.map(str, na_action="ignore")


def _find_field(schema: pa.Schema | None, name: object) -> pa.Field | None:
    """As the engine matches names: exactly, or else ignoring case."""
    similar = [field for field in schema or () if field.name.lower() == str(name).lower()]
    return min(similar, key=lambda field: field.name != name, default=None)


def _index_columns(frame: Any, schema: pa.Schema | None) -> dict[str, Any]:
    """The levels of the index that hold data, by the names that their columns get."""
    columns = {}
    for position, name in enumerate(frame.index.names):
        level = frame.index.get_level_values(position)
        if name is not None and name not in frame.columns:
            columns[str(name)] = level
            continue
        # Integers only number the rows, as they do after a frame has been filtered.
        if level.inferred_type in ("integer", "empty") or (
            name is not None and level.equals(frame.set_index(name).index)
        ):
            continue
        is_alone = frame.index.nlevels == 1 and "index" not in frame.columns
        label = "index" if is_alone else f"level_{position}"
        if label not in frame.columns and (schema is None or _find_field(schema, label)):
            columns[label] = _as_labels(level)
        else:
            message = "data: the frame's index is left out; give it its column's name to keep it"
            warnings.warn(message, UserWarning, stacklevel=5)
    return columns


def to_arrow(frame: Any, schema: pa.Schema | None, types: Mapping[str, str]) -> pa.Table:
    """``schema`` is that of the table to write to, if any, and ``types`` are the caller's."""
    if not frame.columns.is_unique:
        twice = frame.columns[frame.columns.duplicated()][0]
        raise InvalidArgument(f"data: the name {twice!r} is used twice")
    index = _index_columns(frame, schema)
    columns = [(str(name), frame[name]) for name in frame.columns]
    columns += [(name, level.to_series()) for name, level in index.items()]
    maps = {name.lower() for name, kind in types.items() if kind.strip().upper().startswith("MAP")}
    arrays = []
    for name, column in columns:
        field = _find_field(schema, name)
        declared = _ANY_MAP if name.lower() in maps else None
        try:
            arrays.append(convert_column(column, declared if field is None else field.type))
        except CONVERSION_ERRORS as error:
            raise InvalidArgument(f"data, column {name}: {error}") from None
    return pa.Table.from_arrays(arrays, [name for name, _ in columns])


def to_row(values: Mapping[str, object], schema: pa.Schema) -> pa.Table:
    """``schema`` is that of the table to write to."""
    arrays = []
    for name, value in values.items():
        field = _find_field(schema, name)
        try:
            name.encode()  # A lone surrogate is refused here, with the column's name.
            arrays.append(_one_value(value, None if field is None else field.type))
        except CONVERSION_ERRORS as error:
            raise InvalidArgument(f"values, column {name}: {error}") from None
    return pa.Table.from_arrays(arrays, list(values))
