"""The wheel of the code that was just built, as `make test` installs it in build/venv."""

import json
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

import installed
from environments import built, has_namespaces, pytest_command, with_samples
from support import GUIDES, HANG, ROOT

VENV = ROOT / "build/venv"
OUT_OF_REACH = (Path(sys.prefix), ROOT / "build/release")


@pytest.fixture(scope="module")
def wheel():
    return built("lakesift-*.whl")


@pytest.fixture
def environment(tmp_path):
    made = with_samples(tmp_path)
    made.prefix, made.python = VENV, VENV / "bin/python"
    made.hidden = list(filter(Path.exists, OUT_OF_REACH))
    return made


@pytest.mark.parametrize("first", ["lakesift", "pyarrow.parquet"])
def test_it_searches_in_a_plain_virtualenv(environment, first):
    installed.check_python(environment, first, "pyarrow.parquet")


def test_the_command_searches(environment):
    installed.check_command(environment)


@pytest.mark.parametrize("name", ["orc", "blob", "pk_vector_index", "vortex_data", "lance_vectors"])
def test_python_and_the_command_search_the_guides_tables(environment, name):
    case = json.loads((GUIDES / f"{name}.cases.json").read_text())["cases"][0]
    path, vector = GUIDES / name, json.dumps(case["vector"])
    search = ["search", path, "--vector", vector, "--exact", "--format", "jsonl"]
    rows = environment.run(VENV / "bin/lakesift", *search).splitlines()
    assert [json.loads(row)["id"] for row in rows] == case["ids"]
    found = f"lakesift.open({str(path)!r}).search({vector}, exact=True)"
    program = f"import lakesift; print({found}['id'].to_pylist())"
    assert json.loads(environment.run(environment.python, "-c", program)) == case["ids"]


def test_the_command_indexes_and_searches_text(environment):
    installed.check_text_command(environment, VENV / "bin/lakesift")


INDEX_AND_SEARCH = """
import lakesift
rows = {"title": ["cold rain today", "sun hat", "rain jacket"], "v": [[0.0], [1.0], [2.0]]}
table = lakesift.create("titles", rows)
print(table.search([1], 1)["title"][0])
table.create_index("title", "full-text")
print(table.search(k=1, text="rain", indexed_only=True)["title"][0])
"""


def test_python_indexes_and_searches_text(environment):
    assert environment.run(environment.python, "-c", INDEX_AND_SEARCH) == "sun hat\nrain jacket\n"


def test_without_the_extra_only_text_fails_though_the_working_directory_has_it(environment):
    if not has_namespaces():
        pytest.skip("the package cannot be hidden")
    (package,) = VENV.glob("lib/*/site-packages/paimon_ftindex")
    shutil.copytree(package, environment.folder / package.name)
    shutil.copy(package / "libpaimon_ftindex_ffi.so", environment.folder)
    environment.hidden.append(package)
    python = environment.attempt(environment.python, "-c", INDEX_AND_SEARCH)
    assert python.stdout == "sun hat\n"
    command = environment.attempt(VENV / "bin/lakesift", "search", "titles", "--text", "rain")
    for done in (python, command):
        assert done.returncode == 1 and "pip install 'lakesift[text]'" in done.stderr


def test_the_extra_for_text_is_declared(wheel):
    with zipfile.ZipFile(wheel) as archive:
        (name,) = (name for name in archive.namelist() if name.endswith(".dist-info/METADATA"))
        assert b'Requires-Dist: paimon-ftindex==0.1.0; extra == "text"' in archive.read(name)


def test_it_searches_beside_the_arrow_that_it_was_made_from(environment, wheel, tmp_path):
    """This Python also takes the module of the stable ABI."""
    zipfile.ZipFile(wheel).extractall(tmp_path / "site")
    environment.python, environment.hidden = Path(sys.executable), ()
    variables = {"PYTHONPATH": str(tmp_path / "site")}
    program = "import lakesift; print(lakesift._native.__file__)"
    module = environment.run(sys.executable, "-c", program, **variables)
    assert module == f"{tmp_path}/site/lakesift/_native.abi3.so\n"
    for first in ("lakesift", "pyarrow.parquet"):
        installed.check_python(environment, first, "pyarrow.parquet", **variables)


def test_the_tests_of_what_differs_in_the_wheel_pass(tmp_path):
    names = ("search", "cases", "arguments", "logical_types", "concurrency", "s3_network")
    files = [f"tests/python/test_{name}.py" for name in (*names, "text_arguments")]
    command = pytest_command(VENV / "bin/python", tmp_path, *files)
    # The output is left to this pytest, which shows it after a timeout too.
    subprocess.run(command, cwd=ROOT, check=True, timeout=5 * HANG)


def test_a_nested_pytest_leaves_the_files_of_earlier_runs_alone(environment, tmp_path):
    earlier = [tmp_path / f"pytest-of-tester/pytest-{n}" for n in range(5)]
    for folder in earlier:
        folder.mkdir(parents=True)
    (tmp_path / "test_nested.py").write_text("def test(tmp_path): assert tmp_path.is_dir()")
    command = pytest_command(environment.python, tmp_path, "test_nested.py")
    environment.run(*command, TMPDIR=str(tmp_path), LOGNAME="tester")
    assert sorted(earlier[0].parent.iterdir()) == earlier


def test_auditwheel_agrees_with_the_tag(wheel):
    installed.check_tag(wheel)


def test_it_is_under_60_mb(wheel):
    assert wheel.stat().st_size < 60e6


def test_nothing_in_it_names_the_builds_environment(wheel):
    with zipfile.ZipFile(wheel) as archive:
        assert not [
            name for name in archive.namelist() if sys.prefix.encode() in archive.read(name)
        ]


@pytest.mark.parametrize("first", ["lakesift", "pyarrow.dataset"])
def test_the_two_arrows_stay_apart_even_if_loaded_globally(environment, first):
    installed.check_python(environment, "load_globally", first, "lakesift", "pyarrow.dataset")


def test_the_command_names_a_program_that_it_cannot_run(environment):
    done = environment.attempt(VENV / "bin/lakesift", PYTHONPATH=str(ROOT / "python"))
    assert done.returncode == 1
    assert re.fullmatch(r"lakesift: cannot run .*/bin/lakesift: No such file.*\n", done.stderr)


def test_every_library_has_its_licence(wheel):
    with zipfile.ZipFile(wheel) as archive:
        names = archive.namelist()
    libraries = {
        re.sub(r"-[0-9a-f]{8}\.so", ".so", name.removeprefix("lakesift/"))
        for name in names
        if name.startswith("lakesift/lib/")
    }
    records = (json.loads(file.read_text()) for file in Path(sys.prefix).glob("conda-meta/*.json"))
    packages = {record["name"] for record in records if libraries & set(record["files"])}
    licensed = {name.split("/")[2] for name in names if ".dist-info/licenses/" in name}
    assert {"libarrow", "libiconv", "openssl"} <= packages <= licensed
    assert {"LICENSE", "THIRD-PARTY.txt", "nanobind", "gcc_impl_linux-64"} <= licensed
