"""Turns LangChain's metadata filters into SQL. Their keys and values become only parameters."""

from __future__ import annotations

import json
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import pyarrow as pa

from lakesift._errors import InvalidArgument, wrong_type
from lakesift._langchain_columns import DocumentColumns, without_numpy

_ORDERINGS = {"$gt": ">", "$gte": ">=", "$lt": "<", "$lte": "<="}
_OPERATORS = ("$eq", "$ne", "$in", "$nin", *_ORDERINGS)
_LISTS = (list, tuple, set, frozenset)
_EXACT_IN_DOUBLE = 2**53
_MOST_DIGITS = 37  # One fewer than a DECIMAL's, as a number that rounds alike may have one more.


class Sql(NamedTuple):
    text: str
    params: tuple[object, ...] = ()


TRUE, FALSE = Sql("TRUE"), Sql("FALSE")


def sql(template: str, *parts: object) -> Sql:
    """Fills each ``{}`` with a part: an `Sql` as it is, and anything else as a parameter."""
    pieces = [part if isinstance(part, Sql) else Sql("?", (part,)) for part in parts]
    params = tuple(param for piece in pieces for param in piece.params)
    return Sql(template.format(*(piece.text for piece in pieces)), params)


def quoted(name: str) -> Sql:
    return Sql('"' + name.replace('"', '""') + '"')


def all_of(conditions: Iterable[Sql]) -> Sql:
    return _join(" AND ", conditions, TRUE)


def any_of(conditions: Iterable[Sql]) -> Sql:
    return _join(" OR ", conditions, FALSE)


def _join(operator: str, conditions: Iterable[Sql], neutral: Sql) -> Sql:
    kept = [condition for condition in conditions if condition is not neutral]
    if len(kept) < 2:
        return kept[0] if kept else neutral
    return sql(operator.join(["({})"] * len(kept)), *kept)


def to_condition(filter: object, columns: DocumentColumns) -> Sql:
    if not isinstance(filter, Mapping):
        raise wrong_type("a filter", "a dict (SQL goes in where)", filter)
    return all_of(_entry(key, value, columns) for key, value in filter.items())


def _entry(key: object, value: object, columns: DocumentColumns) -> Sql:
    if not isinstance(key, str):
        raise wrong_type("a filter's key", "a str", key)
    if key in ("$and", "$or"):
        if not isinstance(value, list | tuple):
            raise wrong_type(key, "a list of filters", value)
        return (all_of if key == "$and" else any_of)(to_condition(v, columns) for v in value)
    if key in _OPERATORS:
        raise InvalidArgument(f"{key} goes under a key, as in {{'year': {{'{key}': ...}}}}")
    tests = value if isinstance(value, Mapping) else {"$eq": value}
    if not tests:
        raise InvalidArgument(f"the filter on {key!r} has no operator")
    return all_of(_test(key, operator, operand, columns) for operator, operand in tests.items())


def _test(key: str, operator: object, operand: Any, columns: DocumentColumns) -> Sql:
    if operator not in _OPERATORS:
        raise InvalidArgument(
            f"the filter on {key!r} has the unknown operator {operator!r}: "
            f"use {', '.join(_OPERATORS)}"
        )
    name = f"{operator} on {key!r}"
    takes_list = operator in ("$in", "$nin")
    if takes_list and not isinstance(operand, _LISTS):
        raise wrong_type(name, "a list", operand)
    values = [without_numpy(value) for value in (operand if takes_list else [operand])]
    if any(isinstance(value, (*_LISTS, Mapping)) for value in values):
        raise InvalidArgument(f"{name} cannot compare with a list or a dict; $in takes a list")
    if operator in _ORDERINGS and isinstance(values[0], bool | None):
        raise wrong_type(name, "a number or a str", operand)
    if columns.has_json and key not in columns.keys:
        for value in values:
            if not _is_json_scalar(value):
                raise InvalidArgument(
                    f"{name} takes a str, a bool, None, a finite float or an int of up to "
                    f"{_MOST_DIGITS} digits, not {value!r}"
                )
    test = _compare(key, _ORDERINGS.get(operator, "IN"), values, columns)
    return sql("({}) IS NOT TRUE", test) if operator in ("$ne", "$nin") else test


def _compare(key: str, operator: str, values: Sequence[Any], columns: DocumentColumns) -> Sql:
    """`operator` is IN, where None stands for a null or missing key; or it orders by one value."""
    shared = _compare_shared(key, operator, values, columns)
    if key not in columns.keys:
        return shared
    # Documents that are older than the key's column have it in the metadata column.
    column = quoted(key)
    older = FALSE if shared is FALSE else all_of([sql("{} IS NULL", column), shared])
    return any_of([_compare_typed(column, operator, values), older])


def _compare_shared(
    key: str, operator: str, values: Sequence[Any], columns: DocumentColumns
) -> Sql:
    column, kind = quoted(columns.names.metadata), columns.metadata_type
    if columns.has_json:
        is_null = sql("{} ->> {} IS NULL", column, key)
        test = _compare_json(column, key, operator, [v for v in values if _is_json_scalar(v)])
    elif kind is None or (pa.types.is_struct(kind) and key not in kind.names):
        is_null, test = TRUE, FALSE
    else:
        item = sql("{}[{}]", column, key)
        is_null, test = sql("{} IS NULL", item), _compare_typed(item, operator, values)
    return any_of([test, is_null]) if any(value is None for value in values) else test


def _compare_typed(item: Sql, operator: str, values: Iterable[object]) -> Sql:
    given = [value for value in values if value is not None]
    if not given:
        return FALSE
    return sql(f"{{}} {operator} ({{}})", item, given if operator == "IN" else given[0])


def _compare_json(column: Sql, key: str, operator: str, values: Sequence[Any]) -> Sql:
    """A value matches only those of its own JSON type."""
    item = sql("{} -> {}", column, key)
    words = [value for value in values if isinstance(value, str | bool)]
    numbers = [v for v in values if isinstance(v, int | float) and not isinstance(v, bool)]
    tests = [_compare_numbers(item, operator, numbers)] if numbers else []
    if words and operator == "IN":
        tests.append(_compare_typed(item, "IN", [json.dumps(w, ensure_ascii=False) for w in words]))
    elif words:
        by_text = _compare_typed(sql("{} ->> {}", column, key), operator, words)
        tests.append(all_of([by_text, sql("starts_with({}, '\"')", item)]))
    return any_of(tests)


def _compare_numbers(item: Sql, operator: str, numbers: Sequence[int | float]) -> Sql:
    """Compares as DOUBLE, and by digits where that cannot tell two integers apart.

    Each cast follows the test that makes it safe, and the engine keeps that order.
    """
    double, digits = sql("CAST({} AS DOUBLE)", item), sql("CAST({} AS DECIMAL(38, 0))", item)
    large = [number for number in numbers if _is_large_integer(number)]
    tests = [_compare_typed(double, operator, (n for n in numbers if not _is_large_integer(n)))]
    if large:
        rounds_alike = _compare_typed(double, "IN", large)
        tests.append(all_of([rounds_alike, _compare_typed(digits, operator, large)]))
        if operator != "IN":
            tests.append(_compare_typed(double, operator.removesuffix("="), large))
    return all_of([sql("regexp_like({}, '^[-0-9]')", item), any_of(tests)])


def _is_large_integer(number: float) -> bool:
    return isinstance(number, int) and abs(number) >= _EXACT_IN_DOUBLE


def _is_json_scalar(value: object) -> bool:
    if isinstance(value, float):
        return math.isfinite(value)
    if isinstance(value, int):
        return bool(abs(value) < 10**_MOST_DIGITS)
    return isinstance(value, str | None)
