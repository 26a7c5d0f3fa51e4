"""The wheels' commands, each of which becomes the program of that name inside its package.

This module is outside lakesift, since importing that takes longer than most commands do.
"""

import importlib.util
import os
import sys
from typing import NoReturn


def _become(package: str, program: str) -> NoReturn:
    spec = importlib.util.find_spec(package)
    if spec is None or spec.origin is None:
        sys.exit(f"{program} needs the package {package}, which {sys.executable} does not find")
    file = os.path.join(os.path.dirname(spec.origin), "bin", program)
    os.execv(file, [program, *sys.argv[1:]])


def lakesift() -> NoReturn:
    if not os.environ.get("LAKESIFT_PYTHON"):  # For --ray.
        os.environ["LAKESIFT_PYTHON"] = sys.executable
    _become("lakesift", "lakesift")


def lakesift_sql() -> NoReturn:
    _become("lakesift_sql", "lakesift-sql")
