"""The disk cache: what it saves, its bound, and that nothing which befalls it harms an answer."""

import fcntl
import json
import os
import shutil
import signal
import stat
import subprocess
import sys
import textwrap
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import lake
import lakesift
from lake import FILTERS, QUERIES
from s3_proxy import megabytes
from support import HANG, cli, ids, line, run_python

SEARCH = """
    import json, sys
    import lakesift
    table = lakesift.open(sys.argv[1])
    queries, options = json.loads(sys.argv[2]), json.loads(sys.argv[3])
    print(json.dumps([table.search(query, **options)["id"].to_pylist() for query in queries]))
"""


@pytest.fixture
def uri(lake_tables):
    return lake_tables["at once"][0]


@pytest.fixture
def cache_dir(tmp_path, configure):
    configure(cache_dir=tmp_path / "cache")
    lake.forget()
    return tmp_path / "cache"


def search_in_child(uri, queries, env, prelude="", **options):
    arguments = json.dumps(queries.tolist()), json.dumps(options)
    code = textwrap.dedent(prelude) + textwrap.dedent(SEARCH)
    return json.loads(run_python(code, uri, *arguments, env=env))


def entries(directory):
    return sorted(directory.glob("lakesift-*/*/*"))


def bytes_in(directory):
    """The larger of what the files hold and what they take."""
    sizes = [path.lstat() for path in directory.rglob("*")]
    return max(sum(one.st_size for one in sizes), sum(512 * one.st_blocks for one in sizes))


def cold_search(uri, proxy, query=QUERIES[0], **options):
    """The ids, and the megabytes that they took."""
    lake.forget()
    found = ids(lakesift.open(uri, storage=proxy.storage).search(query, **options))
    return found, megabytes(proxy.take())


@pytest.mark.parametrize("name", FILTERS)
@pytest.mark.parametrize("shape", ["at once", "grown"])
def test_a_new_process_reads_only_the_snapshot_and_schema(
    shape, name, lake_tables, proxy, tmp_path
):
    uri, live = lake_tables[shape]
    where, passes = FILTERS[name]
    env = proxy.env | {"LAKESIFT_CACHE_DIR": str(tmp_path)}
    first = search_in_child(uri, QUERIES[:3], env, where=where)
    assert megabytes(proxy.take()) > 0.3
    assert search_in_child(uri, QUERIES[:3], env, where=where) == first
    requests = proxy.take()
    assert all(request.is_in("snapshot/", "schema/") or request.query for request in requests)
    assert megabytes(requests) <= 0.1
    assert lake.recall(first, QUERIES[:3], live & passes) >= 0.9


def test_only_its_owner_can_read_it(uri, proxy, tmp_path):
    env = proxy.env | {"LAKESIFT_CACHE_DIR": str(tmp_path / "new/cache")}
    search_in_child(uri, QUERIES[:1], env, "import os; os.umask(0)")
    assert entries(tmp_path / "new/cache")
    assert {stat.S_IMODE(path.stat().st_mode) for path in tmp_path.rglob("*")} == {0o700, 0o600}


def test_processes_share_it_within_its_bound_and_leave_other_files_alone(uri, proxy, tmp_path):
    bound = 3_000_000
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/0-5").write_text("hello")
    env = proxy.env | {"LAKESIFT_CACHE_DIR": str(tmp_path), "LAKESIFT_CACHE_DIR_BYTES": str(bound)}
    env["LAKESIFT_CACHE_BYTES"] = "2mb"
    batches = [QUERIES[:40], QUERIES[20:60], QUERIES[60:]]
    with ThreadPoolExecutor(len(batches)) as pool:
        answers = list(pool.map(lambda batch: search_in_child(uri, batch, env), batches))
    for found, batch in zip(answers, batches, strict=True):
        assert lake.recall(found, batch, lake.EVERY_ROW) >= 0.95
    assert megabytes(proxy.take()) > 2 * bound / 1e6
    (ours,) = tmp_path.glob("lakesift-*")
    assert bound / 4 < bytes_in(ours) <= bound
    assert (tmp_path / "mine/0-5").read_text() == "hello"


def test_what_was_used_last_stays_when_the_bound_is_lowered(uri, proxy, cache_dir, configure):
    cold_search(uri, proxy)
    cold_search(uri, proxy, QUERIES[1], exact=True)
    for entry in entries(cache_dir):
        os.utime(entry, (1, 1))
    cold_search(uri, proxy)
    configure(cache_dir_bytes=4_000_000)
    assert bytes_in(cache_dir) <= lakesift.stats()["disk_cache_bytes"] <= 4_000_000
    assert cold_search(uri, proxy)[1] < 0.1


def flip_bytes(files):
    for file in files:
        file.write_bytes((np.frombuffer(file.read_bytes(), np.uint8) ^ 1).tobytes())


def flip_last_bit(files):
    for file in files:
        content = file.read_bytes()
        file.write_bytes(content[:-1] + bytes([content[-1] ^ 1]))


def swap(files):
    """Also between entries of one size, which only the checksums tell apart."""
    files = sorted(files, key=lambda file: file.stat().st_size)
    contents = [file.read_bytes() for file in files]
    for file, content in zip(files, [*contents[1:], contents[0]], strict=True):
        file.write_bytes(content)


def replace_with(make):
    def damage(files):
        for file in files:
            file.unlink()
            make(file)

    return damage


DAMAGES = {
    "every byte": flip_bytes,
    "last bit": flip_last_bit,
    "swapped": swap,
    "cut": lambda files: [os.truncate(file, file.stat().st_size // 2) for file in files],
    "emptied": replace_with(Path.touch),
    "pipes": replace_with(os.mkfifo),
    "folders": replace_with(Path.mkdir),
}


@pytest.mark.parametrize("damage", DAMAGES)
def test_damage_costs_only_a_read(damage, uri, proxy, cache_dir, caplog):
    where = FILTERS["tenth"][0]
    expected, first_read = cold_search(uri, proxy, where=where)
    DAMAGES[damage](entries(cache_dir))
    next(cache_dir.glob("*/ledger")).write_text("not a count")
    found, read = cold_search(uri, proxy, where=where)
    assert found == expected
    assert 0.1 < read <= 1.05 * first_read
    assert "from the disk cache: it was damaged" in caplog.text
    cold_search(uri, proxy, where=where)
    assert cold_search(uri, proxy, where=where)[1] < 0.1


def test_it_may_be_removed_while_in_use(uri, proxy, cache_dir):
    expected, _ = cold_search(uri, proxy)
    shutil.rmtree(cache_dir)
    assert cold_search(uri, proxy)[0] == expected
    assert cold_search(uri, proxy)[1] < 0.1


def test_a_full_disk_costs_only_a_read(uri, proxy, tmp_path):
    expected, _ = cold_search(uri, proxy)
    prelude = f"""
        import logging, resource
        logging.basicConfig(filename={str(tmp_path / "log")!r})
        resource.setrlimit(resource.RLIMIT_FSIZE, (3000, 3000))
    """
    env = proxy.env | {"LAKESIFT_CACHE_DIR": str(tmp_path / "cache")}
    assert search_in_child(uri, QUERIES[:1], env, prelude) == [expected]
    assert (tmp_path / "log").read_text().count("cannot write to the disk cache") == 1
    assert not list(tmp_path.glob("cache/*/incoming"))
    counted = run_python("import lakesift; print(lakesift.stats()['disk_cache_bytes'])", env=env)
    assert int(counted) <= 2 * bytes_in(tmp_path / "cache")
    assert search_in_child(uri, QUERIES[:1], env) == [expected]


def test_a_kill_costs_only_a_read(uri, proxy, tmp_path):
    bound = 4_000_000
    env = proxy.env | {"LAKESIFT_CACHE_DIR": str(tmp_path), "LAKESIFT_CACHE_DIR_BYTES": str(bound)}
    forever = """
import sys, lakesift
lakesift.configure(cache_bytes=0)
table = lakesift.open(sys.argv[1])
while True:
    table.search([0] * 64, exact=True)
"""
    for requests in (12, 40, 90):
        with subprocess.Popen([sys.executable, "-c", forever, uri], env=os.environ | env) as child:
            deadline = time.monotonic() + HANG
            while requests > 0 and child.poll() is None and time.monotonic() < deadline:
                requests -= len(proxy.take())
                time.sleep(0.001)
            child.kill()
        assert child.returncode == -signal.SIGKILL
        assert bytes_in(tmp_path) <= bound
    assert entries(tmp_path)
    found = search_in_child(uri, QUERIES[:1], env, exact=True)
    assert found == [lake.nearest(QUERIES[0], lake.EVERY_ROW)]


def test_a_stopped_writer_holds_up_no_search(uri, proxy, tmp_path):
    env = proxy.env | {"LAKESIFT_CACHE_DIR": str(tmp_path)}
    search_in_child(uri, QUERIES[:1], env)
    before = entries(tmp_path)
    with next(tmp_path.glob("*/ledger")).open() as ledger:
        fcntl.flock(ledger, fcntl.LOCK_EX)
        found = search_in_child(uri, QUERIES[1:4], env)
    assert lake.recall(found, QUERIES[1:4], lake.EVERY_ROW) >= 0.9
    assert entries(tmp_path) == before


def test_a_table_that_is_made_again_is_not_served_from_it(minio, proxy, cache_dir, tmp_path):
    """Even with the same names and sizes: only the first schema's text differs."""
    lakesift.create(tmp_path / "t", line([1, 2]), options={"file.compression": "none"})
    uri = minio.upload(tmp_path / "t")
    assert cold_search(uri, proxy, [0, 0])[0] == [1, 2]
    lakesift.create(tmp_path / "u", line([3, 4]), options={"file.compression": "none"})
    (old,), (new,) = (tmp_path.glob(f"{name}/bucket-0/*") for name in "tu")
    minio.put(f"{uri}/bucket-0/{old.name}", new.read_bytes())
    minio.put(f"{uri}/schema/schema-0", (tmp_path / "u/schema/schema-0").read_bytes())
    assert cold_search(uri, proxy, [0, 0])[0] == [3, 4]


def test_check_reads_the_store_itself(minio, proxy, cache_dir):
    uri = minio.new_uri()
    table = lakesift.create(uri, line(range(100)), storage=proxy.storage)
    assert table.check().sound
    (name,) = (name for name in minio.objects(uri) if name.endswith(".parquet"))
    content = minio.get(f"{uri}/{name}")
    minio.put(f"{uri}/{name}", content[:50] + bytes([content[50] ^ 1]) + content[51:])
    assert not table.check(queries=0).sound


def test_a_file_that_was_damaged_in_the_store_is_read_again(minio, proxy, cache_dir):
    uri = minio.new_uri()
    lakesift.create(uri, line(range(100)), storage=minio.storage)
    (name,) = (name for name in minio.objects(uri) if name.endswith(".parquet"))
    content = minio.get(f"{uri}/{name}")
    minio.put(f"{uri}/{name}", bytes(len(content)))
    table = lakesift.open(uri, storage=proxy.storage)
    with pytest.raises(lakesift.Corrupt, match=name):
        table.search([0, 0], 1)
    minio.put(f"{uri}/{name}", content)
    assert ids(table.search([0, 0], 1)) == [0]


def test_a_large_cache_is_evicted_a_little_at_a_time(cache_dir, configure):
    (folder,) = cache_dir.glob("lakesift-*")
    for group in range(200):
        (folder / f"{group}-0").mkdir()
        for age in range(20):
            (folder / f"{group}-0/{age}-1").write_bytes(b"x")
            os.utime(folder / f"{group}-0/{age}-1", (100 - age, 100 - age))
    (folder / "ledger").unlink()
    configure(cache_dir_bytes=1 << 30)
    full = lakesift.stats()["disk_cache_bytes"]
    assert full >= bytes_in(folder)

    configure(cache_dir_bytes=full - 1)
    assert 3600 < len(entries(cache_dir)) < 4000
    assert len(list(folder.glob("*/0-1"))) == 200
    configure(cache_dir_bytes=full // 3)
    assert full // 6 < bytes_in(folder) <= lakesift.stats()["disk_cache_bytes"] <= full // 3


def test_local_tables_are_not_copied(lake_folders, cache_dir):
    lakesift.open(lake_folders["at once"][0]).search(QUERIES[0])
    assert entries(cache_dir) == []


def test_the_command_line_warms_and_uses_it(lake_tables, proxy, tmp_path):
    uri, live = lake_tables["grown"]
    env = os.environ | proxy.env
    assert "needs --cache-dir" in cli("warm", uri, status=1, env=env).stderr
    # What memory has no room for goes to the disk all the same.
    cli("warm", uri, "--cache-dir", tmp_path, "--cache-bytes", 12_000_000, env=env)
    proxy.take()
    search = ["search", uri, "--cache-dir", tmp_path, "--select", "id", "--format", "csv"]
    done = cli(*search, "--vector", QUERIES[5].tolist(), "--exact", "--verbose", env=env)
    assert [int(row.split(",")[0]) for row in done.stdout.split()[1:]] == lake.nearest(
        QUERIES[5], live
    )
    requests = proxy.take()
    assert megabytes(requests) <= 0.1
    assert f" requests={len(requests)} " in done.stderr
    small = cli(
        "warm",
        uri,
        "--cache-dir",
        tmp_path,
        "--cache-dir-bytes",
        1_000_000,
        "--cache-bytes",
        0,
        env=env,
    )
    assert "MB were not loaded" in small.stderr
    assert bytes_in(tmp_path) <= 1_000_000


def test_the_bound_counts_a_folder_that_once_held_many_files(lake_tables, proxy, tmp_path):
    folder = tmp_path / f"lakesift-{os.geteuid()}"
    folder.mkdir(mode=0o700)
    names = [folder / f"{number:0100}" for number in range(3000)]
    for name in names:
        name.touch()
    for name in names:
        name.unlink()
    bounds = ["--cache-dir", tmp_path, "--cache-dir-bytes", 1_000_000, "--cache-bytes", 0]
    cli("warm", lake_tables["grown"][0], *bounds, env=os.environ | proxy.env)
    assert any(folder.glob("*/*"))
    assert bytes_in(tmp_path) <= 1_000_000


def test_settings(configure, tmp_path):
    plain = configure()
    on = configure(cache_dir=tmp_path / "a", cache_dir_bytes=5)
    assert on == plain | {"cache_dir": str(tmp_path / "a"), "cache_dir_bytes": 5}
    (tmp_path / "file").touch()
    (tmp_path / "linked").mkdir()
    (tmp_path / f"linked/lakesift-{os.geteuid()}").symlink_to(tmp_path)
    for arguments, message in [
        ({"cache_dir": tmp_path / "file"}, "cannot keep a cache in .*file.*Not a directory"),
        ({"cache_dir": tmp_path / "linked"}, "cannot keep a cache in"),
        ({"cache_dir": 7}, "cache_dir must be a str or a path"),
        ({"cache_dir_bytes": -1}, "cache_dir_bytes must be at least 0"),
        ({"cache_dir_bytes": "1 GB"}, "cache_dir_bytes must be an integer"),
    ]:
        with pytest.raises(lakesift.InvalidArgument, match=message):
            configure(threads=plain["threads"] + 1, **arguments)
        assert configure() == on
    assert configure(cache_dir="") == plain


def test_a_directory_that_cannot_be_used_fails_no_search(uri, proxy, tmp_path):
    (tmp_path / "file").touch()
    found = search_in_child(
        uri, QUERIES[:1], proxy.env | {"LAKESIFT_CACHE_DIR": f"{tmp_path}/file"}
    )
    assert found == [cold_search(uri, proxy)[0]]
