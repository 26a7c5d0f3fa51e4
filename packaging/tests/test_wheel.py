"""The wheel of `make wheel`, where it belongs and where it does not."""

import re
import sys
from pathlib import Path

import pyarrow
import pytest

import installed
from environments import new_environment, packages_of
from minio_server import Minio
from support import ROOT

IMPORTS = ["import lakesift, pyarrow", "import pyarrow.parquet, lakesift"]


@pytest.fixture(scope="module")
def wheel():
    (file,) = (ROOT / "dist").glob("*.whl")
    return file


def last_words(environment, program, **variables):
    """The exception that a program ends with, which is not a crash."""
    done = environment.attempt(environment.python, "-c", program, **variables)
    assert done.returncode == 1, done.stderr
    return done.stderr.splitlines()[-1]


def test_it_works_with_the_dependencies(wheel):
    with new_environment("wheel", packages_of("environment.yml")) as environment:
        environment.pip_install(wheel)
        installed.check_binaries(environment)
        installed.check_command(environment)
        installed.check_python(environment)


def test_it_refuses_pypis_pyarrow_even_of_the_right_version(wheel):
    libraries = [name for name in packages_of("environment.yml") if "pyarrow" not in name]
    with new_environment("wheel", libraries) as environment:
        environment.pip_install(wheel, f"pyarrow=={pyarrow.__version__}")
        for program in IMPORTS:
            assert re.match("ImportError: .* its own Arrow", last_words(environment, program))


def test_it_refuses_another_arrow(wheel):
    with new_environment(
        "wheel", ["python 3.12.*", "pip", "numpy", "pyarrow 19.0.*"]
    ) as environment:
        environment.pip_install(wheel)
        for program in IMPORTS:
            message = last_words(environment, program)
            assert re.match("ImportError: .* built for Arrow 23.0, but .* Arrow 19.0", message)


def test_it_refuses_s3_with_another_aws_sdk(wheel, tmp_path):
    (record,) = Path(sys.prefix).glob("conda-meta/aws-sdk-cpp-*.json")
    built_for = record.name.split("-")[3]
    packages = [*packages_of("environment.yml"), f"aws-sdk-cpp <{built_for}"]
    with new_environment("wheel", packages) as environment, Minio(tmp_path) as minio:
        environment.pip_install(wheel)
        installed.check_python(environment)
        program = f"import lakesift; lakesift.open({minio.new_uri()!r})"
        message = last_words(environment, program, **minio.env)
        assert re.search(f"Unsupported: .*AWS SDK .* built for, {built_for}, but", message)
