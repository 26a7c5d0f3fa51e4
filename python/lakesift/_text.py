"""Turns the arguments of a search by keywords into those that the extension takes."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

import pyarrow as pa

from lakesift._errors import InvalidArgument, wrong_type
from lakesift._parameters import is_ordered

Texts: TypeAlias = str | Iterable[str]
Weights: TypeAlias = Iterable[float] | Mapping[str, float]

_ROUTES = ("vector", "text")


def _encoded(text: object, name: str, expected: str = "a str") -> bytes:
    if isinstance(text, pa.Scalar):
        text = text.as_py()
    if not isinstance(text, str):
        raise wrong_type(name, expected, text)
    return text.encode(errors="surrogatepass")  # The engine reads what is not UTF-8 as a space.


def queries(text: Any) -> bytes | list[bytes]:
    """One query, or a list for a batch."""
    if getattr(text, "ndim", None) == 0 and hasattr(text, "item"):
        text = text.item()
    if hasattr(text, "columns"):  # A frame would give its columns' names.
        raise wrong_type("text", "one column of a table", text)
    if not is_ordered(text):
        return _encoded(text, "text", "a str, or a sequence of them for a batch")
    return [_encoded(item, f"text[{position}]") for position, item in enumerate(text)]


def weights(given: Any) -> tuple[object, ...]:
    """The weights of the vector route and of the text route. One that a mapping lacks is 1."""
    if hasattr(given, "keys"):  # A pandas Series too, whose order must not count.
        given = dict(given)
        for key in given:
            if key not in _ROUTES:
                raise InvalidArgument(f"weights has the key {key!r}; use 'vector' and 'text'")
        return tuple(given.get(route, 1.0) for route in _ROUTES)
    if not is_ordered(given) or getattr(given, "ndim", None) == 0:
        raise wrong_type("weights", "a pair (vector, text), or a dict with those keys", given)
    pair = tuple(given)
    if len(pair) != len(_ROUTES):
        raise InvalidArgument(f"weights must have two values, (vector, text), not {len(pair)}")
    return pair
