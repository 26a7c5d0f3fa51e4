"""Commits on NFS and FUSE mounts, and limits in control groups, as mock_mount.c imitates them."""

import errno
import json
import os
import shutil
import subprocess
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import lakesift
from support import HANG, cli, contents, ids, line, run_python, tool

GB = 1 << 30


@pytest.fixture(scope="module")
def mocked(tmp_path_factory):
    """Makes the environment of a process under the mock."""
    library = tmp_path_factory.mktemp("mock") / "mock_mount.so"
    source = Path(__file__).with_name("mock_mount.c")
    build = [tool("gcc"), "-shared", "-fPIC", source, "-o", library, "-ldl"]
    subprocess.run(build, check=True, timeout=HANG)

    def environment(**settings):
        variables = {f"MOCK_{name.upper()}": str(value) for name, value in settings.items()}
        return os.environ | {"LD_PRELOAD": str(library)} | variables

    return environment


@pytest.fixture
def rows(tmp_path):
    pq.write_table(line([7, 8]), tmp_path / "rows.parquet")
    return tmp_path / "rows.parquet"


@pytest.fixture
def path(tmp_path):
    lakesift.create(tmp_path / "t", line([0, 1]), partition_by=["tag"])
    return tmp_path / "t"


def sound_ids(path):
    table = lakesift.open(path)
    assert table.check(queries=0).to_dict()["problems"] == []
    return sorted(ids(table.scan()))


@pytest.mark.parametrize("call", ["link", "rename"])
@pytest.mark.parametrize("code", [errno.EEXIST, errno.EIO, errno.ESTALE])
def test_writes_that_land_but_report_failure_count_once(call, code, mocked, rows, tmp_path):
    env, path = mocked(call=call, name="-", errno=code, acts=1), tmp_path / "t"
    cli("import", path, rows, env=env)
    cli("import", path, rows, env=env)
    cli("tag", path, "both", env=env)
    cli("delete", path, "--where", "id = 7", env=env)
    cli("index", path, "v", env=env)
    assert (lakesift.open(path).snapshot_id, sound_ids(path)) == (4, [8, 8])
    assert lakesift.open(path, tag="both").count() == 4
    assert not [*path.rglob(".*")]


def test_a_commit_is_read_back_where_links_are_not_counted(mocked, path, rows):
    env = mocked(call="link", name="snapshot-", errno=errno.EEXIST, acts=1, nlink=1)
    assert cli("import", path, rows, env=env).stdout == "snapshot 2\n"
    assert sound_ids(path) == [0, 1, 7, 8]


@pytest.mark.parametrize("code", [errno.EEXIST, errno.EIO, errno.ETIMEDOUT])
def test_a_commit_that_cannot_be_seen_yet_keeps_its_files(code, mocked, path, rows):
    env = mocked(call="link", name="snapshot-2", errno=code, acts=1, nlink=1, hides=1)
    assert "unknown whether" in cli("import", path, rows, status=1, env=env).stderr
    assert sound_ids(path) == [0, 1, 7, 8]


def test_a_commit_that_the_mount_refuses_leaves_nothing(mocked, path, rows):
    before = contents(path)
    env = mocked(call="link", name="snapshot-", errno=errno.EDQUOT)
    assert "quota exceeded" in cli("import", path, rows, status=1, env=env).stderr
    assert contents(path) == before


@pytest.mark.parametrize("code", [errno.EPERM, errno.EOPNOTSUPP, errno.ENOSYS])
def test_a_mount_without_hard_links_is_refused(code, mocked, path, rows, tmp_path):
    before = contents(tmp_path)
    env = mocked(call="link", name="-", errno=code)
    for command in (["import", path, rows], ["import", tmp_path / "new", rows], ["tag", path, "a"]):
        assert "neither hard links nor" in cli(*command, status=1, env=env).stderr
    assert contents(tmp_path) == before


def append_around(table, action):
    """Appends a row, and calls `action` once that is read."""

    def batches():
        yield from line([5]).to_batches()
        action()

    return table.append(pa.RecordBatchReader.from_batches(line([]).schema, batches()))


def give_new_inode(file):
    shutil.copy(file, file.with_name("copy"))
    file.with_name("copy").replace(file)


def test_a_new_inode_is_no_new_table(path):
    table = lakesift.open(path)
    assert append_around(table, lambda: give_new_inode(path / "schema/schema-0")) == 2
    odd = table.prepare("tag = 'odd'")
    give_new_inode(path / "schema/schema-0")
    assert lakesift.open(path).count(odd) == lakesift.open(path).pin().count(odd) == 2
    assert lakesift.open(path).delete(odd) == 3
    assert sound_ids(path) == [0]


def test_a_table_that_is_made_again_is_a_conflict(path):
    def make_again():
        shutil.rmtree(path)
        lakesift.create(path, line([0, 1]), partition_by=["tag"])

    with pytest.raises(lakesift.Conflict, match="dropped and made again"):
        append_around(lakesift.open(path), make_again)
    assert sound_ids(path) == [0, 1]


def test_a_table_that_is_restored_from_a_copy_is_a_conflict(tmp_path):
    path = tmp_path / "t"
    table = lakesift.create(path, line([0, 1]))
    shutil.copytree(path, tmp_path / "backup")

    def batches():
        while not set(os.listdir(path / "bucket-0")) - set(
            os.listdir(tmp_path / "backup/bucket-0")
        ):
            yield from line(range(100_000)).to_batches()
        shutil.rmtree(path)
        shutil.copytree(tmp_path / "backup", path)

    with pytest.raises(lakesift.Conflict, match="dropped and made again"):
        table.append(pa.RecordBatchReader.from_batches(line([]).schema, batches()))
    assert sound_ids(path) == [0, 1]


V1_GROUPS = "5:cpuset:/\n4:memory:/job/step\n3:cpu,cpuacct:/job/step\n0::/\n"


@pytest.mark.parametrize(
    ("groups", "mounts", "files"),
    [
        ("0::/a/b\n", "", {"a/b/memory.max": GB, "a/b/cpu.max": "50000 100000"}),
        (
            "0::/a/b:c\n",
            "",
            {
                "a/memory.max": GB,
                "a/cpu.max": "100000 100000",
                "a/b:c/memory.max": "max",
                "a/b:c/cpu.max": "max 100000",
                "a/other/memory.max": 1000,
            },
        ),
        ("0::/a\n", "", {"a/memory.max": 2 * GB, "a/memory.high": GB, "cpu.max": "1 100000"}),
        (
            V1_GROUPS,
            "",
            {
                "memory/memory.limit_in_bytes": 2**63 - 4096,
                "memory/job/step/memory.limit_in_bytes": GB,
                "cpu/job/cpu.cfs_quota_us": 100000,
                "cpu/job/cpu.cfs_period_us": 100000,
                "cpu/job/step/cpu.cfs_quota_us": -1,
                "cpu/job/step/cpu.cfs_period_us": 100000,
            },
        ),
        (
            V1_GROUPS,
            "1 0 0:1 /job /sys/fs/cgroup/m rw shared:2 - cgroup cgroup rw,memory\n"
            "2 0 0:2 /job/step /sys/fs/cgroup/cpu,cpuacct rw - cgroup cgroup rw,cpu,cpuacct\n",
            {
                "m/step/memory.limit_in_bytes": GB,
                "cpu,cpuacct/cpu.cfs_quota_us": 20000,
                "cpu,cpuacct/cpu.cfs_period_us": 100000,
            },
        ),
    ],
    ids=["own", "ancestor", "high", "v1", "v1_container"],
)
def test_defaults_follow_the_control_group(groups, mounts, files, mocked, tmp_path):
    tree = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (tree | {"proc/self/cgroup": groups, "proc/self/mountinfo": mounts}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(str(text))
    env = mocked(root=tmp_path) | {"LAKESIFT_THREADS": "", "LAKESIFT_CACHE_BYTES": ""}
    shown = run_python("import json, lakesift; print(json.dumps(lakesift.configure()))", env=env)
    assert json.loads(shown) == {"threads": 1, "cache_bytes": GB // 3}
