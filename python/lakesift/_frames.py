"""Turns a pandas frame into columns, keeping what pyarrow would drop or refuse."""

from __future__ import annotations

import contextlib
import sys
import uuid
from typing import Any

import pyarrow as pa

from lakesift import _values
from lakesift._errors import InvalidArgument, warn_caller
from lakesift._values import find_field


def _is_of_class(value: object, name: str) -> bool:
    # pandas lacks its names while another thread imports it.
    return isinstance(value, getattr(sys.modules.get("pandas"), name, ()))


def is_frame(value: object) -> bool:
    return _is_of_class(value, "DataFrame")


def is_series(value: object) -> bool:
    return _is_of_class(value, "Series")


def convert_column(column: Any, kind: pa.DataType | None) -> pa.Array:
    if column.dtype == object:
        values = column.to_numpy(copy=True)
        values[column.isna().to_numpy()] = None
        array = _values.to_array(values.tolist(), kind, nan_is_null=True)
    else:
        array = pa.array(column, from_pandas=True)
    # pandas keeps integers with gaps as floats, to which merge_schema would widen the column.
    is_integer = kind is not None and pa.types.is_integer(kind)
    if is_integer and pa.types.is_floating(array.type) and array.null_count:
        with contextlib.suppress(pa.ArrowException):
            return array.cast(pa.int64())
    return array


def _as_labels(level: Any) -> Any:
    """An unnamed index, as text if Paimon has no type for its values."""
    has_type = not level.inferred_type.startswith(("mixed", "timedelta", "period", "interval"))
    if has_type or all(isinstance(label, uuid.UUID) for label in level.dropna()):
        return level
    return level.map(str, na_action="ignore")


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
        if label not in frame.columns and (schema is None or find_field(schema, label)):
            columns[label] = _as_labels(level)
        else:
            message = "data: the frame's index is left out; give it its column's name to keep it"
            warn_caller(message)
    return columns


def columns(frame: Any, schema: pa.Schema | None) -> list[tuple[str, Any]]:
    """Each name and Series, with those of the index. ``schema`` is the table's, if there is one."""
    if not frame.columns.is_unique:
        twice = frame.columns[frame.columns.duplicated()][0]
        raise InvalidArgument(f"data: the name {twice!r} is used twice")
    index = _index_columns(frame, schema)
    own = [(str(name), frame[name]) for name in frame.columns]
    return own + [(name, level.to_series()) for name, level in index.items()]
