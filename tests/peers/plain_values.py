"""Arrow values as JSON values that keep their order and every digit.

Dates, times and timestamps are counts of days, milliseconds and nanoseconds. A decimal is its
unscaled integer, bytes are hexadecimal, a struct is a list and a map is a list of pairs.
"""

from decimal import Context, Decimal

import pyarrow as pa

NANOS = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}
EXACT = Context(prec=38)


def is_list(kind):
    return pa.types.is_list(kind) or pa.types.is_fixed_size_list(kind)


def is_bytes(kind):
    return pa.types.is_binary(kind) or pa.types.is_large_binary(kind)


def from_scalar(scalar):
    kind = scalar.type
    if not scalar.is_valid:
        return None
    if pa.types.is_timestamp(kind):
        return scalar.value * NANOS[kind.unit]
    if pa.types.is_temporal(kind):
        return scalar.value
    if pa.types.is_decimal(kind):
        return int(scalar.as_py().scaleb(kind.scale, EXACT))
    if is_bytes(kind):
        return scalar.as_py().hex()
    if pa.types.is_struct(kind):
        return [from_scalar(scalar[i]) for i in range(kind.num_fields)]
    if pa.types.is_map(kind) or is_list(kind):
        return [from_scalar(element) for element in scalar.values]
    return scalar.as_py()


def for_arrow(value, kind):
    """What pyarrow takes for a plain value of a type."""
    if value is None:
        return None
    if pa.types.is_timestamp(kind):
        return value // NANOS[kind.unit]
    if pa.types.is_decimal(kind):
        return Decimal(value).scaleb(-kind.scale, EXACT)
    if is_bytes(kind):
        return bytes.fromhex(value)
    if pa.types.is_struct(kind):
        return {f.name: for_arrow(part, f.type) for f, part in zip(kind, value, strict=True)}
    if pa.types.is_map(kind):
        return [(for_arrow(k, kind.key_type), for_arrow(v, kind.item_type)) for k, v in value]
    if is_list(kind):
        return [for_arrow(element, kind.value_type) for element in value]
    return value


def to_scalar(value, kind):
    return pa.scalar(for_arrow(value, kind), kind)


def from_table(table):
    columns = [[from_scalar(scalar) for scalar in column] for column in table.columns]
    return [dict(zip(table.column_names, row, strict=True)) for row in zip(*columns, strict=True)]


def to_table(rows, schema):
    columns = [pa.array([for_arrow(row[f.name], f.type) for row in rows], f.type) for f in schema]
    return pa.Table.from_arrays(columns, schema=schema)
