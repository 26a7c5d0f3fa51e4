"""A statement's parameters, as the one row of Arrow data that the Rust library reads."""

import uuid
from collections.abc import Mapping, Set, Sized
from decimal import Decimal
from typing import Any

import pyarrow as pa

import lakesift

_BIGINT = range(-(2**63), 2**63)


def as_row(params: Any) -> pa.RecordBatch | None:
    """None if there are no parameters."""
    if not isinstance(params, Sized) or isinstance(params, str | bytes | Mapping | Set):
        raise lakesift.InvalidArgument(f"params must be a sequence, not {type(params).__name__}")
    columns = {}
    for number, value in enumerate(params, 1):  # type: ignore[var-annotated, arg-type]
        try:
            columns[str(number)] = pa.array([_plain(value)])
        except (pa.ArrowException, OverflowError, TypeError, ValueError) as error:
            raise lakesift.InvalidArgument(f"parameter {number} has no SQL type: {error}") from None
    return pa.record_batch(columns) if columns else None


def _plain(value: Any) -> Any:
    if isinstance(value, pa.Array | pa.ChunkedArray):
        return value.to_pylist()
    if hasattr(value, "tolist") and getattr(value, "ndim", 0) > 0:
        return value.tolist()
    if isinstance(value, list | tuple | range | Set):
        return [_plain(item) for item in value]
    if isinstance(value, uuid.UUID):
        return str(value)
    if type(value) is int and value not in _BIGINT:
        return Decimal(value)
    return value
