"""The exceptions that lakesift raises, and its warnings."""

import json
import logging
import re
import warnings

# What a terminal would obey: C0, DEL, C1, line separators and the marks that reorder text.
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def _printable(text: str) -> str:
    return _CONTROL.sub(lambda found: json.dumps(found[0])[1:-1], text)


def inform(text: str) -> None:
    logging.getLogger("lakesift").info("%s", _printable(text))


def warn(text: str) -> None:
    # Level 2 is the function of this package that called the engine, and 3 is its caller.
    warnings.warn(_printable(text), UserWarning, stacklevel=3)


class Error(Exception):
    """The base of lakesift's errors. The message names the column, row, position or file."""

    __module__ = "lakesift"

    def __str__(self) -> str:
        """Escapes control characters, which a table's names may hold. ``args`` keeps them."""
        return _printable(super().__str__())


class InvalidArgument(Error, ValueError):
    """The call is wrong: an unknown column, a bad predicate, a query of another length."""

    __module__ = "lakesift"


class NotFound(Error):
    """There is no such table, snapshot, tag, branch or file."""

    __module__ = "lakesift"


class Corrupt(Error):
    """A file of the table is missing or damaged."""

    __module__ = "lakesift"


class Unsupported(Error):
    """The table is valid Paimon, but uses something that lakesift does not handle."""

    __module__ = "lakesift"


class Conflict(Error):
    """Another commit changed the same rows, and nothing was committed."""

    __module__ = "lakesift"


class IoError(Error):
    """The file system failed."""

    __module__ = "lakesift"


class OutOfMemory(Error, MemoryError):
    """Memory or address space ran out. The message gives the settings and limits in force."""

    __module__ = "lakesift"


class WrongType(InvalidArgument, TypeError):
    """An argument has a Python type that the call does not take."""


def wrong_type(name: str, expected: str, value: object) -> WrongType:
    return WrongType(f"{name} must be {expected}, not {type(value).__name__}")
