"""SQL with vector, text and hybrid search on a Paimon warehouse. Errors are lakesift's."""

import os
import weakref
from collections.abc import Mapping, Sequence
from ctypes import byref, c_bool, c_char_p, c_void_p
from typing import Any

import pyarrow as pa

import lakesift
from lakesift_sql import _library
from lakesift_sql._parameters import as_row

__all__ = ["Connection", "connect"]


def connect(
    warehouse: str | os.PathLike[str] | None = None,
    *,
    storage: Mapping[str, str] | None = None,
    catalog: Mapping[str, str] | None = None,
) -> "Connection":
    """Starts a session, in which `db.items` is the table at `warehouse/db.db/items`.

    `storage` takes Paimon's keys, such as `s3.endpoint`. With `catalog`, the options of a REST
    catalog, `db.items` is its table of that name, and `warehouse` is its option of that name.
    """
    return Connection(warehouse, storage=storage, catalog=catalog)


class Connection:
    """A session, with its own settings, views and registered data. Threads may share it."""

    def __init__(
        self,
        warehouse: str | os.PathLike[str] | None = None,
        *,
        storage: Mapping[str, str] | None = None,
        catalog: Mapping[str, str] | None = None,
    ) -> None:
        root = os.fspath(warehouse) if isinstance(warehouse, os.PathLike) else warehouse
        if root is None and catalog:
            root = ""
        options = (*_options(storage, "a storage option"), *_options(catalog, "a catalog option"))
        self._handle = c_void_p()
        self._process = os.getpid()
        _library.check(_library.connect(_encode(root, "warehouse"), *options, byref(self._handle)))
        # At exit a daemon thread may still be running a statement.
        closer = weakref.finalize(self, _close, self._handle, self._process)
        closer.atexit = False  # type: ignore[misc]  # The stubs miss that it is a property.

    def register(self, name: str, data: Any) -> None:
        """Makes `data` a table of this session, in place of any earlier one of that name.

        `data` is anything with `__arrow_c_stream__`, such as a pyarrow table or a pandas frame.
        It is read now.
        """
        if not hasattr(data, "__arrow_c_stream__"):
            raise lakesift.InvalidArgument(
                f"data must have __arrow_c_stream__, which {type(data).__name__} lacks"
            )
        capsule = data.__arrow_c_stream__()
        stream = _library.stream_in(capsule)
        _library.check(_library.register(self._session(), _encode(name, "name"), stream))

    def sql(self, text: str, params: Sequence[Any] = ()) -> pa.Table:
        """Runs one statement. KeyboardInterrupt cancels it.

        `params` has a value for each `?` of the text, or for `$1`, `$2` and so on.
        """
        query, rows, done = c_void_p(), _library.Stream(), c_bool(False)
        session, statement, values = self._session(), _encode(text, "text"), as_row(params)
        if values is None:
            _library.check(_library.start(session, statement, byref(query)))
        else:
            capsule = values.__arrow_c_stream__()
            stream = _library.stream_in(capsule)
            _library.check(_library.start_with_params(session, statement, stream, byref(query)))
        try:
            while not done:
                _library.check(_library.advance(query, byref(rows), byref(done)))
        finally:
            _library.finish(query)
        return pa.RecordBatchReader.from_stream(rows).read_all()

    def _session(self) -> c_void_p:
        if os.getpid() != self._process:
            raise lakesift.InvalidArgument("a connection does not survive a fork; connect again")
        return self._handle


def _close(handle: c_void_p, process: int) -> None:
    # A forked child lacks the threads that closing waits for.
    if os.getpid() == process:
        _library.close(handle)


def _options(options: Mapping[str, str] | None, name: str) -> tuple[object, int]:
    """An array of keys and values in turn, and the number of pairs."""
    pairs = (options or {}).items()
    texts = [_encode(text, name) for pair in pairs for text in pair]
    return (c_char_p * len(texts))(*texts), len(pairs)


def _encode(text: object, name: str) -> bytes:
    if not isinstance(text, str):
        raise lakesift.InvalidArgument(f"{name} must be a string, not {type(text).__name__}")
    if "\0" in text:
        raise lakesift.InvalidArgument(f"{name} cannot hold a NUL character")
    try:
        return text.encode()
    except UnicodeEncodeError as error:
        raise lakesift.InvalidArgument(f"{name} is not valid Unicode: {error}") from None
