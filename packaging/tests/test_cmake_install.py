"""`cmake --install` into an environment that did not build it."""

import os
import subprocess

import installed
from environments import new_environment, packages_of


def test_cpp_example_command_and_python_work():
    with new_environment("cmake", packages_of("environment.yml")) as environment:
        install = ["cmake", "--install", os.environ["LAKESIFT_BUILD_DIR"]]
        subprocess.run([*install, "--prefix", environment.prefix], check=True)
        installed.check_binaries(environment)
        installed.check_cpp_example(environment)
        installed.check_command(environment)
        installed.check_python(environment)
