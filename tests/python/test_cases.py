"""Searches of tables that pypaimon wrote, against answers from DuckDB and numpy.

Small tables are searched exactly by default, which would hide a broken index reader, so each case
also runs through the indexes with every list probed, and with the indexes ignored.
"""

import pytest

import lakesift
from support import EVERY, TABLES, cases_of, ids

NAMES = sorted(path.name.removesuffix(".cases.json") for path in TABLES.glob("*.cases.json"))
CASES = [
    pytest.param(name, case, id=f"{name}-{number}")
    for name in NAMES
    for number, case in enumerate(cases_of(name))
]
EXACT_MODES = {
    "exact": {"exact": True},
    "no_indexes": {"use_indexes": False},
    "every_list": {"nprobe": EVERY, "refine": EVERY},
}


def search(name, case, k=None, **options):
    table = lakesift.open(TABLES / name, snapshot=case["snapshot"], tag=case["tag"])
    return table.search(case["vector"], k or case["k"], where=case["where"], **options)


def test_all_cases_are_present():
    assert (len(NAMES), len(CASES)) == (21, 340)


@pytest.mark.parametrize("mode", EXACT_MODES)
@pytest.mark.parametrize(("name", "case"), CASES)
def test_exact_answer(name, case, mode):
    found = search(name, case, select=["id"], **EXACT_MODES[mode])
    assert ids(found) == case["ids"]
    assert found["_score"].to_pylist() == pytest.approx(case["scores"], rel=1e-4, abs=1e-5)


@pytest.mark.parametrize(("name", "case"), CASES)
def test_default_is_never_short_nor_outside_the_filter(name, case):
    found = ids(search(name, case))
    allowed = set(ids(search(name, case, EVERY, select=["id"], use_indexes=False)))
    assert len(found) == len(set(found) & allowed) == len(case["ids"])


@pytest.mark.parametrize("settings", [{"threads": 1}, {"threads": 7}, {"cache_bytes": 0}], ids=str)
@pytest.mark.parametrize("name", NAMES)
def test_answers_do_not_depend_on_threads_or_cache(name, settings, configure):
    def answers():
        return [
            search(name, case, select=["id"], **mode)
            for case in cases_of(name)
            for mode in ({"exact": True}, {"nprobe": 2, "refine": 2})
        ]

    expected = answers()
    configure(**settings)
    assert answers() == expected
