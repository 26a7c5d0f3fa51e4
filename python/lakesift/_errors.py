"""The exceptions that lakesift raises, and its warnings."""

import inspect
import logging
import warnings

from lakesift import _native

_LOGGER = logging.getLogger("lakesift")
_LOGGER.addHandler(logging.NullHandler())  # Silent until the program sets logging up.


def printable(text: str) -> str:
    """Escapes control characters, with JSON's short forms. A path's lone surrogates are kept."""
    encoded = text.replace("\b", r"\b").replace("\f", r"\f").encode(errors="surrogatepass")
    return _native.escape_controls(encoded).decode(errors="surrogatepass")


def inform(text: str) -> None:
    _LOGGER.info("%s", printable(text))


def log_warning(text: str) -> None:
    _LOGGER.warning("%s", printable(text))


def warn(text: str) -> None:
    log_warning(text)
    # Level 2 is the function of this package that called the engine, and 3 is its caller.
    warnings.warn(printable(text), UserWarning, stacklevel=3)


def warn_caller(text: str) -> None:
    """Warns at the line that called this package, however deep in it this is."""
    level, frame = 1, inspect.currentframe()
    while frame is not None and frame.f_globals.get("__package__") == __package__:
        level, frame = level + 1, frame.f_back
    warnings.warn(text, UserWarning, stacklevel=level)


class Error(Exception):
    """The base of lakesift's errors. The message names the column, row, position or file."""

    __module__ = "lakesift"

    def __str__(self) -> str:
        """Escapes control characters, which a table's names may hold. ``args`` keeps them."""
        return printable(super().__str__())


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
