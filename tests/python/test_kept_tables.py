"""Tables that this and earlier versions wrote are still read, searched, checked and extended."""

import datetime as dt

import pytest

import lakesift
from interop import KEYS, spelt
from kept_tables import ModelledTable
from support import EVERY, VERSIONS, ids, kept_tables


@pytest.fixture(params=kept_tables(), ids=lambda path: str(path.relative_to(VERSIONS)))
def table(request, tmp_path, configure):
    configure(cache_bytes=0)  # An index is then cheaper than the column, even in a small table.
    return ModelledTable.copy_of(request.param, tmp_path)


def check_answers(table):
    assert spelt(table.our_rows()) == spelt(table.rows)
    indexed = {column for column, kind in table.indexes if kind != "full-text"}
    if ["shop", "full-text"] in table.indexes:  # Its n-grams find a part of a word.
        found = table.open().search(text="sou", k=EVERY, select=["id"])
        assert sorted(ids(found)) == sorted(r["id"] for r in table.rows if r["shop"] == "south")
    for column in table.columns.keys() & KEYS.keys():
        assert (table.check_filters(column) > 0) == (column in indexed), column
    assert (table.check_search()["index_rows_scored"] > 0) == ("v" in indexed)
    query = table.vector()
    found = table.open().search(query, 3, recall=0.999, select=["id"])
    assert ids(found) == list(table.nearest(query, 3, None))
    facts = table.open().check(queries=3).to_dict()
    assert (facts["problems"], facts["unverified"]) == ([], [])


def test_this_version_has_its_set():
    assert (VERSIONS / lakesift.__version__).is_dir(), "run tests/python/kept_tables.py"


def test_answers_are_those_of_the_rows_that_were_written(table):
    check_answers(table)
    for name, column in table.columns.items():
        assert table.open().schema.field(name).type == column.arrow
    listed = table.open().info().to_dict()["indexes"]
    assert sorted([index["column"], index["kind"]] for index in listed) == sorted(table.indexes)
    assert not any(index["set_aside"] for index in listed)


def test_it_can_be_changed_and_keeps_its_history(table):
    table.append(4)
    table.delete(3)
    for column, kind in list(table.indexes):
        table.index(column, kind)
    check_answers(table)
    for version in table.history:
        assert spelt(table.our_rows(**version["pin"])) == spelt(table.rows_of(version))


@pytest.mark.filterwarnings("ignore:turning on deletion vectors")
def test_it_can_be_updated_purged_expired_and_restored(table):
    table.remember("before")
    table.upsert(3)
    table.update(["v"], 3)
    table.open().compact(purge=True)
    table.open().expire(older_than=dt.timedelta(0))
    check_answers(table)
    table.open().restore(tag="before")
    table.rows = table.rows_of(table.history[-1])
    check_answers(table)
