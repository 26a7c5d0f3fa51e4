"""Fields of ROWs, blobs and multivalue indexes, on a real Ray instance."""

import pytest

import lakesift
import test_multivalue as arrays
import test_nested_fields as nested
from blob_tables import create, image, images_of, pictures
from ray_support import local_cluster
from support import ids

pytest.importorskip("ray")


@pytest.fixture(scope="module", autouse=True)
def cluster():
    with local_cluster(2) as running:
        yield running


def kinds_of_tasks(table, **options):
    plan = table.explain([-1, 0], analyze=True, **options).to_dict()
    return {task["kind"] for task in plan["executor"]["tasks"]}


def test_workers_filter_by_fields_and_fetch_them(tmp_path):
    rows = nested.documents(range(300))
    table = lakesift.create(tmp_path / "t", nested.arrow(rows), partition_by=["part"])
    executor = lakesift.RayExecutor(rows_per_task=40)
    options = {
        "k": 60,
        "select": nested.PATHS,
        "where": "meta.author = 'lee'",
        "executor": executor,
    }
    expected = [
        {path: nested.field(row, path) for path in nested.PATHS}
        for row in rows
        if nested.field(row, "meta.author") == "lee"
    ]
    assert table.search([-1, 0], **options).drop_columns("_score").to_pylist() == expected[:60]
    assert "fetch" in kinds_of_tasks(table, **options)


def test_workers_filter_by_blobs_and_fetch_them(tmp_path):
    table = create(tmp_path / "t", pictures(range(300)), partition_by=["tag"])
    table.update({"image": b"new"}, where="id = 5")
    executor = lakesift.RayExecutor(rows_per_task=40)
    options = {"k": 81, "select": ["id", "image"], "where": "image IS NOT NULL"}
    expected = {n: image(n) for n in range(100) if image(n)} | {5: b"new"}
    assert images_of(table.search([-1, 0], executor=executor, **options)) == expected
    assert "fetch" in kinds_of_tasks(table, executor=executor, **options)


@pytest.mark.parametrize("shares", [True, False])
def test_workers_build_a_multivalue_index_and_look_up_in_it(tmp_path, shares):
    rows = arrays.draw(range(900))
    table = lakesift.create(tmp_path / "t", arrays.arrow(rows))
    executor = lakesift.RayExecutor(rows_per_task=150, share_indexes=shares)
    table.create_index("groups", options={arrays.SHARD_ROWS: 450}, executor=executor)
    assert (arrays.index_info(table)["files"], arrays.index_info(table)["coverage"]) == (2, 1)
    assert table.check().to_dict()["problems"] == []
    for wanted in arrays.LISTS:
        options = {"where": "array_has_any(groups, ?)", "params": [wanted], "executor": executor}
        assert ids(table.search([-1, 0], 900, **options)) == arrays.holding_any(rows, wanted)
    assert ("lookup" in kinds_of_tasks(table, **options | {"params": [["g1", "g2"]]})) == shares
