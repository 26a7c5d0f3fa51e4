"""The C interface, from a program that a C compiler builds against the shared library."""

import subprocess
import sys
from pathlib import Path

from support import HANG, ROOT


def test_c_program(tmp_path):
    loaded = Path("/proc/self/maps").read_text().split()
    library = Path(next(word for word in loaded if "/liblakesift.so" in word))
    program = tmp_path / "c_api_test"
    build = [next(Path(sys.prefix).glob("bin/*-linux-gnu-gcc")), ROOT / "tests/c/c_api_test.c"]
    build += ["-std=c99", "-pedantic", "-Wall", "-Werror", f"-I{ROOT / 'include'}", "-o", program]
    build += [library, f"-Wl,-rpath,{library.parent}", "-Wl,--allow-shlib-undefined"]
    for command in (build, [program, tmp_path]):
        done = subprocess.run(command, capture_output=True, text=True, timeout=HANG)
        assert done.returncode == 0, done.stderr
