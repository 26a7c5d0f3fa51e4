"""Loads the native module, unless its Arrow would clash with pyarrow's, and crash the process."""

import importlib
from pathlib import Path

import pyarrow as pa

_PACKAGE = Path(__file__).parent


def _check_pyarrow(built_for: str) -> None:
    folder = Path(pa.__file__).parent
    if any(folder.glob("libarrow.so*")):
        raise ImportError(
            f"this lakesift cannot share a process with the pyarrow in {folder}, which brings its "
            f"own Arrow, as PyPI's does. Use lakesift's wheel, or conda-forge's pyarrow {built_for}"
        )
    if not pa.cpp_version.startswith(f"{built_for}."):
        raise ImportError(
            f"this lakesift was built for Arrow {built_for}, but pyarrow uses Arrow "
            f"{pa.cpp_version}. Use lakesift's wheel, or build it again in this environment"
        )


# The wheel has an Arrow of its own there, under private names. Other installs share pyarrow's.
if not (_PACKAGE / "lib").is_dir():
    _check_pyarrow((_PACKAGE / "arrow-version.txt").read_text().strip())
try:
    importlib.import_module("lakesift._native")
except ImportError as error:
    error.add_note("lakesift needs the versions of the libraries that it was built with.")
    raise
