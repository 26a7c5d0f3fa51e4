"""Kills, full disks and racing writers lose no acknowledged row and leave a readable table."""

import contextlib
import itertools
import multiprocessing
import random
import resource
import signal
import time

import pytest

import lakesift
from support import EVERY, HANG, ids, line

# A child of this warm process starts writing at once.
FORK = multiprocessing.get_context("fork")
pytestmark = pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")

KILLS_PER_TABLE = 10
BLOCK = 50


def write(path, step):
    """Does one step of an endless series. Each has an effect or a name of its own."""
    table = lakesift.open(path)
    first = step * BLOCK
    [
        lambda: table.append(line(range(first, first + BLOCK))),
        lambda: table.delete(f"id BETWEEN {first - BLOCK} AND {first - BLOCK + 9}"),
        lambda: table.create_index("v", "ivf-flat"),
        lambda: table.create_index("id", "btree"),
        lambda: table.create_tag(f"step{step}"),
        lambda: table.set_options({"step": step}),
    ][step % 6]()


def rows_after(rows, step):
    first = step * BLOCK
    if step % 6 == 0:
        return rows | set(range(first, first + BLOCK))
    return rows - set(range(first - BLOCK, first - BLOCK + 10)) if step % 6 == 1 else rows


def whole_rows(path):
    """The ids in the table, once every way to read it has agreed on them."""
    table = lakesift.open(path)
    assert table.check(queries=0).to_dict()["problems"] == []
    rows = sorted(ids(table.scan()))
    assert ids(table.search([-100, 0], EVERY, where="id >= -99", nprobe=EVERY)) == rows
    assert len(set(rows)) == len(rows)
    return set(rows)


@contextlib.contextmanager
def child(work, *args):
    """Runs work(send, *args) in another process, and gives the process and what it sends."""
    ours, theirs = FORK.Pipe(duplex=False)
    process = FORK.Process(target=work, args=(theirs.send, *args))
    process.start()
    theirs.close()

    def messages():
        with contextlib.suppress(EOFError):
            while True:
                assert ours.poll(HANG)
                yield ours.recv()

    try:
        yield process, messages()
    finally:
        process.kill()
        process.join()
        ours.close()


def write_on(send, path, first_step):
    for step in itertools.count(first_step):
        send(step)  # Which acknowledges the steps before it.
        write(path, step)


@pytest.mark.parametrize("seed", range(200 // KILLS_PER_TABLE))
def test_kills_at_random_moments(seed, tmp_path):
    rng, path = random.Random(seed), tmp_path / "t"
    lakesift.create(path, line([-1]))
    rows, step = {-1}, 0
    for _ in range(KILLS_PER_TABLE):
        with child(write_on, path, step) as (process, messages):
            begun = [next(messages)]
            start = time.monotonic()
            begun += itertools.islice(messages, rng.randint(1, 2))
            time.sleep(rng.random() * 2 * (time.monotonic() - start) / len(begun))
            process.kill()
            begun += messages
        assert process.exitcode == -signal.SIGKILL
        *acknowledged, step = begun
        for done in acknowledged:
            rows = rows_after(rows, done)
        found = whole_rows(path)
        assert found in (rows, rows_after(rows, step))
        facts = lakesift.open(path).info().to_dict()
        for done in acknowledged:
            if done % 6 == 4:
                assert lakesift.open(path, tag=f"step{done}").count() > 0
            if done % 6 == 5:
                assert int(facts["options"]["step"]) >= done
        rows, step = found, step + 1


def write_with_room(send, path, step, room):
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))
    try:
        write(path, step)
        send(None)
    except lakesift.IoError as error:
        send(str(error))


def test_a_full_disk_leaves_the_previous_snapshot(tmp_path):
    """Each write gets more and more room for a file, so that it fails at one file after another."""
    path = tmp_path / "t"
    table = lakesift.create(path, line([-1]))
    rows = {-1}
    for step in range(6):
        before = table.snapshot_id
        for room in itertools.count(0, 256):
            with child(write_with_room, path, step, room) as (_, messages):
                error = next(messages)
            if error is None:
                break
            assert str(path) in error
            assert (table.snapshot_id, whole_rows(path)) == (before, rows)
        assert room > 0
        rows = rows_after(rows, step)
        assert whole_rows(path) == rows


def append_blocks(send, path, start, blocks):
    table = lakesift.open(path)
    start.wait(HANG)
    for block in blocks:
        send((table.append(line(range(block * BLOCK, (block + 1) * BLOCK))), block))


def test_eight_processes_append_at_once(tmp_path):
    path, start = tmp_path / "t", FORK.Barrier(8)
    lakesift.create(path, line([-1]))
    with contextlib.ExitStack() as stack:
        writers = [
            stack.enter_context(child(append_blocks, path, start, range(first, 80, 8)))
            for first in range(8)
        ]
        commits = sorted(commit for _, messages in writers for commit in messages)
    assert [snapshot for snapshot, _ in commits] == list(range(2, 82))
    assert whole_rows(path) == set(range(-1, 80 * BLOCK))
    in_commit_order = [-1] + [block * BLOCK + i for _, block in commits for i in range(BLOCK)]
    found = lakesift.open(path).scan(select=["id", "_ROW_ID"]).read_all().to_pydict()
    assert found == {"id": in_commit_order, "_ROW_ID": list(range(len(in_commit_order)))}
