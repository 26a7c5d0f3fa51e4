"""What concerns the whole process rather than one table."""

import contextlib
import os
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from lakesift import _convert, _native, _progress

_OWN_FOLDER = str(Path(__file__).parents[1])  # The one that has this package.


def configure(
    threads: int | None = None,
    cache_bytes: int | None = None,
    *,
    cache_dir: str | os.PathLike[str] | None = None,
    cache_dir_bytes: int | None = None,
    progress: _progress.Progress | None = None,
) -> dict[str, Any]:
    """Changes the settings that are given, for the whole process, and returns those in force.

    Args:
        threads: The most threads that work on one call. At first ``LAKESIFT_THREADS``, else the
            usable cores.
        cache_bytes: The memory for decoded files; 0 caches nothing. At first
            ``LAKESIFT_CACHE_BYTES``, else a third of the machine's.
        cache_dir: A directory in which this user's processes keep what they read from S3; ``""``
            for none. At first ``LAKESIFT_CACHE_DIR``.
        cache_dir_bytes: The most that they keep there. At first ``LAKESIFT_CACHE_DIR_BYTES``, else
            10 GB.
        progress: ``"auto"``, as at first, shows a bar for a long call in a terminal or a notebook.
            True always shows one, and False never. A function is called instead, with the stage,
            the work done and its total, which is 0 if unknown.

    Returns:
        ``threads`` and ``cache_bytes``; with a disk cache, ``cache_dir`` and ``cache_dir_bytes``.
    """
    reports = None if progress is None else _progress.checked(progress)
    given = None if cache_dir is None else _convert.path(cache_dir, "cache_dir")
    threads, cache_bytes, directory, directory_bytes = _native.configure(
        threads, cache_bytes, given, cache_dir_bytes
    )
    if reports is not None:
        _progress.choose(reports)
    settings: dict[str, Any] = {"threads": threads, "cache_bytes": cache_bytes}
    if directory:
        settings |= {"cache_dir": os.fsdecode(directory), "cache_dir_bytes": directory_bytes}
    return settings


def stats() -> dict[str, int]:
    """Returns what this process has done since it started. Ray's workers count their own work.

    Returns:
        ``queries``, where each vector of a batch counts; ``cache_hits`` and ``cache_misses``;
        ``disk_cache_hits`` and ``disk_cache_misses``; ``requests`` to S3, of which ``retries``, and
        ``bytes_downloaded``. ``cache_bytes`` and ``disk_cache_bytes`` are what is in use now.
    """
    return _native.stats()


def _resolved(paths: Iterable[object]) -> Iterator[Path]:
    for path in paths:
        with contextlib.suppress(OSError):  # The working directory may have been deleted.
            if isinstance(path, str):
                yield Path(os.path.realpath(path))


def _package_folders() -> list[Path]:
    """sys.path, less the working directory and the script's folder, unless lakesift is there.

    A lance.py there is the user's, and may be this very script: it must not be run.
    """
    users = {*_resolved([os.curdir]), *(script.parent for script in _resolved(sys.argv[:1]))}
    users -= set(_resolved([_OWN_FOLDER]))
    return [folder for folder in _resolved(sys.path) if folder not in users]


def _decode_with_this_python(folders: list[Path]) -> None:
    """Has the engine run lakesift._decoder with the packages that this process can import."""
    start = "import sys; sys.path[:] = sys.argv[1:]; from lakesift._decoder import main; main()"
    words: list[str | Path] = [sys.executable, "-P", "-c", start, *folders]
    _native.set_decoder_command([os.fsencode(word) for word in words])


def _name_text_library(folders: list[Path]) -> None:
    """Tells the engine where paimon-ftindex is, or else where pip would put it. Loads nothing."""
    file = "paimon_ftindex/libpaimon_ftindex_ffi.so"
    installed = filter(os.path.exists, (f"{folder}/{file}" for folder in folders))
    _native.set_text_library(os.fsencode(next(installed, f"{_OWN_FOLDER}/{file}")))


_folders = _package_folders()
_name_text_library(_folders)
# In a frozen application, sys.executable is the application.
if sys.executable and not getattr(sys, "frozen", False):
    _decode_with_this_python(_folders)
