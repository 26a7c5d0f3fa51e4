"""Checks of an installed lakesift. Each searches `fashion` for the sandals most like image 0."""

import json
import re
import subprocess
import sys
from pathlib import Path

from support import ROOT, nearest, stored_rows


def nearest_sandals(k):
    rows = stored_rows("fashion")
    return nearest(rows, rows[0]["embedding"], k, lambda row: row["category"] == "sandal")


def check_binaries(environment):
    """A conda install's library, command and module find what they need by relative paths."""
    prefix = environment.prefix
    files = {
        file.resolve()
        for pattern in ("bin/lakesift", "lib/liblakesift*", "lib/*/site-packages/lakesift/*.so")
        for file in prefix.glob(pattern)
    }
    assert len(files) == 3, files
    for file in files:
        dynamic = subprocess.check_output(["x86_64-conda-linux-gnu-readelf", "-d", file], text=True)
        (rpath,) = re.findall(r"Library r(?:un)?path: \[(.*)\]", dynamic)
        assert all(folder.startswith("$ORIGIN") for folder in rpath.split(":")), (file, rpath)
        loaded = environment.run("ldd", file, hidden=())
        assert "not found" not in loaded and f"{ROOT}/" not in loaded, loaded
        (arrow,) = re.findall(r"libarrow\.so\S* => (.*) \(", loaded)
        assert Path(arrow).resolve().parent == prefix.resolve() / "lib"


def check_command(environment, *program):
    command = [*(program or [environment.prefix / "bin/lakesift"])]
    command += ["search", "fashion", "--similar-to", "id = 0"]
    command += ["-k", "10", "--where", "category = 'sandal'", "--exact", "--format", "jsonl"]
    rows = map(json.loads, environment.run(*command).splitlines())
    assert [row["id"] for row in rows] == nearest_sandals(10)


def check_python(environment, *modules, before=(), **variables):
    """`modules` are imported first, in that order. `before` goes before the Python."""
    command = [*before, environment.python, "search_and_copy.py", *modules]
    found = json.loads(environment.run(*command, **variables))
    assert found == dict.fromkeys(["original", "copy"], nearest_sandals(10))


def check_text_command(environment, program, **variables):
    """Indexes a small table's text, and searches it."""
    rows = 'id,title,v\n1,cold rain today,"[0, 1]"\n2,sun hat,"[1, 0]"\n3,rain jacket,"[1, 1]"\n'
    (environment.folder / "titles.csv").write_text(rows)
    environment.run(program, "import", "titles", "titles.csv", **variables)
    environment.run(program, "index", "titles", "title", "--kind", "full-text", **variables)
    search = ["search", "titles", "--text", "rain", "--indexed-only", "--format", "jsonl"]
    found = map(json.loads, environment.run(program, *search, **variables).splitlines())
    assert [row["id"] for row in found] == [3, 1]


def check_cpp_example(environment):
    environment.run("cmake", "-S", "example", "-B", "example/build", "-G", "Ninja", activated=True)
    environment.run("cmake", "--build", "example/build", activated=True)
    lines = environment.run("example/build/similar_sandals", "fashion").splitlines()
    assert [int(line.split()[0]) for line in lines] == nearest_sandals(3)


def check_tag(wheel):
    shown = subprocess.check_output([sys.executable, "-m", "auditwheel", "show", wheel], text=True)
    tag = wheel.stem.rpartition("-")[2]
    assert tag == "manylinux_2_28_x86_64"
    assert f'is consistent with the following platform tag: "{tag}"' in " ".join(shown.split())
