"""The tables that Paimon's guides produce, against answers from numpy over a model of the rows."""

import json

import pytest

import lakesift
from support import EVERY, GUIDES, copy_table, ids

GUIDE_FILES = {
    path.name.removesuffix(".cases.json"): json.loads(path.read_text())
    for path in sorted(GUIDES.glob("*.cases.json"))
}
CASES = [
    pytest.param(name, case, id=f"{name}-{number}")
    for name, file in GUIDE_FILES.items()
    for number, case in enumerate(file["cases"])
]
EXACT_MODES = {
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


@pytest.mark.parametrize("mode", EXACT_MODES)
@pytest.mark.parametrize(("name", "case"), CASES)
def test_answer(name, case, mode):
    check_case(lakesift.open(GUIDES / name), case, **EXACT_MODES[mode])


@pytest.mark.parametrize("place", ["local", "S3"])
@pytest.mark.parametrize("name", GUIDE_FILES)
def test_default_searches_reach_the_recall_target(name, place, minio):
    path = minio.upload(GUIDES / name) if place == "S3" else GUIDES / name
    table = lakesift.open(path, storage=minio.storage if place == "S3" else None)
    right = wanted = 0
    for case in GUIDE_FILES[name]["cases"]:
        found = ids(table.search(case["vector"], case["k"], where=case["where"]))
        allowed = set(ids(table.scan(where=case["where"], select=["id"])))
        assert len(found) == len(set(found) & allowed) == len(case["ids"])
        right, wanted = right + len(set(found) & set(case["ids"])), wanted + len(case["ids"])
        check_case(table, case, **EXACT_MODES["every_list"])
    assert right >= 0.95 * wanted
    assert table.count() == GUIDE_FILES[name]["rows"]


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", [name for name in GUIDE_FILES if not name.startswith("pk_")])
def test_an_append_table_can_be_changed_and_erased(name, tmp_path):
    table = lakesift.open(copy_table(GUIDES / name, tmp_path / "t"))
    table.append([{"id": 1, "price": -1, "embedding": [9.0] * 16}])
    table.set_options({"deletion-vectors.modifiable": True})
    table.upsert([{"id": 1, "price": -2, "embedding": [8.0] * 16}], "id")
    table.compact()
    found = table.search([8.0] * 16, 2, where="price < 0", select=["id", "price"])
    assert found.drop_columns("_score").to_pylist() == [{"id": 1, "price": -2}]
    table.delete("id = 1")
    for index in table.info().to_dict()["indexes"]:
        if index["kind"] in ("ivf-pq", "diskann"):
            metric = {"fields.embedding.distance.metric": GUIDE_FILES[name]["metric"]}
            table.set_options(metric)
            table.drop_index(index["column"], index["kind"])
    table.compact(purge=True)
    assert table.info().to_dict()["deleted_rows"] == 0
    assert table.check().to_dict()["problems"] == []
    for case in GUIDE_FILES[name]["cases"]:
        check_case(table, case, exact=True)
