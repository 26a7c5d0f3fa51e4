"""The wheels' commands, each of which becomes the program of that name inside its package.

This module is outside lakesift, since importing that takes longer than most commands do.
"""

import importlib.util
import os
import sys
from typing import NoReturn


def _folder(package: str) -> str:
    spec = importlib.util.find_spec(package)
    if spec is None or spec.origin is None:
        sys.exit(f"lakesift: {sys.executable} does not find the package {package}")
    return os.path.dirname(spec.origin)


def _become(package: str, program: str) -> NoReturn:
    file = os.path.join(_folder(package), "bin", program)
    if not os.environ.get("LAKESIFT_PYTHON"):  # For what the extras install.
        os.environ["LAKESIFT_PYTHON"] = sys.executable
    try:
        os.execv(file, [program, *sys.argv[1:]])
    except OSError as error:
        sys.exit(f"lakesift: cannot run {file}: {error.strerror}")


def lakesift() -> NoReturn:
    _become("lakesift", "lakesift")


def lakesift_sql() -> NoReturn:
    # The engine is in the other package, which an installer may have put elsewhere.
    folders = (os.path.join(_folder("lakesift"), "lib"), os.environ.get("LD_LIBRARY_PATH"))
    os.environ["LD_LIBRARY_PATH"] = os.pathsep.join(filter(None, folders))
    _become("lakesift_sql", "lakesift-sql")
