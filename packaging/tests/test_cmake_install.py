"""`cmake --install` into an environment that did not build it, and into unsuitable ones."""

import contextlib
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pyarrow

import installed
from environments import new_environment, packages_of
from minio_server import Minio
from support import ROOT

IMPORTS = ["import lakesift, pyarrow", "import pyarrow.parquet, lakesift"]
PINNED = (ROOT / "packaging/pins/environment.txt").read_text().split()


@contextlib.contextmanager
def installed_among(packages):
    with new_environment("cmake", packages) as environment:
        install = ["cmake", "--install", os.environ["LAKESIFT_BUILD_DIR"]]
        subprocess.run([*install, "--prefix", environment.prefix], check=True)
        yield environment


def last_words(environment, program, **variables):
    """The exception that a program ends with, which is not a crash."""
    done = environment.attempt(environment.python, "-c", program, **variables)
    assert done.returncode == 1, done.stderr
    return done.stderr.splitlines()[-1]


def test_cpp_example_command_and_python_work():
    with installed_among(PINNED) as environment:
        installed.check_binaries(environment)
        installed.check_cpp_example(environment)
        installed.check_command(environment)
        installed.check_python(environment)


def test_it_refuses_pypis_pyarrow_even_of_the_right_version():
    with installed_among([pin for pin in PINNED if "pyarrow" not in pin]) as environment:
        environment.pip_install(f"pyarrow=={pyarrow.__version__}")
        for program in IMPORTS:
            assert re.match("ImportError: .* its own Arrow", last_words(environment, program))


def test_it_refuses_another_arrow():
    with installed_among(["python 3.12.*", "numpy", "pyarrow 19.0.*"]) as environment:
        for program in IMPORTS:
            message = last_words(environment, program)
            assert re.match("ImportError: .* built for Arrow 23.0, but .* Arrow 19.0", message)


def test_it_refuses_s3_with_another_aws_sdk(tmp_path):
    (record,) = Path(sys.prefix).glob("conda-meta/aws-sdk-cpp-*.json")
    built_for = record.name.split("-")[3]
    packages = [*packages_of("environment.yml"), f"aws-sdk-cpp <{built_for}"]
    with installed_among(packages) as environment, Minio(tmp_path) as minio:
        # An older SDK comes with an older Abseil, and without ours the import would be refused.
        for library in Path(sys.prefix).glob("lib/libabsl_*.so.*"):
            shutil.copy(library, environment.prefix / "lib")
        installed.check_python(environment)
        program = f"import lakesift; lakesift.open({minio.new_uri()!r})"
        message = last_words(environment, program, **minio.env)
        assert re.search(f"Unsupported: .*AWS SDK .* built for, {built_for}, but", message)
