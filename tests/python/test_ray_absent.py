"""What needs no cluster: pickles, RayExecutor's arguments, and life without Ray."""

import os
import pickle
import signal
import struct
import subprocess
import sys
import zlib

import pytest

import lakesift
from support import CLI, HANG, PLAIN, cli, ids, line, run_python


def copied(value):
    return pickle.loads(pickle.dumps(value))


def test_pickled_table_keeps_following_or_stays_pinned(tmp_path):
    table = lakesift.create(tmp_path / "t", line(range(5)))
    following, pinned = pickle.dumps(table), pickle.dumps(table.pin())
    table.append(line(range(5, 8)))
    assert (pickle.loads(following).count(), pickle.loads(pinned).count()) == (8, 5)
    with pytest.raises(lakesift.InvalidArgument, match="read-only"):
        pickle.loads(pinned).delete("TRUE")


def test_pickled_filter_keeps_its_snapshot_and_table_in_another_process(tmp_path):
    table = lakesift.create(tmp_path / "t", line(range(9)))
    odd = table.prepare("tag = 'odd'")
    (tmp_path / "pickle").write_bytes(pickle.dumps((table.pin(), odd)))
    table.delete("id < 4")
    script = """
        import pickle, sys
        table, odd = pickle.load(open(sys.argv[1], "rb"))
        print(odd.count(), table.search([0, 0], 3, where=odd)["id"].to_pylist())
    """
    assert run_python(script, tmp_path / "pickle") == "4 [1, 3, 5]"
    assert ids(table.search([0, 0], 3, where=copied(odd))) == [1, 3, 5]
    with pytest.raises(lakesift.InvalidArgument, match="another table"):
        lakesift.open(PLAIN).count(copied(odd))


def test_a_table_pickled_by_the_first_release_opens(tmp_path):
    def message(*parts):
        content = b"LSFT" + struct.pack("<I", 1) + b"".join(parts)
        return content + struct.pack("<I", zlib.crc32(content))

    def text(value):
        size = len(value)
        return (bytes([size]) if size < 128 else bytes([size % 128 + 128, size // 128])) + value

    load, _ = lakesift.create(tmp_path / "t", line(range(5))).__reduce__()
    no_options, not_pinned = b"\0", b"\0"
    folder = message(text(bytes(tmp_path / "t")), text(b"main"), no_options)
    assert load(message(text(folder), not_pinned)).count() == 5


def test_damaged_pickle_is_refused(plain):
    for value in (plain.pin(), plain.prepare("id < 9")):
        load, (data,) = value.__reduce__()
        for at in range(len(data)):
            for damaged in (data[:at], data[:at] + bytes([data[at] ^ 0x41]) + data[at + 1 :]):
                with pytest.raises((lakesift.Corrupt, lakesift.Unsupported)):
                    load(damaged)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"concurrency": 0}, "concurrency must be at least 1, not 0"),
        ({"concurrency": 1.5}, "concurrency must be an integer, not float"),
        ({"rows_per_task": True}, "rows_per_task must be an integer, not bool"),
        ({"remote_args": [1]}, "remote_args must be a dict, not list"),
        ({"remote_args": {"num_returns": 2}}, "cannot set num_returns"),
        ({"share_indexes": 1}, "share_indexes must be True, False or None"),
    ],
)
def test_bad_executor_arguments(options, message):
    with pytest.raises(lakesift.InvalidArgument, match=message):
        lakesift.RayExecutor(**options)


def test_executor_must_be_one(plain, query):
    with pytest.raises(TypeError, match="executor must be a RayExecutor or None, not str"):
        plain.search(query, executor="ray")


def test_importing_lakesift_does_not_import_ray():
    assert run_python("import sys, lakesift; print('ray' in sys.modules)") == "False"


def test_without_ray_the_error_says_what_to_install(monkeypatch, tmp_path, query):
    monkeypatch.setitem(sys.modules, "ray", None)
    with pytest.raises(lakesift.Unsupported, match="pip install ray"):
        lakesift.RayExecutor()

    (tmp_path / "sitecustomize.py").write_text("import sys\nsys.modules['ray'] = None\n")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.setenv("LAKESIFT_PYTHON", sys.executable)
    assert "pip install ray" in cli("search", PLAIN, "--vector", query, "--ray", status=1).stderr


def test_without_python_the_command_says_what_it_needs(monkeypatch, tmp_path, query):
    monkeypatch.setenv("LAKESIFT_PYTHON", str(tmp_path / "missing"))
    failed = cli("search", PLAIN, "--vector", query, "--ray", status=1)
    assert "needs a Python with the packages lakesift and ray" in failed.stderr


def test_ctrl_c_stops_a_build_that_waits_for_its_cluster(monkeypatch, tmp_path):
    lakesift.create(tmp_path / "t", line(range(5)))
    python = tmp_path / "python"
    python.write_text("#!/bin/sh\necho joining\nread -r never\n")
    python.chmod(0o755)
    monkeypatch.setenv("LAKESIFT_PYTHON", str(python))
    command = [CLI, "index", tmp_path / "t", "v", "--ray"]
    with subprocess.Popen(command, stderr=subprocess.PIPE) as process:
        try:
            assert process.stderr.readline() == b"joining\n"
            process.send_signal(signal.SIGINT)
            assert process.wait(HANG) == -signal.SIGINT
        finally:
            process.kill()
