"""Two Ray nodes of one CPU each, and a table in MinIO."""

import os
import pickle
import threading
import time
from pathlib import Path

import pytest

import lakesift
from minio_server import SECRET_KEY, Minio
from ray_support import PRICES, QUERIES, brute_force, hooked, local_cluster, make_shop, wait_for
from support import ids

ray = pytest.importorskip("ray")
QUERY = QUERIES[0]
CHEAP = PRICES < 300


def test_two_nodes_index_and_search_s3_and_survive_losing_one(tmp_path):
    def noting_node(serve):
        node = ray.get_runtime_context().get_node_id()
        (tmp_path / f"node-{node}").touch()
        while (tmp_path / f"hold-{node}").exists():
            (tmp_path / "held").touch()
            time.sleep(0.01)
        return serve()

    def nodes_used():
        markers = [*tmp_path.glob("node-*")]
        for marker in markers:
            marker.unlink()
        return len(markers)

    def search(where):
        return ids(table.search(QUERY, where=where, exact=True, executor=executor))

    with Minio(tmp_path / "minio") as minio, local_cluster(1, 1) as cluster:
        executor = hooked(noting_node, rows_per_task=1100, share_indexes=True)
        uri = minio.new_uri()
        table = make_shop(uri, "ivf-flat", executor=executor, storage=minio.storage)
        assert sum(name.startswith("index/vector") for name in minio.objects(uri)) == 8
        nodes_used()
        expected = brute_force(QUERY, 10, CHEAP)
        assert search("price < 300") == expected
        assert nodes_used() == 2
        cheap = table.prepare("price < 300", executor=executor)
        plan = table.explain(QUERY, where=cheap, analyze=True, executor=executor)
        copy = pickle.loads(pickle.dumps(table))
        assert ids(copy.search(QUERY, where=cheap, exact=True)) == expected

        # Another job takes a node's CPU, and does not give it back.
        squatter = ray.remote(num_cpus=1)(type("Squatter", (), {})).remote()
        ray.get(squatter.__ray_ready__.remote())
        nodes_used()
        assert search("price < 300") == expected
        assert nodes_used() == 1
        ray.kill(squatter)
        wait_for(lambda: ray.available_resources().get("CPU") == 2)

        # The second node goes while it holds a task.
        (lost,) = cluster.worker_nodes
        (tmp_path / f"hold-{lost.node_id}").touch()

        def lose_node():
            wait_for((tmp_path / "held").exists)
            cluster.remove_node(lost)

        thread = threading.Thread(target=lose_node)
        thread.start()
        assert search("price < 300") == expected
        thread.join()
        assert search(cheap) == expected
        table.create_index("v", "ivf-flat", executor=executor)
        assert table.explain(QUERY).to_dict()["rows"]["raw"] == 0

        # A worker's failure, which names a file of the table, shows no key either.
        table.create_index("name", "btree", executor=executor)
        for name in minio.objects(uri):
            if name.startswith("index/btree"):
                minio.put(f"{uri}/{name}", b"damaged")
        with pytest.raises(lakesift.Corrupt, match="s3://tables/") as caught:
            search("name = 'item 4'")
        shown = [str(caught.value), str(plan), str(plan.to_dict()), repr(table), repr(cheap)]
        logs = [*Path(os.environ["RAY_TMPDIR"]).glob("ray/session_latest/logs/**/*.*")]
        assert logs
        shown += [log.read_text(errors="replace") for log in logs if log.is_file()]
        assert not [text for text in shown if SECRET_KEY in text]
