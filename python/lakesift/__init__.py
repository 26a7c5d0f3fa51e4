"""Filtered vector search on Apache Paimon tables.

Example::

    import lakesift

    table = lakesift.open("warehouse/shop.db/items")
    table.search(query, k=10, where="category = ? AND price < 20", params=["sandal"])
"""

from lakesift import _loader, _native  # noqa: F401 - _loader must come before _native.
from lakesift._errors import (
    Conflict,
    Corrupt,
    Error,
    InvalidArgument,
    IoError,
    NotFound,
    OutOfMemory,
    Unsupported,
)
from lakesift._filter import Filter
from lakesift._ray import RayExecutor
from lakesift._report import CheckReport, Plan, Report
from lakesift._settings import configure, stats
from lakesift._table import Table, create, open

__version__: str = _native.version()

__all__ = [
    "CheckReport",
    "Conflict",
    "Corrupt",
    "Error",
    "Filter",
    "InvalidArgument",
    "IoError",
    "NotFound",
    "OutOfMemory",
    "Plan",
    "RayExecutor",
    "Report",
    "Table",
    "Unsupported",
    "configure",
    "create",
    "open",
    "stats",
]
