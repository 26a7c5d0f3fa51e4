"""The C interface, from a program that a C compiler builds against the shared library."""

import subprocess

import pytest

from support import HANG, ROOT, build_program


@pytest.mark.parametrize("source", ["c_api_test.c", "search_forms_test.c"])
def test_c_program(source, tmp_path):
    program = build_program(ROOT / "tests/c" / source, tmp_path)
    done = subprocess.run([program, tmp_path], capture_output=True, text=True, timeout=HANG)
    assert done.returncode == 0, done.stderr
