"""Clusters that grow, workers with another environment than the driver's, and passing errors."""

import os
import pickle
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import pytest

import lakesift
from minio_server import free_port
from ray_support import (
    PRICES,
    QUERIES,
    brute_force,
    hooked,
    local_cluster,
    make_shop,
    wait_for,
)
from s3_proxy import Exchange, Proxy
from support import HANG, PLAIN, cli, ids, line, run_python

ray = pytest.importorskip("ray")
QUERY = QUERIES[0]


def elsewhere(minio):
    """MinIO's keys, with an endpoint at which nothing listens."""
    dead = f"http://127.0.0.1:{free_port()}"
    changes = {"AWS_ENDPOINT_URL": dead, "AWS_ENDPOINT_URL_S3": dead, "AWS_REGION": "elsewhere"}
    return minio.env | changes


@pytest.fixture(scope="class")
def workers_elsewhere(minio):
    with mock.patch.dict(os.environ, elsewhere(minio)), local_cluster(2):
        yield


@pytest.mark.usefixtures("workers_elsewhere")
class TestOneNode:
    def test_the_drivers_endpoint_and_region_travel(self, minio):
        uri = minio.new_uri()
        with Proxy(minio) as proxy:
            with mock.patch.dict(os.environ, proxy.env | {"AWS_REGION": "drivers"}):
                table = lakesift.create(uri, line([0, 1]), partition_by=["tag"])
            for first in (2, 4, 6):
                table.append(line([first, first + 1]))
            executor = lakesift.RayExecutor(rows_per_task=4)
            table.create_index("v", executor=executor)
            odd = table.prepare("tag = 'odd'", executor=executor)
            assert ids(table.search([0, 0], 3, where=odd, executor=executor)) == [1, 3, 5]
            assert pickle.loads(pickle.dumps(table.pin())).count(odd) == 4
            assert all("/drivers/" in request.headers["Authorization"] for request in proxy.take())

    def test_workers_share_the_drivers_disk_cache(self, minio, proxy, configure, tmp_path):
        uri = minio.new_uri()
        make_shop(uri, "ivf-flat", storage=minio.storage)
        configure(cache_dir=tmp_path)
        search = {"where": "price < 300", "exact": True, "select": ["id"]}
        executor = lakesift.RayExecutor(rows_per_task=1100)
        table = lakesift.open(uri, storage=proxy.storage)
        expected = table.search(QUERIES[0], executor=executor, **search)
        assert [request for request in proxy.take() if request.is_in("index/")]
        # The driver has read none of the index files itself.
        assert table.search(QUERIES[0], **search) == expected
        assert not [request for request in proxy.take() if request.is_in("index/vector")]

    def test_a_task_is_retried_after_a_passing_error(self, minio):
        uri = minio.new_uri()
        make_shop(uri, "ivf-flat", storage=minio.storage)
        executor = lakesift.RayExecutor(rows_per_task=1100, share_indexes=True)
        with Proxy(minio) as proxy:
            # The task that reads this index fails those that wait for its rows too.
            proxy.treat(lambda request: request.is_in("index/btree"), Exchange.refuse, times=2)
            table = lakesift.open(uri, storage=proxy.storage | {"s3.attempts.maximum": "1"})
            found = table.search(QUERY, where="price < 300", exact=True, executor=executor)
        assert ids(found) == brute_force(QUERY, 10, PRICES < 300)

    @pytest.mark.parametrize(
        ("error", "remote_args", "tries"),
        [
            (lakesift.IoError, {}, 4),
            (lakesift.IoError, {"max_retries": 1}, 2),
            (lakesift.Corrupt, {}, 1),
        ],
    )
    def test_retries_are_bounded(self, error, remote_args, tries, plain, query, tmp_path):
        def fail(_):
            with (tmp_path / "tries").open("a") as file:
                file.write("x")
            return error("lasting")

        with pytest.raises(error, match=r"^lasting$"):
            plain.search(query, executor=hooked(fail, remote_args=remote_args))
        assert len((tmp_path / "tries").read_text()) == tries


def test_a_pickle_holds_the_endpoint_and_region_of_the_profile(minio, tmp_path):
    uri = minio.new_uri()
    lakesift.create(uri, line([0]), storage=minio.storage)
    code = "import pickle, sys, lakesift; print(pickle.dumps(lakesift.open(sys.argv[1])).hex())"
    with Proxy(minio) as proxy:
        (tmp_path / "config").write_text(f"[default]\nregion=mine\nendpoint_url={proxy.endpoint}\n")
        env = minio.env | {"AWS_CONFIG_FILE": str(tmp_path / "config"), "AWS_DEFAULT_REGION": ""}
        env |= {"AWS_ENDPOINT_URL": "", "AWS_ENDPOINT_URL_S3": "", "AWS_REGION": ""}
        # Should the profile be ignored, this keeps the requests on this machine.
        env |= {"https_proxy": proxy.endpoint}
        pickled = bytes.fromhex(run_python(code, uri, env=env))
        with mock.patch.dict(os.environ, elsewhere(minio)):
            assert pickle.loads(pickled).count() == 1
        assert all("/mine/" in request.headers["Authorization"] for request in proxy.take())


@pytest.fixture
def submitted(monkeypatch):
    """The names of the tasks that have been handed to Ray."""
    names, scheduler = [], type(lakesift.RayExecutor()._scheduler)
    submit = scheduler._submit

    def counting(self, task, *arguments):
        names.append(task[0])
        return submit(self, task, *arguments)

    monkeypatch.setattr(scheduler, "_submit", counting)
    return names


def test_a_head_without_cpus_shows_the_demand_for_nodes(tmp_path, submitted):
    table = lakesift.create(tmp_path / "t", line(range(140_000)))
    table.create_index("v", options={"global-index.row-count-per-shard": 35_000})
    with local_cluster(0) as cluster, ThreadPoolExecutor() as pool:
        executor = lakesift.RayExecutor()
        found = pool.submit(table.search, [0, 0], 2, exact=True, executor=executor)
        try:
            wait_for(lambda: submitted == ["search"] * 4)
        finally:
            cluster.add_node(num_cpus=1, node_ip_address="127.0.0.1", object_store_memory=80 << 20)
        assert ids(found.result(HANG)) == [0, 1]


def test_busy_nodes_show_the_demand_for_more(tmp_path, submitted):
    def held(serve):
        while not (tmp_path / "go").exists():
            time.sleep(0.01)
        return serve()

    table = lakesift.create(tmp_path / "t", line(range(600)))
    table.create_index("v", options={"global-index.row-count-per-shard": 100})
    with local_cluster(1, 1), ThreadPoolExecutor() as pool:
        executor = hooked(held, rows_per_task=100)
        found = pool.submit(table.search, [0, 0], 2, exact=True, executor=executor)
        try:
            wait_for(lambda: submitted == ["search"] * 6)
        finally:
            (tmp_path / "go").touch()
        assert ids(found.result(HANG)) == [0, 1]


@pytest.mark.parametrize("scheme", ["http", "https", "nonsense"])
def test_an_address_that_is_no_clusters_is_named(scheme, plain, query, monkeypatch):
    address = f"{scheme}://127.0.0.1:{free_port()}"
    monkeypatch.setenv("RAY_ADDRESS", address)
    monkeypatch.setenv("LAKESIFT_PYTHON", sys.executable)
    with pytest.raises(lakesift.InvalidArgument, match=f"RAY_ADDRESS.* is {address}"):
        plain.search(query, executor=lakesift.RayExecutor())
    shown = cli("search", PLAIN, "--vector", query, "--ray", status=1).stderr
    assert address in shown
    assert "needs a Python" not in shown
