"""What a call tells a Python program beside its result: warnings, and its progress."""

import contextlib
import logging
import os
import pty
import signal
import subprocess
import sys
import termios
import textwrap

import pytest

import lake
import lakesift
from s3_proxy import Exchange, Proxy
from support import HANG, TABLES, cases_of, cli, copy_table, ids, line


def warnings_in(caplog):
    assert {record.name for record in caplog.records} <= {"lakesift"}
    return [record.getMessage() for record in caplog.records if record.levelno == logging.WARNING]


def test_retries_are_logged_without_secrets(minio, proxy, caplog):
    table = lakesift.create(minio.new_uri(), line(range(5)), storage=proxy.storage)
    secret = proxy.storage["s3.secret-key"]
    proxy.treat(lambda r: r.is_in("bucket-0/"), lambda e: e.refuse(message=secret), times=2)
    assert ids(table.search([0, 0], 1)) == [0]
    logged = warnings_in(caplog)
    assert len(logged) == 2
    for text in logged:
        assert "bucket-0/data-" in text and "HTTP 503" in text and "retrying in" in text
        assert secret not in text


def test_a_failed_call_logs_its_retries_too(minio, proxy, caplog):
    proxy.treat(lambda request: True, Exchange.refuse)
    with pytest.raises(lakesift.IoError):
        lakesift.open(minio.new_uri(), storage=proxy.storage | {"s3.attempts.maximum": "2"})
    assert any("retrying" in text for text in warnings_in(caplog))


def test_a_signal_that_comes_during_a_retry_is_not_lost(minio, proxy):
    uri = minio.new_uri()
    lakesift.create(uri, line([0]), storage=minio.storage)

    def interrupt(exchange):
        signal.raise_signal(signal.SIGUSR1)
        exchange.refuse()

    proxy.treat(lambda request: True, interrupt, times=1)
    before = signal.signal(signal.SIGUSR1, lambda *_: sys.exit())
    try:
        with pytest.raises(SystemExit):
            lakesift.open(uri, storage=proxy.storage)
    finally:
        signal.signal(signal.SIGUSR1, before)


def test_a_long_call_that_counts_no_work_still_reports(minio, configure):
    uri = minio.new_uri()
    lakesift.create(uri, line([0]), storage=minio.storage)
    told = set()
    configure(progress=lambda *progress: told.add(progress))
    with Proxy(minio, 0.3) as slow:
        assert lakesift.open(uri, storage=slow.storage).count("id = 0") == 1
    assert told == {("working", 0, 0)}


def test_a_set_aside_index_is_logged_once(tmp_path, caplog):
    table = lakesift.open(copy_table("stale_index", tmp_path / "t"))
    for case in 2 * cases_of("stale_index"):
        table.search(case["vector"], where=case["where"])
    logged = warnings_in(caplog)
    assert logged and len(logged) == len(set(logged))
    assert all("set aside" in text and "stale" in text and str(tmp_path) in text for text in logged)


def test_the_command_line_prints_them_if_asked():
    search = ["search", TABLES / "stale_index", "--vector", cases_of("stale_index")[0]["vector"]]
    assert cli(*search).stderr == ""
    assert "warning: column" in cli(*search, "--verbose").stderr


def test_a_python_warning_is_logged_as_well(tmp_path, caplog):
    table = lakesift.create(tmp_path, line([0]), options={"deletion-vectors.enabled": False})
    with pytest.warns(UserWarning, match="turning on deletion vectors") as warned:
        table.set_options({"deletion-vectors.modifiable": True})
        table.set_options({"deletion-vectors.enabled": True})
    assert warnings_in(caplog) == [str(warned[0].message)]


def test_a_function_is_told_of_each_stage(tmp_path, configure):
    told = []
    configure(progress=lambda *progress: told.append(progress))
    table = lakesift.create(tmp_path, lake.rows(range(20_000)))
    table.create_index("v")
    table.check(queries=2)
    table.warm()
    assert {"importing", "indexing", "measuring recall", "warming"} <= {stage for stage, *_ in told}
    assert ("indexing", 20_000, 20_000) in told
    assert all(0 <= done <= (total or done) for _, done, total in told)

    told.clear()
    configure(progress=False)
    table.warm()
    assert told == []


def test_its_exception_stops_the_call_and_changes_nothing(tmp_path, configure):
    table = lakesift.create(tmp_path, lake.rows(range(5000)))

    def fail(stage, done, total):
        if stage == "indexing" and done:
            raise ZeroDivisionError

    configure(progress=fail)
    with pytest.raises(ZeroDivisionError):
        table.create_index("v")
    assert table.snapshot_id == 1
    assert not list(tmp_path.glob("index/*"))
    with pytest.raises(lakesift.InvalidArgument, match="progress must be True, False"):
        configure(progress="yes")


# The second batch comes late, which makes the call a long one.
SLOW_IMPORT = """
    import sys, time, types
    import pyarrow as pa
    import lakesift
    batch = pa.record_batch({"v": pa.array([[1, 2]], pa.list_(pa.float32()))})
    def batches():
        for pause in (0, float(sys.argv[2]), 0):
            time.sleep(pause)
            yield batch
    exec(sys.argv[3])
    lakesift.create(sys.argv[1], pa.RecordBatchReader.from_batches(batch.schema, batches()))
    import multiprocessing
    multiprocessing.set_start_method("spawn")
"""
NOTEBOOK = """
shell = types.SimpleNamespace(kernel=object())
sys.modules["IPython"] = types.SimpleNamespace(get_ipython=lambda: shell)
"""


@pytest.mark.parametrize(
    ("on_terminal", "pause", "set_up", "shows_bar"),
    [
        (True, 0.6, "", True),
        (False, 0.6, NOTEBOOK, True),
        (False, 0.6, "", False),
        (False, 0.6, "sys.stderr = types.SimpleNamespace(write=len, flush=int)", False),
        (True, 0.6, "lakesift.configure(progress=False)", False),
        (False, 0, "lakesift.configure(progress=True)", True),
    ],
    ids=["terminal", "notebook", "pipe", "redirected", "off", "on"],
)
def test_a_long_call_shows_a_bar_to_whoever_watches(
    on_terminal, pause, set_up, shows_bar, tmp_path
):
    screen, device = pty.openpty() if on_terminal else os.pipe()
    if on_terminal:
        termios.tcsetwinsize(device, (24, 80))
    command = [sys.executable, "-c", textwrap.dedent(SLOW_IMPORT), tmp_path, str(pause), set_up]
    with subprocess.Popen(command, stderr=device) as child:
        os.close(device)
        shown = b""
        with contextlib.suppress(OSError):  # The end of a terminal's output is an error.
            while chunk := os.read(screen, 65536):
                shown += chunk
        assert child.wait(HANG) == 0, shown
    os.close(screen)
    assert (b"importing" in shown) if shows_bar else shown == b""
    assert b"\n" not in shown  # The bar is cleared, and leaves no line.
