"""`pip install git+file://...` of the last commit, with the dependencies of environment.yml."""

import installed
from environments import new_environment, packages_of


def test_command_and_python_work():
    with new_environment("git", packages_of("environment.yml")) as environment:
        environment.install_last_commit()
        installed.check_binaries(environment)
        installed.check_command(environment)
        installed.check_python(environment)
