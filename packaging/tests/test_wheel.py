"""The wheel of `make wheel`, on the oldest and the newest Python and pyarrow."""

import pytest

import installed
from environments import NEWEST_PYTHON, OLDEST_PYTHON, built, new_environment, new_virtualenv

ORDERS = [
    ("lakesift", "pyarrow.parquet", "pyarrow.fs"),
    ("pyarrow.parquet", "pyarrow.fs", "lakesift"),
]
TESTS = (
    "search",
    "cases",
    "arguments",
    "writing",
    "logical_types",
    "cli",
    "concurrency",
    "s3",
    "s3_network",
)


@pytest.fixture(scope="module")
def wheel():
    return built("lakesift-*.whl")


@pytest.mark.parametrize(
    ("python", "pyarrow"),
    # pyarrow 19 has no wheel for a Python after 3.13.
    [
        (OLDEST_PYTHON, "pyarrow==19.0.0"),
        (OLDEST_PYTHON, "pyarrow"),
        ("python 3.12.* *_cpython", "pyarrow==19.0.0"),
        (NEWEST_PYTHON, "pyarrow"),
    ],
)
def test_the_python_tests_pass_beside_pypis_pyarrow(wheel, python, pyarrow):
    with new_virtualenv("wheel", python, wheel, pyarrow, "pandas", "pytest") as environment:
        for order in ORDERS:
            installed.check_python(environment, *order)
        environment.run_tests(*TESTS)


@pytest.mark.parametrize("pyarrow", ["pyarrow 19.*", "pyarrow 23.*", "pyarrow"])
def test_it_works_beside_condas_pyarrow(wheel, pyarrow):
    with new_environment("wheel", ["python 3.12.*", "pip", "numpy", pyarrow]) as environment:
        environment.pip_install(wheel)
        installed.check_command(environment)
        for order in ORDERS:
            installed.check_python(environment, *order)


def test_it_works_on_the_oldest_system_that_its_tag_allows(wheel):
    with new_virtualenv("wheel", OLDEST_PYTHON, wheel, "pyarrow==19.0.0") as environment:
        installed.check_python(environment, before=environment.oldest_system())
