"""The tables that Paimon's guides produce, against answers from numpy over a model of the rows."""

import json

import pytest

import lakesift
from support import EVERY, GUIDES, ids

GUIDE_FILES = {
    path.name.removesuffix(".cases.json"): json.loads(path.read_text())
    for path in sorted(GUIDES.glob("*.cases.json"))
}
CASES = [
    pytest.param(name, case, id=f"{name}-{number}")
    for name, file in GUIDE_FILES.items()
    for number, case in enumerate(file["cases"])
]
MODES = {
    "default": {},
    "exact": {"exact": True},
    "no_indexes": {"use_indexes": False},
    "every_list": {"nprobe": EVERY, "refine": EVERY},
}


def check_case(table, case, **options):
    found = table.search(case["vector"], case["k"], where=case["where"], select=["id"], **options)
    assert ids(found) == case["ids"]
    assert found["_score"].to_pylist() == pytest.approx(case["scores"], rel=1e-4, abs=1e-5)


def test_all_cases_are_present():
    assert (len(GUIDE_FILES), len(CASES)) == (12, 140)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(("name", "case"), CASES)
def test_answer(name, case, mode):
    check_case(lakesift.open(GUIDES / name), case, **MODES[mode])


@pytest.mark.parametrize("name", GUIDE_FILES)
def test_answers_on_s3(name, minio):
    table = lakesift.open(minio.upload(GUIDES / name), storage=minio.storage)
    for case in GUIDE_FILES[name]["cases"]:
        check_case(table, case)
    assert table.count() == GUIDE_FILES[name]["rows"]
