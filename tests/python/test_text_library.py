"""Where Paimon's full-text library is looked for, and what works without it."""

import importlib.util
import json
import os
import subprocess
import tomllib
from importlib import metadata
from pathlib import Path

import pytest

from support import HANG, ROOT, build_program, cli, run_python
from text_guide import BEST, NEAREST, PATH, VECTOR, K

FILE = "libpaimon_ftindex_ffi.so"
INSTALLED = Path(importlib.util.find_spec("paimon_ftindex").origin).with_name(FILE)
PRINT_LOADED = f"""
    import sys, lakesift
    def loaded():
        return {{word for word in open("/proc/self/maps").read().split() if "{FILE}" in word}}
    assert not loaded() and "paimon_ftindex" not in sys.modules
    table = lakesift.open(sys.argv[1])
    table.search({VECTOR})
    assert not loaded()
    assert table.search(k={K}, text="winter")["id"].to_pylist() == {BEST["winter"]}
    print(*loaded())
"""


def install_copy(folder):
    file = folder / "paimon_ftindex" / FILE
    file.parent.mkdir()
    file.write_bytes(INSTALLED.read_bytes())
    return file


def test_python_loads_the_first_on_its_path_and_only_for_text(tmp_path):
    file = install_copy(tmp_path)
    assert run_python(PRINT_LOADED, PATH, env={"PYTHONPATH": str(tmp_path)}) == str(file)


def test_the_working_directory_is_not_searched(tmp_path, monkeypatch):
    (tmp_path / "paimon_ftindex").mkdir()
    for folder in (tmp_path, tmp_path / "paimon_ftindex"):
        (folder / FILE).write_text("not a library")
    monkeypatch.chdir(tmp_path)
    assert run_python(PRINT_LOADED, PATH) == str(INSTALLED.resolve())
    assert str(BEST["winter"][0]) in cli("search", PATH, "--text", "winter").stdout


def test_the_variable_comes_first(tmp_path):
    file = str(install_copy(tmp_path))
    assert run_python(PRINT_LOADED, PATH, env={"LAKESIFT_TEXT_LIBRARY": file}) == file


def test_without_it_only_text_fails(tmp_path, monkeypatch):
    monkeypatch.setenv("LAKESIFT_TEXT_LIBRARY", str(tmp_path / "none.so"))
    code = f"""
        import sys, lakesift
        table = lakesift.open(sys.argv[1])
        assert table.search({VECTOR}, {K}, exact=True)["id"].to_pylist() == {NEAREST}
        table.info()
        try:
            table.search(text="winter")
        except lakesift.Unsupported as error:
            print(error)
    """
    cli("search", PATH, "--vector", json.dumps(VECTOR))
    for error in (run_python(code, PATH), cli("search", PATH, "--text", "a", status=1).stderr):
        assert "pip install 'lakesift[text]'" in error and "none.so" in error


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    source = tmp_path_factory.mktemp("program") / "search.cc"
    source.write_text("""
        #include <cstdio>
        #include "lakesift/lakesift.h"
        int main(int argc, char** argv) try {
          if (argc > 2) lakesift::SetTextLibrary(argv[2]);
          lakesift::SearchOptions options;
          options.text = lakesift::TextQueries::One("winter");
          std::puts(lakesift::Table::Open(argv[1]).Search({}, options) ? "searched" : "");
        } catch (const lakesift::Error& error) {
          std::puts(error.what());
        }
    """)
    return build_program(source, source.parent)


def test_a_cpp_program_finds_its_environments_or_names_one(program, tmp_path):
    def printed(*named, **variables):
        command, env = [program, PATH, *named], {"PATH": os.defpath} | variables
        return subprocess.check_output(command, env=env, text=True, timeout=HANG)

    assert printed() == printed(INSTALLED) == "searched\n"
    assert "none.so" in printed(tmp_path / "none.so")
    assert printed(tmp_path / "none.so", LAKESIFT_TEXT_LIBRARY=str(INSTALLED)) == "searched\n"


def test_the_extra_pins_the_version_that_is_tested():
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"][
        "optional-dependencies"
    ]
    assert extras["text"] == [f"paimon-ftindex=={metadata.version('paimon-ftindex')}"]
