"""The examples, and the project's own checks."""

import json
import re
import runpy
import subprocess
import sys
from pathlib import Path
from string import ascii_lowercase
from unittest import mock

import pytest

from support import CLI, HANG, ROOT, TABLES


def run(*command):
    return subprocess.run(command, capture_output=True, text=True, timeout=HANG)


def test_demo_shows_that_filtering_afterwards_finds_fewer():
    done = run(sys.executable, ROOT / "examples/demo.py")
    assert done.returncode == 0, done.stderr
    assert "finds 10 of 10 sandals" in done.stdout
    assert int(done.stdout.split("afterwards finds ")[1].partition(":")[0]) < 10


def test_text_search_example_finds_the_rewritten_docstring(monkeypatch, capsys):
    """Counts of letters stand in for the model, which the tests do not download."""
    for name in ("onnxruntime", "huggingface_hub", "tokenizers"):
        monkeypatch.setitem(sys.modules, name, mock.Mock())
    example = runpy.run_path(str(ROOT / "examples/text_search.py"))
    example["Embedder"].embed = lambda _, text: [float(text.count(c)) for c in ascii_lowercase]
    monkeypatch.setattr(sys, "argv", ["text_search.py", "--where", "module = 'shutil'"])
    example["main"]()
    _, *searches = capsys.readouterr().out.split("\n\n")
    _, _, *filtered = ([row.split(None, 2) for row in s.splitlines()[1:]] for s in searches)
    assert [[name.partition(".")[0] for _, name, _ in rows] for rows in filtered] == [
        ["shutil"] * 4
    ] * 3
    assert [rows[0][2].startswith("Delete a directory tree,") for rows in filtered] == [
        False,
        True,
        True,
    ]


def test_include_check_finds_each_kind_of_violation(tmp_path):
    files = {
        "src/CMakeLists.txt": "lakesift_module(a)\nlakesift_module(b a)\nlakesift_module(c b)\n",
        "src/a/up.h": '#include "b/b.h"\n',
        "src/b/around.cc": '#include "../c/c.h"\n',
        "src/c/fine.cc": '#include <arrow/type.h>\n#include "a/a.h"\n#include "lakesift/error.h"\n',
        "cli/private.cc": '#include "terminal.h"\n#include "a/a.h"\n',
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    done = run(sys.executable, ROOT / "tools/check_includes.py", tmp_path)
    assert done.returncode == 1
    assert [line.partition(": ")[0] for line in done.stderr.splitlines()] == [
        "src/a/up.h:1",
        "src/b/around.cc:1",
        "cli/private.cc:2",
    ]


def test_include_check_keeps_parquet_behind_column_file(tmp_path):
    allowed = ["format/parquet/leaf.cc", "table/open_column_file.cc", "write/data_writer.h"]
    refused = ["format/manifest.cc", "indexing/build.cc", "table/open_column_file.h"]
    for name in allowed + refused:
        (tmp_path / "src" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "src" / name).write_text('#include "format/parquet/column.h"\n')
    layers = ["format", "table format", "write table", "indexing write"]
    (tmp_path / "src/CMakeLists.txt").write_text("".join(f"lakesift_module({x})\n" for x in layers))
    done = run(sys.executable, ROOT / "tools/check_includes.py", tmp_path)
    assert done.returncode == 1
    assert done.stderr.splitlines() == [
        f"src/{name}:1: may not include format/parquet/column.h" for name in refused
    ]


def test_a_resumed_tidy_skips_only_the_commands_that_passed(tmp_path, monkeypatch):
    """A script stands in for clang-tidy. It logs each file, and finds fault with bad.cc."""
    log, script = tmp_path / "log", tmp_path / "clang-tidy"
    script.write_text(f'#!/bin/sh\necho "${{2##*/}}" >> "{log}"\ntest "${{2##*/}}" != bad.cc\n')
    script.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))

    def tidy(commands, *flags):
        entries = [
            {"file": f"{ROOT}/src/{name}", "command": f"g++ {options} -o out -c {name}"}
            for name, options in commands
        ]
        (tmp_path / "compile_commands.json").write_text(json.dumps(entries))
        log.write_text("")
        done = run(sys.executable, ROOT / "tools/tidy.py", tmp_path, *flags)
        return done.returncode, log.read_text().split()

    good, bad, resume = ("good.cc", "-O1"), ("bad.cc", "-O1"), f"--resume={tmp_path}/passed"
    assert tidy([bad, good], resume) == (1, ["bad.cc", "good.cc"])
    assert tidy([bad, good], resume) == (1, ["bad.cc"])
    assert tidy([good], resume) == (0, [])
    assert tidy([good, ("good.cc", "-O2")], resume) == (0, ["good.cc"])
    assert tidy([good]) == tidy([good]) == (0, ["good.cc"])


def dry_run(*arguments):
    """What make would do in a fresh clone. An earlier run's installs would hide a missing step."""
    # Else the options and variables of a make that started these tests would apply.
    make = ["env", "--unset=MAKEFLAGS", "make", "--directory", ROOT, "--dry-run", "--always-make"]
    return run(*make, *arguments).stdout


def test_each_test_target_first_installs_the_peers():
    rules = dry_run("--print-data-base", "clean")
    targets = set(re.findall(r"^(test[\w-]*):", rules, re.MULTILINE)) - {"test-sql"}
    assert targets > {"test", "test-cpp", "test-wheel", "test-install-wheel"}
    for target in targets:
        set_up, _ = re.split(r"-m pytest|^ctest", dry_run(target), maxsplit=1, flags=re.M)
        assert "--requirement requirements-peers.txt" in set_up, target


def test_lint_first_installs_the_packages_that_mypy_reads():
    set_up, _ = dry_run("lint").split("-m mypy")
    assert "--requirement requirements-dev.txt" in set_up


def test_cpp_example_builds_against_the_installed_package(tmp_path):
    prefix = Path(CLI).parents[1]
    if not (prefix / "lib/cmake/lakesift").is_dir():
        pytest.skip("lakesift is run from its build folder, not installed")
    tools = Path(sys.prefix) / "bin"
    configure = [tools / "cmake", "-S", ROOT / "examples/cpp", "-B", tmp_path, "-G", "Ninja"]
    configure += [f"-DCMAKE_PREFIX_PATH={prefix};{sys.prefix}"]
    configure += [f"-DCMAKE_CXX_COMPILER={next(tools.glob('*-linux-gnu-g++'))}"]
    for command in (
        configure,
        [tools / "cmake", "--build", tmp_path],
        [tmp_path / "similar_sandals", TABLES / "fashion"],
    ):
        done = run(*command)
        assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.count('"sandal"') == 3
