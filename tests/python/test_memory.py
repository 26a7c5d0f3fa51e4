"""Running out of memory or address space is an error of ours, and the process lives on."""

import os
import resource

import pytest

from support import PLAIN, cli, run_python

LIMITED = """
import re, resource, sys
import numpy as np
import pyarrow as pa
import lakesift

vectors = np.random.default_rng(0).random((50_000, 8), np.float32)
rows = pa.table({"v": pa.FixedSizeListArray.from_arrays(vectors.ravel(), 8)})
table = lakesift.create(sys.argv[1], rows)
threads, queries, k, spare = map(int, sys.argv[2:])
table.search(vectors[0], 1)
lakesift.configure(threads=threads)
used = int(re.search(r"VmSize:\\s*(\\d+)", open("/proc/self/status").read())[1]) << 10
resource.setrlimit(resource.RLIMIT_AS, (used + (spare << 20), resource.RLIM_INFINITY))
try:
    print(len(table.search(vectors[:queries], k)), "rows")
except lakesift.Error as error:
    assert isinstance(error, MemoryError)
    print(error)
lakesift.configure(threads=1)
assert table.search(vectors[7], 1, select=["_ROW_ID"])["_ROW_ID"].to_pylist() == [7]
"""


@pytest.mark.parametrize("threads", [1, 4])
def test_a_result_that_does_not_fit(tmp_path, threads):
    message = run_python(LIMITED, tmp_path, threads, 5000, 50_000, 400)
    assert message.startswith(f"out of memory: threads is {threads}, cache_bytes is")
    assert "ulimit -v" in message


@pytest.mark.parametrize("spare", [100, 1000])
def test_more_threads_than_fit(tmp_path, spare):
    message = run_python(LIMITED, tmp_path, 1000, 500, 10, spare)
    assert message.startswith("there is no room for the threads' stacks: threads is 1000")


def test_threads_that_would_leave_no_room_to_work_are_not_started(tmp_path):
    assert run_python(LIMITED, tmp_path, 30, 500, 10, 300) == "5000 rows"


def test_threads_leave_half_of_the_address_space(tmp_path):
    assert run_python(LIMITED + "np.empty(400 << 20, np.uint8)", tmp_path, 16, 500, 10, 1000)


def test_the_default_threads_are_as_many_as_fit(tmp_path):
    def limit():
        for name in (resource.RLIMIT_STACK, resource.RLIMIT_AS):
            resource.setrlimit(name, (2 << 30, resource.getrlimit(name)[1]))

    env = os.environ | {"LAKESIFT_THREADS": ""}
    assert cli("scan", PLAIN, preexec_fn=limit, env=env).stdout == cli("scan", PLAIN).stdout


@pytest.mark.parametrize("spare", [0, 3, 10, 20])
def test_an_s3_client_that_does_not_fit(minio, spare):
    code = """
        import re, resource, sys
        import lakesift

        used = int(re.search(r"VmSize:\\s*(\\d+)", open("/proc/self/status").read())[1]) << 10
        resource.setrlimit(resource.RLIMIT_AS, (used + (int(sys.argv[2]) << 20), -1))
        try:
            lakesift.open(sys.argv[1])
        except MemoryError as error:
            print(error)
        resource.setrlimit(resource.RLIMIT_AS, (-1, -1))
        assert lakesift.open(sys.argv[1]).count() > 0
    """
    assert "no room for an S3 client" in run_python(code, minio.upload(PLAIN), spare, env=minio.env)


def test_a_library_that_runs_out_of_memory_does_not_blame_a_file(tmp_path):
    code = """
        import re, resource, sys
        import numpy as np
        import pyarrow as pa
        import lakesift

        lakesift.configure(threads=1)
        vectors = np.random.default_rng(0).random(1 << 20, np.float32)
        rows = pa.table({"v": pa.FixedSizeListArray.from_arrays(vectors, 64)})
        lakesift.create(f"{sys.argv[1]}/first", rows[:1])
        for spare in range(0, 8 << 20, 128 << 10):
            used = int(re.search(r"VmSize:\\s*(\\d+)", open("/proc/self/status").read())[1]) << 10
            resource.setrlimit(resource.RLIMIT_AS, (used + spare, -1))
            try:
                lakesift.create(f"{sys.argv[1]}/{spare}", rows)
            except MemoryError:
                print("out of memory")
            resource.setrlimit(resource.RLIMIT_AS, (-1, -1))
    """
    assert "out of memory" in run_python(code, tmp_path)
