"""Several processes change one table at once, unscripted, while another reads it."""

import contextlib
import datetime
import itertools

import pyarrow as pa
import pytest

import lakesift
from support import EVERY, HANG, ids
from test_durability import FORK, child

pytestmark = pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")

ROUNDS = 20
SHARED = range(10)  # The ids that two writers upsert.
COUNTED = range(10, 20)  # And those that one updates.
ROOMY = range(20, 200)


def rows(numbers, version=0):
    vectors = pa.array([[n, 0] for n in numbers], pa.list_(pa.float32()))
    return pa.table({"id": [*numbers], "version": [version] * len(numbers), "v": vectors})


def upsert(table, writer, turn):
    table.upsert(rows([*SHARED, 1000 * writer + turn], turn), "id")


def update(table, _, turn):
    table.update({"version": turn}, where=f"id BETWEEN {COUNTED[0]} AND {COUNTED[-1]}")


def append_and_delete(table, writer, turn):
    table.append(rows([1000 * writer + turn]))
    table.delete(f"id = {ROOMY[turn]}")


def compact(table, _, turn):
    table.compact(purge=turn % 2 == 0)


def expire(table, *_):
    table.expire(older_than=datetime.timedelta(0))


def read(table, *_):
    """An upsert is one commit, so its rows are all there, once, and of one version."""
    for exact in (False, True):
        found = table.search([0, 0], EVERY, where=f"id <= {SHARED[-1]}", exact=exact)
        assert ids(found) == [*SHARED]
        assert len(set(found["version"].to_pylist())) == 1
    assert table.count(f"id <= {COUNTED[-1]}") == len(SHARED) + len(COUNTED)


def repeat(send, path, work, writer, start, stop):
    """Does ROUNDS turns, or with `stop` goes on until that is set. Sends its error, or None."""
    table = lakesift.open(path)
    start.wait(HANG)
    try:
        for turn in itertools.count(1):
            work(table, writer, turn)
            if stop.is_set() if stop else turn == ROUNDS:
                break
        send(None)
    except Exception as error:
        send(f"{work.__name__}: {error!r}")


def test_no_write_is_lost_and_no_call_fails(tmp_path):
    path = tmp_path / "t"
    table = lakesift.create(path, rows(range(ROOMY.stop)))
    table.create_index("v")
    table.create_index("id", "btree")
    writers, others = [upsert, upsert, append_and_delete, update], [compact, expire, read]
    start, stop = FORK.Barrier(len(writers) + len(others)), FORK.Event()
    with contextlib.ExitStack() as stack:
        writing, running = (
            [
                stack.enter_context(child(repeat, path, work, number, start, until))[1]
                for number, work in enumerate(works, 1)
            ]
            for works, until in ((writers, None), (others, stop))
        )
        errors = [next(messages) for messages in writing]
        stop.set()
        errors += [next(messages) for messages in running]
    assert [*filter(None, errors)] == []

    expected = dict.fromkeys([ROOMY[0], *ROOMY[ROUNDS + 1 :]], 0)
    expected |= dict.fromkeys([*SHARED, *COUNTED], ROUNDS)
    for turn in range(1, ROUNDS + 1):
        expected |= {1000 + turn: turn, 2000 + turn: turn, 3000 + turn: 0}
    found = table.scan().read_all().to_pylist()
    assert sorted((row["id"], row["version"]) for row in found) == sorted(expected.items())
    assert table.check(queries=0).to_dict()["problems"] == []
