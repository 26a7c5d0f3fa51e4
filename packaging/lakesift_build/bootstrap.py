"""Installs micromamba for the Makefile, on a machine that has only python3.

    python3 -m lakesift_build.bootstrap PREFIX

Whatever python3 the system has runs this, so even Python 3.6 must get as far as the check.
"""

import importlib.util
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from lakesift_build.host import check_platform

RATTLER = "py-rattler>=0.20,<0.31"
OLDEST_PYTHON = (3, 9)  # Of those releases of py-rattler.


def _python_with_pip(scratch: Path) -> str:
    if importlib.util.find_spec("pip"):
        return sys.executable
    if not importlib.util.find_spec("ensurepip"):
        sys.exit("lakesift needs micromamba, mamba or conda, or else a python3 with pip or venv")
    subprocess.run([sys.executable, "-m", "venv", scratch / "venv"], check=True)
    return str(scratch / "venv/bin/python")


def main(prefix: str) -> int:
    check_platform()
    if sys.version_info < OLDEST_PYTHON:
        sys.exit("lakesift needs micromamba, mamba or conda, or else a python3 of 3.9 or later")
    with tempfile.TemporaryDirectory() as scratch:
        python, packages = _python_with_pip(Path(scratch)), f"{scratch}/packages"
        pip = [python, "-m", "pip", "install", "--only-binary=:all:", "--target", packages, RATTLER]
        done = subprocess.run(pip, capture_output=True, text=True)
        if done.returncode != 0:
            cause = done.stderr.strip().rpartition("\n")[2]
            sys.exit(f"lakesift cannot get py-rattler by pip: check the network ({cause})")
        path = os.pathsep.join([packages, str(Path(__file__).resolve().parents[1])])
        create = [python, "-m", "lakesift_build.conda", prefix, "micromamba"]
        return subprocess.run(create, env=os.environ | {"PYTHONPATH": path}).returncode


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
