"""Loads the native module, unless that would bring a second Arrow into the process, and crash."""

import importlib
from pathlib import Path

import pyarrow as pa

_BUILT_FOR = Path(__file__).with_name("arrow-version.txt").read_text().strip()


def _check_pyarrow() -> None:
    folder = Path(pa.__file__).parent
    if any(folder.glob("libarrow.so*")):
        raise ImportError(
            f"lakesift cannot share a process with the pyarrow in {folder}, which brings its own "
            f"Arrow, as PyPI's does. Use conda-forge's pyarrow {_BUILT_FOR}"
        )
    if not pa.cpp_version.startswith(f"{_BUILT_FOR}."):
        raise ImportError(
            f"lakesift was built for Arrow {_BUILT_FOR}, but pyarrow uses Arrow {pa.cpp_version}. "
            "Build lakesift again in this environment"
        )


_check_pyarrow()
try:
    importlib.import_module("lakesift._native")
except ImportError as error:
    error.add_note("lakesift needs the versions of the libraries that it was built with.")
    raise
