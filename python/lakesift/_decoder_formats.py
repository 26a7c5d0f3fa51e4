"""The calls into the libraries of Vortex and Lance. Each is imported when it is first needed."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import pyarrow as pa

from lakesift._decoder_store import LoopbackStore

_CLIENT_OPTIONS = {
    "allow_http": "true",
    # The store has no TLS. Without this, the client fails on a system that has no certificates.
    "allow_invalid_certificates": "true",
    # The engine has its own limits and retries for the storage behind the store.
    "timeout": "24h",
}


@dataclass(eq=False)
class Reader:
    """One column of one file."""

    rows: int
    names: list[str]  # Of all the file's columns.
    read: Callable[[int, int], pa.Table]  # Takes a half-open range of rows.


class Library(Protocol):
    name: str  # With its version, since a newer one may read what this one cannot.

    def open(self, file: str, column: str) -> Reader:
        """`file` is a name in the store. It may lack the column, which is then not read."""


class Vortex:
    def __init__(self, store: LoopbackStore) -> None:
        import vortex
        from vortex.store import HTTPStore

        self.name = f"vortex-data {vortex.__version__}"
        self._open = vortex.open
        self._store = HTTPStore(f"{store.endpoint}/{store.folder}", client_options=_CLIENT_OPTIONS)

    def open(self, file: str, column: str) -> Reader:
        opened = self._open(file, store=self._store, without_segment_cache=True)

        def read(begin: int, end: int) -> pa.Table:
            rows = opened.to_repeated_scan([column]).execute(row_range=(begin, end))
            return rows.to_arrow().read_all()

        return Reader(len(opened), opened.dtype.to_arrow_schema().names, read)


class Lance:
    def __init__(self, store: LoopbackStore) -> None:
        import lance.file

        self.name = f"pylance {lance.__version__}"
        # Given keys and a region, it looks for neither. The store ignores them.
        options = _CLIENT_OPTIONS | {
            "aws_endpoint": store.endpoint,
            "aws_region": "local",
            "aws_access_key_id": "unused",
            "aws_secret_access_key": "unused",
        }
        self._session = lance.file.LanceFileSession(f"s3://{store.folder}", storage_options=options)

    def open(self, file: str, column: str) -> Reader:
        whole = self._session.open_reader(file)
        names = whole.metadata().schema.names
        # It takes a path to a field, in which a name may be quoted.
        path = column if column.isidentifier() else "`" + column.replace("`", "``") + "`"
        opened = self._session.open_reader(file, [path]) if column in names else whole

        def read(begin: int, end: int) -> pa.Table:
            return opened.read_range(begin, end - begin, batch_size=end - begin).to_table()

        return Reader(whole.num_rows(), names, read)


LIBRARIES: dict[str, Callable[[LoopbackStore], Library]] = {"vortex": Vortex, "lance": Lance}
