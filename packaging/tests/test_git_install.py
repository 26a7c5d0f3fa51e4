"""`pip install git+file://...` of the last commit, with no conda tool and no compiler."""

import shutil
import subprocess
from pathlib import Path

import installed
from environments import OLDEST_PYTHON, new_virtualenv
from support import ROOT

TOOLS = ("cc", "c++", "gcc", "g++", "clang", "as", "ld", "make", "cmake", "ninja")


def test_command_and_python_work():
    with new_virtualenv("git", OLDEST_PYTHON) as environment:
        clone, cache = environment.folder / "clone", environment.folder / "cache"
        subprocess.run(["git", "clone", "--quiet", "--bare", ROOT, clone], check=True)
        path = environment.variables["PATH"]
        found = (shutil.which(name, path=path) for name in (*TOOLS, "micromamba", "mamba", "conda"))
        system = [*{Path(tool).resolve() for tool in found if tool}, Path("/usr/include")]
        pip = [
            environment.python,
            "-m",
            "pip",
            "install",
            "--no-cache-dir",
            f"git+{clone.as_uri()}",
        ]
        environment.run(*pip, hidden=[ROOT, *filter(Path.exists, system)], RATTLER_CACHE_DIR=cache)
        shutil.rmtree(clone)
        shutil.rmtree(cache)
        installed.check_command(environment)
        installed.check_python(environment)
