"""The C interface, from a program that a C compiler builds against the shared library."""

import importlib.metadata
import subprocess

import pytest

from support import HANG, ROOT, build_program


@pytest.mark.parametrize("source", ["c_api_test.c", "search_forms_test.c"])
def test_c_program(source, tmp_path):
    program = build_program(ROOT / "tests/c" / source, tmp_path)
    done = subprocess.run([program, tmp_path], capture_output=True, text=True, timeout=HANG)
    assert done.returncode == 0, done.stderr


def test_text_search(tmp_path, monkeypatch):
    monkeypatch.delenv("LAKESIFT_TEXT_LIBRARY", raising=False)
    package = importlib.metadata.distribution("paimon-ftindex")
    library = package.locate_file("paimon_ftindex/libpaimon_ftindex_ffi.so")
    command = [build_program(ROOT / "tests/c/text_test.c", tmp_path), tmp_path, library]
    done = subprocess.run(command, capture_output=True, text=True, timeout=HANG)
    assert done.returncode == 0, done.stderr
