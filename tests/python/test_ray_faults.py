"""Lost workers, errors and Ctrl-C on Ray, and `--ray` on the command line."""

import json
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import numpy as np
import pytest

import lakesift
from ray_support import (
    INDEXED,
    PRICES,
    QUERIES,
    SHARDS,
    brute_force,
    hooked,
    local_cluster,
    make_shop,
    rows,
    wait_for,
)
from support import CLI, HANG, cli, cli_rows, contents, ids, line

ray = pytest.importorskip("ray")
QUERY = QUERIES[0]


@pytest.fixture(scope="module", autouse=True)
def cluster():
    with local_cluster(2) as running:
        yield running


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shop") / "t"
    make_shop(folder, "ivf-flat")
    return folder


@pytest.fixture
def with_python(monkeypatch):
    monkeypatch.setenv("LAKESIFT_PYTHON", sys.executable)


def dying_once(marker):
    def hook(serve):
        answer = serve()
        try:
            marker.touch(exist_ok=False)
        except FileExistsError:
            return answer
        os.kill(os.getpid(), signal.SIGKILL)
        return None

    return hook


def test_killed_workers_task_is_retried(path, tmp_path):
    executor = hooked(dying_once(tmp_path / "died"), rows_per_task=1100, share_indexes=True)
    found = lakesift.open(path).search(QUERY, where="price < 300", exact=True, executor=executor)
    assert (tmp_path / "died").exists()
    assert ids(found) == brute_force(QUERY, 10, PRICES < 300)


def test_build_that_loses_a_worker_commits_each_shard_once(tmp_path):
    table = lakesift.create(tmp_path / "t", rows(0, INDEXED))
    executor = hooked(dying_once(tmp_path / "died"), rows_per_task=1000)
    assert table.create_index("price", "btree", options=SHARDS, executor=executor) == 2
    assert (tmp_path / "died").exists()
    assert table.create_index("price", "btree", options=SHARDS) == 2
    assert table.count("price = 7") == (PRICES[:INDEXED] == 7).sum()


def test_task_that_is_out_of_retries_is_an_io_error(path, tmp_path):
    executor = hooked(dying_once(tmp_path / "died"), remote_args={"max_retries": 0})
    with pytest.raises(lakesift.IoError, match="a Ray task failed"):
        lakesift.open(path).search(QUERY, executor=executor)


def raised(call):
    with pytest.raises(lakesift.Error) as caught:
        call()
    return type(caught.value), str(caught.value)


@pytest.mark.parametrize(
    "options",
    [{"k": 0}, {"where": "prize < 3"}, {"row_ids": [4, -2]}, {"select": ["x"]}, {"params": [1]}],
    ids=str,
)
def test_bad_arguments_fail_as_they_do_locally(options, path):
    table, executor = lakesift.open(path), lakesift.RayExecutor(rows_per_task=1100)
    assert raised(lambda: table.search(QUERY, executor=executor, **options)) == raised(
        lambda: table.search(QUERY, **options)
    )


def test_wrong_dimension_of_an_unindexed_array_fails_as_it_does_locally(tmp_path):
    table = lakesift.create(tmp_path / "t", line(range(5)))
    assert raised(
        lambda: table.search([1, 2, 3], where="id < 0", executor=lakesift.RayExecutor())
    ) == raised(lambda: table.search([1, 2, 3], where="id < 0"))


def test_error_of_a_shared_lookup_keeps_its_kind_and_names_the_file(tmp_path):
    table = make_shop(tmp_path / "t", "ivf-flat")
    for file in tmp_path.glob("t/index/btree*"):
        file.write_bytes(bytes(file.stat().st_size))
    executor = lakesift.RayExecutor(rows_per_task=1100, share_indexes=True)
    kind, message = raised(lambda: table.search(QUERY, where="price < 300", executor=executor))
    assert kind is lakesift.Corrupt
    assert message.startswith(f"{tmp_path}/t/index/btree")


def test_failed_build_leaves_the_table_as_it_was(tmp_path):
    table = lakesift.create(tmp_path / "t", rows(0, INDEXED))
    before = contents(tmp_path / "t")

    def third_fails(serve):
        if len([*tmp_path.glob("t/index/*")]) == 4:
            return lakesift.IoError("the disk is full")
        return serve()

    executor = hooked(third_fails, concurrency=1, rows_per_task=1000)
    with pytest.raises(lakesift.IoError, match=r"^the disk is full$"):
        table.create_index("price", "btree", options=SHARDS, executor=executor)
    assert contents(tmp_path / "t") == before


@pytest.mark.parametrize("found", ["no such file", "a file of another size"])
def test_build_commits_nothing_that_the_driver_does_not_find(found, tmp_path):
    table = lakesift.create(tmp_path / "t", rows(0, INDEXED))
    before = contents(tmp_path / "t")

    def writing_to_a_copy(serve):
        answer = serve()
        file = next(tmp_path.glob("t/index/*"))
        file.unlink()
        if found != "no such file":
            file.touch()
        return answer

    executor = hooked(writing_to_a_copy)
    with pytest.raises(lakesift.IoError, match=f"wrote {tmp_path}/t/index/btree.* finds {found}"):
        table.create_index("price", "btree", options=SHARDS, executor=executor)
    assert contents(tmp_path / "t") == before


@pytest.fixture(scope="module")
def endless(tmp_path_factory):
    """A table, and a batch that takes minutes to search."""
    folder = tmp_path_factory.mktemp("endless")
    table = lakesift.create(folder / "t", line(range(1_000_000)))
    # From now on the driver knows the dimension, and sends only tasks that search.
    table.search([0, 0], executor=lakesift.RayExecutor())
    # Each row is nearer than the one before, which is the worst order.
    np.save(folder / "queries.npy", np.full((20_000, 2), 2e6, np.float32))
    return folder / "t", folder / "queries.npy"


def noting(folder, fail_second=False):
    def hook(serve):
        try:
            (folder / "first").touch(exist_ok=False)
        except FileExistsError:
            if fail_second:
                return lakesift.Corrupt("a damaged file")
        try:
            (folder / f"started-{os.getpid()}").touch()
            return serve()
        except KeyboardInterrupt:
            (folder / f"cancelled-{os.getpid()}").touch()
            raise

    return hook


def count(folder, prefix):
    return len([*folder.glob(f"{prefix}-*")])


def test_error_cancels_the_other_tasks(endless, tmp_path):
    with pytest.raises(lakesift.Corrupt, match=r"^a damaged file$"):
        lakesift.open(endless[0]).search(
            np.load(endless[1]), executor=hooked(noting(tmp_path, fail_second=True))
        )
    wait_for(lambda: count(tmp_path, "cancelled") == 1)


def in_the_background(folder):
    """As `noting`, on workers that were started with Ctrl-C ignored."""
    note = noting(folder)

    def hook(serve):
        serve_task = lakesift._native.serve_task
        previous = signal.signal(signal.SIGINT, signal.SIG_IGN)
        try:
            with mock.patch(
                "lakesift._native.serve_task", lambda *given: note(lambda: serve_task(*given))
            ):
                return serve()
        finally:
            signal.signal(signal.SIGINT, previous)

    return hook


@pytest.mark.parametrize("make_hook", [noting, in_the_background])
def test_ctrl_c_cancels_the_tasks(make_hook, endless, tmp_path):
    executor = hooked(make_hook(tmp_path))

    def interrupt():
        wait_for(lambda: count(tmp_path, "started") == 2)
        os.kill(os.getpid(), signal.SIGINT)

    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    thread = threading.Thread(target=interrupt)
    thread.start()
    try:
        with pytest.raises(KeyboardInterrupt):
            lakesift.open(endless[0]).search(np.load(endless[1]), executor=executor)
    finally:
        thread.join()
        signal.signal(signal.SIGINT, previous)
    wait_for(lambda: count(tmp_path, "cancelled") == 2)


def test_threads_that_find_no_connection_join_the_cluster_once(path, monkeypatch):
    joined = []

    def init(address):
        time.sleep(0.1)
        joined.append(address)

    table, executor = lakesift.open(path), lakesift.RayExecutor()
    patched = mock.Mock(wraps=ray, init=init, is_initialized=lambda: bool(joined))
    monkeypatch.setattr("lakesift._ray_scheduler.ray", patched)
    with ThreadPoolExecutor(4) as pool:
        found = pool.map(lambda q: ids(table.search(q, exact=True, executor=executor)), QUERIES[:4])
        assert [*found] == [brute_force(query, 10) for query in QUERIES[:4]]
    assert joined == [os.environ["RAY_ADDRESS"]]


def test_without_a_cluster_the_error_says_how_to_start_one(path, monkeypatch):
    executor = lakesift.RayExecutor()
    patched = mock.Mock(is_initialized=lambda: False, init=mock.Mock(side_effect=ConnectionError))
    monkeypatch.setattr("lakesift._ray_scheduler.ray", patched)
    with pytest.raises(lakesift.IoError, match="no Ray cluster was found.*ray start --head"):
        lakesift.open(path).search(QUERY, executor=executor)


def test_command_searches_on_ray(path, with_python):
    command = ["search", path, "--vector", QUERY.tolist(), "--where", "price < 300", "--exact"]
    found = cli_rows(*command, "--ray")
    assert [row["id"] for row in found] == brute_force(QUERY, 10, PRICES < 300)
    plan = cli(*command, "--ray", "--concurrency", 3, "--analyze", "--format", "jsonl").stdout
    report = json.loads(plan)["executor"]
    assert report["concurrency"] == 3
    assert report["tasks"][0]["pid"] != report["driver"]["pid"]
    failed = cli(*command, "--ray", "--row-ids", "-2", status=1)
    assert failed.stderr == cli(*command, "--row-ids", "-2", status=1).stderr


def test_command_indexes_on_ray(tmp_path, with_python):
    table = lakesift.create(tmp_path / "t", rows(0, INDEXED))
    assert cli("index", tmp_path / "t", "v", "--ray").stdout == "snapshot 2\n"
    assert table.explain(QUERY).to_dict()["rows"]["indexed"] == INDEXED


def test_killing_the_command_frees_the_cluster(endless, with_python):
    def free_cpus():
        return ray.available_resources().get("CPU", 0)

    wait_for(lambda: free_cpus() == 2)
    command = [CLI, "search", endless[0], "--queries", endless[1], "--ray"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        try:
            wait_for(lambda: free_cpus() == 0)
        finally:
            process.terminate()
        assert process.wait(HANG) == -signal.SIGTERM
    wait_for(lambda: free_cpus() == 2)
