"""The wheel of `make sql-wheel`."""

import json
import zipfile

import pytest
from wheel.wheelfile import WheelFile

import installed
from environments import NEWEST_PYTHON, OLDEST_PYTHON, built, new_virtualenv

TESTS = (
    "cases",
    "filters",
    "lateral",
    "left_side",
    "literals",
    "meaning",
    "parameters",
    "session",
    "statements",
)


@pytest.fixture(scope="module")
def wheels():
    return built("lakesift-*.whl"), built("lakesift_sql-*.whl")


@pytest.mark.parametrize("python", [OLDEST_PYTHON, NEWEST_PYTHON])
def test_the_sql_tests_pass(wheels, python):
    with new_virtualenv("sql", python, *wheels, "duckdb", "pandas", "pytest") as environment:
        environment.run(environment.python, "-c", "import lakesift_sql")  # Else they would skip.
        environment.run_tests(*(f"sql_{name}" for name in TESTS))


def test_the_shell_runs_on_the_oldest_system(wheels):
    with new_virtualenv("sql", OLDEST_PYTHON, *wheels) as environment:
        (environment.folder / "db.db").symlink_to(".")
        (shell,) = environment.prefix.glob("lib/*/site-packages/lakesift_sql/bin/lakesift-sql")
        query = "SELECT id FROM db.fashion WHERE id < 2 ORDER BY id"
        printed = environment.run(
            *environment.oldest_system(), shell, ".", "--format=jsonl", "-c", query
        )
        assert list(map(json.loads, printed.splitlines())) == [{"id": 0}, {"id": 1}]


def test_the_shell_finds_an_engine_that_is_installed_elsewhere(wheels):
    with new_virtualenv("sql", OLDEST_PYTHON, wheels[0]) as environment:
        environment.pip_install("--no-deps", "--target", "apart", wheels[1])
        shell = [environment.folder / "apart/bin/lakesift-sql", ".", "--format=jsonl"]
        printed = environment.run(*shell, "-c", "SELECT 1 + 1 AS n", PYTHONPATH="apart")
        assert json.loads(printed) == {"n": 2}


def test_auditwheel_agrees_with_the_tag(wheels, tmp_path):
    """It sees the two as they are installed, since this one uses the other's libraries."""
    both = tmp_path / wheels[1].name
    with WheelFile(both, "w", compression=zipfile.ZIP_STORED) as merged:
        merged.writestr(f"{merged.dist_info_path}/WHEEL", "")
        for file in wheels:
            with zipfile.ZipFile(file) as wheel:
                for name in wheel.namelist():
                    if ".dist-info/" not in name:
                        merged.writestr(name, wheel.read(name))
    installed.check_tag(both)


def test_it_carries_licences_and_needs_its_own_lakesift(wheels):
    version = wheels[0].name.split("-")[1]
    info = zipfile.Path(wheels[1], f"lakesift_sql-{version}.dist-info/")
    assert f"Requires-Dist: lakesift=={version}\n" in (info / "METADATA").read_text()
    assert "Apache License" in (info / "licenses/datafusion/LICENSE.txt").read_text()
