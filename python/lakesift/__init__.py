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
from lakesift._ray import RayExecutor
from lakesift._report import CheckReport, Plan, Report
from lakesift._table import Filter, Table, create, open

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
]


def configure(threads: int | None = None, cache_bytes: int | None = None) -> dict[str, int]:
    """Changes the settings that are given, for the whole process, and returns those in force.

    Args:
        threads: The most threads that work on one call. At first ``LAKESIFT_THREADS``, else the
            usable cores.
        cache_bytes: The memory for decoded files; 0 caches nothing. At first
            ``LAKESIFT_CACHE_BYTES``, else a third of the machine's.
    """
    threads, cache_bytes = _native.configure(threads, cache_bytes)
    return {"threads": threads, "cache_bytes": cache_bytes}
