"""`pip install git+file://...` of the last commit, with Arrow 19 and pypaimon."""

import json

import pytest

import installed
from environments import new_environment, packages_of
from support import stored_rows


@pytest.fixture(scope="module")
def environment():
    with new_environment("pypaimon", packages_of("packaging/environment-pypaimon.yml")) as made:
        made.install_last_commit("pypaimon", "paimon-vindex")
        yield made


def test_lakesift_works_by_itself(environment):
    installed.check_binaries(environment)
    installed.check_command(environment)
    installed.check_python(environment)


@pytest.mark.parametrize(
    "order", [("lakesift", "pypaimon"), ("pypaimon", "lakesift")], ids="-".join
)
def test_both_write_index_and_search_one_table(environment, order):
    report = json.loads(environment.run(environment.python, "with_pypaimon.py", *order))
    rows = stored_rows("fashion").values()
    assert report["lakesift found"] == installed.nearest_sandals(10)
    assert report["pypaimon found"] == installed.nearest_sandals(10)
    assert report["pypaimon read"] == sorted([row["id"], row["category"]] for row in rows)
    (arrow,) = report["arrows"]
    assert arrow.startswith("libarrow.so.1900")
