"""The tarball of `make tarball`."""

import os
import tarfile

import pytest

import installed
from environments import OLDEST_PYTHON, built, new_folder


@pytest.fixture(scope="module")
def environment():
    with new_folder("tarball") as made, tarfile.open(built("lakesift-*.tar.gz")) as archive:
        archive.extractall(made.folder / "unpacked", filter="data")
        (unpacked,) = (made.folder / "unpacked").iterdir()
        made.prefix = unpacked.rename(made.folder / "any folder")
        yield made


def test_the_command_runs_from_a_moved_folder_and_through_a_link(environment):
    installed.check_command(environment)
    link = environment.folder / "link"
    link.symlink_to(environment.prefix / "bin/lakesift")
    installed.check_command(environment, link)


def test_it_imports_indexes_and_searches_on_the_oldest_system(environment):
    lakesift = [*environment.oldest_system(), environment.prefix / "bin/lakesift"]
    installed.check_command(environment, *lakesift)
    (environment.folder / "rows.csv").write_text('id,price,v\n1,2.5,"[0, 1]"\n2,0.25,"[1, 0]"\n')
    environment.run(*lakesift, "import", "table", "rows.csv")
    environment.run(*lakesift, "index", "table", "v")
    search = ["search", "table", "--vector", "[0, 1]", "--where", "price < 1", "--format", "csv"]
    assert environment.run(*lakesift, *search).splitlines()[1].startswith("2,0.25,")


def test_it_finds_the_text_library_of_the_python3_on_path(environment):
    prefix = environment.folder / "python"
    environment.conda("create", [OLDEST_PYTHON, "pip"], prefix=prefix)
    environment.run(
        prefix / "bin/python", "-m", "pip", "install", "paimon-ftindex==0.1.0", hidden=()
    )
    program = environment.prefix / "bin/lakesift"
    installed.check_text_command(environment, program, PATH=f"{prefix}/bin:{os.defpath}")


def test_it_carries_licences(environment):
    assert "Apache License" in (environment.prefix / "licenses/libarrow/LICENSE.txt").read_text()
