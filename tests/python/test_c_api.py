"""The C interface, from a program that a C compiler builds against the shared library."""

import subprocess

from support import HANG, ROOT, build_program


def test_c_program(tmp_path):
    program = build_program(ROOT / "tests/c/c_api_test.c", tmp_path)
    done = subprocess.run([program, tmp_path], capture_output=True, text=True, timeout=HANG)
    assert done.returncode == 0, done.stderr
