"""The wheel of the code that was just built, as `make test` installs it in build/venv."""

import json
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

import installed
from environments import built, with_samples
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


def test_the_tests_of_what_differs_in_the_wheel_pass():
    names = ("search", "cases", "arguments", "logical_types", "concurrency", "s3_network")
    files = [f"tests/python/test_{name}.py" for name in names]
    command = [VENV / "bin/python", "-m", "pytest", "-p", "no:cacheprovider", *files]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=5 * HANG)
    assert done.returncode == 0, done.stdout + done.stderr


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
