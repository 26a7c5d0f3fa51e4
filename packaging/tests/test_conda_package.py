"""The package of `make conda-package`."""

import pytest

import installed
from environments import new_environment
from support import ROOT


@pytest.fixture(scope="module")
def environment():
    with new_environment("conda", ["lakesift"], [(ROOT / "dist/conda").as_uri()]) as made:
        yield made


def test_it_brings_all_that_it_needs(environment):
    installed.check_binaries(environment)
    installed.check_command(environment)
    installed.check_python(environment)


def test_cpp_example_needs_only_build_tools_more(environment):
    tools = ["gxx_linux-64 14.*", "sysroot_linux-64 2.28.*", "cmake", "ninja"]
    environment.conda("install", tools, [(ROOT / "dist/conda").as_uri()])
    installed.check_cpp_example(environment)
