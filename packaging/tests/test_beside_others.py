"""The wheel in one process with pypaimon, and with other packages that bring native libraries."""

import json

import pytest

import installed
from environments import OLDEST_PYTHON, built, new_virtualenv
from support import stored_rows

OTHERS = ("polars", "duckdb", "ray", "torch", "pyarrow.fs", "pyarrow.parquet", "ssl")


@pytest.fixture(scope="module")
def with_pypaimon():
    wanted = (built("lakesift-*.whl"), "pypaimon", "paimon-vindex")
    with new_virtualenv("pypaimon", OLDEST_PYTHON, *wanted) as made:
        yield made


@pytest.fixture(scope="module")
def with_others():
    wanted = (f"{built('lakesift-*.whl')}[ray]", "polars", "duckdb", "torch")
    with new_virtualenv("others", "python 3.13.* *_cp313", *wanted) as made:
        yield made


@pytest.mark.parametrize(
    "order", [("lakesift", "pypaimon"), ("pypaimon", "lakesift")], ids="-".join
)
def test_lakesift_and_pypaimon_write_index_and_search_one_table(with_pypaimon, order):
    report = json.loads(with_pypaimon.run(with_pypaimon.python, "with_pypaimon.py", *order))
    rows = stored_rows("fashion").values()
    assert report["lakesift found"] == installed.nearest_sandals(10)
    assert report["pypaimon found"] == installed.nearest_sandals(10)
    assert report["pypaimon read"] == sorted([row["id"], row["category"]] for row in rows)


@pytest.mark.parametrize("order", [("lakesift", *OTHERS), (*OTHERS, "lakesift")], ids="-".join)
def test_data_passes_through_the_others_and_back(with_others, order):
    found = json.loads(with_others.run(with_others.python, "with_others.py", *order))
    assert found == dict.fromkeys(["polars", "duckdb"], installed.nearest_sandals(10))
