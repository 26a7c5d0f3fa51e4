"""Threads, fork, Ctrl-C and exit."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import HANG, PLAIN, ROOT, TABLES, cases_of, ids, run_python

# A search that would take minutes, in a child process whose argument is the table `fashion`.
LONG_SEARCH = """
        import os, signal, sys, threading, time
        import numpy as np, lakesift
        table = lakesift.open(sys.argv[1])
        queries = np.random.default_rng(0).random((1000, 49), np.float32)
        endless = np.tile(queries, (1000, 1))
        def long_search():
            return table.search(endless, 1, exact=True, select=[])
"""


@pytest.mark.parametrize("cache_bytes", [0, 50_000, 1 << 30])
def test_one_table_serves_many_threads(plain, configure, cache_bytes):
    configure(threads=3, cache_bytes=cache_bytes)
    cases = [case for case in cases_of("plain") if case["snapshot"] is None]
    filters = [plain.prepare(case["where"]) for case in cases]

    def work(turn):
        case = cases[turn % len(cases)]
        where = filters[turn % len(cases)] if turn % 3 else case["where"]
        assert ids(plain.search(case["vector"], case["k"], where=where, nprobe=999)) == case["ids"]
        assert len(ids(plain.scan(where=where, select=["id"]))) == plain.count(where)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, range(200)))


@pytest.mark.parametrize("flags", [[], ["--s3"]], ids=["local", "s3"])
def test_a_few_seconds_of_the_soak(flags):
    command = [sys.executable, ROOT / "tests/soak/soak.py", "--seconds", "4", *flags]
    done = subprocess.run(command, capture_output=True, text=True, timeout=HANG)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "answers were right" in done.stdout


def test_forked_child_searches_while_the_parents_threads_do():
    printed = run_python(
        """
        import os, signal, sys, threading, lakesift
        lakesift.configure(threads=4)
        table = lakesift.open(sys.argv[1])
        def search():
            return table.search([[0] * 16] * 50, where="title LIKE '%a%'", exact=True)
        expected = search()
        done = threading.Event()
        def keep_searching():
            while not done.is_set():
                search()
                lakesift.open(sys.argv[1]).count()
        thread = threading.Thread(target=keep_searching)
        thread.start()
        statuses = set()
        for _ in range(30):
            if (child := os.fork()) == 0:
                signal.alarm(20)
                os._exit(search() != expected)
            statuses.add(os.waitpid(child, 0)[1])
        done.set()
        print(statuses)
        """,
        PLAIN,
    )
    assert printed == "{0}"


def test_ctrl_c_stops_a_search_and_the_table_still_works():
    # The timer's thread can only run if the search has released the GIL. The handler's frame shows
    # that it ran inside the search, and the traceback that the search did not return first.
    printed = run_python(
        LONG_SEARCH
        + """
        lakesift.configure(progress=False)  # A bar's own frames could take the signal.
        def on_signal(number, frame):
            print(frame.f_code.co_name)
            raise KeyboardInterrupt
        signal.signal(signal.SIGINT, on_signal)
        threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
        try:
            long_search()
        except KeyboardInterrupt:
            print(table.search(queries[0], 3).num_rows)
        """,
        TABLES / "fashion",
    )
    assert printed.split() == ["search", "3"]


def test_signal_handlers_run_during_a_search():
    # Signals that wait for a call's end are merged into one, so a third proves that none waited.
    printed = run_python(
        LONG_SEARCH
        + """
        seen = []
        def on_alarm(number, frame):
            seen.append(number)
            if len(seen) == 3:
                raise TimeoutError
        signal.signal(signal.SIGALRM, on_alarm)
        signal.setitimer(signal.ITIMER_REAL, 0.1, 0.1)
        try:
            long_search()
        except TimeoutError:
            signal.setitimer(signal.ITIMER_REAL, 0)
            print("stopped")
        """,
        TABLES / "fashion",
    )
    assert printed == "stopped"


def test_a_signal_handler_that_searches_leaves_the_interrupted_search_right():
    printed = run_python(
        LONG_SEARCH
        + """
        lakesift.configure(threads=1)
        def search(queries, where):
            return table.search(queries, 5, where=where, use_indexes=False, select=["_ROW_ID"])
        def inner():
            return search(queries[:8], "category NOT LIKE '%a%'")
        def outer():
            return search(endless[:5000], "category LIKE '%a%'")
        expected_inner, expected_outer = inner(), outer()
        right, nested = set(), 0
        def on_alarm(number, frame):
            global nested
            nested += frame.f_code.co_name == "search"
            right.add(inner() == expected_inner)
            signal.setitimer(signal.ITIMER_REAL, 0.002)
        signal.signal(signal.SIGALRM, on_alarm)
        signal.setitimer(signal.ITIMER_REAL, 0.002)
        while nested < 10:
            right.add(outer() == expected_outer)
        signal.signal(signal.SIGALRM, signal.SIG_IGN)
        print(right)
        """,
        TABLES / "fashion",
    )
    assert printed == "{True}"


def test_interpreter_exits_cleanly_while_daemon_threads_hand_over_results():
    code = """
        import sys, threading, time, lakesift
        table = lakesift.open(sys.argv[1])
        few = table.prepare("id < 10")
        def short_searches():
            while True:
                table.search([0.5] * 49, where=few)
        for _ in range(4):
            threading.Thread(target=short_searches, daemon=True).start()
        time.sleep(0.1)
        print("exiting")
    """
    for _ in range(4):  # It is a race.
        assert run_python(code, TABLES / "fashion") == "exiting"


def test_interpreter_exits_cleanly_while_daemon_threads_search():
    printed = run_python(
        LONG_SEARCH
        + """
        def short_searches():
            while True:
                table.search(queries[0], where="category LIKE '%a%'")
        for target in (long_search, short_searches, short_searches):
            threading.Thread(target=target, daemon=True).start()
        reader = table.scan()
        time.sleep(0.2)
        print("exiting")
        """,
        TABLES / "fashion",
    )
    assert printed == "exiting"
